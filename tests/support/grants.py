"""Draw a suite of which a submit filter or a hook changes some jobs, and check what a run says."""

import json
import os
import random
import re

from .suites import asking

MIB = 1 << 20
CUTS = ('nodes', 'cpus', 'gpus', 'memory', 'time', 'exclusive')
HARMLESS = ('more-memory', 'partition', 'qos')
SEED = int(os.environ.get('GRANTS_SEED', '1'))


def draw(changes, count):
    """Give each test its request, and what is changed in it. Every kind of change comes up."""
    chance, tests = random.Random(SEED), {}
    kinds = [*changes, *(chance.choice([*changes, *[None] * 12]) for _ in range(count))][:count]
    chance.shuffle(kinds)
    for index, kind in enumerate(kinds):
        request = {
            'nodes': 2 if kind == 'nodes' else chance.choice([1, 1, 2]),
            'cpus': chance.choice([2, 4]),
            'gpus': chance.choice([2, 3]) if kind == 'gpus' else chance.choice([0, 0, 1]),
            'mib': chance.choice([512, 1000, 1536]),
            'minutes': chance.choice([10, 17, 25]),
            'exclusive': kind == 'exclusive' or (not kind and chance.random() < 0.2),
            'seconds': chance.choice([0, 0, 0, 7]),  # A listing sees only the longer jobs run.
        }
        tests[f'T{index}x'] = request, kind
    return tests


def checks(tests, options_of):
    return asking(
        **{
            name: {
                'num_tasks': request['nodes'],
                'num_tasks_per_node': 1,
                'num_cpus_per_task': request['cpus'],
                'time_limit': f'{request["minutes"]}m',
                'exclusive_access': request['exclusive'],
                'executable': f'sleep {request["seconds"]}; echo done',
                'options': options_of(request),
            }
            for name, (request, _) in tests.items()
        }
    )


def expected(request, kind, usual_partition, other_partition):
    """The filters take one node, one CPU and one GPU from each node, and 100 MiB and 5 minutes."""
    nodes, cpus, gpus, size = (request[key] for key in ('nodes', 'cpus', 'gpus', 'mib'))
    size, seconds = size * MIB, request['minutes'] * 60
    found = {
        'nodes': [('nodes', 2, 1), ('cpus', 2 * cpus, cpus), ('memory', 2 * size, size)]
        + [('gpus', 2 * gpus, gpus)] * bool(gpus),
        'cpus': [('cpus', nodes * cpus, nodes * (cpus - 1))],
        'gpus': [('gpus', nodes * gpus, nodes * (gpus - 1))],
        'memory': [('memory', nodes * size, nodes * (size - 100 * MIB))],
        'more-memory': [('memory', nodes * size, nodes * (size + 100 * MIB))],
        'time': [('time', seconds, seconds - 300)],
        'exclusive': [('exclusive', 1, 0)],
        'partition': [('partition', usual_partition, other_partition)],
        'qos': [('qos', 'normal', 'long')],
    }
    return sorted(found.get(kind, []))


def assert_named(site, run, tests, *partitions):
    assert run.status == 0, run.output
    jobs = json.loads((site.folder / 'envres-run.json').read_text())['jobs']
    want = {name: expected(*test, *partitions) for name, test in tests.items()}
    got = {
        job['test']: sorted((x['subject'], x['asked'], x['got']) for x in job['differences'])
        for job in jobs
    }
    assert {name: (got[name], want[name]) for name in want if got[name] != want[name]} == {}

    cut = {name for name, (_, kind) in tests.items() if kind not in (None, *HARMLESS)}
    warned = re.findall(r'^WARNING: got-less: (\w+) ', run.output, re.MULTILINE)
    assert set(warned) <= cut and run.output.count('WARNING') == len(warned), run.output
    assert len(warned) == len({subject for name in cut for subject, *_ in want[name]})
    report = site.tool('report', 'envres-run.json', '--format=json', '--fail-on=changed', files=())
    assert {x['test'] for x in report.json['jobs'] if 'changed' in x['groups']} == cut
    assert report.status == 1
    return {job['test']: job for job in jobs}
