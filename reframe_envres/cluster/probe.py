"""What the monitor needs from a scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Usage:
    """Resident bytes on a job's busiest node."""

    now: int
    peak: int  # the scheduler's own sampler may have seen more than ours


@dataclass(frozen=True)
class JobRef:
    id: str
    has_parts: bool = False  # an array or a heterogeneous job


class Probe(Protocol):
    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        """By job id, in one batched query. A job that isn't running has no entry."""

    def stop(self, job_id: str) -> None: ...
