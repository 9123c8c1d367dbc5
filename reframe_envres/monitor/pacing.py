"""Ask a scheduler in the background, and less often when it is slow or fails."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..clock import Clock, Event
from ..schedulers.commands import ClusterError

LONGEST_BACK_OFF = 60  # This is in seconds.


class Pace:
    """This says when a question that comes again and again may next be asked."""

    def __init__(self, clock: Clock, took: float = 0) -> None:
        self._clock = clock
        self.asked_at: float | None = None  # This is set while there is no answer.
        self.next_at = -math.inf
        self.took = took
        self.failures = 0  # Only the failures in a row count.
        self.problem = ''

    @property
    def is_due(self) -> bool:
        return self.asked_at is None and self._clock.now() >= self.next_at

    @property
    def waited(self) -> float:
        asked_at = self.asked_at
        return 0 if asked_at is None else self._clock.now() - asked_at

    def rest(self, seconds: float) -> None:
        self.next_at = max(self.next_at, self._clock.now() + seconds)

    def note_answer(self, problem: str, interval: float) -> None:
        """Rest three times as long as the answer took, and twice as long after each failure."""
        self.took, self.problem = self.waited, problem
        self.failures = self.failures + 1 if problem else 0
        after_failure = interval * 2 ** min(self.failures, 20) if problem else 0
        self.rest(min(max(3 * self.took, after_failure), LONGEST_BACK_OFF))
        self.asked_at = None


def ask(
    clock: Clock,
    paces: Sequence[Pace],
    question: Callable[[], object],
    interval: float,
    then: Callable[[], object] = lambda: None,
) -> Event:
    """Ask in a new thread, so that a question that is stuck holds up no other.

    The event is set once the question has been answered or has failed. `then` comes after that.
    """
    is_over = clock.event()

    def work() -> None:
        problem = ''
        try:
            question()
        except ClusterError as error:
            problem = str(error)
        finally:
            for pace in paces:
                pace.note_answer(problem, interval)
            is_over.set()
            then()

    for pace in paces:
        pace.asked_at = clock.now()
    clock.start(work, 'envres-query')
    return is_over


Item = TypeVar('Item')


def batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
