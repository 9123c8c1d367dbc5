"""Realistic options, and seeded ways of dealing them to the layers of a job."""

import random

from .runs import REFRAME_VERSION

LAYERS = ('access', 'environment', 'extra_resources', 'job_options', 'cli')


def topic(text):
    """Give its phrases. A phrase is one option, or several that go together, with `;` between."""
    return [phrase.strip() for phrase in text.replace('\n', ' | ').split(' | ') if phrase.strip()]


def layering(seed, phrases, attributes, defaults, **site):
    rng = random.Random(seed)
    # Options of one topic collide, so most of a layering's are of a few topics.
    topics = rng.sample(phrases, rng.randint(1, 3)) * 3 + [rng.choice(phrases)]
    given = {
        layer: [rng.choice(rng.choice(topics)) for _ in range(rng.choice((0, 1, 1, 1, 2)))]
        for layer in LAYERS
    }
    lines = {layer: ';'.join(given[layer]).split(';') if given[layer] else [] for layer in LAYERS}
    bound = {layer: lines.pop(layer) for layer in ('environment', 'extra_resources')}
    case = {
        **site,
        **lines,
        **{layer: {layer: {}} for layer in bound if bound[layer]},
        'templates': {layer: texts for layer, texts in bound.items() if texts},
        'test': {k: v for group in attributes for k, v in rng.choice(group).items()},
        'access_in_submit': rng.random() < 0.15,
    }
    if rng.random() < 0.25:
        case['policy'] = {'rules': [{'portable': True, 'defaults': rng.choice(defaults)}]}
    return case


MEMORY = topic("""
    --mem=1G | --mem=1.5Gi | --mem=0 | --mem 2048 | --mem-per-cpu=256M | --mem-per-cpu=1gb
    --gres=gpu:1;--mem-per-gpu=2G | --mem-per-gpu=1G;--gpus-per-node=2 | --tmp=0
""")
GPUS = topic("""
    --gres=gpu:1 | --gres=gpu:2 | --gres=gpu:a100:2 | --gres=gpu:4,nvme:1 | --gres=nvme:2
    --gres=none | --gres=gpu:0 | --gpus-per-node=1 | --gpus-per-node=a100:4 | --gpus=2 | -G 4
    --gpus=a100:8 | --gpus-per-task=1;-n2 | -n4;--gpus-per-task=2 | --gpus-per-task=1
    --gpus-per-socket=1;--sockets-per-node=2 | --gpus=2;--ntasks-per-gpu=2
    --gpus=1 | --gpus=3 | --ntasks-per-gpu=2 | --ntasks-per-gpu=1 | --gpus-per-task=a100:1
    --gres=gpu:2;--cpus-per-gpu=4 | --gres=gpu:1;--gpu-bind=closest
""")
SHAPE = topic("""
    -N1 | -N 2 | -N4 | -n3 | --nodes=1-4 | --nodes=2-4 | -n4 | --ntasks=8 | --ntasks-per-node=1
    --ntasks-per-node=4 | -N2;--ntasks-per-node=2 | -c2 | --cpus-per-task=4 | --mincpus=4
    --ntasks-per-core=1 | --ntasks-per-socket=2 | --threads-per-core=1 | --hint=nomultithread
    -m cyclic | --distribution=block:block | --spread-job | --overcommit
""")
SLURM_PHRASES = [
    MEMORY,
    GPUS,
    GPUS,
    SHAPE,
    SHAPE,
    topic('-t 5 | --time=90m | --time=0-01:00:00 | -t20:00 | --time=30;--time-min=10 | --time=2-'),
    topic('-C intel | -C ib | --constraint=intel|amd | -C "rack1|rack2" | -C ib&(rack1|rack2)'),
    topic('-x n4 | --exclude=n[3-4] | -x n1 | --exclude= | -w n1 | --nodelist=n[1-2] | -w n[2-3]'),
    topic(
        '-L matlab:1 | -L matlab:2,ansys:1 | --licenses=ansys | --export=NONE | --export=ALL,A=1'
    ),
    topic("""
        -pmain | --partition=main,small | -A proj | --account=proj | --qos=normal | -q long
        --comment="a b" | --comment=c | --mail-type=NONE | --nice=5 | --signal=USR1@60
    """),
    topic("""
        --exclusive | --exclusive=user | --oversubscribe | --requeue | --no-requeue
        --core-spec=1 | --thread-spec=1 | --contiguous | --switches=1
    """),
]
AFTER_22_05 = topic("""
    --tres-per-task=cpu=2 | --tres-per-task=gres/gpu=1;-n2 | --tres-per-task=cpu=4,gres/nvme=1
    -c2 | --gpus-per-task=1;-n2 | --gres=gpu:2;--cpus-per-gpu=2 | --segment=2
""")
SLURM_ATTRIBUTES = [
    [
        *({'num_tasks': n} for n in (1, 1, 2, 4)),
        *({'num_tasks': n, 'num_tasks_per_node': k} for n, k in ((1, 1), (4, 2), (4, 4), (8, 4))),
    ],
    [{}, {}, {'num_cpus_per_task': 2}],
    [{}, {'time_limit': '15m'}],
    [{}, {}, {}, {}, {'exclusive_access': True}, {'use_multithreading': False}],
]
SLURM_DEFAULTS = [{'memory': {'size': '3Gi'}}, {'gpu': {'num_gpus_per_node': 1}}]


AMOUNTS = topic("""
    mem=1gb | mem=512MB | mem=1.5Gi | -l mem=2gb | -l mem=1G | vmem=4gb | -l pmem=256mb | ncpus=2
    -l ncpus=4 | -l ncpus=+2 | NCPUS=2 | ompthreads=2 | ngpus=1 | -l ngpus=2 | ngpus=0 | nvme=1
    model=a100 | ngpus=1:model=a100 | -l mem=1gb,ngpus=1 | host=cpu0 | -l vnode=gpu0 | bigmem=false
    -l arch=linux | -l vntype=x
""")
PBS_PHRASES = [
    AMOUNTS,
    AMOUNTS,
    topic("""
        -l select=2:ncpus=4:mpiprocs=4 | -l select=1:ncpus=8:mpiprocs=8:mem=2gb | -l select=4
        -l select=1:ncpus=2+2:ncpus=4:mpiprocs=4 | -lselect=ngpus=1 | -l nodes=2:ppn=4 | mpiprocs=4
        -l select=2:ncpus=4:mpiprocs=4,walltime=300 | -l select=1:ngpus=1:mem=1gb
    """),
    topic("""
        -l place=scatter | -l place=pack | -l place=excl | -l place=scatter:excl | place=vscatter
        -l place=free:shared | -l place=exclhost | -l place=group=network
    """),
    topic("""
        -l walltime=600 | -l walltime=0:20:00 | -l walltime=30m | walltime=00:05:00 | -l cput=1:00
        -l "software=x walltime=0:09:00" | -l nice=5 | software=y | -l note=n | -l file=1gb
        -l preempt_targets=Queue=workq,Queue=limited | -l preempt_targets=NONE
    """),
    topic("""
        -v A=1 | -v A=2,B=1 | -v C="a b" | -v B="'x,y'" | -v D= | -v E=a=b | -V | -W umask=022
        -W umask=077,group_list=pbsuser | -W sandbox=HOME
    """),
    topic("""
        -q workq | -qworkq | -q chunkdef | -A proj | -A "a b" | -P x | -r n | -r y | -m n | -p 5
        -N mine | -k oe | -S /bin/bash
    """),
]
PBS_ATTRIBUTES = [
    [
        *({'num_tasks': n} for n in (1, 1, 1, 4, *[None] * (REFRAME_VERSION >= (4, 8)))),
        *({'num_tasks': n, 'num_tasks_per_node': k} for n, k in ((1, 1), (4, 2), (4, 4), (3, 2))),
    ],
    [{}, {}, {'num_cpus_per_task': 2}],
    [{}, {'time_limit': '15m'}],
    [{}, {}, {}, {'exclusive_access': True}],
]
PBS_DEFAULTS = [{'memory': {'size': '1Gi'}}, {'gpu': {'num_gpus_per_node': 1}}]


def slurm_layering(seed, is_new=False):
    phrases = [*SLURM_PHRASES, AFTER_22_05] if is_new else SLURM_PHRASES
    return layering(seed, phrases, SLURM_ATTRIBUTES, SLURM_DEFAULTS)


def pbs_layering(seed):
    return layering(seed, PBS_PHRASES, PBS_ATTRIBUTES, PBS_DEFAULTS, scheduler='pbs')
