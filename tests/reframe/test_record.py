import signal
import threading
import time

import pytest
from support.memory import MIB, assert_reported_within_15_percent, record_of, recording
from support.runs import ROOT
from support.suites import plain, suite

from reframe_envres.history.files import RecordFile
from reframe_envres.schedulers.pbs import jobs as pbs
from reframe_envres.schedulers.slurm import jobs as slurm
from reframe_envres.schedulers.status import Accounting, Part


def test_a_local_job(site):
    site.configure(scheduler='local', policy=recording())
    site.checks(suite('holds_300'))
    job = assert_reported_within_15_percent(site)['Holds']
    assert job['memory'] == {
        'size': 2048 * MIB,
        'size_at_most': None,
        'max': None,
        'max_ignored': False,
        'hard': 2048 * MIB,
        'enforced_by': 'watchdog',
    }
    assert record_of(site)['nodes'][0]['memory'] > 0


def test_attempts_pools_and_waiting(site):
    quotas = {'pools': [{'name': 'one', 'deserved': {'jobs': 1}}]}
    site.configure(scheduler='local', policy=recording(quotas=quotas))
    site.checks(plain(A={}, B={'executable': 'true'}))
    site.reframe('-r', '--max-retries=1', '--exec-order=name')
    jobs = record_of(site)['jobs']
    assert [(j['test'], j['attempt'], j['outcome']['result']) for j in jobs] == [
        ('A', 1, 'pass'),
        ('B', 1, 'fail'),
        ('B', 2, 'fail'),
    ]
    assert jobs[1]['times']['held'] <= jobs[0]['times']['released'] <= jobs[1]['times']['submitted']
    assert jobs[1]['quota'] == {'pool': 'one', 'charge': {'jobs': 1}}


@pytest.mark.parametrize(
    ('number', 'state', 'result'),
    [(signal.SIGKILL, 'running', None), (signal.SIGTERM, 'interrupted', 'abort')],
)
def test_a_run_that_is_cut_off_leaves_a_readable_record(site, number, state, result):
    site.configure(scheduler='local', policy=recording())
    site.checks(suite('short_and_long'))
    process = site.start_reframe('-r', '--exec-order=name')
    path, deadline = site.folder / 'run.json', time.monotonic() + 60
    while not (path.exists() and '"pass"' in path.read_text()) and time.monotonic() < deadline:
        time.sleep(0.1)
    process.send_signal(number)
    process.wait(60)
    (site.folder / 'stop').touch()
    site.finish(process)
    record = record_of(site)
    assert record['run']['state'] == state
    assert record['jobs'][0]['outcome']['result'] == 'pass'
    assert record['jobs'][1]['outcome']['result'] in (result, None, 'fail')
    assert ' on site was ' in site.tool('report', 'run.json', files=()).output


def test_a_second_run_keeps_the_first_runs_record(site):
    site.configure(scheduler='local', policy=recording())
    site.checks(plain(T={}))
    site.reframe('-r')
    first = (site.folder / 'run.json').read_text()
    assert "run-2.json' (run.json is of another run)" in site.reframe('-r').output
    site.reframe('--dry-run')
    assert (site.folder / 'run.json').read_text() == first
    assert sorted(path.name for path in site.folder.glob('*run*.json*')) == [
        'run-2.json',
        'run.json',
    ]


def test_a_timestamp_in_the_path(site):
    site.configure(scheduler='local', policy=recording('records/{timestamp}.json'))
    site.checks(plain(T={}))
    site.reframe('-r')
    assert len(list(site.folder.glob('records/20??????T??????.json'))) == 1


def test_writers_that_start_together_get_a_file_each(tmp_path):
    writers = [
        threading.Thread(target=RecordFile(tmp_path / 'r.json').write, args=([str(n)],))
        for n in range(8)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, writers))
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == list('01234567')


def test_a_write_that_fails_midway_leaves_the_last_whole_record(tmp_path):
    def disk_fills():
        yield 'half'
        raise OSError(28, 'No space left on device')

    file = RecordFile(tmp_path / 'r.json')
    file.write(['whole'])
    with pytest.raises(OSError, match='No space'):
        file.write(disk_fills())
    assert [path.read_text() for path in tmp_path.iterdir()] == ['whole']


@pytest.mark.parametrize('path', ['site.py/run.json', '.'])
def test_an_unwritable_path_warns_once_and_fails_no_test(site, path):
    site.configure(scheduler='local', policy=recording(path))
    site.checks(plain(T={'i': range(2)}))
    assert site.reframe('-r').passed().output.count('record-not-written') == 1


def test_sacct_counts_only_steps_that_slurm_had_time_to_sample():
    # As Slurm 22.05 printed it.
    rows = """\
4|n[1-2]|1798211349|1798211355||
4.batch|n1|1798211349|1798211355|12636160|cpu=00:00:00,energy=0,mem=12636160,vmem=294916096
4.0|n[1-2]|1798211349|1798211355|166060032|cpu=00:00:00,energy=0,mem=664068096,vmem=680443904
5|n1|1798211351|1798211351||
5.batch|n1|1798211351|1798211351||energy=0
6|None assigned|None|1798211351||
"""
    rows = rows.replace('\n', '||01:02.500|00:00:06\n')  # The rows have no AllocTRES.
    found = slurm.read_accounting(rows, gathering_interval=1)
    parts = [Part(('n1', 'n2'), 1798211349, 1798211355, 6)]
    assert found['4'] == Accounting(parts, 332034048, cpu_seconds=62.5)
    assert (found['4'].totals, found['4'].unseen) == ((664068096, 166060032), 1)
    assert (found['5'].peak, '6' in found) == (None, False)
    assert slurm.read_accounting(rows, gathering_interval=30)['4'].peak is None


@pytest.mark.parametrize(
    ('steps', 'unseen'),
    [
        ([(0, 300), (300, 600)], 30),
        ([(0, 600), (0, 600)], None),  # They may have added up.
        # Each is too short for Slurm to sample.
        ([(start, start + 20) for start in range(0, 600, 20)], 600),
    ],
)
def test_when_slurms_accounts_have_the_whole_peak(steps, unseen):
    rows = ['1.batch|n1|1000|1600|9M|mem=9M|||']
    rows += (f'1.{i}|n1|{1000 + a}|{1000 + b}|1G|mem=1G|||' for i, (a, b) in enumerate(steps))
    assert slurm.read_accounting('\n'.join(rows), 30)['1'].unseen == unseen


def test_recorded_qstat_history():
    text = (ROOT / 'tests/support/pbs-output/job-killed-mem.txt').read_text()
    history = pbs.read_accounting(text)['314.pbshost']
    (part,) = history.parts
    assert (history.peak, part.nodes, part.ended - part.started) == (423672 << 10, ('cpu0',), 12)
