"""Find a queue's limits, for `discover`."""

from collections import Counter

from ....model.findings import CommandError, suggestion
from ....model.queue_limits import QueueLimits, widest
from ....model.resources import NodeSize
from ..table import SELECT
from . import fitting, queues
from .facts import Facts, is_reservation
from .nodes import Hosts
from .queues import Given, Route


def limits_of(facts: Facts, hosts: Hosts, access: Given, route: Route) -> QueueLimits:
    name, server = route.name, route.typed.partition('@')[2]
    if server and not name:
        note = f'Its queue is on the server {server}, but qstat answers for {facts["name"]}.'
        return QueueLimits([note])
    if is_reservation(name):
        return QueueLimits([f'Its queue {name} is that of a reservation, which is not read.'])
    if name not in facts['queues']:
        problem = f'PBS has no queue {name!r}.' if name else 'PBS has no default queue.'
        hint = suggestion(name, facts['queues']) or ' Name a queue with -q in access.'
        raise CommandError(problem + hint)
    if route.onward:
        found = widest([limits_of(facts, hosts, access, to) for to in route.onward])
        found.notes.insert(0, f"PBS's queue {name}, which routes to others.")
    else:
        found = QueueLimits([f"PBS's queue {name}."])
        found.add_nodes(_host_sizes(facts, hosts, name, access))
    _add_queues_own(found, facts, name)
    return found


def _host_sizes(facts: Facts, hosts: Hosts, queue: str, access: Given) -> Counter[NodeSize]:
    """Names such as model=a100 choose hosts; amounts don't."""
    sizes: Counter[NodeSize] = Counter()
    for stated in queues.chunks_of(facts, queue, {SELECT: access.get(SELECT, '1')})[:1]:
        chunk = hosts.scheduled_part(stated)._replace(amounts={})
        pool = fitting.allowed(chunk, hosts.pool(queue))
        for kind in fitting.capacities(facts, chunk, pool):
            cpus, gpus, memory = kind.size
            if cpus:
                counts_gpus = 'ngpus' in hosts.scheduled
                sizes[NodeSize(cpus, gpus if counts_gpus else None, memory or None)] += pool[kind]
    return sizes


def _add_queues_own(found: QueueLimits, facts: Facts, name: str) -> None:
    maxima = queues.maxima(facts, name)
    for resource, limit in maxima.items():
        what = ', for all chunks together' if resource in fitting.PER_CHUNK else ''
        found.add(limit._replace(set_by=f'{limit.set_by} of {name}{what}'))
    summed = [
        key for key, x in fitting.RESOURCE_OF.items() if x in maxima and x in fitting.PER_CHUNK
    ]
    if summed:
        found.notes.append(
            f'Its maxima of {", ".join(summed)} are sums over all chunks. A limit per chunk '
            'cannot say that, so PBS may still refuse a job of several chunks.'
        )
