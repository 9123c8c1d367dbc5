"""A queue's limits, for `discover`."""

from collections import Counter

from ....model.findings import CommandError, suggestion
from ....model.forecast import NodeSize
from ....model.queue_limits import QueueLimits, widest
from ..table import SELECT
from . import fitting, queues
from .facts import CurrentState, Facts, is_reservation
from .nodes import Hosts
from .queues import Given


def survey(
    facts: Facts, state: CurrentState, hosts: Hosts, access: Given, seen: tuple[str, ...]
) -> QueueLimits:
    queue = access.get('-q', '')
    name, server = queues.local_name(facts, queue), queue.partition('@')[2]
    if server and not name:
        note = f'Its queue is on the server {server}, but qstat answers for {facts["name"]}.'
        return QueueLimits([note])
    if is_reservation(name):
        return QueueLimits([f'Its queue {name} is that of a reservation, which is not read.'])
    if name not in facts['queues']:
        problem = f'PBS has no queue {name!r}.' if name else 'PBS has no default queue.'
        hint = suggestion(name, facts['queues']) or ' Name a queue with -q in access.'
        raise CommandError(problem + hint)
    if routes := queues.destinations(facts, state, name, seen):
        routed = ({**access, '-q': to} for to in routes)
        found = widest([survey(facts, state, hosts, there, (*seen, name)) for there in routed])
        found.notes.insert(0, f"PBS's queue {name}, which routes to others.")
    else:
        found = QueueLimits([f"PBS's queue {name}."])
        found.bound_by_nodes(_host_sizes(facts, hosts, name, access))
    _bound_by_queue(found, facts, name)
    return found


def _host_sizes(facts: Facts, hosts: Hosts, queue: str, access: Given) -> Counter[NodeSize]:
    """Names such as model=a100 choose hosts; amounts don't."""
    sizes: Counter[NodeSize] = Counter()
    for stated in queues.chunks_of(facts, queue, {SELECT: access.get(SELECT, '1')})[:1]:
        chunk = hosts.scheduled_part(stated)._replace(amounts={})
        pool = fitting.allowed(chunk, hosts.pool(queue))
        for kind in fitting.capacities(facts, chunk, pool):
            cpus, memory, gpus = kind.size
            if cpus:
                counts_gpus = 'ngpus' in hosts.scheduled
                sizes[NodeSize(cpus, memory or None, gpus if counts_gpus else None)] += pool[kind]
    return sizes


def _bound_by_queue(found: QueueLimits, facts: Facts, name: str) -> None:
    maxima = queues.setting(facts, name, 'resources_max')
    most = {key: fitting.amount(facts, key, text) for key, text in maxima.items()}
    found.bound('time', most.get('walltime'), f'resources_max.walltime of {name}')
    found.bound('nodes', most.get('nodect'), f'resources_max.nodect of {name}')
    summed = [key for key in fitting.PER_CHUNK if key in most]
    for key in summed:
        reason = f'resources_max.{key} of {name}, for all chunks together'
        found.bound(fitting.PER_CHUNK[key], most[key], reason)
    if summed:
        found.notes.append(
            f'Its maxima of {", ".join(summed)} are sums over all chunks. A limit per chunk '
            'cannot say that, so PBS may still refuse a job of several chunks.'
        )
