"""sbatch's options. One that is missing here is kept as typed, repeats too."""

import re
from functools import lru_cache

from ...model.diagnostics import suggestion


def _long(names: str) -> frozenset[str]:
    return frozenset(f'--{name}' for name in names.split())


FLAGS = _long("""
    consolidate-segments contiguous help hold ignore-pbs no-requeue overcommit oversubscribe
    parsable quiet reboot requeue spread-job spread-segments stepmgr test-only usage
    use-min-nodes verbose version wait
""")
# These take a value only when it is attached: `--exclusive=user`.
OPTIONAL_VALUE = _long('exclusive get-user-env nice no-kill oom-kill-step propagate resv-ports')
WITH_VALUE = _long("""
    account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment
    constraint container container-id container-type context core-spec cores-per-socket cpu-freq
    cpus-per-gpu
    cpus-per-task deadline delay-boot dependency distribution error exclude export export-file
    extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task
    gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type mail-user
    mcs-label mem mem-bind mem-per-cpu mem-per-gpu mem-update mincpus network nodefile nodelist
    nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres
    open-mode output partition power prefer priority profile qos reservation segment signal
    sockets-per-node switches thread-spec threads-per-core time time-min tmp tres-bind
    tres-per-task uid wait-all-nodes wckey wrap
""")
KNOWN = FLAGS | OPTIONAL_VALUE | WITH_VALUE
NEVER_EMPTY = WITH_VALUE - _long('comment constraint exclude export licenses')
ALIASES = {'--cluster': '--clusters', '--tasks-per-node': '--ntasks-per-node'}
SHORT = {
    pair[0]: f'--{pair[2:]}'
    for pair in """
        a=array A=account b=begin B=extra-node-info c=cpus-per-task C=constraint d=dependency
        D=chdir e=error F=nodefile G=gpus h=help H=hold i=input J=job-name k=no-kill L=licenses
        m=distribution M=clusters n=ntasks N=nodes o=output O=overcommit p=partition q=qos
        Q=quiet s=oversubscribe S=core-spec t=time v=verbose V=version w=nodelist W=wait
        x=exclude
    """.split()  # noqa: SIM905
}

SEPARATORS = ('hetjob', 'packjob')
# --mail-type adds up until Slurm 25.05; from then on the highest layer's, written last, wins.
ACCUMULATING = _long('mail-type quiet verbose')
MEMORY = ('--mem', '--mem-per-cpu', '--mem-per-gpu')
OPPOSITES = (('--exclusive', '--oversubscribe'), ('--requeue', '--no-requeue'))
SIZES = _long('mem mem-per-cpu mem-per-gpu tmp')
DURATIONS = _long('time time-min')
COUNTS = _long('cpus-per-gpu cpus-per-task ntasks ntasks-per-gpu ntasks-per-node')
GPU_COUNTS = _long('gpus gpus-per-node gpus-per-socket gpus-per-task')
NEED_GPUS = _long('cpus-per-gpu gpu-bind gpu-freq mem-per-gpu ntasks-per-gpu')
NAMES = _long('account comment constraint partition qos reservation')
SELECTING = _long('constraint exclude nodelist partition reservation')
# These variables of sbatch's beat the script.
VARIABLES = {
    f'SBATCH_{name[2:].upper().replace("-", "_")}': name
    for name in _long("""
        account constraint export gpus gpus-per-node gpus-per-task gres mem-per-cpu mem-per-gpu
        partition qos reservation
    """)
} | {'SBATCH_MEM_PER_NODE': '--mem', 'SBATCH_TIMELIMIT': '--time'}
# The options behind each measured amount, for messages.
LAYOUT = ('--nodes', '--ntasks', '--ntasks-per-node', '--nodelist')
CPU_REQUESTS = ('--cpus-per-task', '--cpus-per-gpu', '--mincpus', '--tres-per-task')
GPU_REQUESTS = ('--gres', *sorted(GPU_COUNTS), '--ntasks-per-gpu', '--tres-per-task')


@lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    """The full name of a long option, which sbatch lets users shorten while it is unique."""
    if name in KNOWN or name in ALIASES:
        return ALIASES.get(name, name)
    matches = {ALIASES.get(full, full) for full in (*KNOWN, *ALIASES) if full.startswith(name)}
    return matches.pop() if len(matches) == 1 else name


@lru_cache(maxsize=1024)
def likely_meant(name: str) -> str:
    """A hint for an unknown option that is more like a slip than like a SPANK plugin's."""
    if canonical(name) in KNOWN or name.startswith('--container-'):
        return ''
    longer = (known for known in sorted(KNOWN) if re.fullmatch(rf'{known}[a-z]+', name))
    return suggestion(name, KNOWN, likeness=0.84) or suggestion(name, longer)
