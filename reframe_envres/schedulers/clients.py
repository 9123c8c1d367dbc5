"""Ask a scheduler about jobs and nodes through its own commands, and never wait for long."""

import os
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..model.allocation import Granted
from ..model.forecast import Reason
from ..model.job import Job
from ..model.resolution import Resolution
from .cluster import KnownCluster

TIMEOUT = 20
MEMORY_PROBE = Path(__file__).with_name('memory_probe.sh')


class ClusterError(Exception):
    pass


class NoAnswer(ClusterError):
    pass


class NotInstalled(ClusterError):
    pass


class Refusal(ClusterError):
    """The command ran, and failed."""


@dataclass
class Commands:
    # A copy, as ReFrame changes os.environ and the working folder while our threads run.
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    timeout: float = TIMEOUT
    closed: threading.Event = field(default_factory=threading.Event)
    children: set['subprocess.Popen[str]'] = field(default_factory=set)
    starting: threading.Lock = field(default_factory=threading.Lock)

    def within(self, environment: Mapping[str, str]) -> 'Commands':
        """With another environment. It closes together with this one."""
        return replace(self, environment=environment)

    def close(self) -> None:
        """Stop the commands that still run, and start no other."""
        with self.starting:
            self.closed.set()
        for child in list(self.children):
            _kill(child)
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)

    def run(
        self, *command: str, tolerate: tuple[int, ...] = (), feed: str = '', **variables: str
    ) -> str:
        """The command's output. `tolerate` lists exit statuses that are no failure."""
        with self._start(command, variables) as process:
            try:
                output, complaint = process.communicate(feed, self.timeout)
            except subprocess.TimeoutExpired:
                raise NoAnswer(f'{command[0]} gave no answer within {self.timeout:g} s.') from None
            finally:
                _kill(process)
                self.children.discard(process)
        if process.returncode not in (0, *tolerate):
            reason = ' '.join(complaint.split())[-300:].rstrip('.') or 'no message'
            raise Refusal(f'{command[0]} failed with status {process.returncode}: {reason}.')
        return output

    def _start(
        self, command: Sequence[str], variables: Mapping[str, str]
    ) -> 'subprocess.Popen[str]':
        with self.starting:
            if self.closed.is_set():
                raise ClusterError('the run has ended.')
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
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
                kind = NotInstalled if isinstance(error, FileNotFoundError) else ClusterError
                raise kind(f'cannot run {command[0]}: {error.strerror}.') from None
            self.children.add(process)
            return process


def _kill(process: 'subprocess.Popen[str]') -> None:
    if process.returncode is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


class MemoryTotals(NamedTuple):
    """What bounds a job's busiest node, however its tasks are spread. 0 is unknown."""

    total: int = 0  # bytes on all of its nodes
    largest_task: int = 0

    def widened(self, other: 'MemoryTotals') -> 'MemoryTotals':
        return MemoryTotals(*map(max, self, other))


@dataclass(frozen=True)
class Usage:
    """Resident bytes on a job's busiest node, by the scheduler's figures. 0 where it has none."""

    now: int  # if its nodes are loaded evenly
    peak: int  # the scheduler's own sampler may have seen more than ours
    most: int = field(default=0, compare=False)  # now, however they are loaded
    nodes: tuple[str, ...] = field(default=(), compare=False)
    part: str = field(default='', compare=False)  # the task or component that has the most
    extent: MemoryTotals = field(default=MemoryTotals(), compare=False)
    cpu_seconds: Mapping[str, float] = field(default_factory=dict, compare=False)  # by step
    # Of a scheduler that repeats its last poll until the next. Others look when they are asked.
    polled_at: float | None = field(default=None, compare=False)
    started_at: float | None = field(default=None, compare=False)


class AccountingMethod(NamedTuple):
    """How a site's scheduler measures memory."""

    caveat: str
    is_blind: bool = False
    may_overcount: bool = True
    interval: int = 0  # the seconds between its own samples, where it tells them


class Ending(NamedTuple):
    """What ReFrame knows of a job's end."""

    state: str
    exit_code: int | None
    output: str


class Status(NamedTuple):
    """What the scheduler lists about a job that has not ended."""

    reason: Reason | None = None  # None unless it waits in the queue
    is_running: bool = False  # a job that is suspended, or is starting or ending, does neither
    has_run: bool = False  # it was requeued
    granted: Granted | None = None
    # As much of its request as the listing shows, in the scheduler's options.
    request: Mapping[str, str] = {}
    part: str = ''  # the id of the component that the reason is about
    cluster: str = ''  # where it is, if not on this host's cluster


class End(NamedTuple):
    """What the scheduler remembers of a job that has ended."""

    words: str
    has_finished: bool = False  # it ran until it exited, or until it was killed at a limit
    has_missed_deadline: bool = False


class Part(NamedTuple):
    """A job that has run, or one task or component of it. On PBS a node comes once per chunk."""

    nodes: tuple[str, ...]
    started: float | None
    ended: float | None


@dataclass
class History:
    parts: list[Part] = field(default_factory=list)
    peak: int | None = None  # by the scheduler's accounts
    granted: Granted | None = None
    extent: MemoryTotals = field(default=MemoryTotals(), compare=False)
    cpu_seconds: float | None = None
    elapsed: float | None = None  # where that is not from its start to its end
    # The longest that the accounts took no sample, if their peak is that of the whole job.
    unseen: float | None = field(default=None, compare=False)


class JobRef(NamedTuple):
    id: str
    has_parts: bool = False  # an array or a heterogeneous job
    folder: str = ''
    phase: str = 'run'
    clusters: tuple[str, ...] = ()  # those that it was sent to, in place of this host's


class View(NamedTuple):
    """What a scheduler shows to this user, on this host."""

    cluster: str  # within which its job ids mean the same
    has_other_users: bool


class Client(ABC):
    def prepare(self, job: JobRef) -> None:  # noqa: B027
        """Before the submission of a job that `measure` may be asked about."""

    @abstractmethod
    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        """By job id, in one query. A job that has ended has no entry."""

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        """Tell how these jobs have ended. One that the scheduler has forgotten has no entry."""
        return {}

    def request_of(self, job: JobRef, status: Status) -> Mapping[str, str]:
        """Give the whole request that the scheduler holds for a job, after any submit filter."""
        return status.request

    @abstractmethod
    def living(self, ids: Sequence[str]) -> set[str]:
        """Those of these jobs that have not ended, in any state."""

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        """The living jobs of that user that may be of this script."""
        return []

    @abstractmethod
    def view(self) -> View: ...

    @abstractmethod
    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        """By job id, in one batched query. A job that isn't running has no entry."""

    @abstractmethod
    def gauge(self) -> AccountingMethod: ...

    @abstractmethod
    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """Exactly, as `memory_probe.sh` does, on the busiest node. None if the job has ended."""

    def confirms_kill(self, job: JobRef, cause: str, ending: Ending) -> bool | None:
        """Whether it was killed for what its output says. None if the scheduler can't tell."""
        return False

    def history(self, jobs: Sequence[JobRef]) -> dict[str, History]:
        """The same for jobs that have ended, as far as the scheduler remembers them."""
        return {}

    @abstractmethod
    def node_memory(self) -> dict[str, int]: ...

    @abstractmethod
    def stop(self, job_id: str) -> None: ...

    def withdraw(self, jobs: Sequence[JobRef]) -> set[str]:
        """Cancel those of these jobs that still wait, and give their ids. The others run on."""
        return set()

    def cluster(self, name: str = '') -> KnownCluster | None:
        """In a fixed number of queries. `name` is that of another cluster than this host's."""
        return None

    def rehearse(self, job: Job, resolution: Resolution) -> str:
        """The scheduler's complaint, if it can try a request without a job and would refuse it."""
        return ''


class Inquiry:
    """Several queries, any of which may fail. A program that has hung once is not asked again."""

    def __init__(self, commands: Commands) -> None:
        self._commands, self._hung = commands, dict[str, str]()
        self._failures: dict[str, list[str]] = {}

    def ask(self, about: str, *command: str) -> str | None:
        problem = self._hung.get(command[0], '')
        try:
            if not problem:
                return self._commands.run(*command)
        except ClusterError as error:
            problem = str(error)
            if isinstance(error, NoAnswer):
                self._hung[command[0]] = problem
        self._failures.setdefault(problem, []).append(about)
        return None

    @property
    def gaps(self) -> tuple[str, ...]:
        return tuple(
            f'its {", ".join(dict.fromkeys(topics))} cannot be read: {problem}'
            for problem, topics in self._failures.items()
        )
