"""Bring news to the poller's thread, which alone changes what we know of a job's memory."""

from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from ..clock import Clock
from ..schedulers.commands import ClusterError
from .pacing import Pace

Answer = TypeVar('Answer')


class Inbox:
    """A piece of news is a function. Any thread may send one, and the poller calls them in order.

    None of them may wait for anything. So a question to the scheduler has two halves: the question
    runs in a thread of its own and changes nothing, and its answer comes back as news.
    """

    def __init__(self, clock: Clock, wake_poller: Callable[[], None]) -> None:
        self._clock, self._wake_poller = clock, wake_poller
        self._news: SimpleQueue[Callable[[], object]] = SimpleQueue()

    @property
    def is_empty(self) -> bool:
        return self._news.empty()

    def send(self, news: Callable[[], object]) -> None:
        self._news.put(news)
        self._wake_poller()

    def apply_all(self) -> None:
        while not self.is_empty:
            self._news.get()()

    def ask(
        self,
        paces: Sequence[Pace],
        interval: float,
        question: Callable[[], Answer],
        on_answer: Callable[[Answer], object],
        on_failure: Callable[[], object] = lambda: None,
    ) -> None:
        def conclude(problem: str, outcome: Callable[[], object]) -> None:
            for pace in paces:
                pace.note_answer(problem, interval)
            outcome()

        def work() -> None:
            try:
                answer = question()
            except ClusterError as error:
                self.send(partial(conclude, str(error), on_failure))
            except Exception:  # This is a fault of ours, but the question is over all the same.
                self.send(partial(conclude, '', on_failure))
                raise
            else:
                self.send(partial(conclude, '', partial(on_answer, answer)))

        for pace in paces:
            pace.asked_at = self._clock.now()
        self._clock.start(work, 'envres-query')
