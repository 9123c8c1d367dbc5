"""Ask one scheduler what its jobs have used, once they have ended."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..clock import Event
from ..schedulers.commands import ClusterError
from ..schedulers.status import Accounting, AccountingMethod, JobRef
from .inbox import Inbox
from .link import MOST_LISTED, Link
from .pacing import Pace, batches
from .watchdog import MemoryMonitor

# These are in seconds.
INTERVAL, INTERVAL_IF_AWAITED = 10, 1
LONGEST_LAG, LONGEST_LAG_IF_AWAITED = 60, 10


class _Answer(NamedTuple):
    accounts: dict[str, Accounting]
    method: AccountingMethod | None
    node_memory: dict[str, int]


class Accountant:
    """This runs in the poller's thread. One query is about all the jobs that have ended.

    Accounts may lag behind a job's end. If we have left samples to them, we ask again until they
    have the job's last figures, but not for long. What can't be had stays unknown.
    """

    def __init__(self, link: Link, inbox: Inbox) -> None:
        self._control, self._clock, self._inbox = link.control, link.clock, inbox
        self._pace = Pace(link.clock)
        self._ended_at: dict[MemoryMonitor, float] = {}  # These jobs have no account yet.
        self._awaited: dict[Event, set[MemoryMonitor]] = {}
        self.node_memory: dict[str, int] | None = None

    @property
    def intervals(self) -> list[float]:
        return [memory.interval for memory in self._ended_at]

    def add(self, memory: MemoryMonitor) -> None:
        self._ended_at[memory] = self._clock.now()

    def take_turn(self) -> None:
        if self._ended_at and self._pace.is_due:
            self._ask()

    def hurry(self, is_done: Event) -> None:
        """Set the event once all jobs that have ended by now have their accounts."""
        self._awaited[is_done] = set(self._ended_at)
        self._serve_awaited()

    def release_all(self) -> None:
        while self._awaited:
            self._awaited.popitem()[0].set()

    def _serve_awaited(self, pause: float = 0) -> None:
        for is_done, jobs in list(self._awaited.items()):
            if jobs.isdisjoint(self._ended_at):
                del self._awaited[is_done]
                is_done.set()
        if self._awaited and self._pace.asked_at is None:
            self._ask(pause)

    def _ask(self, pause: float = 0) -> None:
        ended = list(self._ended_at)
        self._pace.rest(INTERVAL)
        self._inbox.ask(
            [self._pace],
            0,
            partial(self._query, [memory.job for memory in ended], self.node_memory, pause),
            on_answer=partial(self._take, ended),
            on_failure=partial(self._take, ended, _Answer({}, None, self.node_memory or {})),
        )

    def _query(self, jobs: Sequence[JobRef], nodes: dict[str, int] | None, pause: float) -> _Answer:
        if pause:
            self._clock.event().wait(pause)
        accounts: dict[str, Accounting] = {}
        for batch in batches(jobs, MOST_LISTED):
            with suppress(ClusterError):
                accounts |= self._control.accounting(batch)
        if nodes is None:  # After a failure, we don't ask again.
            with suppress(ClusterError):
                nodes = self._control.probe.node_memory()
        return _Answer(accounts, self._control.probe.method(), nodes or {})

    def _take(self, ended: Sequence[MemoryMonitor], answer: _Answer) -> None:
        self.node_memory, pause = answer.node_memory, 0
        longest_lag = LONGEST_LAG_IF_AWAITED if self._awaited else LONGEST_LAG
        for memory in ended:
            log, account = memory.log, answer.accounts.get(memory.job.id, Accounting())
            may_wait = self._clock.now() - self._ended_at[memory] < longest_lag
            if log.has_spared_samples and not account.has_last_figures and may_wait:
                pause = INTERVAL_IF_AWAITED
                continue
            log.method, log.accounting = answer.method, account
            del self._ended_at[memory]
        self._serve_awaited(pause)
