"""The watchdog's judgement, on a scheduler that is played by a stub."""

import subprocess
import sys
import time

import pytest

from reframe_envres.monitor.pacing import LONGEST_BACK_OFF, Pace, ask
from reframe_envres.monitor.watchdog import Watch
from reframe_envres.schedulers.clients import (
    MEMORY_PROBE,
    AccountingMethod,
    ClusterError,
    Commands,
    JobRef,
    Usage,
)

LIMIT = 100


class Scheduler:
    def __init__(self, exact):
        self.exact, self.stopped = exact, False

    def gauge(self):
        return AccountingMethod('it guesses')

    def measure(self, job, usage, limit):
        if isinstance(self.exact, Exception):
            raise self.exact
        return self.exact

    def stop(self, job_id):
        self.stopped = True


def sample(watch, scheduler, usage):
    watch.take(usage, scheduler)
    if watch.is_suspect:
        ask([watch.probing], lambda: watch.judge(scheduler), 1).join()


@pytest.mark.parametrize(
    ('usage', 'exact', 'stopped'),
    [
        (Usage(900, 900, 900), 101, True),
        (Usage(900, 900, 900), 100, False),
        (Usage(900, 900, 900), None, False),  # it has ended
        (Usage(60, 60, 180), 170, True),  # one of three nodes has it all
        (Usage(60, 900, 60), 170, False),  # a past peak can't be confirmed
    ],
)
def test_only_an_exact_reading_stops_a_job(usage, exact, stopped):
    watch, scheduler = Watch(JobRef('1'), LIMIT), Scheduler(exact)
    sample(watch, scheduler, usage)
    assert (scheduler.stopped, watch.lapse) == (stopped, None)


def test_a_job_that_was_cleared_is_read_again_as_soon_as_it_grows():
    watch, scheduler = Watch(JobRef('1'), LIMIT), Scheduler(60)
    sample(watch, scheduler, Usage(300, 300, 300))
    watch.probing.rest(3600)
    scheduler.exact = 130
    sample(watch, scheduler, Usage(330, 330, 330))
    assert not scheduler.stopped
    sample(watch, scheduler, Usage(370, 370, 370))
    assert scheduler.stopped


@pytest.mark.parametrize('goes_on', [False, True])
def test_a_reading_that_fails_as_the_job_ends_is_no_news(goes_on):
    watch, scheduler = Watch(JobRef('1'), LIMIT), Scheduler(ClusterError('no step.'))
    over = Usage(900, 900, 900)
    sample(watch, scheduler, over)
    sample(watch, scheduler, over if goes_on else None)
    assert not scheduler.stopped
    assert (watch.lapse and watch.lapse[0]) == ('unconfirmed-excess' if goes_on else None)


def test_a_failing_question_is_asked_ever_more_rarely_up_to_a_bound():
    def fail():
        raise ClusterError('down')

    pace, pauses = Pace(), []
    for _ in range(8):
        ask([pace], fail, 1).join()
        pauses.append(round(pace.next_at - time.monotonic(), -1))
    assert pauses == sorted(pauses)
    assert (pauses[0], pauses[-1]) == (0, LONGEST_BACK_OFF)


def test_no_command_starts_once_the_run_has_ended():
    commands = Commands()
    other = commands.within({})
    commands.close()
    with pytest.raises(ClusterError, match='the run has ended'):
        other.run('true')


@pytest.mark.skipif(sys.platform != 'linux', reason='it reads /proc')
@pytest.mark.parametrize('is_old_kernel', [False, True])
def test_the_probe_counts_a_shared_page_once(is_old_kernel, tmp_path):
    code = 'import os, sys; b = bytes([1]) * (100 << 20); all(os.fork() for _ in range(3)); '
    code += 'os.write(1, b"\\n"); sys.stdin.read()'
    marked = {'PATH': '/usr/bin:/bin', 'JOB': str(tmp_path)}
    probe = MEMORY_PROBE.read_text()
    if is_old_kernel:
        probe = probe.replace('/proc/self/smaps_rollup', '/dev/null')
    pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE}
    with subprocess.Popen([sys.executable, '-c', code], env=marked, **pipes) as job:
        job.stdout.read(4)
        kib = subprocess.check_output(['sh', '-c', f'{probe}\nmeasure JOB'], env=marked)
    assert 100 <= int(kib) / 1024 < 130
