"""A job: where it runs, and everything that it asks for."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .cluster import NodeSize
from .layers import Binding, Layer, Line

Key = tuple[str, str]  # a resource, and one of its keys


Templates = tuple[tuple[str, tuple[str, ...]], ...]  # each resource's name and lines

GPU_RESOURCE = '_rfm_gpu'  # ReFrame binds it to the test's num_gpus_per_node
GPU_COUNT = 'num_gpus_per_node'
SIZE = ('memory', 'size')
MAX = ('memory', 'max')
# What `portable` supplies.
PORTABLE_KEYS = {
    'memory': {SIZE[1], MAX[1]},
    'gpu': {GPU_COUNT, 'type'},
    GPU_RESOURCE: {GPU_COUNT},
}


class Scope(NamedTuple):
    """What selectors can tell about a job."""

    partition: str  # system:partition
    environ: str
    tags: frozenset[str] = frozenset()
    phase: str = 'run'

    def label(self, test: str) -> str:
        """How messages name a job. One of no test is told by its tags."""
        place = f'{self.partition}+{self.environ}' if self.partition else ''
        label = ' on '.join(filter(None, (test, place)))
        if self.tags and not test:
            label += f' (tagged {", ".join(sorted(self.tags))})'
        return f'{label} (build job)' if self.phase == 'build' else label


class Selector(NamedTuple):
    partitions: frozenset[str] = frozenset()
    environs: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    phase: str | None = None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> 'Selector':
        def names(key: str) -> frozenset[str]:
            given = entry.get(key, [])
            return frozenset([given] if isinstance(given, str) else given)

        return cls(names('partitions'), names('environs'), names('tags'), entry.get('phase'))

    def matches(self, scope: Scope) -> bool:
        return (
            self.phase in (None, scope.phase)
            and (not self.tags or not self.tags.isdisjoint(scope.tags))
            and self.matches_environ(scope.environ)
            and self.matches_partition(scope.partition)
        )

    def matches_environ(self, name: str) -> bool:
        return not self.environs or any(fnmatchcase(name, glob) for glob in self.environs)

    def matches_partition(self, name: str) -> bool:
        return not self.partitions or any(
            fnmatchcase(name, glob) or fnmatchcase(name, f'{glob}:*') for glob in self.partitions
        )


class MemoryRequest(NamedTuple):
    """What the bindings of memory.size and memory.max say, in bytes per node."""

    size: float | None = None
    size_source: str = ''
    max: float | None = None  # as configured
    max_source: str = ''
    hard: float | None = None  # the max that is in force
    oversubscription: bool = False
    max_has_line: bool = False
    max_yields: bool = False  # it is a default, which a larger reservation lifts
    by_policy: bool = False


class JobSpec(NamedTuple):
    """A job as its partition, its environment, its test and the command line describe it."""

    scope: Scope = Scope('', '')
    scheduler: str = ''  # its name in the registry
    templates: Templates = ()
    bindings: tuple[Binding, ...] = ()  # lowest layer first
    access: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    cli_options: tuple[str, ...] = ()
    access_in_submit: bool = False
    submit_variables: tuple[tuple[str, str], ...] = ()  # those that reach the submit command
    commands: tuple[str, ...] = ()
    node: NodeSize = NodeSize()  # as ReFrame knows it, until a rule says better
    launcher_options: tuple[str, ...] = ()  # of a launcher that makes the allocation itself
    is_queued: bool = False  # the scheduler has taken it
    is_stand_in: bool = False  # the plain job of a command, for no test
    num_tasks: int | None = None
    fewest_tasks: int | None = None  # of a flexible test
    num_tasks_per_node: int | None = None
    num_cpus_per_task: int | None = None
    exclusive: bool = False
    time_limit: float | None = None
    states_time: bool = False  # the time limit is the test's, not the partition's
    is_distributed: bool = False  # --distribute has pinned it to a node
    kill_reasons: tuple[str, ...] = ()  # 'memory' or 'time', for each attempt that was killed


class Request(NamedTuple):
    """A job with its templates filled."""

    job: JobSpec
    lines: tuple[Line, ...]  # access, resources, job.options and -J, in stock's order
    preamble: tuple[str, ...] = ()  # what ReFrame's backend wrote for them
    gpus_per_node: int = 0  # by the bindings, for a scheduler whose lines we can't read
    memory: MemoryRequest = MemoryRequest()
    left_out: tuple[str, ...] = ()

    @property
    def options(self) -> list[str]:
        """What stock ReFrame has in `job.options` by now: the resources, and the test's own."""
        apart = (Layer.ACCESS, Layer.COMMAND_LINE)
        return [line.text for line in self.lines if line.origin.layer not in apart]

    @property
    def script_lines(self) -> Sequence[Line]:
        return self.lines[len(self.argument_lines) :]

    @property
    def argument_lines(self) -> Sequence[Line]:
        return self.lines[: len(self.job.access)] if self.job.access_in_submit else ()
