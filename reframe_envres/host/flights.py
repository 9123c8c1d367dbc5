"""A test's job from its script to its end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..diagnostics import Diagnostic
from ..resolution import Resolution
from .cases import Case

if TYPE_CHECKING:
    from ..cluster.monitor import Watch
    from ..quota.admission import Claim


@dataclass(eq=False)
class Flight:
    case: Case
    resolution: Resolution
    claim: 'Claim | None' = None
    submit: Callable[[], object] | None = None  # ReFrame's own, kept while the job is held
    slot: str = ''  # where ReFrame counts it against max_jobs
    watch: 'Watch | None' = None
    held_at: float | None = None
    submitted_at: float | None = None
    ended_at: float | None = None
    death: Diagnostic | None = None
    result: str | None = None  # of its test

    @property
    def is_held(self) -> bool:
        return self.submit is not None


# By the job's identity: a job's attributes go into ReFrame's report, and its hash changes.
_flights: dict[int, Flight] = {}


def add(flight: Flight) -> None:
    _flights[id(flight.case.job)] = flight


def of_job(job: Any) -> Flight | None:
    return _flights.get(id(job))


def of_test(test: Any) -> list[Flight]:
    return [flight for job in (test.build_job, test.job) if (flight := of_job(job))]


def forget(flight: Flight) -> None:
    del _flights[id(flight.case.job)]
