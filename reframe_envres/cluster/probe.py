"""What the monitor needs from a scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class Usage:
    """Resident bytes on a job's busiest node."""

    now: int
    peak: int  # the scheduler's own sampler may have seen more than ours
    nodes: tuple[str, ...] = field(default=(), compare=False)


class Part(NamedTuple):
    """A job that has run, or one task or component of it. On PBS a node comes once per chunk."""

    nodes: tuple[str, ...]
    started: float | None
    ended: float | None


@dataclass
class History:
    parts: list[Part] = field(default_factory=list)
    peak: int | None = None  # by the scheduler's accounts


class JobRef(NamedTuple):
    id: str
    has_parts: bool = False  # an array or a heterogeneous job


class Probe(Protocol):
    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        """By job id, in one batched query. A job that isn't running has no entry."""

    def history(self, jobs: Sequence[JobRef]) -> dict[str, History]:
        """The same for jobs that have ended, as far as the scheduler remembers them."""

    def node_memory(self) -> dict[str, int]: ...

    def stop(self, job_id: str) -> None: ...
