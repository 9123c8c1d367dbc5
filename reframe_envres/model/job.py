"""Describe a job: where it runs, and everything that it asks for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .layers import Binding, Layer, Line, Source
from .layout import Shape
from .resources import NodeSize, Resource, Topology
from .selectors import Scope

Key = tuple[str, str]  # This is a resource, and one of its keys.


Templates = tuple[tuple[str, tuple[str, ...]], ...]  # This has each resource's name and lines.

Choice = tuple[Line, ...]  # This has one alternative of each first_fit that applies.

LOCAL = 'local'  # This is the name of the scheduler that runs jobs on this machine.
GPU_RESOURCE = '_rfm_gpu'  # ReFrame sets this resource from the test's num_gpus_per_node.
GPU_COUNT = 'num_gpus_per_node'
SIZE = ('memory', 'size')
PER_CPU = ('memory', 'per_cpu')
MAX = ('memory', 'max')
TIME_LIMIT = ('time', 'limit')
# An override of one of these needs no template.
ALWAYS_OFFERED = (SIZE, PER_CPU, MAX, TIME_LIMIT)
# A rule's `portable` supplies these keys.
PORTABLE_KEYS = {
    'memory': {SIZE[1], PER_CPU[1], MAX[1]},
    'time': {TIME_LIMIT[1]},
    'gpu': {GPU_COUNT, 'type'},
    GPU_RESOURCE: {GPU_COUNT},
}


class MemoryRequest(NamedTuple):
    """This is what the values of memory.size and memory.max say, in bytes per node."""

    size: float | None = None
    size_source: Source | str = ''
    max: float | None = None  # This is the configured value, even if it is ignored.
    max_source: Source | str = ''
    hard: float | None = None  # This is the max that is in force.
    oversubscription: bool = False
    max_has_line: bool = False  # A template hands the max to the scheduler.
    max_yields: bool = False  # The max is only a default, so a larger reservation raises it.
    by_policy: bool = False


class Enforcement(NamedTuple):
    """A scheduler kills a job that holds more memory than it has reserved."""

    sign: str  # We know that from this, such as one of the scheduler's settings.
    factor: float = 1  # The job may hold this many times its reservation.


class Replacement(NamedTuple):
    """A test class's extra_resources, before and after -S has replaced them."""

    before: Mapping[str, Mapping[str, object]]
    after: Mapping[str, Mapping[str, object]]


class Rejection(NamedTuple):
    """A scheduler has refused the submission of a job."""

    text: str  # Messages say: With the alternative, `text`
    is_full: bool = False  # It named a limit on the jobs that are queued.
    is_by_size: bool = False  # That limit is on their resources, so a smaller job may get in.
    choice: Choice = ()


class Launcher(NamedTuple):
    """The start of the one command that ReFrame builds from a test's launcher and executable."""

    command: str = ''  # An example is 'mpirun -np 4'.
    options: str = ''  # The test has put these into job.launcher.options.
    kind: str = ''  # It is, or derives from, the launcher that ReFrame has under this name.
    executable: str = ''  # This follows it, with its arguments.
    variables: frozenset[str] = frozenset()  # The script exports these before it.

    def __str__(self) -> str:
        return f'{self.command} {self.options}'.strip()


class Job(NamedTuple):
    """This is a job as its partition, environment, test and command line describe it."""

    # These say where it runs.
    scope: Scope = Scope('', '')
    scheduler: str = ''  # This is the scheduler's name in the registry.
    node: NodeSize = NodeSize()  # This is ReFrame's view of a node, until a rule says better.
    topology: Topology = Topology()  # This is ReFrame's view too.
    enforcement: Enforcement | None = None  # We look for it under memory_oversubscription.
    stagedir: str = ''
    is_stand_in: bool = False  # A command has made it up, and it belongs to no test.
    test_values: Mapping[str, object] = {}  # Its test has these of the names in {test.NAME}.

    # These are its layers.
    templates: Templates = ()
    exporting: frozenset[str] = frozenset()  # These resources export variables on some partition.
    bindings: tuple[Binding, ...] = ()  # The lowest layer comes first.
    access: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    cli_options: tuple[str, ...] = ()  # The resource values of -J are among the bindings instead.
    set_from_outside: Replacement | None = None
    rejections: tuple[Rejection, ...] = ()  # first_fit passes over their alternatives.
    may_grow: bool = False  # A flexible test has its minimum size, and has yet to count its nodes.

    # These are its shape, by the test's attributes.
    num_tasks: int | None = None
    fewest_tasks: int | None = None  # Only a flexible test has this.
    num_tasks_per_node: int | None = None
    num_cpus_per_task: int | None = None
    exclusive: bool = False
    uses_threads: bool = True  # The test has not switched use_multithreading off.
    shape: Shape | None = None  # Its layout has given it the figures above.
    time_limit: float | None = None
    states_time: bool = False  # The time limit is the test's own, and not the partition's.
    is_distributed: bool = False  # --distribute has pinned the job to a node.

    # These say how it is submitted.
    access_in_submit: bool = False
    keeps_access_private: bool = False  # The site asks for that, even if the backend cannot do it.
    submit_variables: tuple[tuple[str, str], ...] = ()  # These reach the submit command.
    commands: tuple[str, ...] = ()
    launcher: Launcher = Launcher()
    launcher_options: tuple[str, ...] = ()  # A launcher that allocates the nodes itself has these.
    kill_reasons: tuple[Resource, ...] = ()  # Each earlier attempt that was killed lacked one.
    may_be_lowered: bool = True  # Otherwise it gets only those amounts of its advice that raise.

    @property
    def is_local(self) -> bool:
        return self.scheduler == LOCAL

    @property
    def minimum_tasks(self) -> int:
        """A flexible test has this many until it has counted its nodes."""
        return self.fewest_tasks or self.num_tasks_per_node or 1

    @property
    def tasks_on_a_node(self) -> int | None:
        """Give what the test's attributes say, or None if they leave it to the scheduler."""
        tasks, per_node = self.num_tasks, self.num_tasks_per_node
        if self.is_local or (not tasks and self.scope.phase == 'build'):
            return tasks or 1
        return min(per_node, tasks or per_node) if per_node else 1 if tasks == 1 else None


class Request(NamedTuple):
    """This is a job with its templates filled."""

    job: Job
    lines: tuple[Line, ...]  # Their order is access, resources, job.options, overrides and -J.
    preamble: tuple[str, ...] = ()  # ReFrame's backend has written this for those lines.
    gpus_per_node: int = 0  # The resource values tell this where we cannot parse the options.
    memory: MemoryRequest = MemoryRequest()
    left_out: tuple[str, ...] = ()
    writes_memory_per_cpu: bool = False  # The policy has memory_per: cpu.

    @property
    def options(self) -> list[str]:
        """Give what ReFrame itself would have in `job.options` by now, the resources included."""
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
