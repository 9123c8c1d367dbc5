"""Describe what a cluster will do with a job: what it would get, and what keeps it waiting."""

from collections.abc import Iterable
from typing import NamedTuple

from .findings import suggestion
from .resources import Amounts, NodeSize, highest, lowest, smallest

LIVE = 'live'  # With this value of a rule's `cluster`, we ask the scheduler and not a snapshot.


class SizeRange(NamedTuple):
    """A job, or one of its components, gets between this minimum and this maximum."""

    least: Amounts
    most: Amounts
    node_least: Amounts  # These two are about its busiest node.
    node_most: Amounts
    smallest_node: NodeSize = NodeSize()
    default_time: float | None = None  # It gets this time limit if it states none.


def either(choices: Iterable[SizeRange]) -> SizeRange:
    """Give the range of a job that the scheduler may put into any of several queues."""
    least, most, node_least, node_most, nodes, times = zip(*choices, strict=True)
    return SizeRange(
        least=lowest(least),
        most=highest(most),
        node_least=lowest(node_least),
        node_most=highest(node_most),
        smallest_node=smallest(nodes),
        default_time=None if None in times else min(times),
    )


class Violation(NamedTuple):
    """A reason why a job can never run. Messages say: it asks for `asked`, but `limit`."""

    subject: str  # Examples are 'time', 'memory' and 'account'.
    asked: str
    options: tuple[str, ...]  # The directives of these names ask for it.
    limit: str
    shared_limit: str = ''  # This names a limit on all jobs together that the job breaks alone.
    component: int = 0
    is_minimum: bool = False  # A larger job would be accepted.
    is_proven: bool = True


def none_such(scheduler: str, name: str, known: Iterable[str]) -> str:
    hint = suggestion(name, known)
    return f'{scheduler} has none of that name' + (f'.{hint}' if hint else '')


class Forecast(NamedTuple):
    """This is what we expect the cluster to do with a job.

    An empty one means that we cannot tell.
    """

    violations: tuple[Violation, ...] = ()
    bounds: tuple[SizeRange, ...] = ()  # Each component has one.
    delay: str = ''  # This keeps the job waiting until an admin acts or a reservation ends.
    staleness: str = ''  # This says why a snapshot's refusal was not followed.
    caveat: str = ''  # This names something that we cannot see, and that may change the outcome.
    # Only a job that has an alternative of first_fit gets the next two. They are never proof.
    closed: str = ''  # This says why its queue would not take it from this user, even when empty.
    can_fill: bool = False  # We see a limit on the jobs that its queue takes.

    @property
    def proof(self) -> Violation | None:
        return next((violation for violation in self.violations if violation.is_proven), None)


def in_any_queue(forecasts: list[Forecast]) -> Forecast:
    """Combine the forecasts for one component, which runs if any of the queues takes it."""
    if len(forecasts) == 1:
        return forecasts[0]
    open_to_it = [forecast for forecast in forecasts if not forecast.proof]
    if not open_to_it:
        return Forecast(tuple(found for forecast in forecasts for found in forecast.violations))
    best = min(open_to_it, key=lambda forecast: (bool(forecast.violations), bool(forecast.delay)))
    is_bounded = all(forecast.bounds for forecast in open_to_it)
    return best._replace(bounds=(either(o.bounds[0] for o in open_to_it),) if is_bounded else ())


_NO_WORDS = ('', 'None', 'no comment')  # The scheduler has named no reason.


class Reason(NamedTuple):
    """This says why the scheduler keeps a job waiting."""

    text: str  # These are the scheduler's own words.
    meaning: str
    is_ordinary: bool = False  # Any job on a busy cluster may get this reason.
    never_clears: bool = False  # The end of other jobs cannot clear it.
    limit: str = ''  # The reason names this limit or resource.
    is_hold: bool = False
    may_need_admin: bool = False  # It is also given for nodes that are down, or a stopped queue.

    @property
    def kind(self) -> tuple[str, str]:
        """Identify the reason without the amounts and nodes that change from listing to listing."""
        return self.meaning, self.limit if ' ' in self.text else self.text

    @property
    def calls_for_a_reading(self) -> bool:
        """Tell whether a job with this reason may be one that cannot start."""
        return bool(self.never_clears or self.limit or self.may_need_admin)

    def __str__(self) -> str:
        if self.text in _NO_WORDS:
            return self.meaning
        return f'{self.meaning} ({"".join(filter(str.isprintable, self.text[:200]))})'


class Diagnosis(NamedTuple):
    """This is what a reading of the cluster shows about a job that waits. It may show nothing."""

    violation: Violation | None = None
    delay: str = ''  # This means the same as in a Forecast.
    is_confirmed: bool = False  # The scheduler's own reason says the same.
    has_nodes: bool = False  # Nodes that can run the job are up, so it only waits for its turn.

    @property
    def cause(self) -> str:
        """Name what is in the job's way, without the amounts and names that may change."""
        return self.violation.subject if self.violation else 'unavailable' if self.delay else ''
