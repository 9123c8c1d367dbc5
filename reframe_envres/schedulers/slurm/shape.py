"""Read a job's tasks, nodes and GPUs, and check whether they fit each other."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ...model.findings import Findings, joined
from ...model.layers import Layer
from ...model.layout import Count, Stated
from ...model.relative import is_proportional
from ...model.resources import GPUS
from .. import hosts
from ..header import Option
from . import gres, node_count, table
from .components import count_of

# These are the options for each field of `Stated`. In a list, the item of that name counts.
_STATED_BY = {
    'nodes': ('--nodes',),
    'tasks': ('--ntasks',),
    'tasks_per_node': ('--ntasks-per-node',),
    'tasks_per_socket': ('--ntasks-per-socket',),
    'tasks_per_core': ('--ntasks-per-core',),
    'tasks_per_gpu': ('--ntasks-per-gpu',),
    'cpus_per_task': ('--cpus-per-task', '--tres-per-task cpu'),
    'cpus_per_gpu': ('--cpus-per-gpu',),
    'gpus': ('--gpus',),
    'gpus_per_node': ('--gres gpu', '--gpus-per-node'),
    'gpus_per_task': ('--gpus-per-task', '--tres-per-task gpu'),
}


def stated(given: Mapping[str, Option]) -> Stated:
    found = {}
    for field, names in _STATED_BY.items():
        for name, _, item in (name.partition(' ') for name in names):
            if not (option := given.get(name)):
                continue
            if name == '--nodes':
                number = min(node_count.stated(option.text), default=0)
            elif item or field.startswith('gpus'):
                number = gres.total(option.text, bool(item), item or 'gpu')
            else:
                number = gres.number(option.text)
            lines = [line for line in option.sources if item in line.text] or [option.line]
            # `--gres=none` and `--gres=gpu:0` say that the job has no GPU.
            says_none = item == 'gpu' and (gres.is_none(option.text) or 'gpu' in option.text)
            if number or (name == '--gres' and says_none):
                is_computed = bool(option.adjustments) and (
                    name == '--cpus-per-task' or is_proportional(lines[-1].text)
                )
                found[field] = Count(number, lines[-1], is_computed)
    sockets, of_a_socket = count_of(given, '--sockets-per-node'), given.get('--gpus-per-socket')
    if sockets and of_a_socket:
        gpus = sockets * gres.total(of_a_socket.text, named=False)
        found['gpus_per_node'] = Count(gpus, of_a_socket.line)
    if (for_a_gpu := found.get('cpus_per_gpu')) and (of_a_task := found.get('gpus_per_task')):
        found['cpus_per_task'] = for_a_gpu._replace(number=for_a_gpu.number * of_a_task.number)
    return Stated(**found)


def gpu_counts_agree(
    layout: Mapping[str, str], job: int = 0, node: int = 0, socket: int = 0, task: int = 0
) -> bool:
    """Tell whether the GPUs per job, node, socket and task fit each other and the `layout` options.

    A count of 0 is not given.
    """

    def count(name: str) -> int:
        return gres.number(layout.get(name, ''))

    for whole, part, ratio in (
        (job, node, ''),
        (job, task, '--ntasks'),
        (node, socket, '--sockets-per-node'),
        (node, task, '--ntasks-per-node'),
        (socket, task, '--ntasks-per-socket'),
    ):
        if whole and part and (whole % part or count(ratio) not in (0, whole // part)):
            return False
    if not node or not (job or task):
        return not 0 < job < socket
    # Then the counts imply a number of nodes, or of tasks on each.
    tasks = count('--ntasks') or (job // task if task else 0) or math.inf
    per_node = count('--ntasks-per-node') or (node // task if task else 0)
    stated = node_count.stated(layout.get('--nodes', ''))
    fewest = min(min(stated, default=len(hosts.expand(layout.get('--nodelist', '')))), tasks)
    most = min(max(stated, default=math.inf), tasks)
    if job:
        fewest, most = max(fewest, job // node), min(most, job // node)
    if per_node and tasks < math.inf:
        filled = node_count.for_tasks(int(tasks), per_node)
        fewest, most = max(fewest, filled), min(most, filled if tasks >= per_node else 0)
    return fewest <= most


class _Misfit(NamedTuple):
    subject: str
    message: str
    names: tuple[str, ...]  # The message names the options of these names.


def check_shape(given: Mapping[str, Option], findings: Findings) -> None:
    """We only warn, and drop no layer's option, because any of them may be the wrong one."""
    for check in (_too_many_tasks, _one_task_for_many, _too_few_gpus, _other_tasks_by_gpus):
        if found := check(given):
            named = [given[name] for name in found.names if name in given]
            findings.add('contradictory-shape', found.subject, found.message, named)


def _named(given: Mapping[str, Option], *names: str) -> str:
    return joined(given[name] for name in names if name in given)


def _too_many_tasks(given: Mapping[str, Option]) -> _Misfit | None:
    if '--nodes' not in given:
        return None
    room = max(node_count.stated(given['--nodes'].text), default=0) * count_of(
        given, '--ntasks-per-node'
    )
    if not 0 < room < count_of(given, '--ntasks'):
        return None
    message = (
        f'{_named(given, "--nodes", "--ntasks-per-node")} leave room for {room} task(s), but it '
        f'asks for {given["--ntasks"]}. Slurm refuses that, or changes its size. Change one of '
        'the three.'
    )
    return _Misfit('--nodes', message, ('--nodes', '--ntasks-per-node', '--ntasks'))


def _one_task_for_many(given: Mapping[str, Option]) -> _Misfit | None:
    """ReFrame writes one task for a test that states none, and its launcher starts only that."""
    tasks, nodes, per_node = map(given.get, ('--ntasks', '--nodes', '--ntasks-per-node'))
    if (
        not tasks
        or (tasks.layer, tasks.text) != (Layer.DERIVED, '1')
        or '--ntasks-per-gpu' in given
    ):
        return None
    has_nodes = nodes and min(node_count.stated(nodes.text), default=0) > 1
    # A fixed number of tasks on a node may be meant only as the most that it can take.
    used = per_node.line.origin.job_values if per_node else ()
    has_tasks = any(name.startswith('node.') and value != '1' for name, value in used)
    if not has_nodes and not has_tasks:
        return None
    message = (
        f'it asks for {_named(given, "--nodes", "--ntasks-per-node")}, but its test has one task, '
        'so only one starts, on one node. Give it a layout such as {nodes: 2, task_per: gpu}, or '
        'set num_tasks in the test.'
    )
    return _Misfit('--ntasks', message, ('--nodes', '--ntasks-per-node'))


def _fewest_nodes(given: Mapping[str, Option]) -> int:
    return node_count.fewest({name: option.text for name, option in given.items()})


def _gpu_counts(given: Mapping[str, Option]) -> dict[str, int]:
    names = (name for name in ('--gpus', '--gres', '--gpus-per-node') if name in given)
    return {name: gres.total(given[name].text, named=name == '--gres') for name in names}


def _too_few_gpus(given: Mapping[str, Option]) -> _Misfit | None:
    counts, per_gpu = _gpu_counts(given), count_of(given, '--ntasks-per-gpu')
    if per_gpu and not any(counts.values()):
        name, gpus = '--ntasks-per-gpu', count_of(given, '--ntasks') // per_gpu
    else:
        name, gpus = '--gpus', counts.get('--gpus', 0)
    if not gpus or gpus >= (nodes := _fewest_nodes(given)):
        return None
    message = (
        f'{given[name]} gives {GPUS.describe(gpus)} to the {nodes} nodes of '
        f'{_named(given, *table.LAYOUT)}, and Slurm refuses a node with none. Ask for more GPUs, '
        'or for a number per node.'
    )
    return _Misfit(name, message, (name, *table.LAYOUT))


def _other_tasks_by_gpus(given: Mapping[str, Option]) -> _Misfit | None:
    """Slurm counts the tasks again from the GPUs. With no GPUs, it counts them from the tasks."""
    tasks, per_gpu = count_of(given, '--ntasks'), count_of(given, '--ntasks-per-gpu')
    if not tasks or not per_gpu:
        return None
    counts = _gpu_counts(given)
    gpus = counts.get('--gpus') or max(counts.values(), default=0) * _fewest_nodes(given)
    if not gpus and tasks % per_gpu:
        outcome = 'Slurm refuses it, because that is no whole number of GPUs'
    elif gpus and tasks not in (1, gpus * per_gpu):  # A test that doesn't care has one task.
        outcome = f'Slurm gives it {gpus * per_gpu} task(s) for its {GPUS.describe(gpus)}'
    else:
        return None
    message = (
        f'it asks for {given["--ntasks"]}, but with {given["--ntasks-per-gpu"]} {outcome}. '
        'Change one of them.'
    )
    return _Misfit('--ntasks-per-gpu', message, ('--ntasks', '--ntasks-per-gpu'))


def settle_excluded(given: Mapping[str, Option], findings: Findings) -> None:
    """Slurm 26.05 chooses among the listed nodes that are left, and 22.05 has to be told which."""
    if '--nodelist' not in given or '--exclude' not in given:
        return
    listing, exclusion = given['--nodelist'], given['--exclude']
    listed, excluded = hosts.expand(listing.text), set(hosts.expand(exclusion.text))
    left = [name for name in listed if name not in excluded]
    if len(left) == len(listed):
        return
    bounds = (
        node_count.stated(given[name].text) for name in ('--nodes', '--ntasks') if name in given
    )
    if len(left) >= min((min(bound, default=1) for bound in bounds), default=len(listed)):
        listing.adjust(','.join(left), f'without the nodes of {joined(exclusion.sources)}')
        return
    names = ', '.join([name for name in listed if name in excluded][:5])
    findings.add(
        'cannot-merge',
        '--nodelist',
        f'{listing} needs {names}, which {joined(exclusion.sources)} rules out. Name other '
        'nodes, or add an empty --exclude= to clear the exclusions.',
        [listing, *exclusion.sources],
    )
