"""Turn a layout, such as a task for each GPU on half of a node, into a job's tasks and CPUs."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from . import bounds, relative
from .findings import Fault, Finding, suggestion
from .layers import Binding, Line, Origin
from .printing import brief
from .resources import CPUS, GPUS
from .units import divide_up

LAYOUT, BINDING = OWN_RESOURCES = 'layout', 'binding'  # These need no template.
TASK_PER, NODES, SHARE, CORES, GPUS_KEY = LAYOUT_KEYS = (
    'task_per',
    'nodes',
    'share',
    'cores',
    'gpus',
)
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
    if key == NODES and not is_count and text != FLEXIBLE:
        raise Fault(
            'invalid-value', f'{brief(value)} is not a count. Write a number from 1, or all.'
        )
    if key == SHARE:
        if not relative.is_part(text) or relative.is_proportional(text):
            raise Fault('invalid-value', f'{brief(value)} is not a percentage. Write it like 25%.')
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
    keeps_tasks: bool = False  # A hook has set num_tasks since. Otherwise the layout replaces that.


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

    attributes: Attributes | None  # This is None if the layout has a fault.
    before: Attributes  # The test has these without the plugin.
    nodes_origin: Origin | None = None  # The option for its nodes has this origin.
    bindings: tuple[Binding, ...] = ()  # These ask for its GPUs.
    calculations: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    planned_for: tuple[Line, ...] = ()  # Its node is one under these alternatives of first_fit.
    placement: Placement | None = None


class NodeShare(NamedTuple):
    """This is the part of each node that a job may use."""

    cores: int
    threads: int  # A core counts as this many CPUs.
    units: int  # It touches this many of the units that get a task.


def tasks_on_a_node(share: NodeShare, stated: Attributes, cpus_for_each: int | None) -> int:
    """A test's own CPUs for each task may leave room for fewer tasks than there are units."""
    room = share.cores * share.threads // (cpus_for_each or 1)
    return stated.num_tasks_per_node or max(
        1, min(share.units, room) if cpus_for_each else share.units
    )


def cpus_of_a_task(share: NodeShare, tasks: int) -> int:
    """A task gets whole cores, unless there are more tasks than cores."""
    return share.cores // tasks * share.threads or max(1, share.cores * share.threads // tasks)


def touched(units: int, cores: int, of_cores: int) -> int:
    """Count the sockets or NUMA domains on which so many of a node's cores lie."""
    return min(units, cores, divide_up(cores * units, of_cores))
