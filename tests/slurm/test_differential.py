"""Random layerings go through stock ReFrame and through us to sbatch."""

import re
from functools import partial

from ClusterShell.NodeSet import NodeSet
from support.layerings import compare
from support.phrases import slurm_layering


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
    make = partial(slurm_layering, is_new=slurm.version > (22, 5))
    compare(slurm, make, misreadings, may_refuse={'cannot-merge'}, excuse=excuse)
