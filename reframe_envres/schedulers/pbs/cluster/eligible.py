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
    facts: Facts,
    hosts: Hosts,
    given: Given,
    route: Route,
    stated: NodeSize,
    part: int,
    may_grow: bool,
) -> EligibleNodes | None:
    """Find the hosts for one chunk. A routed job gets those of the first queue that admits it.

    It may ask for what the roomiest queue with those hosts allows, and is then routed there.
    """
    keys, copies = _chunk_of(facts, given, part)
    open_keys = {key for key, value in keys.items() if values.depends_on_node(key, value)}
    # A relative amount of GPUs needs a host that has some. The other ones rule out no host.
    keys = {**keys, **{key: '1' if key == 'ngpus' else '0' for key in open_keys}}
    select = {SELECT: str(syntax.Chunk('1', {**keys}))}
    is_stated = 'ncpus' in keys or TORQUE_NODES in given

    def hosts_of(queue: str) -> tuple[NodeType, ...]:
        (chunk,) = queues.chunks_of(facts, queue, select)
        pool = fitting.allowed(chunk, hosts.pool(queue)) or hosts.pool(queue)
        holding = fitting.capacities(facts, hosts.scheduled_part(chunk), pool)
        cpus = None if is_stated else int(chunk.amounts.get('ncpus', 1))
        usable = [kind for kind in pool if kind.size.cpus]
        # A job that fits no host still gets its numbers, and then is told that it cannot run.
        return tuple(
            NodeType(
                stated.filled_from(kind.size._replace(memory=kind.size.memory or None)),
                cpus,
                topology=Topology(kind.size.cpus),
                copies=pool[kind],
            )
            for kind in [kind for kind in usable if kind in holding] or usable
        )

    paths = [path for path in route.paths() if path[-1] in facts['queues']]
    if len(paths) > 1:
        wide = {name: text for name, text in given.items() if not queues.in_chunk(facts, name[3:])}
        least = wide | {SELECT: str(syntax.Chunk(str(copies), {**keys}))}
        growing = open_keys | ({'ncpus', 'mpiprocs'} if may_grow else set())
        paths = [path for path in paths if _admits(facts, path, least, growing)] or paths
    found = {path: types for path in paths if (types := hosts_of(path[-1]))}
    types = next(iter(found.values()), ())
    sizes = {node.size for node in types}
    alike = [path for path in found if {node.size for node in found[path]} == sizes]
    return anywhere(types, repr(route.name), _limits(facts, alike, copies))


def _admits(facts: Facts, path: tuple[str, ...], least: Given, growing: set[str]) -> bool:
    """The amounts that are `growing` have yet to be worked out, so no minimum counts for them."""
    subjects = {fitting.SUBJECTS.get(key, key) for key in growing}
    return not any(
        'barred_by' in facts['queues'][queue]
        or any(
            broken.is_proven and not (broken.is_minimum and broken.subject in subjects)
            for broken in queues.broken_limits(facts, queue, least)
        )
        for queue in path
    )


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
