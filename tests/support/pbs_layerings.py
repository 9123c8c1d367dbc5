"""Compare how qsub reads the headers of seeded layerings with how we do."""

import re
import shlex

from .layerings import compare
from .phrases import pbs_layering

ATTRIBUTE_OF = {
    '-A': 'Account_Name',
    '-N': 'Job_Name',
    '-P': 'project',
    '-p': 'Priority',
    '-q': 'queue',
    '-W group_list': 'group_list',
}


def amount(text):
    """Give a size in bytes, a time in seconds, or else the text."""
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
    # With -v on the submit command line, the script exports its own variables.
    exported = (shlex.split(line)[1].split('=', 1) for line in outcome.prologue)
    arriving = job['Variable_List'] | dict(exported)
    for name, value in variables.items():
        if str(arriving.get(name)) != value:
            yield f'{name}={value} arrives as {arriving.get(name)}'

    total = outcome.resolution.allocation.least
    counted = {'ncpus': total.cpus, 'ngpus': total.gpus, 'mem': total.memory}
    for name, ours in counted.items():
        is_the_queues = name == 'mem' and job['queue'] == 'chunkdef'
        if not is_the_queues and amount(asked.get(name, 0)) != ours:
            yield f'we count {name}={ours}, and PBS {asked.get(name)}'


def compare_layerings(pbs):
    compare(pbs, pbs_layering, misreadings, may_refuse={'multiplied-request', 'too-few-slots'})
