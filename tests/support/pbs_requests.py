"""Seeded requests for OpenPBS, and what becomes of them there."""

import json
import time

from .foresight import Liveness, each

QUEUES = """
create queue apart queue_type=e, enabled=true, started=true, resources_default.place=scatter
create queue withgpu queue_type=e, enabled=true, started=true, default_chunk.ngpus=1
create queue large queue_type=e, enabled=true, started=true, resources_min.ncpus=4
create queue a100 queue_type=e, enabled=true, started=true, default_chunk.model=a100
"""
VNODES = {'cpu0': (8, 0), 'cpu1': (8, 0), 'gpu0': (16, 4)}
TIMES = each('-l walltime=', '0:5:0 1:0:0 3:0:0')
TIMES += each('-l min_walltime=0:5:0;-l max_walltime=', '0:30:0 3:0:0')
# Each has its chance.
TOPICS = (
    (0.5, each('-q ', 'workq limited maxonly chunkdef route route apart withgpu large a100 nope')),
    (0.3, TIMES),
    (0.5, each('mem=', '100mb 1gb 2gb 6gb 8gb 9gb 16gb 17gb')),
    (0.3, each('ngpus=', '1 1 2 4 5')),
    (0.2, each('', 'model=a100 model=h100 network=ib nvme=1 nvme=3 host=cpu0 host=gpu0 host=x9')),
    (0.03, ['note=x', '-l note=x', '-l nope=1']),
    (0.3, each('-l place=', 'scatter pack free excl scatter:excl vscatter')),
    (0.08, each('-l select=', '1:ncpus=2+2:ncpus=6 1:ncpus=12+1:ncpus=12')),
)
LAYOUTS = [(1, None)] * 6 + [(1, 1), (2, 1), (2, 2), (4, 2), (4, 4), (8, 4), (16, 8), (16, 16)]
LAYOUTS += [(4, 1), (24, 8), (17, 17), (2, None), (6, None), (40, None)]


def request(random):
    tasks, per_node = random.choice(LAYOUTS)
    per_task = random.choice([None] * 8 + [2, 2, 4, 9])
    chosen = [random.choice(phrases) for chance, phrases in TOPICS if random.random() < chance]
    return {
        'test': {'num_tasks': tasks, 'num_tasks_per_node': per_node, 'num_cpus_per_task': per_task},
        'job_options': [option for phrase in chosen for option in phrase.split(';')],
    }


def all_jobs(pbs, option):
    return json.loads(pbs.call('qstat', option, '-F', 'json'), strict=False).get('Jobs', {})


def wait_until_nothing_moves(pbs):
    before, since = None, time.monotonic()
    while time.monotonic() - since < 7:
        states = {name: job['job_state'] for name, job in all_jobs(pbs, '-f').items()}
        if states != before or set(states.values()) - {'Q'}:
            before, since = states, time.monotonic()
        time.sleep(1)


def held_by(job):
    """An exclusive job holds the whole of its vnodes. Our nodes are mostly chunks."""
    pieces = [piece.strip('()').split(':') for piece in job['exec_vnode'].split('+')]
    items = [item.split('=') for piece in pieces for item in piece[1:]]
    cpus, gpus, kib = (
        sum(int(value.removesuffix('kb')) for key, value in items if key == wanted)
        for wanted in ('ncpus', 'ngpus', 'mem')
    )
    if 'excl' in job['Resource_List']['place']:
        cpus, gpus = map(sum, zip(*(VNODES[name] for name in {p[0] for p in pieces}), strict=True))
    return {'cpus': cpus, 'gpus': gpus, 'memory': kib * 1024}


def fates(pbs, headers):
    answers = [pbs.attempt('qsub', '-o', '/dev/null', '-e', '/dev/null', header=h) for h in headers]
    wait_until_nothing_moves(pbs)
    jobs = all_jobs(pbs, '-xf')
    pbs.drain()
    for answer in answers:
        job = jobs.get(answer.stdout.strip(), {})
        if answer.returncode or not job:
            yield Liveness('refused', ' '.join(answer.stderr.split())[-90:])
        elif 'exec_vnode' in job:
            yield Liveness('ran', held=held_by(job), id=answer.stdout.strip())
        else:
            yield Liveness('pends', job.get('comment', ''))
