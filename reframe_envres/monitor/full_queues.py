"""Remember which queues the scheduler has called full, so that few jobs ask it in vain.

A queue counts as full from a refusal until a pause is over, and each further refusal doubles the
pause. When one of our jobs there ends, one other may be submitted at once. Other runs and other
users fill the same queue, so only a submission can tell that there is room.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ..clock import Clock
from ..model.job import Rejection
from ..model.resolution import Resolution
from ..schedulers import scheduler_named

SHORTEST_PAUSE, LONGEST_PAUSE = 2, 30  # These are in seconds.


class _Queue(NamedTuple):
    names: object  # These are its alternatives, and the job's options that name an account or such.
    size: object = None  # It may be full only for jobs of this size.


@dataclass
class _Full:
    rejection: Rejection
    pause: float
    until: float
    freed: int = 0  # So many of our jobs have left it, and have not been replaced.
    is_tried_until: float = 0  # A job is on its way to try it, so the others need not come.


class FullQueues:
    """Only ReFrame's thread calls the methods. A job's resolution tells which queue is meant."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._full = clock, dict[_Queue, _Full]()
        self._used: set[_Queue] = set()

    def _known(self, resolution: Resolution) -> list[_Full]:
        return [self._full[queue] for queue in _queues_of(resolution) if queue in self._full]

    def rejection_for(self, resolution: Resolution) -> Rejection | None:
        """Give the refusal that the job would get, as far as we know."""
        now = self._clock.now()
        shut = (full for full in self._known(resolution) if not full.freed and now < full.until)
        return next((full.rejection for full in shut), None)

    def is_worth_a_try(self, resolution: Resolution) -> bool:
        is_tried = any(self._clock.now() < full.is_tried_until for full in self._known(resolution))
        return not is_tried and not self.rejection_for(resolution)

    def has_taken(self, resolution: Resolution, rejection: Rejection) -> bool:
        """Tell whether the queue has taken such a job in this run."""
        return _refusing(resolution, rejection) in self._used

    def note_try(self, resolution: Resolution) -> None:
        for full in self._known(resolution):
            full.is_tried_until = self._clock.now() + SHORTEST_PAUSE

    def note_rejection(self, resolution: Resolution, rejection: Rejection) -> None:
        queue = _refusing(resolution, rejection)
        last = self._full.get(queue)
        # The scheduler may count a job for a moment after ReFrame has seen its end.
        pause = min(2 * last.pause, LONGEST_PAUSE) if last and not last.freed else SHORTEST_PAUSE
        self._full[queue] = _Full(rejection, pause, self._clock.now() + pause)

    def note_submission(self, resolution: Resolution) -> None:
        self._used.update(_queues_of(resolution))
        for full in self._known(resolution):
            full.freed, full.is_tried_until = max(0, full.freed - 1), 0

    def note_end(self, resolution: Resolution) -> None:
        names = _queues_of(resolution)[0].names
        for queue, full in self._full.items():
            full.freed += queue.names == names

    def forget(self, resolution: Resolution) -> None:
        for queue in _queues_of(resolution):
            self._full.pop(queue, None)


def _queues_of(resolution: Resolution) -> tuple[_Queue, _Queue]:
    """Give the job's queue for any job, and for those of its size."""
    job, allocation = resolution.job, resolution.allocation
    options = scheduler_named(job.scheduler).syntax.queue_options
    named = tuple((d.name, d.value) for d in resolution.directives if d.name in options)
    names = job.scheduler, resolution.choice, named
    return _Queue(names), _Queue(names, (allocation.least, allocation.time))


def _refusing(resolution: Resolution, rejection: Rejection) -> _Queue:
    for_all, for_its_size = _queues_of(resolution)
    return for_its_size if rejection.is_by_size or resolution.allocation.has_parts else for_all
