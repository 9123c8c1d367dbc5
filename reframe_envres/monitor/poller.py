"""Ask one scheduler about all of our jobs, for everyone who wants to know.

The poller has a thread of its own, because ReFrame's polling slows down to once in ten seconds.
That thread decides what to ask. Each question runs in a further thread, at a pace of its own.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from ..clock import Event
from ..schedulers.status import KernelReading
from . import giving_up, lost
from .accounts import Accountant
from .inbox import Inbox
from .link import Link
from .pacing import Pace, ask
from .run import JobRun, State
from .sampling import Sampler
from .stuck import StuckJobs
from .watchdog import MemoryMonitor

# These are in seconds.
LISTING_INTERVAL, LONGEST_LISTING_PAUSE = 5, 15
RUNNING_INTERVAL = 120  # We list running jobs this often, in case the scheduler loses one.
WHILE_JOBS_ARE_HELD = 1  # What the running jobs really hold then decides which job goes next.
LONGEST_CONFIRMING_PAUSE = 30
MOMENT = 1  # A thread that could go on without an answer waits this long for it.

FAILURES_TO_TELL = 3  # The user is told after this many failures in a row.


class Poller:
    """Its thread takes a turn every few seconds, and applies the inbox's news between them.

    A turn lists the jobs if that is due, attends to those that wait, samples those that run, and
    asks for the accounts of those that have ended. The thread never waits without reading its
    inbox. It ends when nothing is left to follow, and the next job or news starts another.
    """

    def __init__(self, link: Link, are_jobs_held: Callable[[], bool]) -> None:
        self.link, self._clock, self._are_jobs_held = link, link.clock, are_jobs_held
        self.inbox, self._stuck = Inbox(link.clock, self._attend_to_news), StuckJobs(link)
        self._sampler, self._accountant = Sampler(link, self.inbox), Accountant(link, self.inbox)
        self._listing, self._examining = Pace(link.clock), Pace(link.clock)
        self._searching, self._cancelling = Pace(link.clock), Pace(link.clock)
        self._has_told_failure = False

        self._lock, self._wake = threading.Lock(), link.clock.event()
        self._runs: dict[JobRun, None] = {}
        self._has_thread = False
        self._waits_for: float = LISTING_INTERVAL  # This is the thread's latest interval.
        self._listed = link.clock.event()  # This is set when the latest listing is over.
        self._listed_at = self._news_at = self._unconfirmed_at = link.clock.now()

    def add(self, run: JobRun) -> None:
        with self._lock:
            self._runs[run], self._news_at = None, self._clock.now()
            self._start_thread()
        if run.memory_monitor and run.memory_monitor.interval < self._waits_for:
            self.wake()

    def _start_thread(self) -> None:
        if not self._has_thread:
            self._has_thread = True
            self._clock.start(self._poll, 'envres-poller')

    def _attend_to_news(self) -> None:
        with self._lock:
            self._start_thread()
        self.wake()

    @property
    def node_memory(self) -> dict[str, int]:
        return self._accountant.node_memory or {}

    def end_sampling(
        self, memory: MemoryMonitor, kernel: KernelReading | None, needs_account: bool
    ) -> Event:
        """The job has ended. The event is set once `memory` knows whether it had any trouble."""
        is_done = self._clock.event()

        def end() -> None:
            memory.check_sampling(has_ended=True)
            memory.log.kernel = kernel
            if needs_account:
                self._accountant.add(memory)
            is_done.set()

        self.inbox.send(end)
        return is_done

    def ask_for_accounts(self) -> Event:
        """The event is set once the jobs that have ended have their last figures."""
        is_done = self._clock.event()
        self.inbox.send(partial(self._accountant.hurry, is_done))
        return is_done

    def wake(self) -> None:
        """Make the poller look again at how soon it has to ask."""
        self._wake.set()

    def note_end(self, run: JobRun) -> None:
        """ReFrame is done with a job. Another of ours may start now."""
        self._news_at = self._clock.now()
        if run.state is not State.UNCONFIRMED:
            return
        self._unconfirmed_at = self._clock.now()
        self.wake()
        # A healthy scheduler answers at once, so the next job finds the quota free. One listing
        # also confirms the jobs that have ended at the same time.
        pace = self._listing
        if not pace.failures and max(pace.took, pace.waited) < MOMENT:
            if pace.asked_at is not None:
                self._listed.wait(MOMENT)
            if run.state is State.UNCONFIRMED:
                self._ask_for_listing(WHILE_JOBS_ARE_HELD).wait(MOMENT)

    def list_soon(self) -> None:
        """List the jobs now, unless that has just been done. Wait a moment for the answer."""
        if self._listing.is_due and self._clock.now() - self._listed_at >= WHILE_JOBS_ARE_HELD:
            self._ask_for_listing(WHILE_JOBS_ARE_HELD).wait(MOMENT)

    def _poll(self) -> None:
        try:
            turn_at = self._clock.now()
            while interval := self._interval():
                self._waits_for, left = interval, turn_at + interval - self._clock.now()
                if left > 0:
                    self._wait_for_news(min(left, 3600))
                    continue
                self._take_turn(interval)
                turn_at = self._clock.now()
        except Exception:  # A fault of ours must not leave ReFrame's thread waiting for ever.
            self._accountant.release_all()
            with self._lock:
                self._has_thread = False
                if not self.inbox.is_empty:
                    self._start_thread()
            raise

    def _wait_for_news(self, seconds: float) -> None:
        self._wake.wait(seconds)
        self._wake.clear()
        self.inbox.apply_all()

    def _wait_a_moment_for(self, is_over: Callable[[], bool]) -> None:
        until = self._clock.now() + MOMENT
        while not is_over() and (left := until - self._clock.now()) > 0:
            self._wait_for_news(left)

    def _interval(self) -> float:
        """Give the shortest time between two turns that any job wants, or 0 if there is no job."""
        with self._lock:
            self._runs = {run: None for run in self._runs if run.state is not State.ENDED}
            runs, intervals = list(self._runs), self._accountant.intervals
            self._has_thread = bool(runs or intervals) or not self.inbox.is_empty
            if not self._has_thread:
                return 0
        intervals += (run.memory_monitor.interval for run in runs if run.memory_monitor)
        is_urgent = self._are_jobs_held() or any(run.state is State.UNCONFIRMED for run in runs)
        return min((WHILE_JOBS_ARE_HELD if is_urgent else LISTING_INTERVAL, *intervals))

    def _current_runs(self) -> list[JobRun]:
        with self._lock:
            return [run for run in self._runs if run.state not in (State.GIVEN_UP, State.ENDED)]

    def _take_turn(self, interval: float) -> None:
        if self._listing.is_due and self._wants_listing(self._current_runs(), interval):
            self._wait_a_moment_for(self._ask_for_listing(interval).is_set)
        self.inbox.apply_all()
        followed = [run for run in self._current_runs() if not run.ended_at]
        self._attend_to_waiting(followed, interval)
        self._sampler.take_turn(followed, interval)
        # The pause until the next turn begins after the answers, so the scheduler gets all of it.
        self._wait_a_moment_for(lambda: not self._sampler.is_asking)
        self._accountant.take_turn()

    def _wants_listing(self, runs: Sequence[JobRun], interval: float) -> bool:
        """The longer nothing happens, the more rarely we look."""
        since_listing = self._clock.now() - self._listed_at
        if any(run.state is State.UNCONFIRMED for run in runs):
            pause = (self._listed_at - self._unconfirmed_at) / 4
            if since_listing >= min(pause, LONGEST_CONFIRMING_PAUSE):
                return True
        if not any(map(_may_be_waiting, runs)):
            return bool(runs) and since_listing >= RUNNING_INTERVAL
        quiet_for = self._listed_at - max(self._news_at, self._sampler.last_end_at)
        pause = min(quiet_for / 2, LONGEST_LISTING_PAUSE - interval / 2)
        return since_listing >= max(pause, interval / 2)

    def _ask_for_listing(self, interval: float) -> Event:
        """List all of our jobs, unless such a query is open. It costs the same for any number."""
        with self._lock:
            if self._listing.asked_at is None:
                self._listed_at = self._clock.now()
                self._listed = ask(self._clock, [self._listing], self._list, interval, self.wake)
            return self._listed

    def _list(self) -> None:
        runs = self._current_runs()
        waiting = list(filter(_may_be_waiting, runs))
        self.link.refresh(runs)
        for run in (run for run in waiting if run.state is State.RUNNING):
            self._news_at = self._clock.now()
            if run.memory_monitor:
                self.inbox.send(run.memory_monitor.note_running)

    def _attend_to_waiting(self, runs: Sequence[JobRun], interval: float) -> None:
        link = self.link
        link.lines.summarise(runs)
        if self._examining.is_due and (suspects := list(filter(self._stuck.is_suspect, runs))):
            ask(self._clock, [self._examining], partial(self._stuck.examine, suspects), interval)
        if self._searching.is_due and (gone := [r for r in runs if lost.needs_attention(link, r)]):
            ask(self._clock, [self._searching], partial(lost.attend, link, gone), interval)
        if self._cancelling.is_due and (overdue := list(giving_up.overdue(link, runs))):
            ask(
                self._clock,
                [self._cancelling],
                partial(giving_up.cancel_overdue, link, overdue),
                interval,
            )

        paces = (self._listing, self._examining, self._cancelling)
        failing = next((pace for pace in paces if pace.failures >= FAILURES_TO_TELL), None)
        if failing and not self._has_told_failure and any(run.wait.is_doubted for run in runs):
            self._has_told_failure = True
            link.lines.say(
                f'the scheduler fails to answer us about the jobs that wait: {failing.problem} '
                'Until it does, we may be unable to say why they wait, or to give up on one.'
            )


def _may_be_waiting(run: JobRun) -> bool:
    """A job that has run may have been requeued, if it gives no sample or ReFrame says so."""
    gives_no_sample = bool(run.memory_monitor and not run.memory_monitor.is_running)
    return not run.ended_at and (
        run.state is not State.RUNNING or run.wait.is_doubted or gives_no_sample
    )
