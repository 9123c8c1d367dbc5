"""Random layouts, for the real schedulers."""

import random

from .effort import tries
from .suites import plain


def random_checks(seed, count, most_nodes, units):
    """Give checks whose layouts any node with four GPUs and eight cores can hold."""
    draw, tests = random.Random(seed), {}
    for index in range(tries(count)):
        layout = {'task_per': draw.choice(units), 'nodes': draw.randint(1, most_nodes)}
        layout |= draw.choice(
            [{}, {'share': f'{draw.randint(1, 100)}%'}, {'cores': draw.randint(4, 8)}]
        )
        if 'gpu' in units and 'share' not in layout and draw.random() < 0.4:
            layout['gpus'] = draw.choice([1, 3, 'all', '50%', 'proportional'])
        tests[f'T{index}'] = {
            'extra_resources': {'layout': layout},
            'use_multithreading': draw.choice([None, None, True, False]),
        }
    return plain(**tests)


def said(case):
    """Give the nodes, and each node's tasks, CPUs and GPUs, by the test's own attributes."""
    tasks = case['num_tasks_per_node']
    cpus, gpus = tasks * case['num_cpus_per_task'], case['num_gpus_per_node'] or 0
    return case['num_tasks'] // tasks, tasks, cpus, gpus
