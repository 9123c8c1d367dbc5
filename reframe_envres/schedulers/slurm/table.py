"""These are sbatch's options. One that is missing here is kept as typed, even if it is repeated."""

import re

from ...model.findings import suggestion


def _long(names: str) -> frozenset[str]:
    return frozenset(f'--{name}' for name in names.split())


PREFIX = '#SBATCH'

FLAGS = _long("""
    consolidate-segments contiguous external help hold ignore-pbs no-requeue overcommit
    oversubscribe parsable quiet reboot spread-job spread-segments stepmgr test-only usage
    use-min-nodes verbose version wait
""")
# These take a value only when it is attached: `--exclusive=user`.
FLAGS_IN_SOME_VERSIONS = _long('get-user-env requeue')
OPTIONAL_VALUE = FLAGS_IN_SOME_VERSIONS | _long(
    'exclusive nice no-kill oom-kill-step propagate resv-ports'
)
WITH_VALUE = _long("""
    account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment
    constraint container container-id container-type context core-spec cores-per-socket cpu-freq
    cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution error exclude export
    export-file extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket
    gpus-per-task gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type
    mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mem-update mincpus network nodefile
    nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
    ntasks-per-tres open-mode output partition power prefer priority profile qos reservation
    resources segment signal sockets-per-node switches thread-spec threads-per-core time time-min
    tmp tres-bind tres-per-task uid wait-all-nodes wckey wrap
""")
KNOWN = FLAGS | OPTIONAL_VALUE | WITH_VALUE
_AFTER_22_05 = _long("""
    consolidate-segments container-id container-type external extra mem-update oom-kill-step
    resources resv-ports segment spread-segments stepmgr tres-bind tres-per-task
""")
MAY_BE_EMPTY = (
    FLAGS
    | OPTIONAL_VALUE
    | _long('comment constraint exclude export licenses resources tres-per-task')
)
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
MEMORY_OPTIONS = ('--mem', '--mem-per-cpu', '--mem-per-gpu')
# The later components of a heterogeneous job take these over from the earlier ones.
INHERITED = ('--mem', '--time', '--time-min', '--exclude', '--account', '--qos', '--reservation')
SIZES = _long('mem mem-per-cpu mem-per-gpu tmp')
DURATIONS = _long('time time-min')
COUNTS = _long('cpus-per-gpu cpus-per-task ntasks ntasks-per-gpu ntasks-per-node')
# These may be a part of a node.
RELATIVE = _long('cpus-per-task mem mincpus')
RELATIVE_LISTS = _long('gpus-per-node gres')
GPU_COUNTS = _long('gpus gpus-per-node gpus-per-socket gpus-per-task')
NEED_GPUS = _long('cpus-per-gpu gpu-bind gpu-freq mem-per-gpu ntasks-per-gpu')
NAMES = _long('account comment constraint partition qos reservation')
SELECTING = _long('constraint exclude nodelist partition reservation')
# With these, Slurm may add cores up to the whole node.
WIDENING = _long(
    'core-spec cores-per-socket extra-node-info gres-flags sockets-per-node thread-spec'
)
# These values of --exclusive, in any case, give a job whole nodes. `user` and `mcs` share them.
WHOLE_NODES = ('', 'exclusive', 'allocation', 'topo')
SET_ASIDE_CORES = _long('core-spec thread-spec')
# These variables of sbatch's beat the script.
VARIABLES = {
    f'SBATCH_{name[2:].upper().replace("-", "_")}': name
    for name in _long("""
        account acctg-freq batch cluster-constraint clusters consolidate-segments constraint
        container container-id container-type core-spec cpus-per-gpu delay-boot distribution error
        exclusive export get-user-env gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket
        gpus-per-task gres gres-flags hint ignore-pbs input job-name mem-bind mem-per-cpu
        mem-per-gpu network no-kill no-requeue open-mode output overcommit partition power profile
        qos requeue reservation signal spread-job spread-segments thread-spec threads-per-core
        tres-bind tres-per-task use-min-nodes wait wait-all-nodes wckey
    """)
} | {
    'SBATCH_ARRAY_INX': '--array',
    'SBATCH_BURST_BUFFER': '--bb',
    'SBATCH_CPU_FREQ_REQ': '--cpu-freq',
    'SBATCH_MEM_PER_NODE': '--mem',
    'SBATCH_REQ_SWITCH': '--switches',
    'SBATCH_SEGMENT_SIZE': '--segment',
    'SBATCH_TIMELIMIT': '--time',
    'SLURM_CLUSTERS': '--clusters',
    'SLURM_HINT': '--hint',
}
# A job has the variable of its own memory option, and srun dies if it finds two.
MEMORY_VARIABLES = {
    'SLURM_MEM_PER_NODE': '--mem',
    'SLURM_MEM_PER_CPU': '--mem-per-cpu',
    'SLURM_MEM_PER_GPU': '--mem-per-gpu',
}
# ReFrame's launchers repeat these attributes of the test to srun.
ATTRIBUTES = {'--cpus-per-task': 'num_cpus_per_task', '--ntasks-per-node': 'num_tasks_per_node'}
WRITTEN_FOR = ATTRIBUTES | {
    '--exclusive': 'exclusive_access',
    '--ntasks': 'num_tasks',
    '--time': 'time_limit',
}
# A message names these options as the source of each amount.
LAYOUT = ('--nodes', '--ntasks', '--ntasks-per-node', '--nodelist')
CPU_REQUESTS = ('--cpus-per-task', '--cpus-per-gpu', '--mincpus', '--tres-per-task')
GPU_REQUESTS = ('--gres', *sorted(GPU_COUNTS), '--ntasks-per-gpu', '--tres-per-task')


def canonical(name: str) -> str:
    """Give the full name of a long option, which sbatch lets users shorten while it is unique."""
    if name in KNOWN or name in ALIASES:
        return ALIASES.get(name, name)
    matches = _completions(name) - _AFTER_22_05 or _completions(name)
    return matches.pop() if len(matches) == 1 else name


def has_become_ambiguous(name: str) -> bool:
    return name not in KNOWN and name not in ALIASES and len(_completions(name)) > 1


def _completions(name: str) -> set[str]:
    return {ALIASES.get(full, full) for full in (*KNOWN, *ALIASES) if full.startswith(name)}


def likely_meant(name: str) -> str:
    """Give a hint for an unknown option that is more like a slip than like a SPANK plugin's."""
    if canonical(name) in KNOWN or name.startswith('--container-'):
        return ''
    longer = (known for known in sorted(KNOWN) if re.fullmatch(rf'{known}[a-z]+', name))
    return suggestion(name, KNOWN, likeness=0.84) or suggestion(name, longer)
