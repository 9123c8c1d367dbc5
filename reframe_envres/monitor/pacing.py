"""Ask a scheduler in the background, and less often when it is slow or fails."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..schedulers.clients import ClusterError

LONGEST_BACK_OFF = 60


@dataclass
class Pace:
    """Of one question that comes again and again."""

    asked_at: float | None = None  # while there is no answer
    next_at: float = 0
    took: float = 0
    failures: int = 0  # in a row
    problem: str = ''

    @property
    def is_due(self) -> bool:
        return self.asked_at is None and time.monotonic() >= self.next_at

    @property
    def waited(self) -> float:
        asked_at = self.asked_at
        return 0 if asked_at is None else time.monotonic() - asked_at

    def rest(self, seconds: float) -> None:
        self.next_at = max(self.next_at, time.monotonic() + seconds)


def ask(paces: Sequence[Pace], question: Callable[[], None], interval: float) -> threading.Thread:
    """In a thread of its own, so that a question that is stuck holds up no other."""

    def run() -> None:
        problem = ''
        try:
            question()
        except ClusterError as error:
            problem = str(error)
        for pace in paces:
            pace.took, pace.problem = pace.waited, problem
            pace.failures = pace.failures + 1 if problem else 0
            after_failure = interval * 2 ** min(pace.failures, 20) if problem else 0
            pace.rest(min(max(3 * pace.took, after_failure), LONGEST_BACK_OFF))
            pace.asked_at = None

    for pace in paces:
        pace.asked_at = time.monotonic()
    thread = threading.Thread(target=run, name='envres-query', daemon=True)
    thread.start()
    return thread


def wait_for(threads: Sequence[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
