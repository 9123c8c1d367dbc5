"""A job: where it runs, and everything that it asks for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .forecast import NodeSize
from .layers import Binding, Layer, Line
from .selectors import Scope

Key = tuple[str, str]  # a resource, and one of its keys


Templates = tuple[tuple[str, tuple[str, ...]], ...]  # each resource's name and lines

GPU_RESOURCE = '_rfm_gpu'  # ReFrame binds it to the test's num_gpus_per_node
GPU_COUNT = 'num_gpus_per_node'
SIZE = ('memory', 'size')
PER_CPU = ('memory', 'per_cpu')
MAX = ('memory', 'max')
TIME_LIMIT = ('time', 'limit')
# An override of one of these needs no template.
ALWAYS_OFFERED = (SIZE, PER_CPU, MAX, TIME_LIMIT)
# What `portable` supplies.
PORTABLE_KEYS = {
    'memory': {SIZE[1], PER_CPU[1], MAX[1]},
    'time': {TIME_LIMIT[1]},
    'gpu': {GPU_COUNT, 'type'},
    GPU_RESOURCE: {GPU_COUNT},
}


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


class Replacement(NamedTuple):
    """Of a class's extra_resources, by -S."""

    before: Mapping[str, Mapping[str, object]]
    after: Mapping[str, Mapping[str, object]]


class Job(NamedTuple):
    """A job as its partition, its environment, its test and the command line describe it."""

    scope: Scope = Scope('', '')
    scheduler: str = ''  # its name in the registry
    templates: Templates = ()
    exporting: frozenset[str] = frozenset()  # the resources that export variables on any partition
    bindings: tuple[Binding, ...] = ()  # lowest layer first
    access: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    cli_options: tuple[str, ...] = ()  # less those that are bindings
    set_from_outside: Replacement | None = None
    stagedir: str = ''
    access_in_submit: bool = False
    keeps_access_private: bool = False  # the site asks for that, whether or not the backend can
    submit_variables: tuple[tuple[str, str], ...] = ()  # those that reach the submit command
    commands: tuple[str, ...] = ()
    node: NodeSize = NodeSize()  # as ReFrame knows it, until a rule says better
    launcher_options: tuple[str, ...] = ()  # of a launcher that makes the allocation itself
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

    def tasks_on_a_node(self, is_local: bool) -> int | None:
        """By the test's attributes. None where they leave it to the scheduler."""
        tasks, per_node = self.num_tasks, self.num_tasks_per_node
        if is_local or (not tasks and self.scope.phase == 'build'):
            return tasks or 1
        return min(per_node, tasks or per_node) if per_node else 1 if tasks == 1 else None


class Request(NamedTuple):
    """A job with its templates filled."""

    job: Job
    lines: tuple[Line, ...]  # access, resources, job.options, overrides and -J
    preamble: tuple[str, ...] = ()  # what ReFrame's backend wrote for them
    gpus_per_node: int = 0  # by the bindings, for a scheduler whose lines we can't read
    memory: MemoryRequest = MemoryRequest()
    left_out: tuple[str, ...] = ()
    sums: tuple[str, ...] = ()  # how the amounts came about that no directive holds

    @property
    def options(self) -> list[str]:
        """What stock ReFrame has in `job.options` by now: the resources, and the test's own."""
        apart = (Layer.ACCESS, Layer.COMMAND_LINE)
        return [line.text for line in self.lines if line.origin.layer not in apart]

    @property
    def cli_options(self) -> list[str]:
        return [line.text for line in self.lines if line.origin.layer is Layer.COMMAND_LINE]

    @property
    def script_lines(self) -> Sequence[Line]:
        return self.lines[len(self.argument_lines) :]

    @property
    def argument_lines(self) -> Sequence[Line]:
        if not self.job.access_in_submit:
            return ()
        return [line for line in self.lines if line.origin.layer is Layer.ACCESS]
