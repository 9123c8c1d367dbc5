"""Each parser has one function. It takes any text, and only our own findings may come out."""

import json
from contextlib import suppress
from pathlib import Path

from reframe_envres.commands import discover
from reframe_envres.model.findings import CommandError, Fault
from reframe_envres.model.job import Job
from reframe_envres.model.layers import Binding, Layer
from reframe_envres.model.resources import MEMORY, TIME, NodeSize
from reframe_envres.model.selectors import Scope
from reframe_envres.model.units import parse_duration, parse_size
from reframe_envres.policy.document import PolicyError
from reframe_envres.policy.loading import POLICY_SCHEMA, load_policy, parse
from reframe_envres.policy.rules import Policy
from reframe_envres.policy.yaml_text import from_yaml
from reframe_envres.resolve import preview, resolve
from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.commands import Commands
from reframe_envres.schedulers.parsing import as_emitted
from reframe_envres.schedulers.pbs import jobs as pbs
from reframe_envres.schedulers.pbs.cluster import PbsCluster
from reframe_envres.schedulers.pbs.cluster import reading as pbs_reading
from reframe_envres.schedulers.slurm import constraints, features, grants, jobs, queue
from reframe_envres.schedulers.slurm.cluster import SlurmCluster, reading
from reframe_envres.schedulers.slurm.kills import read_verdict
from reframe_envres.schedulers.snapshot import load_snapshot
from reframe_envres.schedulers.status import Ending

SCHEMA = json.loads(POLICY_SCHEMA.read_text())
SNAPSHOTS = Path(__file__).parents[1] / 'snapshots'
CLUSTERS = {n: load_snapshot(SNAPSHOTS / f'v1-{n}.json').clusters[n] for n in ('slurm', 'pbs')}
SCOPE = Scope('a:b', 'c')
LIMITS = {
    'memory_per_node': '8Gi',
    'time': '1h',
    'gpus_per_node': 1,
    'cpus_per_node': 4,
    'nodes': 2,
}
RULE = {
    'limits': LIMITS,
    'over_limit': 'clamp',
    'portable': True,
    'memory_oversubscription': True,
    'grow_on_retry': {'memory': 2, 'time': 2},
}
POLICY = load_policy({'rules': [RULE], 'quotas': {'capacity': {'gpus': 4, 'memory': '9Gi'}}})


def _job(scheduler, variant):
    return Job(
        SCOPE._replace(phase='build' if variant & 2 else 'run'),
        scheduler,
        access_in_submit=variant % 3 == 0,
        node=NodeSize(variant % 11 or None),
        num_tasks=4,
        num_tasks_per_node=2 if variant % 5 else None,
        exclusive=variant % 7 == 0,
        kill_reasons=(MEMORY, TIME) if variant & 1 else (),
    )


def templates(text):
    """The text has a template, and then a value on each line."""
    template, *given = text.split('\n')
    values = [
        int(value) if value.isascii() and value.isdigit() and len(value) < 30 else value
        for value in given
    ]
    bound = dict(zip(('a', 'b', 'size', 'max'), values, strict=False))
    layers = [
        Binding('memory', bound, Layer.ENVIRONMENT),
        Binding('memory', {'a': values[-1:]}, Layer.TEST),
    ]
    for name in ('slurm', 'pbs', 'local'):
        job = _job(name, len(text))._replace(
            templates=(('memory', (template,)),), bindings=tuple(layers[: 1 + len(text) % 2])
        )
        preview(job, POLICY)


def quantities(text):
    for read in (parse_size, parse_duration):
        for bare_unit in (None, 60):
            with suppress(Fault):
                assert read(text, bare_unit) >= 0


def _options(name, text, emit):
    """The lines go to access, the environment, job.options (two) and -J."""
    lines = tuple(text.split('\n'))
    job = _job(name, len(text))._replace(
        access=lines[:1],
        templates=(('line', ('{text}',)),),
        bindings=tuple(Binding('line', {'text': line}, Layer.ENVIRONMENT) for line in lines[1:2]),
        options=lines[2:4],
        cli_options=lines[4:],
    )
    resolve(job, POLICY, emit)
    resolve(job, Policy(), emit, CLUSTERS.get(name))
    list(scheduler_named(name).dialect.misspellings(text))


def slurm_options(text):
    _options(
        'slurm',
        text,
        lambda r: ['#SBATCH --ntasks=4', *(as_emitted(x, '#SBATCH') for x in r.script_lines)],
    )


def pbs_options(text):
    for name, statement in (
        ('pbs', '-l select=2:mpiprocs=2:ncpus=2'),
        ('torque', '-l nodes=2:ppn=2'),
    ):

        def emit(request, statement=statement):
            own = [line for line in request.script_lines if line.text.startswith(('-', '#'))]
            fragments = [line.text for line in request.script_lines if line not in own]
            return [
                ':'.join([f'#PBS {statement}', *fragments]),
                *(as_emitted(x, '#PBS') for x in own),
            ]

        _options(name, text, emit)


def constraint_lists(text):
    with suppress(Fault):
        merged = constraints.conjoin(tuple(text.split('\n')), 2)
        features.allows(features.parse(merged), {'a'})
        constraints.mean_the_same(merged, text)


def scheduler_output(text):
    jobs.read_steps(text, {'1': '1', '2': '1'})
    jobs.read_accounting(text, 1)
    read_verdict(text, '1', MEMORY, Ending('', None, text))
    for listing in (queue.Listing(), queue.Listing((26, 5), counts_gpus=True)):
        listing.statuses(text)
        listing.grants(text)
    grants.by_job(grants.read_accounted(text), counts_gpus=False)
    pbs.read_grants(text)
    queue.read_ends(text)
    queue.read_request(f' UserId=me Partition=p {text}')
    pbs.read_statuses(text)
    pbs.read_ends(text)
    pbs.read_accounting(text)
    pbs.read_node_memory(text)
    for name in ('slurm', 'pbs'):
        control = scheduler_named(name).control(Commands())
        control.find_kill(Ending('', None, text, text), resolve(Job(), Policy(), lambda _: ()))
    for limits in (
        lambda: SlurmCluster(*reading.read(reading.Answers(*[text] * 9), 'me', []), ('',)).limits(
            {}
        ),
        lambda: PbsCluster(*pbs_reading.read(*[text] * 4)).limits({'-l select': 'model=a'}),
    ):
        with suppress(CommandError, Fault):
            list(discover.yaml_lines(discover.document({'a:b': limits()})))


def policies(text):
    with suppress(PolicyError):
        policy = parse(from_yaml(text.encode(errors='replace'), 'p.yaml'), SCHEMA)
        policy.settings_for(SCOPE)
        if policy.quotas:
            policy.quotas.share_for(SCOPE)


# Each with the texts to start from.
TARGETS = {
    templates: [
        '--x="{a}" <b> {size:>5}\nv w\n3\n4G\n8G',
        "-l n={a!r:{b}},m='{max}'\na,b\n2",
        'mem={size}:vmem={max}\n1\n2\n1gb\n2',
    ],
    quantities: ['1.5 GiB', '1h30m', '1-02:03:04', '90:00.5'],
    slurm_options: [
        '-C a|b --gres=gpu:a:1,nvme:1G\n--mem-per-cpu=1.5G -c2\nhetjob\n-N1-2 -w n[1-2] -t 1-0\n--gpus-per-task=1',
        '--export=ALL,A=1 -L a:1\n-x n1 --exclusive\n--array=0-9:2%2\n--mem=0 --time-min=5 -t0\n-C [a*1&b*1]',
        '--gpus=4 --mem-per-gpu=9G\n--ntasks-per-gpu=2 --ntasks-per-node=2\n--tres-per-task=cpu=2,gres/gpu=1\n--cpus-per-gpu=9',
    ],
    pbs_options: [
        '-l select=1:ncpus=8:mem=9gb+2:ngpus=2\nmem=1Gi:walltime=1:00:00\n-l place=pack:excl,vmem=1gw\n-v A=1,"B=2"\n-J 1-4',
        '-l nodes=a:ppn=8+b:gpus=2\n-l pmem=9gb,mem=99gb,procs=2\n-t 1-4%2 -W depend=a,x=b\nhost=n1\n-l walltime=9:',
    ],
    constraint_lists: ['a|b&c\n(a&d)|(e&f)', '[a*1&(b|c)*1]\nd', '[a|b]&c\nd,e'],
    scheduler_output: [
        '1.0|n[1-2]|3K|cpu=0,mem=4096,vmem=1\n1|n1|10|20|||cpu=1,node=1\n1.0|n1|10|20|5|mem=6|',
        '1|0|PD|0|a,b|q|(null)|30:00|0:00|cpu=1|n/a|1|N/A|N/A|N/A|N/A|OK|QOSGrpCpuLimit|\n2+0|0|R|1|a|q|x|1|0:05|cpu=2,mem=1.5G,node=1|n1|2|gres:gpu:1|N/A|gres/gpu=2|N/A|NO|None|',
        'AccountingStorageType = slurmdbd\nAccountingStorageEnforce = limits,qos\nPartitionName=a Default=YES QoS=q\nAccount=x ParentAccount=root(1) GrpTRES=cpu=4(0)\nq|Relative|1|1|1:00|cpu=1,mem=1G|||||||\nx||q|q|1:00||||',
        'Job Id: 1[2].a\n    resources_used.mem = 4kb\n    Resource_List.nodect = 1\n    exec_vnode = (a:b)+(c)\n    stime = Fri Dec 25 10:37:52 2026\n\nn\n resources_available.mem = 1gb',
        'PartitionName=a Default=YES MaxTime=1:00:00 MaxNodes=1 MaxMemPerNode=5\nNodeName=n Partitions=a CPUTot=2 RealMemory=9 Gres=gpu:a:2(S:0)\nMaxMemPerCPU = 4',
        '{"Server":{"s":{"default_queue":"q"}},"Queue":{"q":{"resources_max":{"mem":"1gb","walltime":"1:00"},"route_destinations":"r"},"r":{}},"nodes":{"n":{"resources_available":{"ncpus":1,"model":"a","mem":"1gb"}}}}',
    ],
    policies: [
        'rules:\n- &a {limits: {time: 1:00:00, nodes: 2}, defaults: {memory: {size: 1Gi, max: 2Gi}, gpu: {num_gpus_per_node: 1}}}\n- {<<: *a, tags: [x], aliases: {a.b: c.d}}',
        'version: 1\nquotas: {capacity: {gpus: 4}, pools: [{name: a, weight: 1.5}, {deserved: {memory: 1Gi}, max: {gpus: 1}}]}\ndiagnostics: {clamped: error}\nrecord: {path: x}',
    ],
}
