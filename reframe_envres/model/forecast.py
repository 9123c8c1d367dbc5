"""What a cluster means for one job: what it would get, and what stands in its way."""

from collections.abc import Iterable
from typing import NamedTuple

from .allocation import Amounts
from .findings import suggestion
from .units import describe_size

LIVE = 'live'


class NodeSize(NamedTuple):
    """None is unknown."""

    cpus: int | None = None
    memory: int | None = None
    gpus: int | None = None

    def __str__(self) -> str:
        memory = describe_size(self.memory) if self.memory else 'unknown memory'
        return f'{self.cpus} CPUs, {memory}, {self.gpus or 0} GPUs'

    def filled_from(self, other: 'NodeSize') -> 'NodeSize':
        return NodeSize(*(b if a is None else a for a, b in zip(self, other, strict=True)))


def smallest(nodes: Iterable[NodeSize]) -> NodeSize:
    """Of each amount."""
    columns = zip(*nodes, strict=True)
    return NodeSize(*(None if None in amounts else min(amounts) for amounts in columns))


class SizeRange(NamedTuple):
    """Of a job, or of one of its components."""

    least: Amounts
    most: Amounts
    node_least: Amounts  # on its busiest node
    node_most: Amounts
    smallest_node: NodeSize = NodeSize()
    default_time: float | None = None  # if it states none


def either(choices: Iterable[SizeRange]) -> SizeRange:
    """For a job that the scheduler may put into any of several queues."""
    least, most, node_least, node_most, nodes, times = zip(*choices, strict=True)
    return SizeRange(
        lowest(least),
        highest(most),
        lowest(node_least),
        highest(node_most),
        smallest(nodes),
        None if None in times else min(times),
    )


def lowest(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(min, zip(*amounts, strict=True)))


def highest(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(max, zip(*amounts, strict=True)))


class Violation(NamedTuple):
    """Why a job can never run."""

    subject: str  # such as 'time', 'memory' or 'account'
    asked: str
    options: tuple[str, ...]  # the names of the directives that ask for it
    limit: str
    shared_limit: str = ''  # the name of a limit on a sum over jobs, which this one breaks alone
    component: int = 0
    is_minimum: bool = False  # a larger job would do
    is_proven: bool = True


def none_such(scheduler: str, name: str, known: Iterable[str]) -> str:
    hint = suggestion(name, known)
    return f'{scheduler} has none of that name' + (f'.{hint}' if hint else '')


class Forecast(NamedTuple):
    """It is empty where we can't tell."""

    violations: tuple[Violation, ...] = ()
    bounds: tuple[SizeRange, ...] = ()  # of each component
    delay: str = ''  # what keeps it from running until an admin acts or a reservation ends
    staleness: str = ''  # why a snapshot's verdict was set aside
    caveat: str = ''  # what we cannot see, and what might change the outcome

    @property
    def proof(self) -> Violation | None:
        return next((violation for violation in self.violations if violation.is_proven), None)


def in_any_queue(forecasts: list[Forecast]) -> Forecast:
    """Of one component, which runs if one of the queues takes it."""
    if len(forecasts) == 1:
        return forecasts[0]
    open_to_it = [forecast for forecast in forecasts if not forecast.proof]
    if not open_to_it:
        return Forecast(tuple(found for forecast in forecasts for found in forecast.violations))
    best = min(open_to_it, key=lambda forecast: (bool(forecast.violations), bool(forecast.delay)))
    is_bounded = all(forecast.bounds for forecast in open_to_it)
    return best._replace(bounds=(either(o.bounds[0] for o in open_to_it),) if is_bounded else ())


class Reason(NamedTuple):
    """Why the scheduler keeps a job waiting."""

    text: str  # its own words
    meaning: str
    is_ordinary: bool = False  # every job on a busy cluster may get it
    never_clears: bool = False  # no other job's end can clear it
    limit: str = ''  # the limit or the resource that it names, in the words of its cluster
    is_hold: bool = False
    may_need_admin: bool = False  # it is also given for nodes that are down, or a stopped queue

    def __str__(self) -> str:
        return f'{self.meaning} ({"".join(filter(str.isprintable, self.text[:200]))})'


class Diagnosis(NamedTuple):
    """What a reading of the cluster shows about a job that waits. It is empty if nothing."""

    violation: Violation | None = None
    delay: str = ''  # as in Forecast
    is_confirmed: bool = False  # the scheduler's own reason says the same
    has_nodes: bool = False  # nodes that can run it are up, so it only waits for its turn
