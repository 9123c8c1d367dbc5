"""Seeded jobs under seeded policies, on every kind of scheduler."""

import random

from .clusters import SNAPSHOTS
from .phrases import pbs_layering, slurm_layering

MEMORY = [
    *({'size': size} for size in ('1Gi', '3G', '50%', 'all', 'proportional', '100Gi')),
    {'size': '1Gi', 'max': '4Gi'},
    {'size': '4Gi', 'max': '2Gi'},
    {'max': '50%'},
    {'per_cpu': '512Mi'},
    {'size': '{node.cpus}G'},
    {'size': '0'},  # A policy refuses this one.
]
GPUS = [{'num_gpus_per_node': count} for count in (1, 2, 8, 'all', 'proportional')]
TIMES = [{'limit': limit} for limit in ('5m', '2h', '30h')]
LIMITS = {
    'memory_per_node': ['512Mi', '2Gi', '64Gi'],
    'time': ['4m', '1h'],
    'gpus_per_node': [0, 1, 4],
    'cpus_per_node': [2, 8],
    'nodes': [1, 2],
}
TEMPLATES = {
    'slurm': [['--mem={size}'], ['--mem-per-cpu={size}'], ['--mem={size}', '--comment={max}']],
    'pbs': [['mem={size}'], ['mem={size}', 'vmem={max}'], ['-l mem={size}']],
    'torque': [['-l mem={size}', '-l vmem={max}'], ['-l pmem={size}']],
    'sge': [['-l h_vmem={size}']],
    'local': [['--mem-per-cpu={size}'], []],
}


def some(rng, chance, **choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}


def values(rng, chance, memory=MEMORY):
    return some(rng, chance, memory=memory, gpu=GPUS, time=TIMES)


def rule(rng, scheduler):
    settings = some(
        rng,
        0.4,
        memory_oversubscription=[True],
        over_limit=['clamp', 'clamp', 'skip'],
        node=[{'cpus': 16, 'memory': '32Gi', 'gpus': 4}, {'cpus': 8}],
        grow_on_retry=[{'memory': 2, 'time': 1.5}],
        limits=[some(rng, 0.6, **LIMITS)],
    )
    settings |= some(rng, 0.2, overrides=[values(rng, 0.5, MEMORY[:-1])], memory_per=['cpu'])
    if scheduler in ('slurm', 'pbs') and rng.random() < 0.5:
        settings['cluster'] = str(SNAPSHOTS / f'v1-{scheduler}.json')
    return {'portable': rng.random() < 0.8, **{k: v for k, v in settings.items() if v}}


def job_under_a_policy(seed):
    """Give the keywords of `script`."""
    rng = random.Random(f'policy {seed}')
    scheduler = rng.choice(['slurm'] * 4 + ['pbs'] * 3 + ['torque', 'sge', 'local', 'srunalloc'])
    case = pbs_layering(seed) if scheduler in ('pbs', 'torque') else slurm_layering(seed)
    if scheduler in ('torque', 'sge', 'local', 'srunalloc') or rng.random() < 0.4:
        case = {'test': {**case['test'], 'num_tasks': case['test']['num_tasks'] or 1}}
    if scheduler == 'srunalloc':
        scheduler, case['launcher'] = 'local', 'srunalloc'
    if scheduler == 'slurm' and rng.random() < 0.1:
        case['job_options'] = [*case.get('job_options', ()), 'hetjob', '-n2']
    case['templates'] = case.get('templates', {}) | some(rng, 0.5, memory=TEMPLATES[scheduler])
    case['extra_resources'] = case.get('extra_resources', {}) | values(rng, 0.4)
    defaults = some(rng, 0.3, memory=MEMORY[:5], time=TIMES)
    rules = [rule(rng, scheduler), {'environs': ['env'], 'defaults': defaults}]
    if scheduler == 'local':  # The outcome must not depend on this machine.
        rules.append({'node': {'cpus': 16, 'memory': '32Gi', 'gpus': 0}})
    quotas = [{'capacity': {name: amount}} for name, amount in (('gpus', 4), ('cpus', 8))]
    return case | {
        'scheduler': scheduler,
        'policy': {'rules': rules, **some(rng, 0.3, quotas=quotas)},
        'build': rng.random() < 0.1 and scheduler != 'local',
        **some(rng, 0.25, kills=[{'memory': 1}, {'time': 2}]),
    }
