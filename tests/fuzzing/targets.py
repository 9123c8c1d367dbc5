"""One function for each parser. It takes any text, and only our own diagnostics may come out."""

import json
from contextlib import suppress

from reframe_envres.bindings import Binding
from reframe_envres.cluster import pbs, slurm
from reframe_envres.diagnostics import Fault, Findings
from reframe_envres.dialects import dialect_named
from reframe_envres.dialects.attribution import as_emitted
from reframe_envres.dialects.slurm import constraints, features
from reframe_envres.layers import Layer, Line, Origin
from reframe_envres.limits import Limiter
from reframe_envres.loading import POLICY_SCHEMA, load_policy
from reframe_envres.policy.document import PolicyError
from reframe_envres.policy.parsing import parse
from reframe_envres.policy.selectors import Scope
from reframe_envres.policy.yaml_text import from_yaml
from reframe_envres.quantities import parse_duration, parse_size
from reframe_envres.request import Request
from reframe_envres.resolver import resolve
from reframe_envres.resources import bind
from reframe_envres.tools import discovery
from reframe_envres.tools.facts import ToolError
from reframe_envres.tools.pbs_limits import PbsCluster
from reframe_envres.tools.slurm_limits import SlurmCluster

SCHEMA = json.loads(POLICY_SCHEMA.read_text())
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
LAYERS = (Layer.ACCESS, Layer.ENVIRONMENT, Layer.JOB_OPTIONS, Layer.JOB_OPTIONS, Layer.COMMAND_LINE)


def _limiter(variant):
    deaths = {'memory': 1, 'time': 1} if variant & 1 else {}
    return Limiter(POLICY.settings_for(SCOPE), Findings(), bool(variant & 2), deaths)


def templates(text):
    """A template, then a value on each line."""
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
        bind(
            {'memory': (template,)},
            layers[: 1 + len(text) % 2],
            dialect_named(name),
            _limiter(len(text)),
        )


def quantities(text):
    for read in (parse_size, parse_duration):
        for bare_unit in (None, 60):
            with suppress(Fault):
                assert read(text, bare_unit) >= 0


def _options(name, text, emit):
    variant, dialect = len(text), dialect_named(name)
    lines = tuple(Line(line, Origin(LAYERS[min(i, 4)])) for i, line in enumerate(text.split('\n')))
    request = Request(
        lines,
        (),
        variant % 3 == 0,
        4,
        2 if variant % 5 else None,
        variant % 7 == 0,
        node_cpus=variant % 11 or None,
    )
    resolve(
        request._replace(preamble=tuple(emit(request))),
        dialect,
        _limiter(variant),
        POLICY.quotas.shares[0],
    )
    list(dialect.misspellings(text))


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
    slurm.read_steps(text, {'1': '1', '2': '1'})
    slurm.read_history(text, 1)
    pbs.read_history(text)
    pbs.read_node_memory(text)
    for name in ('slurm', 'pbs'):
        dialect_named(name).cause_of_death('', None, text)
    for survey in (
        lambda: SlurmCluster.read(text, text, text).survey({}),
        lambda: PbsCluster.read(text, text, text).survey('', {'model': 'a'}),
    ):
        with suppress(ToolError):
            list(discovery.yaml_lines(discovery.document({'a:b': survey()})))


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
        '1.0|n[1-2]|3K|cpu=0,mem=4096,vmem=1\n1|n1|10|20||\n1.0|n1|10|20|5|mem=6',
        'Job Id: 1[2].a\n    resources_used.mem = 4kb\n    Resource_List.nodect = 1\n    exec_vnode = (a:b)+(c)\n    stime = Fri Dec 25 10:37:52 2026\n\nn\n resources_available.mem = 1gb',
        'PartitionName=a Default=YES MaxTime=1:00:00 MaxNodes=1 MaxMemPerNode=5\nNodeName=n Partitions=a CPUTot=2 RealMemory=9 Gres=gpu:a:2(S:0)\nMaxMemPerCPU = 4',
        '{"Server":{"s":{"default_queue":"q"}},"Queue":{"q":{"resources_max":{"mem":"1gb","walltime":"1:00"},"route_destinations":"r"},"r":{}},"nodes":{"n":{"resources_available":{"ncpus":1,"model":"a","mem":"1gb"}}}}',
    ],
    policies: [
        'rules:\n- &a {limits: {time: 1:00:00, nodes: 2}, defaults: {memory: {size: 1Gi, max: 2Gi}, gpu: {num_gpus_per_node: 1}}}\n- {<<: *a, tags: [x], aliases: {a.b: c.d}}',
        'version: 1\nquotas: {capacity: {gpus: 4}, pools: [{name: a, weight: 1.5}, {deserved: {memory: 1Gi}, max: {gpus: 1}}]}\ndiagnostics: {clamped: error}\nrecord: {path: x}',
    ],
}
