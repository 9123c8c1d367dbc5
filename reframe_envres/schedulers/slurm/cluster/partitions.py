"""Work out what a partition's settings make of a request, and what they forbid."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, cast

from ....model.forecast import Violation
from ....model.resources import CPUS, MEMORY, NODES, TIME, Limit, Resource
from ....model.units import MIB, describe_duration, describe_size, divide_up
from .. import table
from ..releases import Behaviour
from ..sizing import Asked, Node
from .facts import Defaults, Facts, Partition


class _Maximum(NamedTuple):
    key: str  # This is its key among a partition's facts.
    setting: str  # This is its name in slurm.conf.
    lifted_by: str = ''  # A QOS with this flag is exempt from it.


_MAXIMA = {
    NODES: _Maximum('max_nodes', 'MaxNodes', 'PartitionMaxNodes'),
    TIME: _Maximum('max_time', 'MaxTime', 'PartitionTimeLimit'),
    CPUS: _Maximum('max_cpus_per_node', 'MaxCPUsPerNode'),
    MEMORY: _Maximum('max_memory_per_node', 'MaxMemPerNode'),
}


def maxima(settings: Partition, flags: Collection[str] = ()) -> dict[Resource, Limit]:
    """Give the partition's limits on a job whose QOS has these flags."""
    return {
        resource: Limit(resource, amount, maximum.setting)
        for resource, maximum in _MAXIMA.items()
        if (amount := cast(int, settings.get(maximum.key))) and maximum.lifted_by not in flags
    }


def _allows(name: str, limit: Limit) -> str:
    return (
        f"Slurm's partition {name!r} allows {limit.resource.figure(limit.amount)} ({limit.set_by})"
    )


def settings_of(facts: Facts, name: str) -> Partition:
    """Give a partition's settings.

    If it has a value neither per CPU nor per node, take the cluster's.
    """
    partition = (facts['partitions'] or {})[name]
    inherited = {
        key: value
        for key, value in facts['defaults'].items()
        if not key.endswith(('memory_per_cpu', 'memory_per_node'))
        or not any(f'{key.rpartition("_")[0]}_{per}' in partition for per in ('cpu', 'node'))
    }
    return cast(Partition, {**inherited, **partition})


def applied(
    asked: Asked,
    given: Mapping[str, str],
    settings: Partition,
    flags: Collection[str],
    behaviour: Behaviour,
) -> Asked:
    """`flags` are those of the job's QOS."""
    unit, has_gpus = settings.get('unit', 'core'), any(_gpu_counts(asked))
    fewest, most = asked.fewest, asked.most
    limits = maxima(settings, flags)
    if 'PartitionMinNodes' not in flags and fewest < settings.get('min_nodes', 0):
        # Slurm raises the nodes of a job that leaves it the choice.
        has_few_tasks = behaviour.min_nodes_need_tasks and 0 < asked.tasks < settings['min_nodes']
        if '--nodes' not in given and not has_few_tasks:
            most = max(most, settings['min_nodes'])
        fewest = min(most, settings['min_nodes'])
    if NODES in limits:
        most = max(fewest, min(most, limits[NODES].amount))
    is_cut = most > 1 and CPUS in limits and asked.min_cpus > limits[CPUS].amount
    is_irregular = has_gpus or '--gres' in given or asked.overcommits or is_cut
    by_default = has_gpus and not {'--cpus-per-task', '--tres-per-task'} & given.keys()
    has_one_task_per_core = (
        settings.get('one_task_per_core', False) and given.get('--hint') != 'multithread'
    )
    asked = asked._replace(
        fewest=fewest,
        most=most,
        unit=unit,
        is_exclusive=asked.is_exclusive or unit == 'node' or settings.get('exclusive', False),
        default_cpus_per_gpu=settings.get('default_cpus_per_gpu', 0) if by_default else 0,
        tasks_per_core=asked.tasks_per_core or int(has_one_task_per_core),
        holds_min_cpus=behaviour.holds_min_cpus and (None if is_irregular else True),
        needs_full_nodes=behaviour.needs_full_nodes,
        is_filled=behaviour.fills_nodes,
        counts_memory=settings.get('counts_memory', False),
        # A job gets a whole socket even where that is more.
        max_cpus=limits[CPUS].amount if CPUS in limits and unit != 'socket' else math.inf,
    )
    if asked.gpus and '--nodes' not in given:
        at_need = _nodes_at_need(asked, behaviour)
        asked = asked._replace(
            at_need=min(at_need, limits[NODES].amount) if NODES in limits else at_need
        )
    most_per_cpu = settings.get('max_memory_per_cpu', math.inf)
    if asked.memory_per in ('', 'gpu') and settings.get('default_memory_per_cpu', 0) > most_per_cpu:
        asked = asked._replace(may_widen=True)  # Slurm adds CPUs, by no rule that always holds.
    if not asked.memory and settings.get('counts_memory'):
        per, amount = _default_memory(settings, has_gpus)
        amount = min(amount, most_per_cpu) if per == 'cpu' else amount
        asked = asked._replace(memory_per=per, memory=amount)
    return asked


def _nodes_at_need(asked: Asked, behaviour: Behaviour) -> int:
    """A job with --gpus may go beyond one node for each task if its tasks don't set its CPUs."""
    has_more_cpus = asked.cpus_per_gpu or asked.default_cpus_per_gpu or asked.takes_whole
    return max(asked.tasks, asked.gpus if behaviour.adds_nodes_for_gpus or has_more_cpus else 0)


def _gpu_counts(asked: Asked) -> tuple[int, ...]:
    return asked.gpus, asked.gpus_per_node, asked.gpus_per_task


def _default_memory(settings: Defaults, has_gpus: bool) -> tuple[str, float]:
    if has_gpus and 'default_memory_per_gpu' in settings:
        return 'gpu', settings['default_memory_per_gpu']
    if 'default_memory_per_cpu' in settings:
        return 'cpu', settings['default_memory_per_cpu']
    if 'default_memory_per_node' in settings:
        return 'node', settings['default_memory_per_node']
    if 'max_memory_per_cpu' in settings:
        return 'cpu', settings['max_memory_per_cpu']
    return 'node', settings.get('max_memory_per_node', math.inf)


def with_cpus_for_memory(asked: Asked, settings: Partition, nodes: Collection[Node]) -> Asked:
    """Above MaxMemPerCPU, Slurm adds CPUs."""
    most = settings.get('max_memory_per_cpu')
    memory = asked.memory
    if memory == math.inf:
        memory = min((node.size.memory or 0 for node in nodes), default=0)
    if not most or memory <= most or asked.memory_per == 'gpu':
        return asked
    times, asked = (
        divide_up(int(memory), most),
        asked._replace(memory_adds_cpus=True, is_filled=False),
    )
    if asked.memory_per == 'cpu':
        each = divide_up(int(memory) // MIB, times) * MIB
        return asked._replace(cpus_per_task=asked.cpus_per_task * times, memory=each)
    if times <= max(asked.min_cpus, asked.cpus_per_task * (asked.tasks_per_node or 1)):
        return asked
    if asked.holds_min_cpus is not False:
        return asked._replace(min_cpus=times)
    tasks = asked.tasks_per_node * asked.fewest or asked.tasks_on(asked.fewest)
    per_task = divide_up(times * asked.fewest, tasks)
    return asked._replace(cpus_per_task=per_task, min_cpus=per_task * tasks // asked.fewest)


def too_wide(
    stated: Asked,
    given: Mapping[str, str],
    name: str,
    settings: Partition,
    flags: Collection[str],
    behaviour: Behaviour,
) -> Iterator[Violation]:
    """Slurm holds the most nodes that a job would take to MaxNodes, not only the fewest."""
    most, why = stated.fewest, ''
    by_tasks = behaviour.max_nodes_limits_tasks and '--spread-job' not in given
    if '--nodes' in given:
        most = stated.most
    elif by_tasks and stated.tasks > most and '--ntasks' in given:
        most = stated.tasks
        why = '. Without --nodes, this release counts a node for each task: set use_nodes_option'
    if (limit := maxima(settings, flags).get(NODES)) and most > limit.amount:
        asked = f'{"up to " if most > stated.fewest else ""}{most} nodes'
        why = why if stated.fewest <= limit.amount else ''
        yield Violation('nodes', asked, table.LAYOUT, _allows(name, limit) + why)


def broken_limits(
    asked: Asked,
    given: Mapping[str, str],
    seconds: float,
    name: str,
    settings: Partition,
    flags: Collection[str],
    nodes: Collection[Node],
) -> Iterator[Violation]:
    place = f"Slurm's partition {name!r}"
    limits = maxima(settings, flags)
    if TIME in limits and seconds > limits[TIME].amount:
        time = 'unlimited time' if seconds == math.inf else describe_duration(seconds)
        limit = _allows(name, limits[TIME])
        yield Violation('time', time, ('--time-min' if '--time-min' in given else '--time',), limit)
    if asked.most < settings.get('min_nodes', 0) and 'PartitionMinNodes' not in flags:
        limit = f'{place} requires at least {settings["min_nodes"]} (MinNodes)'
        yield Violation('nodes', NODES.describe(asked.most), table.LAYOUT, limit, is_minimum=True)
    memory = _memory_at_submission(asked, given, nodes)
    if MEMORY in limits and memory > limits[MEMORY].amount:
        limit = _allows(name, limits[MEMORY])
        options = (
            (*table.MEMORY_OPTIONS, '--exclusive')
            if asked.memory_per == 'cpu'
            else table.MEMORY_OPTIONS
        )
        yield Violation('memory', f'{describe_size(memory)} of memory per node', options, limit)
    yield from _unmet_min_cpus(asked, given, place, nodes)
    if settings.get('needs_reservation') and not given.get('--reservation'):
        limit = f'{place} takes only jobs with one (ReqResv)'
        yield Violation('reservation', 'no reservation', (), limit, is_minimum=True)


def _unmet_min_cpus(
    asked: Asked, given: Mapping[str, str], place: str, nodes: Collection[Node]
) -> Iterator[Violation]:
    if (
        not asked.tasks_per_node
        or asked.takes_whole
        or '--gres' in given
        or any(_gpu_counts(asked))
    ):
        return
    for_tasks = asked.busiest[0] * asked.cpus_per_task
    options = ('--mincpus', '--ntasks-per-node', '--cpus-per-task', '--overcommit')
    threads = max((node.threads for node in nodes), default=math.inf)
    if asked.overcommits and for_tasks > asked.max_cpus * threads:
        limit = f'{place} allows {asked.max_cpus:.0f} (MaxCPUsPerNode)'
        yield Violation('cpus', f'{CPUS.describe(for_tasks)} per node', options[1:], limit)
    most = asked.tasks_per_node * asked.cpus_per_task * threads
    if asked.holds_min_cpus is False and not asked.overcommits and asked.min_cpus > most:
        limit = f'this release of Slurm gives a node only the {for_tasks} of its tasks'
        yield Violation('cpus', f'{CPUS.describe(asked.min_cpus)} per node', options[:3], limit)


def _memory_at_submission(asked: Asked, given: Mapping[str, str], nodes: Collection[Node]) -> float:
    """Give the memory per node, as Slurm reckons it before it has chosen any node."""
    if asked.memory == math.inf:
        return min((node.size.memory or 0 for node in nodes), default=0)
    if asked.memory_per != 'cpu':
        return asked.memory if asked.memory_per == 'node' else 0
    if asked.is_exclusive:
        return asked.memory * min((node.size.cpus or 0 for node in nodes), default=0)
    tasks = asked.busiest[0] if '--nodes' in given or asked.tasks_per_node else 1
    return asked.memory * max(tasks * asked.cpus_per_task, asked.min_cpus)


def barred_groups(facts: Facts, name: str, settings: Partition) -> Iterator[Violation]:
    groups, allowed = facts['groups'], settings.get('allow_groups')
    asked, user = f"Slurm's partition {name!r}", facts['user']
    if groups is not None and allowed and set(allowed).isdisjoint(groups):
        limit = (
            f'the user {user!r} is in none of its groups, {", ".join(allowed[:20])} (AllowGroups)'
        )
        yield Violation('partition', asked, ('--partition',), limit)
    if groups is not None and settings.get('root_only'):
        yield Violation('partition', asked, ('--partition',), 'it is for root only (RootOnly)')
