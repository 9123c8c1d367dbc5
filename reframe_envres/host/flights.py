"""A test's job from its script to its end."""

from dataclasses import dataclass
from typing import Any

from ..cluster.monitor import Watch
from ..diagnostics import Diagnostic
from ..resolution import Resolution
from .cases import Case


@dataclass(eq=False)
class Flight:
    case: Case
    resolution: Resolution
    watch: Watch | None = None
    has_ended: bool = False
    death: Diagnostic | None = None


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
