"""Find the hosts that a chunk allows, and the limits on one of them."""

from collections.abc import Iterator

from ....model.relative import EligibleNodes, NodeType, anywhere
from ....model.resources import Limit, NodeSize, Resource, Topology
from .. import chunks as syntax
from .. import values
from ..table import SELECT, TORQUE_NODES
from . import fitting, queues
from .facts import Facts
from .nodes import Hosts
from .queues import Given, Route


def eligible_nodes(
    facts: Facts, hosts: Hosts, given: Given, route: Route, stated: NodeSize, part: int
) -> EligibleNodes | None:
    """Find the hosts for one chunk. A routed job may get what its roomiest queue allows."""
    keys, copies = _chunk_of(facts, given, part)
    open_keys = {key for key, value in keys.items() if values.depends_on_node(key, value)}
    # A relative amount of GPUs needs a host that has some. The other ones rule out no host.
    keys = {**keys, **{key: '1' if key == 'ngpus' else '0' for key in open_keys}}
    select = {SELECT: str(syntax.Chunk('1', {**keys}))}

    fit: list[NodeType] = []
    unfit: list[NodeType] = []
    paths = [path for path in route.paths() if path[-1] in facts['queues']]
    for *_, queue in paths:
        (chunk,) = queues.chunks_of(facts, queue, select)
        pool = fitting.allowed(chunk, hosts.pool(queue)) or hosts.pool(queue)
        holding = fitting.capacities(facts, hosts.scheduled_part(chunk), pool)
        is_stated = 'ncpus' in keys or TORQUE_NODES in given
        cpus = None if is_stated else int(chunk.amounts.get('ncpus', 1))
        for kind in (kind for kind in pool if kind.size.cpus):
            size = kind.size._replace(memory=kind.size.memory or None)
            node = NodeType(stated.filled_from(size), cpus, topology=Topology(size.cpus))
            (fit if kind in holding else unfit).append(node)
    return anywhere(fit or unfit, repr(route.name), _limits(facts, paths, copies))


def _chunk_of(facts: Facts, given: Given, part: int) -> tuple[dict[str, str | None], int]:
    """Give a chunk's resources, and the number of all chunks."""
    if SELECT in given:
        parsed = syntax.parse(given[SELECT], torque=False)
        return parsed[part].keys, sum(chunk.copies for chunk in parsed)
    loose = queues.job_wide(given).items()
    nodes = syntax.parse(given.get(TORQUE_NODES, '1'), torque=True)
    in_chunk = {key: text for key, text in loose if queues.in_chunk(facts, key)}
    return {**in_chunk}, sum(chunk.copies for chunk in nodes)


def _limits(facts: Facts, paths: list[tuple[str, ...]], copies: int) -> Iterator[Limit]:
    """Give the limits on each of that many chunks. The job may take the most generous path."""

    def along(path: tuple[str, ...], resource: Resource) -> Limit | None:
        found = [
            Limit(resource, limit.amount // max(1, copies), f'{limit.set_by} of {name!r}')
            for name in path
            if (limit := queues.maxima(facts, name).get(resource))
            # With a limit between these two, the job cannot run, and is told so.
            if limit.amount >= copies or not limit.amount
        ]
        return min(found, key=lambda limit: limit.amount, default=None)

    for resource in fitting.PER_CHUNK:
        limits = [limit for path in paths if (limit := along(path, resource))]
        if limits and len(limits) == len(paths):
            yield max(limits, key=lambda limit: limit.amount)
