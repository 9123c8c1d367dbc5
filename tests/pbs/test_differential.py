"""Random layerings go through stock ReFrame and through us to qsub."""

import re
from functools import partial

from support.layerings import compare, layering, topic
from support.runs import REFRAME_VERSION

AMOUNTS = topic("""
    mem=1gb | mem=512MB | mem=1.5Gi | -l mem=2gb | -l mem=1G | vmem=4gb | -l pmem=256mb | ncpus=2
    -l ncpus=4 | -l ncpus=+2 | NCPUS=2 | ompthreads=2 | ngpus=1 | -l ngpus=2 | ngpus=0 | nvme=1
    model=a100 | ngpus=1:model=a100 | -l mem=1gb,ngpus=1 | host=cpu0 | -l vnode=gpu0 | bigmem=false
    -l arch=linux | -l vntype=x
""")
PHRASES = [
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
ATTRIBUTES = [
    [
        *({'num_tasks': n} for n in (1, 1, 1, 4, *[None] * (REFRAME_VERSION >= (4, 8)))),
        *({'num_tasks': n, 'num_tasks_per_node': k} for n, k in ((1, 1), (4, 2), (4, 4), (3, 2))),
    ],
    [{}, {}, {'num_cpus_per_task': 2}],
    [{}, {'time_limit': '15m'}],
    [{}, {}, {}, {'exclusive_access': True}],
]
DEFAULTS = [{'memory': {'size': '1Gi'}}, {'gpu': {'num_gpus_per_node': 1}}]
ATTRIBUTE_OF = {
    '-A': 'Account_Name',
    '-N': 'Job_Name',
    '-P': 'project',
    '-p': 'Priority',
    '-q': 'queue',
    '-W group_list': 'group_list',
}


def amount(text):
    """A size in bytes, a time in seconds, or else the text."""
    text = str(text).lower().removeprefix('+')
    if size := re.fullmatch(r'(\d+)([kmg])b?', text):
        return int(size[1]) << 10 * ' kmg'.index(size[2])
    if re.fullmatch(r'[\d:]+', text):
        return sum(int(n) * 60**power for power, n in enumerate(reversed(text.split(':'))))
    return text


def misreadings(job, outcome, case):
    asked = job['Resource_List']
    for name, value in {d.name: d.value for d in outcome.resolution.directives}.items():
        if name.startswith('-l ') or name in ATTRIBUTE_OF:
            got = job.get(ATTRIBUTE_OF[name]) if name in ATTRIBUTE_OF else asked.get(name[3:])
            if amount(got) != amount(value):
                yield f'{name}={value} is read as {got}'
    given = (case['access'], *case['templates'].values(), case['job_options'], case['cli'])
    given = (*given[1:], given[0]) if case['access_in_submit'] else given
    lists = (line[3:].replace('"', '') for lines in given for line in lines if line[:3] == '-v ')
    variables = {
        n: v.strip("'") for text in lists for n, v in re.findall(r"(\w)=('.*'|[^,]*)", text)
    }
    for name, value in variables.items():
        if str(job['Variable_List'].get(name)) != value:
            yield f'{name}={value} arrives as {job["Variable_List"].get(name)}'

    total = outcome.resolution.allocation.least
    counted = {'ncpus': total.cpus, 'ngpus': total.gpus, 'mem': total.memory}
    for name, ours in counted.items():
        is_the_queues = name == 'mem' and job['queue'] == 'chunkdef'
        if not is_the_queues and amount(asked.get(name, 0)) != ours:
            yield f'we count {name}={ours}, and PBS {asked.get(name)}'


def test_qsub_takes_what_we_write_and_reads_it_as_we_do(pbs):
    make = partial(
        layering, phrases=PHRASES, attributes=ATTRIBUTES, defaults=DEFAULTS, scheduler='pbs'
    )
    compare(pbs, make, misreadings, may_refuse={'multiplied-request', 'too-few-slots'})
