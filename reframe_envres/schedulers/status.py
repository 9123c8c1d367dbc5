"""These types hold what a scheduler says about a job, in the same terms for all schedulers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.allocation import Granted
from ..model.forecast import Reason
from ..model.resources import Resource


class JobRef(NamedTuple):
    """This is what a query needs to know about a job."""

    id: str
    has_parts: bool = False  # The job is an array, or has several components.
    folder: str = ''
    phase: str = 'run'
    clusters: tuple[str, ...] = ()  # It was sent to these in place of this host's cluster.
    route: str = ''  # Jobs with the same route are submitted in the same way, as the same user.
    name: str = ''


class Status(NamedTuple):
    """This is what the scheduler lists about a job that has not ended."""

    reason: Reason | None = None  # Only a job that waits in the queue has a reason.
    is_running: bool = False  # A job that is suspended, starting or ending neither waits nor runs.
    has_run: bool = False  # It waits again, because it was requeued.
    granted: Granted | None = None
    age: int | None = None  # It has only just started, this many seconds ago.
    request: Mapping[str, str] = {}  # This is as much of its request as the listing shows.
    part: str = ''  # This is the id of the component that the reason is about.
    cluster: str = ''  # It is on this cluster, and not on this host's.


class End(NamedTuple):
    """This is what the scheduler remembers of a job that has ended."""

    words: str
    has_finished: bool = False  # It ran until it exited, or until it was killed at a limit.
    has_missed_deadline: bool = False


class Ending(NamedTuple):
    """This is what ReFrame knows of a job's end.

    The two texts are the last parts of the job's files.
    """

    state: str
    exit_code: int | None
    output: str = ''
    errors: str = ''

    @property
    def text(self) -> str:
        return f'{self.output}\n{self.errors}'


class KillSign(NamedTuple):
    """This is a sign that a job was killed for lack of memory or time."""

    resource: Resource
    is_certain: bool = False  # The job's state says so. Its output might quote another job's.
    step_limit: str = ''  # Only a step was killed, at this limit of its own.
    may_be_jobs_limit: bool = False  # Only the accounts could tell which limit that step has met.
    used: int = 0  # The scheduler's message says that the job held so many bytes on a node.
    has_other_failure: bool = False  # Another task of its array has failed, and was not killed.
    names_other_limit: bool = False  # That message may be a quote, as its limit is not the job's.


class MemoryTotals(NamedTuple):
    """These bound a job's busiest node, however its tasks are spread. 0 is unknown."""

    total: int = 0  # The job holds this many bytes on all of its nodes together.
    largest_task: int = 0

    def widened(self, other: 'MemoryTotals') -> 'MemoryTotals':
        return MemoryTotals(*map(max, self, other))


@dataclass(frozen=True)
class Usage:
    """These are the resident bytes on a running job's busiest node. 0 is no figure."""

    now: int  # This holds if the job's nodes are loaded evenly.
    peak: int  # The scheduler's own sampler may have seen more than we have.
    most: int = field(default=0, compare=False)  # This holds however the nodes are loaded.
    nodes: tuple[str, ...] = field(default=(), compare=False)
    part: str = field(default='', compare=False)  # This task or component has the most.
    totals: MemoryTotals = field(default=MemoryTotals(), compare=False)
    cpu_seconds: Mapping[str, float] = field(default_factory=dict, compare=False)  # Keys are steps.
    # Some schedulers repeat their last poll until the next one. Others look when they are asked.
    polled_at: float | None = field(default=None, compare=False)
    started_at: float | None = field(default=None, compare=False)
    # The peak of its largest step alone would be too low.
    has_steps_that_add_up: bool = field(default=False, compare=False)


class Coverage(NamedTuple):
    """The scheduler's accounts will have this running job's peak, whether we sample it or not."""

    steps: int | None = None  # It has begun so many beside its script. None if they lack it so far.
    has_running_step: bool = False
    has_ended: bool = False
    reads_itself: bool = False  # It keeps noting the kernel's high-water mark of its only node.


class AccountingMethod(NamedTuple):
    """This says how a site's scheduler measures memory."""

    caveat: str
    is_blind: bool = False
    may_overcount: bool = True
    interval: int = 0  # It samples every so many seconds, if it tells us that.
    may_count_cache: bool = False  # Then a job that only writes files may seem to be at its limit.
    may_miss_shared: bool = False  # Then a low figure does not show that a job is within a limit.
    may_miss_processes: bool = False  # Then only an exact reading shows that a job is small.
    shortfall: str = ''  # This says why its peak may be too low, however often it samples.
    kernel_limit: float | None = None  # The kernel holds a job to so many times its reservation.


class KernelReading(NamedTuple):
    """A job has read these figures itself, from its cgroup or from its processes."""

    peaks: tuple[int, ...]  # These are its nodes' high-water marks, which include the page cache.
    is_whole: bool  # They were read at the job's end, on each of its nodes.
    samples: tuple[tuple[float, int], ...]  # These are of its first node, without the page cache.
    is_of_all_processes: bool = False  # The samples are the total of a job that has one host.


class Part(NamedTuple):
    """This is a job that has run, or one task or component of it.

    On PBS a node comes once per chunk.
    """

    nodes: tuple[str, ...]
    started: float | None
    ended: float | None
    elapsed: float | None = None  # It was not suspended for so many of its seconds.


@dataclass
class Accounting:
    """This is the scheduler's account of a job that has ended."""

    parts: list[Part] = field(default_factory=list)
    peak: int | None = None
    totals: MemoryTotals = field(default=MemoryTotals(), compare=False)
    cpu_seconds: float | None = None
    elapsed: float | None = None  # This is set where it is not the time from start to end.
    # If the peak is that of the whole job, this is the longest time without a sample.
    unseen: float | None = field(default=None, compare=False)
    has_last_figures: bool = field(default=False, compare=False)  # All of its steps have ended.
    # A node has held no more than this, even if all steps that overlap had their peaks at once.
    peak_together: int = field(default=0, compare=False)


class View(NamedTuple):
    """This is what a scheduler shows to this user on this host."""

    cluster: str = ''  # Within this cluster, a job id always means the same job.
    has_other_users: bool = False
