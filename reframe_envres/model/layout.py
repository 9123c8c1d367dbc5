"""Turn a layout, such as a task for each GPU on half of a node, into a job's tasks and CPUs."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from . import bounds, relative
from .findings import Fault, Finding, suggestion
from .layers import Binding, Line, Origin, Source
from .printing import brief
from .resources import CPUS, GPUS
from .units import divide_up

LAYOUT, BINDING = OWN_RESOURCES = 'layout', 'binding'  # These need no template.
TASK_PER, TASKS, NODES, SHARE, CORES, CPUS_KEY, GPUS_KEY, IF_TOO_LARGE = LAYOUT_KEYS = (
    'task_per',
    'tasks',
    'nodes',
    'share',
    'cores',
    'cpus',
    'gpus',
    'if_too_large',
)
SKIP = 'skip'
FLEXIBLE = 'all'
# A task may be for each of these units. They have these names in a sentence.
UNITS = {
    'thread': 'hardware thread',
    'core': 'core',
    'numa': 'NUMA domain',
    'socket': 'socket',
    'gpu': 'GPU',
    'node': 'node',
}
_WORDS = {CPUS_KEY: ('true', 'false'), IF_TOO_LARGE: ('fail', SKIP)}
_SIZES = ('size', 'max', SHARE, CORES, NODES)  # These keys are surely no number of GPUs.
_COUNT = re.compile('[0-9]{1,9}')
_RELATIVE_GPUS = re.compile(rf'(?i:gpu)\S*?[:= ]["\']*(?:{relative.WORD}(?!\w)|{bounds.OPENING})')


def check(key: str, value: object) -> None:
    """Raise the fault of a value that is wrong on any node."""
    text = str(value).strip().lower() if isinstance(value, str | int | float) else brief(value)
    is_count = _COUNT.fullmatch(text) and (int(text) or key == GPUS_KEY)
    if key == TASK_PER and text not in UNITS:
        hint = suggestion(text, UNITS) or f' Write one of {", ".join(UNITS)}.'
        raise Fault('invalid-value', f'{brief(value)} is not a part of a node.{hint}')
    if key in _WORDS and text not in _WORDS[key]:
        hint = ' For a number, use `cores`.' if key == CPUS_KEY and is_count else ''
        words = ' or '.join(_WORDS[key])
        raise Fault('invalid-value', f'{brief(value)} has no meaning here. Write {words}.{hint}')
    if key == TASKS and not is_count:
        raise Fault('invalid-value', f'{brief(value)} is not a count. Write a number from 1.')
    if key == NODES and not is_count and text != FLEXIBLE:
        raise Fault(
            'invalid-value', f'{brief(value)} is not a count. Write a number from 1, or all.'
        )
    if key == SHARE:
        if not relative.is_part(text) or relative.is_proportional(text):
            raise Fault(
                'invalid-value', f'{brief(value)} is not a percentage. Write it like 25% or 1/3.'
            )
        relative.share_of(text)
    if key in (CORES, GPUS_KEY) and not is_count:
        if not relative.is_relative(text) or (key == CORES and relative.is_proportional(text)):
            fix = 'Write a whole number, all, or a percentage.'
            raise Fault('invalid-value', f'{brief(value)} is no number of {key}. {fix}')
        relative.check(text, CPUS if key == CORES else GPUS)


def with_one_part(values: Mapping[str, object]) -> Mapping[str, object]:
    """`share` and `cores` say the same thing, so either cancels the other of the lower layers."""
    has_part = any(values.get(key) is not None for key in (SHARE, CORES))
    return {SHARE: None, CORES: None, **values} if has_part else values


def may_have_relative_gpus(bound: Iterable[Mapping[str, object]], texts: Iterable[str]) -> bool:
    """Tell quickly whether these resource values and options may ask for a relative GPU count."""
    words = (
        x
        for values in bound
        for key, x in values.items()
        if isinstance(x, str) and key not in _SIZES
    )
    return any(map(relative.is_relative, words)) or any(map(has_relative_gpus, texts))


def has_relative_gpus(text: str) -> bool:
    return bool(_RELATIVE_GPUS.search(text))


class Attributes(NamedTuple):
    """A layout sets these attributes of a test."""

    num_tasks: int | None = None
    num_tasks_per_node: int | None = None
    num_cpus_per_task: int | None = None
    num_gpus_per_node: int | None = None


class OwnAttributes(NamedTuple):
    """This is what a test has set itself."""

    before: Attributes  # It had these when its layout was first applied.
    stated: Attributes  # These have what its hooks have set since, too.
    keeps_tasks: bool = False  # num_tasks was typed, or set by a hook since. It is not replaced.
    has_sized: bool = False  # It had a num_tasks of its own before any layout.
    tasks_per_socket: int | None = None
    tasks_per_core: int | None = None
    laid_out: Attributes | None = None  # Its hooks may have read these from an earlier layout.


class Count(NamedTuple):
    """This is a number that an option or an attribute states."""

    number: int
    source: Source
    is_computed: bool = False  # It was a relative amount that changes with the job's tasks.


class Stated(NamedTuple):
    """This is what is said about a job's shape, apart from its layout."""

    nodes: Count | None = None
    tasks: Count | None = None
    tasks_per_node: Count | None = None
    tasks_per_socket: Count | None = None
    tasks_per_core: Count | None = None
    tasks_per_gpu: Count | None = None
    cpus_per_node: Count | None = None
    cpus_per_task: Count | None = None
    cpus_per_gpu: Count | None = None
    gpus: Count | None = None
    gpus_per_node: Count | None = None
    gpus_per_task: Count | None = None

    def only(self, keeps: Callable[[Count], bool]) -> 'Stated':
        return Stated(*(count if count and keeps(count) else None for count in self))

    def filled_from(self, other: 'Stated') -> 'Stated':
        return Stated(*(own or theirs for own, theirs in zip(self, other, strict=True)))

    def at_odds_with(self, attributes: Attributes) -> list[Count]:
        """Find what gives the job another shape than these attributes do."""
        tasks, per_node, cpus, gpus = attributes
        nodes = divide_up(tasks, per_node) if tasks and tasks > 0 and per_node else None
        on_a_node = cpus and per_node and cpus * per_node
        exact = (
            (self.nodes, nodes),
            (self.tasks, nodes and tasks),
            (self.tasks_per_node, per_node),
            (self.tasks_per_gpu, gpus and per_node and per_node / gpus),
            (self.cpus_per_task, cpus),
            (self.gpus, gpus and nodes and gpus * nodes),
            (self.gpus_per_node, gpus),
            (self.gpus_per_task, gpus and per_node and gpus / per_node),
        )
        # CPUs that don't divide among the tasks are left over, which does no harm.
        at_least = (
            (self.cpus_per_node, on_a_node),
            (self.cpus_per_gpu, gpus and on_a_node and on_a_node / gpus),
        )
        return [count for count, has in exact if count and has and count.number != has] + [
            count for count, needs in at_least if count and needs and count.number < needs
        ]


class Placement(NamedTuple):
    """This is how a layout's tasks lie on a node. Their binding follows from it."""

    unit: str  # The layout's `task_per`.
    cores: int  # The job's share of a node.
    whole: int  # The cores that a job may have on the node.
    threads: int  # A core counts as this many of a task's CPUs.
    hardware_threads: int
    sockets: int | None
    numa_nodes: int | None


class Shape(NamedTuple):
    """This is what a layout has made of one job."""

    attributes: Attributes | None  # This is None if the layout has a fault, or has yielded.
    before: Attributes  # The test has these without the plugin.
    nodes_origin: Origin | None = None  # The option for its nodes has this origin.
    bindings: tuple[Binding, ...] = ()  # These ask for its GPUs.
    calculations: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    planned_for: tuple[Line, ...] = ()  # Its node is one under these alternatives of first_fit.
    placement: Placement | None = None
    has_gpus: bool = False  # It asks for some, even if it could not count them.
    too_large: str = ''  # The test is to be skipped for this reason.
    lost_gpus: Finding | None = None  # It has yielded. This applies if the job then has no GPU.


def cpus_of_a_task(cores: int, threads: int, tasks: int) -> int:
    """A task gets whole cores, unless there are more tasks than cores."""
    return cores // tasks * threads or max(1, cores * threads // tasks)


def touched(units: int, cores: int, of_cores: int) -> int:
    """Count the sockets or NUMA domains on which so many of a node's cores lie."""
    return min(units, cores, divide_up(cores * units, of_cores))
