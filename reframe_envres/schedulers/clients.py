"""Ask a scheduler about jobs and nodes through its own commands, and never wait for long."""

import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.cluster import QueueLimits

TIMEOUT = 20


class ClusterError(Exception):
    pass


@dataclass
class Commands:
    # A copy, as ReFrame changes os.environ and the working folder while our threads run.
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    timeout: float = TIMEOUT

    def run(self, *command: str, tolerate: tuple[int, ...] = (), **variables: str) -> str:
        """The command's output. `tolerate` lists exit statuses that are no failure."""
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd='/',
                env={**self.environment, **variables},
                encoding='utf-8',
                errors='replace',
                # ReFrame's local scheduler reaps every child in its own process group.
                start_new_session=True,
            )
        except OSError as error:
            raise ClusterError(f'cannot run {command[0]}: {error.strerror}.') from None
        with process:
            try:
                output, complaint = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                raise ClusterError(
                    f'{command[0]} gave no answer within {self.timeout:g} s.'
                ) from None
            finally:
                if process.returncode is None:
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)
        if process.returncode not in (0, *tolerate):
            reason = ' '.join(complaint.split())[:300] or 'no message'
            raise ClusterError(f'{command[0]} failed with status {process.returncode}: {reason}')
        return output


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


class Client(ABC):
    @abstractmethod
    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        """By job id, in one batched query. A job that isn't running has no entry."""

    def history(self, jobs: Sequence[JobRef]) -> dict[str, History]:
        """The same for jobs that have ended, as far as the scheduler remembers them."""
        return {}

    @abstractmethod
    def node_memory(self) -> dict[str, int]: ...

    @abstractmethod
    def stop(self, job_id: str) -> None: ...

    def queue_limits(self, access: Mapping[str, str]) -> QueueLimits | None:
        """Of the queue that the merged `access` leads to. None if there is nothing to read."""
        return None
