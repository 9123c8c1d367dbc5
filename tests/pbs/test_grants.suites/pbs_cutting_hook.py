"""A job's account says what this hook does to it."""

import re

import pbs

job = pbs.event().job
kind, chunks = job.Account_Name, str(job.Resource_List['select'])
STEPS = {
    'nodes': ('^', -1),
    'cpus': ('ncpus=', -1),
    'gpus': ('ngpus=', -1),
    'memory': ('mem=', -100),
    'more-memory': ('mem=', 100),
}
if kind in STEPS:
    start, step = STEPS[kind]
    changed = re.sub(rf'({start})(\d+)', lambda x: f'{x[1]}{int(x[2]) + step}', chunks)
    job.Resource_List['select'] = pbs.select(changed)
elif kind == 'time':
    job.Resource_List['walltime'] = pbs.duration(int(job.Resource_List['walltime']) - 300)
elif kind == 'exclusive':
    job.Resource_List['place'] = pbs.place('scatter')
elif kind == 'partition':
    job.queue = pbs.server().queue('other')
