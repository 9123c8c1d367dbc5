"""Test the poller while Slurm is busy, slow or stuck."""

import re
import signal

import psutil
import pytest
from support.memory import (
    assert_only_the_job_above_max_is_stopped,
    bursting,
    record_of,
    recording,
)
from support.quotas import wait_until
from support.suites import plain, suite

HANGS = 'echo $$ >>"$HOME/hanging"; exec sleep 120'


def assert_none_still_hangs(site):
    pids = map(int, (site.folder / 'hanging').read_text().split())
    assert not [pid for pid in pids if psutil.pid_exists(pid)]


@pytest.mark.any_release
def test_a_stuck_sacct_does_not_blind_the_watchdog(lenient_slurm_site):
    site = lenient_slurm_site
    site.program('sacct', HANGS)
    site.configure(policy={**recording(), **bursting()})
    site.checks(suite('bursts', BEFORE_THE_BURST='echo done; sleep 8'))
    assert_only_the_job_above_max_is_stopped(site.reframe('-r'))
    assert record_of(site)['run']['state'] == 'finished'
    assert_none_still_hangs(site)


@pytest.mark.any_release
def test_a_stuck_sstat_is_reported_and_not_left_behind(lenient_slurm_site):
    site = lenient_slurm_site
    site.program('sstat', HANGS)
    site.configure(policy=bursting())
    site.checks(suite('bursts', SECONDS=8))
    assert 'not-measured: Between' in site.reframe('-r', '-n', 'Between').passed().output
    assert_none_still_hangs(site)


def test_one_hung_node_hides_no_other_job(lenient_slurm_site):
    site = lenient_slurm_site
    site.program(
        'sstat',
        'for ids; do :; done\n'
        f'case ,$ids, in *,$(cat "$HOME/hung"),*) {HANGS};; esac\n'
        'PATH=${PATH#*:} exec sstat "$@"',
    )
    site.configure(policy=bursting())
    site.checks(suite('slurm_hung_node'))
    assert_only_the_job_above_max_is_stopped(site.reframe('-r'))
    assert_none_still_hangs(site)


def test_a_signal_while_we_wait_for_the_last_figures_leaves_a_whole_record(lenient_slurm_site):
    site = lenient_slurm_site
    site.program('sacct', HANGS)
    site.configure(policy=recording())
    site.checks(plain(T={'executable': 'sleep 3; echo done'}))
    process, path = site.start_reframe('-r'), site.folder / 'run.json'
    wait_until(lambda: path.exists() and '"finished"' in path.read_text())
    wait_until((site.folder / 'hanging').exists)
    process.send_signal(signal.SIGTERM)
    site.finish(process)
    (job,) = record_of(site)['jobs']
    assert (job['outcome']['result'], bool(job['samples'])) == ('pass', True)
    assert_none_still_hangs(site)


def test_pending_jobs_cost_the_controller_nothing_more(lenient_slurm_site, lenient_slurm):
    site = lenient_slurm_site
    site.configure(max_jobs=50, launcher='local', policy={**recording(), **bursting()})
    site.checks(suite('slurm_many_pending'))
    site.program(
        'sstat', 'for ids; do :; done; echo $ids >>"$HOME/asked"; PATH=${PATH#*:} exec sstat "$@"'
    )
    process, asked = site.start_reframe('-r'), site.folder / 'asked'
    try:
        wait_until(lambda: len(lenient_slurm.call('squeue', '-h').splitlines()) == 41)
        asked.write_text('')
        wait_until(lambda: len(asked.read_text().split()) >= 4)
        running = lenient_slurm.call('squeue', '-h', '-t', 'R', '-o', '%A').split()
        assert set(re.findall(r'\d+', asked.read_text())) == set(running)
        assert len(running) == 1
    finally:
        process.kill()  # ReFrame takes three seconds to cancel each job.
        site.finish(process)
