"""Test the watchdog's judgement, on a scheduler that is played by a stub."""

import subprocess
import sys
import threading

import pytest
from support.night import Night

from reframe_envres.model.units import MIB
from reframe_envres.monitor.pacing import LONGEST_BACK_OFF, Pace, ask
from reframe_envres.monitor.usage import UsageLog
from reframe_envres.monitor.watchdog import MemoryMonitor
from reframe_envres.schedulers.commands import ClusterError, Commands
from reframe_envres.schedulers.control import MEMORY_PROBE
from reframe_envres.schedulers.status import AccountingMethod, JobRef, Usage

LIMIT = 100


class Scheduler:
    """It has one job, which the watchdog follows."""

    def __init__(self, exact, clock):
        self.exact, self.stopped, self.clock = exact, False, clock
        self.watchdog = MemoryMonitor(JobRef('1'), LIMIT, 1, False, clock)

    def reports(self, usage):
        watchdog = self.watchdog
        watchdog.take(usage, AccountingMethod('it guesses'), self.clock.now())
        if not watchdog.is_suspect:
            return
        suspicious, has_failed = watchdog.begin_judging(), isinstance(self.exact, Exception)
        watchdog.probing.note_answer(str(self.exact) if has_failed else '', 1)
        if not has_failed and watchdog.judge(suspicious, self.exact):
            self.stopped = True
            watchdog.note_stop(None)


@pytest.mark.parametrize(
    ('usage', 'exact', 'stopped'),
    [
        (Usage(900, 900, 900), 101, True),
        (Usage(900, 900, 900), 100, False),
        (Usage(900, 900, 900), None, False),  # It has ended.
        (Usage(60, 60, 180), 170, True),  # One of three nodes has it all.
        (Usage(60, 900, 60), 170, False),  # A past peak can't be confirmed.
    ],
)
def test_only_an_exact_reading_stops_a_job(clock, usage, exact, stopped):
    scheduler = Scheduler(exact, clock)
    scheduler.reports(usage)
    assert (scheduler.stopped, scheduler.watchdog.trouble) == (stopped, None)


def test_a_job_that_was_cleared_is_read_again_as_soon_as_it_grows(clock):
    scheduler = Scheduler(60, clock)
    scheduler.reports(Usage(300, 300, 300))
    scheduler.watchdog.probing.rest(3600)
    scheduler.exact = 130
    scheduler.reports(Usage(330, 330, 330))
    assert not scheduler.stopped
    scheduler.reports(Usage(370, 370, 370))
    assert scheduler.stopped


@pytest.mark.parametrize('goes_on', [False, True])
def test_a_reading_that_fails_as_the_job_ends_is_no_news(clock, goes_on):
    scheduler = Scheduler(ClusterError('no step.'), clock)
    over = Usage(900, 900, 900)
    scheduler.reports(over)
    scheduler.reports(over if goes_on else None)
    assert not scheduler.stopped
    trouble = scheduler.watchdog.trouble
    assert (trouble and trouble.code) == ('unconfirmed-excess' if goes_on else None)


def test_a_job_that_is_slow_to_stop_is_not_called_unenforced(clock):
    scheduler, over = Scheduler(900, clock), Usage(900, 900, 900)
    scheduler.reports(over)
    scheduler.exact = ClusterError('its helper has gone.')
    for _ in range(3):
        scheduler.reports(over)
    assert (scheduler.stopped, scheduler.watchdog.trouble) == (True, None)


def test_only_the_poller_changes_what_we_know_of_a_submitted_job(clock, tmp_path, monkeypatch):
    writers = set()

    def note_writer(self, name, value):
        if name in vars(self):  # It is not being made.
            writers.add(threading.current_thread().name)
        vars(self)[name] = value

    for kind in (MemoryMonitor, UsageLog):
        monkeypatch.setattr(kind, '__setattr__', note_writer)
    rule = {'portable': True, 'memory_oversubscription': True}
    night = Night(clock, tmp_path, {'rules': [rule], 'record': {'path': str(tmp_path / 'r.json')}})
    for name, used in (('Within', 300), ('Above', 500)):
        case = night.add(name, memory={'size': '100Mi', 'max': '400Mi'}, counted_times=2)
        case.work = case.work._replace(memory=used * MIB)
    assert night.play().results == {'Within': 'pass', 'Above': 'fail'}
    assert writers == {'envres-poller'}


def test_a_failing_question_is_asked_ever_more_rarely_up_to_a_bound(clock):
    def fail():
        raise ClusterError('down')

    pace, pauses = Pace(clock), []
    for _ in range(8):
        ask(clock, [pace], fail, 1).wait()
        pauses.append(pace.next_at - clock.now())
    assert pauses == [2, 4, 8, 16, 32, *[LONGEST_BACK_OFF] * 3]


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
