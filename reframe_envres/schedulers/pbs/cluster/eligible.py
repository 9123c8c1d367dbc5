"""The hosts that a chunk allows, and the caps on one of them."""

from collections.abc import Iterator

from ....model.forecast import NodeSize
from ....model.relative import Cap, EligibleNodes, NodeType, anywhere
from .. import chunks as syntax
from .. import values
from ..table import SELECT, TORQUE_NODES
from . import fitting, queues
from .facts import CurrentState, Facts
from .nodes import Hosts
from .queues import Given


def eligible_nodes(
    facts: Facts, state: CurrentState, hosts: Hosts, given: Given, stated: NodeSize, part: int
) -> EligibleNodes | None:
    """For one of the job's chunks. A routed job may get what its roomiest queue allows."""
    name = queues.local_name(facts, given.get('-q', ''))
    keys, copies = _chunk_of(facts, given, part)
    open_keys = {key for key, value in keys.items() if values.depends_on_node(key, value)}
    # GPUs, if there are any, but the other open amounts rule out no host.
    keys = {**keys, **{key: '1' if key == 'ngpus' else '0' for key in open_keys}}
    select = {SELECT: str(syntax.Chunk('1', {**keys}))}

    fit: list[NodeType] = []
    unfit: list[NodeType] = []
    routes = list(_routes(facts, state, name, ()))
    for *_, queue in routes:
        (chunk,) = queues.chunks_of(facts, queue, select)
        pool = fitting.allowed(chunk, hosts.pool(queue)) or hosts.pool(queue)
        holding = fitting.capacities(facts, hosts.scheduled_part(chunk), pool)
        is_stated = 'ncpus' in keys or TORQUE_NODES in given
        cpus = None if is_stated else int(chunk.amounts.get('ncpus', 1))
        for kind in (kind for kind in pool if kind.size.cpus):
            size = kind.size._replace(memory=kind.size.memory or None)
            (fit if kind in holding else unfit).append(NodeType(stated.filled_from(size), cpus))
    return anywhere(fit or unfit, repr(name), _caps(facts, routes, copies))


def _chunk_of(facts: Facts, given: Given, part: int) -> tuple[dict[str, str | None], int]:
    """A chunk's resources, and the number of all chunks."""
    if SELECT in given:
        parsed = syntax.parse(given[SELECT], torque=False)
        return parsed[part].keys, sum(chunk.copies for chunk in parsed)
    loose = queues.job_wide(given).items()
    nodes = syntax.parse(given.get(TORQUE_NODES, '1'), torque=True)
    in_chunk = {key: text for key, text in loose if queues.in_chunk(facts, key)}
    return {**in_chunk}, sum(chunk.copies for chunk in nodes)


def _routes(
    facts: Facts, state: CurrentState, name: str, seen: tuple[str, ...]
) -> Iterator[tuple[str, ...]]:
    """The queues through which a job may pass, to the one that runs it."""
    if name not in facts['queues']:
        return
    onward = queues.destinations(facts, state, name, seen)
    if not onward:
        yield (*seen, name)
    for to in onward:
        yield from _routes(facts, state, queues.local_name(facts, to), (*seen, name))


def _caps(facts: Facts, routes: list[tuple[str, ...]], copies: int) -> Iterator[Cap]:
    """A queue's maxima are sums over the chunks."""

    def on(route: tuple[str, ...], key: str) -> Cap | None:
        maxima = ((name, queues.setting(facts, name, 'resources_max').get(key)) for name in route)
        amounts = ((name, fitting.amount(facts, key, text)) for name, text in maxima if text)
        caps = (
            Cap(
                fitting.PER_CHUNK[key],
                int(most) // max(1, copies),
                f'resources_max.{key} of {name!r}',
            )
            for name, most in amounts
            if most is not None and (most >= copies or not most)  # else it is told it cannot run
        )
        return min(caps, key=lambda cap: cap.amount, default=None)

    for key in fitting.PER_CHUNK:
        caps = [cap for route in routes if (cap := on(route, key))]
        if caps and len(caps) == len(routes):
            yield max(caps, key=lambda cap: cap.amount)
