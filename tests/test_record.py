import itertools
import json
import signal
import threading
import time

import jsonschema
import pytest
from support.runs import ROOT, Site

from reframe_envres.cluster import pbs, slurm
from reframe_envres.cluster.probe import History, Part
from reframe_envres.record.file import RecordFile
from reframe_envres.record.reading import SCHEMA

MIB = 1024**2
HOLDS_300 = """
class Holds(Base):
    extra_resources = {'memory': {'size': '2Gi'}}
    executable = hold(300, 4)
"""


def recording(path='run.json', every='1s', **more):
    return {'rules': [{'portable': True}], 'record': {'path': path, 'sample_every': every}, **more}


def record_of(site, name='run.json'):
    record = json.loads((site.folder / name).read_text())
    jsonschema.validate(record, json.loads(SCHEMA.read_text()))
    return record


def assert_reported_within_15_percent(site):
    site.reframe('-r').passed()
    rows = site.tool('report', 'run.json', '--format=json', files=()).json['jobs']
    row = next(row for row in rows if row['test'] == 'Holds')
    assert row['peak'] / MIB == pytest.approx(300, rel=0.15)
    assert row['verdict'] == 'far too big'
    assert row['suggested']['size'] in ('384Mi', '416Mi', '448Mi')
    return {job['test']: job for job in record_of(site)['jobs']}


def test_a_local_job(site):
    site.configure(scheduler='local', policy=recording())
    site.checks(HOLDS_300)
    job = assert_reported_within_15_percent(site)['Holds']
    assert job['memory'] == {
        'size': 2048 * MIB,
        'max': None,
        'max_ignored': False,
        'hard': 2048 * MIB,
        'enforced_by': 'watchdog',
    }
    assert record_of(site)['nodes'][0]['memory'] > 0


def test_a_job_on_a_mock_pbs(mock_pbs_site):
    mock_pbs_site.configure(policy=recording())
    mock_pbs_site.checks(HOLDS_300)
    assert assert_reported_within_15_percent(mock_pbs_site)['Holds']['nodes'] == ['cpu0']


def test_slurm_jobs_are_measured_per_node_in_one_query(tmp_path, lenient_slurm):
    site = Site(tmp_path, lenient_slurm.environment, scheduler='squeue', launcher='srun')
    site.program('sstat', 'date +%s.%N >>"$HOME/queries"; PATH=${PATH#*:} exec sstat "$@"')
    site.configure(policy=recording())
    site.checks(
        HOLDS_300,
        """
        class Spread(Base):
            num_tasks, num_tasks_per_node = 4, 2
            executable = hold(150, 4)
        """,
    )
    jobs = assert_reported_within_15_percent(site)
    spread = jobs['Spread']
    assert (spread['peak'] / MIB, len(spread['nodes'])) == (pytest.approx(300, rel=0.15), 2)
    assert spread['times']['ended'] - spread['times']['started'] >= 4
    (memory,) = (d for d in jobs['Holds']['directives'] if d['name'] == '--mem')
    assert (memory['sources'][0]['layer'], memory['value']) == ('extra_resources', '2G')
    assert {node['memory'] for node in record_of(site)['nodes']} == {65536 * MIB}
    times = list(map(float, (tmp_path / 'queries').read_text().split()))
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 1


def test_a_job_that_ends_before_its_first_sample_is_not_measured(slurm_site):
    slurm_site.configure(policy=recording(every='1h'))
    slurm_site.checks('class T(Base):\n    pass')
    slurm_site.reframe('-r').passed()
    (job,) = record_of(slurm_site)['jobs']
    assert (job['peak'], job['samples'], len(job['nodes'])) == (None, [], 1)
    assert 'not measured' in slurm_site.tool('report', 'run.json', files=()).output


def test_attempts_pools_and_waiting(site):
    quotas = {'pools': [{'name': 'one', 'deserved': {'jobs': 1}}]}
    site.configure(scheduler='local', policy=recording(quotas=quotas))
    site.checks("class A(Base):\n    pass\nclass B(Base):\n    executable = 'true'")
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
    site.checks("""
        class A(Base):
            pass
        class B(Base):
            executable = 'while [ ! -e $HOME/stop ]; do sleep 0.2; done'
    """)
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
    assert 'The run was' in site.tool('report', 'run.json', files=()).output


def test_a_second_run_keeps_the_first_runs_record(site):
    site.configure(scheduler='local', policy=recording())
    site.checks('class T(Base):\n    pass')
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
    site.checks('class T(Base):\n    pass')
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
    site.checks('class T(Base):\n    i = parameter(range(2))')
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
    found = slurm.read_history(rows, gathering_interval=1)
    assert found['4'] == History([Part(('n1', 'n2'), 1798211349, 1798211355)], 332034048)
    assert (found['5'].peak, '6' in found) == (None, False)
    assert slurm.read_history(rows, gathering_interval=30)['4'].peak is None


def test_recorded_qstat_history():
    text = (ROOT / 'tests/support/pbs-output/job-killed-mem.txt').read_text()
    history = pbs.read_history(text)['314.pbshost']
    (part,) = history.parts
    assert (history.peak, part.nodes, part.ended - part.started) == (423672 << 10, ('cpu0',), 12)
