"""Random layerings go through stock ReFrame and through us to sbatch."""

import re
from functools import partial

from ClusterShell.NodeSet import NodeSet
from support.layerings import compare, layering, topic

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
PHRASES = [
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
ATTRIBUTES = [
    [
        *({'num_tasks': n} for n in (1, 1, 2, 4)),
        *({'num_tasks': n, 'num_tasks_per_node': k} for n, k in ((1, 1), (4, 2), (4, 4), (8, 4))),
    ],
    [{}, {}, {'num_cpus_per_task': 2}],
    [{}, {'time_limit': '15m'}],
    [{}, {}, {}, {}, {'exclusive_access': True}, {'use_multithreading': False}],
]
DEFAULTS = [{'memory': {'size': '3Gi'}}, {'gpu': {'num_gpus_per_node': 1}}]


def mib(text):
    number, unit = re.fullmatch(r'(?:.*:)?([\d.]+)([MG]?)B?', text.upper()).groups()
    return float(number) * (1024 if unit == 'G' else 1)


def minutes(text):
    days, dash, clock = text.rpartition('-')
    parts = [int(part or 0) for part in clock.split(':')]
    parts = [*parts, 0, 0][:3] if dash else [0, *parts, 0][:3] if len(parts) < 3 else parts
    return int(days or 0) * 1440 + parts[0] * 60 + parts[1]


def items(text, name=''):
    found = (re.sub('^gres[:/]', '', item).replace('=', ':') for item in text.split(','))
    return {name + item for item in found if item.lower() != 'none' and not item.endswith(':0')}


def last_number(text):
    return re.split('[:=]', text)[-1]


def nodes(text):
    return set(NodeSet('' if text == '(null)' else text))


# Where `scontrol` shows an option, and what makes the two spellings comparable.
FIELDS = {
    '--account': ('Account', str),
    '--comment': ('Comment', str),
    '--constraint': ('Features', str),
    '--cpus-per-gpu': ('CpusPerTres', last_number),
    '--cpus-per-task': ('CPUs/Task', str),
    '--exclude': ('ExcNodeList', nodes),
    '--licenses': ('Licenses', items),
    '--mem': ('MinMemoryNode', mib),
    '--mem-per-cpu': ('MinMemoryCPU', mib),
    '--mem-per-gpu': ('MemPerTres', mib),
    '--nice': ('Nice', str),
    '--nodelist': ('ReqNodeList', nodes),
    '--ntasks': ('NumTasks', str),
    '--ntasks-per-node': ('NtasksPerN:B:S:C', lambda text: text.partition(':')[0]),
    '--partition': ('Partition', items),
    '--qos': ('QOS', str),
    '--time': ('TimeLimit', minutes),
    '--time-min': ('TimeMin', minutes),
}
LISTS = {
    'TresPerJob': {'--gpus': 'gpu:'},
    'TresPerNode': {'--gres': '', '--gpus-per-node': 'gpu:'},
    'TresPerSocket': {'--gpus-per-socket': 'gpu:'},
    'TresPerTask': {'--gpus-per-task': 'gpu:', '--tres-per-task': ''},
}


def is_slurms_to_choose(name, ours, outcome):
    if name == '--ntasks' and '--ntasks-per-gpu' in ours:
        return ours[name] == '1' or 'contradictory-shape' in outcome.codes
    return name == '--nodelist' and len(nodes(ours[name])) > int(ours['--ntasks'])


def misreadings(job, outcome, case):
    ours = {directive.name: directive.value for directive in outcome.resolution.directives}
    for name in ours.keys() & FIELDS.keys():
        field, read = FIELDS[name]
        if is_slurms_to_choose(name, ours, outcome):
            continue
        if field not in job or read(job[field]) != read(ours[name]):
            yield f'{name}={ours[name]} is read as {job.get(field)}'
    for field, names in LISTS.items():
        said = {item for n in names if n in ours for item in items(ours[n], names[n])}
        got = items(job.get(field, 'none'))
        if {i for i in said ^ got if not i.startswith('cpu:')}:
            yield f'{said} is read as {field}={job.get(field)}'


def excuse(complaint, outcome, stock_complaint):
    if 'contradictory-shape' in outcome.codes:
        return 'a shape of which we warned'
    if 'invalid number of nodes' in complaint and 'invalid number of nodes' in stock_complaint:
        return "more listed nodes than -N, as in stock's header; 26.05 chooses among them"
    return ''


def test_sbatch_takes_what_we_write_and_reads_it_as_we_do(slurm):
    phrases = [*PHRASES, AFTER_22_05] if slurm.version > (22, 5) else PHRASES
    make = partial(layering, phrases=phrases, attributes=ATTRIBUTES, defaults=DEFAULTS)
    compare(slurm, make, misreadings, may_refuse={'cannot-merge'}, excuse=excuse)
