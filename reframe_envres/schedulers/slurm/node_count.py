"""How many nodes a Slurm job has. Each function takes the values of one component's options."""

import math
import re
from collections.abc import Mapping, Sequence

from ...model.units import KIB, divide_up
from .. import hosts
from . import constraints, gres

_NUMBER = re.compile(r'(\d{1,9})([kK]?)')


def stated(text: str) -> list[int]:
    """Give the numbers in a value of --nodes."""
    counts = _NUMBER.findall(text.partition(':')[0])
    return [max(1, int(number) * (KIB if kilo else 1)) for number, kilo in counts]


def for_tasks(tasks: int, per_node: int) -> int:
    """Give the nodes that these tasks fill, or 0 if the number on each node is not given."""
    return divide_up(tasks, per_node) if per_node else 0


def node_range(
    given: Mapping[str, str], tasks: int, per_node: int = 0, gpus: int = 0, on_each: int = 0
) -> tuple[int, int]:
    """Give the minimum and the maximum. Every node gets a task, and one of the job's `gpus`."""
    by_tasks = for_tasks(tasks, per_node)
    room = min(tasks or math.inf, gpus or math.inf)
    if numbers := stated(given.get('--nodes', '')):
        most = int(min(max(numbers), room))
        return min(most, max(min(numbers), by_tasks)), most
    listed = len(hosts.expand(given.get('--nodelist', '')))
    counted = constraints.counted_nodes(given.get('--constraint', ''))
    fewest = max(1, by_tasks, counted, int(min(listed, room)))
    if '--spread-job' in given and tasks:
        return fewest, max(fewest, int(room))
    by_gpus = divide_up(gpus, on_each or 1)
    if by_tasks and gpus:  # Slurm takes more nodes to find the GPUs.
        return fewest, max(fewest, min(tasks, by_gpus))
    return fewest, max(fewest, by_tasks or min(tasks or by_gpus, by_gpus or tasks))


def fewest(given: Mapping[str, str]) -> int:
    """Give the minimum that --nodes states, or else the one that the job's tasks need."""
    tasks, per_node = _tasks(given)
    return node_range(given, tasks, 0 if '--nodes' in given else per_node)[0]


def fixed(given: Mapping[str, str], constraint_texts: Sequence[str]) -> int | None:
    """Give the one number of nodes that the options name, or None if they leave a choice."""
    if '--nodes' in given:
        numbers = set(stated(given['--nodes']))
        return numbers.pop() if len(numbers) == 1 else None
    tasks, per_node = _tasks(given)
    # Each node has a task, so counts that add up to the tasks leave room for no other node.
    is_counted = sum(map(constraints.counted_nodes, constraint_texts)) == tasks
    return for_tasks(tasks, per_node) or (tasks if tasks and is_counted else None)


def _tasks(given: Mapping[str, str]) -> tuple[int, int]:
    return gres.number(given.get('--ntasks', '')), gres.number(given.get('--ntasks-per-node', ''))
