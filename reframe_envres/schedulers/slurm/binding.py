"""Read from a Slurm header what each task gets, and keep a job's tasks within their sockets."""

import re
from collections.abc import Mapping
from functools import partial

from ...model.binding import Tasks
from ...model.job import Job
from ...model.layers import Line, Origin
from ...model.layout import Placement
from ...model.resources import NodeSize
from ...model.units import divide_up
from ..header import Header, Option
from ..nodes import NodeLookup
from . import gres, node_count, table
from .components import components_of, count_of

# Beside one of these, another option on sockets may leave Slurm no way to place the job.
_ON_SOCKETS = {*table.WIDENING, '--ntasks-per-socket', '--gpus-per-socket', '--distribution'}


def tasks_of(header: Header, job: Job) -> Tasks | None:
    given, *others = components_of(header.options)
    if others:
        return None

    count = partial(count_of, given)

    def first(*names: str) -> Line | None:
        return next((given[name].line for name in names if name in given), None)

    stated = set(node_count.stated(given['--nodes'].text)) if '--nodes' in given else set()
    nodes, tasks = stated.pop() if len(stated) == 1 else 0, count('--ntasks')
    on_a_node = min(count('--ntasks-per-node'), tasks or count('--ntasks-per-node'))
    if not on_a_node and (tasks == 1 or (nodes and not tasks % nodes)):
        on_a_node = 1 if tasks == 1 else tasks // nodes
    nodes = nodes or (on_a_node and divide_up(tasks, on_a_node))
    gpus = _gpus_on_a_node(given, nodes, on_a_node)

    per_task = given.get('--tres-per-task')
    by_tres = per_task and re.search(r'(?:^|,)cpu[:=](\d+)', per_task.text)
    cpus = count('--cpus-per-task') or (int(by_tres[1]) if by_tres else 0)
    cpus = cpus or count('--cpus-per-gpu') * count('--gpus-per-task')
    if not cpus and on_a_node and not gpus * count('--cpus-per-gpu') % on_a_node:
        cpus = gpus * count('--cpus-per-gpu') // on_a_node
    hint = given['--hint'].text if '--hint' in given else ''
    return Tasks(
        tasks or nodes * on_a_node or None,
        on_a_node or None,
        cpus or None,
        gpus,
        one_cpu_per_core=hint not in ('', 'multithread') or count('--threads-per-core') == 1,
        own_order=first('--distribution'),
        own_cpus=first('--overcommit', *(['--hint'] if '_bound' in hint else [])),
        own_gpus=first('--gpu-bind', '--gpus-per-task', '--ntasks-per-gpu', '--tres-bind'),
        for_a_core=first('--ntasks-per-core'),
    )


def _gpus_on_a_node(given: Mapping[str, Option], nodes: int, tasks: int) -> int:
    def total(name: str) -> int:
        return gres.total(given[name].text, named=name == '--gres') if name in given else 0

    # Slurm may spread the GPUs of a whole job unevenly.
    of_one_node = total('--gpus') if nodes == 1 else 0
    return (
        total('--gres') or total('--gpus-per-node') or total('--gpus-per-task') * tasks
    ) or of_one_node


def keep_in_sockets(
    header: Header, placement: Placement, nodes: NodeLookup, origin: Origin
) -> None:
    """On a part of a node, Slurm takes any free cores, unless it is told of sockets."""
    sockets, tasks = placement.sockets, tasks_of(header, nodes.job)
    if not sockets or sockets == 1 or placement.whole % sockets:
        return
    if placement.unit not in ('socket', 'numa') or header.ranked(*_ON_SOCKETS):
        return
    if not tasks or not tasks.on_a_node or not tasks.cpus or tasks.cpus % placement.threads:
        return
    per_socket, each = placement.whole // sockets, tasks.cpus // placement.threads
    touched = divide_up(placement.cores, per_socket)
    cores, sharing = tasks.on_a_node * each, tasks.on_a_node // touched
    if touched == 1:
        # Beside --cores-per-socket, Slurm 26.05 drops a hint, and the job gets half of its cores.
        has_hint = header.ranked('--hint') or any(
            'HINT' in x for x, _ in nodes.job.submit_variables
        )
        if has_hint or cores > per_socket:
            return
        name, value = '--cores-per-socket', cores
    elif cores < placement.whole and not tasks.on_a_node % touched and sharing * each <= per_socket:
        name, value = '--ntasks-per-socket', sharing
    else:
        return
    if cores > 1 and _slurm_agrees(header, placement, nodes):
        is_launched = all(option.on_command_line for option in header.options)
        line = Line(f'{name}={value}', origin._replace(by_policy=True))
        option = Option(name, str(value), line, on_command_line=is_launched)
        option.adjustments.append('so that no task lies across two sockets')
        header.insert(option, after=header.options[-1])


def _slurm_agrees(header: Header, placement: Placement, nodes: NodeLookup) -> bool:
    """Slurm refuses these options if it counts the sockets of its nodes in another way than we."""
    cluster = nodes.cluster or (nodes.read_cluster and nodes.read_cluster())
    if not cluster:  # Nothing is submitted, or nothing can be asked.
        return not nodes.job.launcher_options
    found = cluster.eligible_nodes(header.directives(), nodes.job, NodeSize(), 0)
    return found is not None and all(
        shape.sockets == placement.sockets
        and (shape.cpus or 0) // (shape.threads_per_core or 1) == placement.whole
        for shape in (node.topology for node in found.types)
    )
