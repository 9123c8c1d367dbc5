"""Whether a job's tasks, nodes and GPUs fit each other."""

import math
import re
from collections.abc import Mapping

from ...model.diagnostics import Findings, joined
from ...model.quantities import KIB, divide_up
from ..header import Option
from . import gres, hosts

_NODE_COUNT = re.compile(r'(\d{1,9})([kK]?)')


def stated_nodes(text: str) -> list[int]:
    """The numbers in a value of --nodes."""
    counts = _NODE_COUNT.findall(text.partition(':')[0])
    return [max(1, int(number) * (KIB if kilo else 1)) for number, kilo in counts]


def gpu_counts_agree(
    layout: Mapping[str, str], job: int = 0, node: int = 0, socket: int = 0, task: int = 0
) -> bool:
    """Of GPUs per job, node, socket and task, where 0 is not given. `layout` has the options."""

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
    stated = stated_nodes(layout.get('--nodes', ''))
    fewest = min(min(stated, default=len(hosts.expand(layout.get('--nodelist', '')))), tasks)
    most = min(max(stated, default=math.inf), tasks)
    if job:
        fewest, most = max(fewest, job // node), min(most, job // node)
    if per_node and tasks < math.inf:
        filled = divide_up(int(tasks), per_node)
        fewest, most = max(fewest, filled), min(most, filled if tasks >= per_node else 0)
    return fewest <= most


def check_tasks(given: Mapping[str, Option], findings: Findings) -> None:
    names = ('--nodes', '--ntasks-per-node', '--ntasks')
    if not all(name in given for name in names):
        return
    nodes, per_node, tasks = (given[name] for name in names)
    room = max(stated_nodes(nodes.text), default=0) * gres.number(per_node.text)
    if 0 < room < gres.number(tasks.text):
        findings.add(
            'contradictory-shape',
            '--nodes',
            f'{nodes} and {per_node} leave room for {room} task(s), but it asks for {tasks}. '
            'Slurm refuses that, or runs another shape. Change one of the three.',
        )


def settle_excluded(given: Mapping[str, Option], findings: Findings) -> None:
    """Slurm 26.05 chooses among the listed nodes that are left, and 22.05 has to be told which."""
    if '--nodelist' not in given or '--exclude' not in given:
        return
    listing, exclusion = given['--nodelist'], given['--exclude']
    listed, excluded = hosts.expand(listing.text), set(hosts.expand(exclusion.text))
    left = [name for name in listed if name not in excluded]
    if len(left) == len(listed):
        return
    bounds = (stated_nodes(given[name].text) for name in ('--nodes', '--ntasks') if name in given)
    if len(left) >= min((min(bound, default=1) for bound in bounds), default=len(listed)):
        listing.adjust(','.join(left), f'less the nodes of {joined(exclusion.sources)}')
        return
    names = ', '.join([name for name in listed if name in excluded][:5])
    findings.add(
        'cannot-merge',
        '--nodelist',
        f'{listing} needs {names}, which {joined(exclusion.sources)} rules out. Name other '
        'nodes, or add an empty --exclude= to clear the exclusions.',
    )
