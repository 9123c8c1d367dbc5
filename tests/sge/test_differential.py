"""Seeded layerings go through stock ReFrame and through us to a real qsub.

Each phrase states what it means, so the right job follows from the layers without our parser.
LAYERINGS is how many to try, and LAYERINGS_FROM the first seed.
"""

import os
import random
import re

from support.inprocess import script

from reframe_envres.commands.explain.difference import agree, effective_of
from reframe_envres.schedulers import scheduler_named

MIB = 1 << 20
# Each of these is a subject, and the ways to ask for its values.
PHRASES = {
    'slots': {'-pe smp 2': 'smp 2', '-pe mpi 4': 'mpi 4', '-pe mpi 3-6': 'mpi 3-6'},
    'queues': {'-q all.q': 'all.q', '-q short.q': 'short.q', '-q "all.q@gpu0"': 'all.q@gpu0'},
    'account': {'-A one': 'one', "-A 'two'": 'two'},
    'restart': {'-r y': 'y', '-r n': 'n'},
    'h_vmem': {'-l h_vmem=1G': 1024 * MIB, '-l h_vmem=1g': 10**9, '-l h_vmem=96Mi': 96 * MIB},
    'h_rt': {'-l h_rt=90': 90, '-l h_rt=:5:': 300, '-l h_rt=0:90:0': 5400, '-l h_rt=1h': 3600},
    'hostname': {'-l h=cpu0': 'cpu0', '-l hostname=cpu1': 'cpu1'},
    'exclusive': {'-l excl=false': 'false', '-l exclusive=true': 'true'},
    'gpu': {'-l gpu=1': '1', '-l gpu=2': '2'},
    'model': {'-l model=a100': 'a100', '-l model=v*': 'v*'},
    'soft model': {'-soft -l model=k80 -hard': 'k80', '-soft -l model=p100 -hard': 'p100'},
    'A': {'-v A=1': '1', '-v A="x y"': 'x y'},
    'allow': {'-ac allow=L': 'L', '-ac allow=E': 'E'},
}


def layer(rng):
    """Give some lines, and what they ask for."""
    lines, meant = [], {}
    for subject in rng.sample(sorted(PHRASES), rng.choice([0, 1, 2, 3, 5])):
        text, meant[subject] = rng.choice(sorted(PHRASES[subject].items()))
        joining = rng.random() if lines else 1
        if joining < 0.3 and text[:2] == '-l' and re.search(r'-l \S+$', lines[-1]):
            lines[-1] += f',{text[3:]}'
        elif joining < 0.4:
            lines[-1] += f' {text}'
        else:
            lines.append(text)
    return [line + rng.choice(['', '', '', ' # -A no']) for line in lines], meant


def layering(seed):
    rng = random.Random(f'sge {seed}')
    lines, meant = zip(*(layer(rng) for _ in range(6)), strict=True)
    own_time = rng.choice([{}, {'h_rt': 600}])
    case = {
        'scheduler': 'sge',
        'policy': {'rules': [{'options': lines[0]}]} if lines[0] else None,
        'access': lines[1],
        'test': {'time_limit': own_time.get('h_rt')},
        'templates': {'site': lines[2], 'own': lines[3]},
        'environment': {'site': {}},
        'extra_resources': {'own': {}},
        'job_options': lines[4],
        'cli': lines[5],
    }
    return case, {k: v for part in (*meant[:2], own_time, *meant[2:]) for k, v in part.items()}


def meaning(job):
    def items(field):
        return dict(re.findall(r'([^,=]+)=([^,]*)', job.get(field, '')))

    read = items('hard resource_list') | items('context')
    if size := read.get('h_vmem'):
        read['h_vmem'] = int(size[:-1]) * {'M': MIB, 'G': 1024 * MIB, 'g': 10**9}[size[-1]]
    read |= {
        'h_rt': int(read.get('h_rt', 0)),
        'slots': job.get('parallel environment', '').replace(' range:', ''),
        'queues': job.get('hard_queue_list'),
        'account': job['account'] != 'sge' and job['account'],
        'restart': job.get('restart'),
        'soft model': items('soft resource_list').get('model'),
        'A': items('env_list').get('A'),
    }
    return {subject: value for subject, value in read.items() if value}


def test_qsub_takes_what_we_write_and_the_highest_layer_wins(grid_engine):
    first, count = int(os.environ.get('LAYERINGS_FROM', 0)), int(os.environ.get('LAYERINGS', 40))
    scheduler, taken_from_stock = scheduler_named('sge'), 0
    for seed in range(first, first + count):
        case, meant = layering(seed)
        ours, stock = script(**case), script(stock=True, **case)
        job, stock_job = grid_engine.read(ours.header), grid_engine.read(stock.header)
        where = f'seed {seed}: {ours.error or ours.header}'
        assert job and meaning(job) == meant, where

        allocation = ours.resolution.allocation
        slots = [int(number) for number in re.findall(r'\d+', meant.get('slots', '1'))]
        assert (allocation.least.cpus, allocation.most.cpus) == (slots[0], slots[-1]), where
        assert allocation.least.memory == meant.get('h_vmem', 0) * slots[0], where
        assert allocation.time == meant.get('h_rt'), where

        # `explain --diff` has to know whether the job runs without us, and whether it is the same.
        before, after = (
            effective_of(scheduler, [x for x in side.header if '-wd' not in x], ())
            for side in (stock, ours)
        )
        is_misread = any(re.search('["\'] -', line) for line in stock.header)
        assert (before is None) == (stock_job is None or is_misread), f'{where} {stock.header}'
        if agree(scheduler, before, after):
            assert meaning(stock_job) == meant, where
        taken_from_stock += bool(stock_job)
    print(f'qsub took {count} of our headers, and {taken_from_stock} of those of stock ReFrame')
    assert 0 < taken_from_stock < count
