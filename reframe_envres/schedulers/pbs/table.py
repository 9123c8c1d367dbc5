"""These are qsub's options, and the resources whose values we know."""

from ...model.resources import CPUS, GPUS, MEMORY


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SELECT, TORQUE_NODES, PLACE = '-l select', '-l nodes', '-l place'

WRITTEN_FOR = {PLACE: 'exclusive_access', '-l walltime': 'time_limit'}

FLAGS = frozenset('fGhIVXz')
WITH_VALUE = frozenset('aAcCejJklmMNopPqrRSuvW')
# These are taken from Torque's qsub(1).
TORQUE_FLAGS = frozenset('fhInVxXz')
TORQUE_WITH_VALUE = frozenset('aAbcCdDeFjklmMNopPqrStTuvwW')

# PBS refuses these beside `select`.
CHUNK_RESOURCES = _names("""
    accelerator accelerator_group accelerator_memory accelerator_model aoe arch eoe hbmem host mem
    mpiprocs naccelerators ncpus ngpus ompthreads vmem vnode vntype
""")
MEMORY_KEYS = _names('mem pmem pvmem vmem')
SIZES = MEMORY_KEYS | {'accelerator_memory', 'file', 'hbmem'}
DURATIONS = _names('cput max_walltime min_walltime pcput soft_walltime walltime')
COUNTS = _names('gpus mpiprocs naccelerators ncpus ngpus ompthreads ppn')
# These may be a part of a node.
RELATIVE = {'ncpus': CPUS, 'ppn': CPUS, 'ngpus': GPUS, 'gpus': GPUS, 'mem': MEMORY, 'vmem': MEMORY}
PER_CPU = '/cpu'  # This ends the value of a portable memory.per_cpu, until its chunk is known.
# PBS refuses these inside `select`.
JOB_RESOURCES = (SIZES | DURATIONS) - CHUNK_RESOURCES | _names("""
    hpm nice pcap_accelerator pcap_node pgov place preempt_targets pstate resc site software
    ssinodes
""")
# These are taken out of a `nodes` statement.
NOT_IN_NODES = MEMORY_KEYS | DURATIONS | {'file', 'place'}
RESOURCES = CHUNK_RESOURCES | JOB_RESOURCES | COUNTS | {'nodes', 'procs', 'select'}
BUILT_IN = (RESOURCES - {'gpus', 'ngpus', 'ppn', 'procs'}) | _names("""
    cpupercent energy exec_vnode nchunk nodect nodemask partition pe_mask start_time
""")

# A repeated dependency adds up. What a repeat of Moab's extension `x` means is Moab's to say.
ACCUMULATING = frozenset(['-W depend', '-W x'])

PLACE_FACETS = {
    'free': 'arrangement',
    'pack': 'arrangement',
    'scatter': 'arrangement',
    'vscatter': 'arrangement',
    'excl': 'sharing',
    'exclhost': 'sharing',
    'shared': 'sharing',
    'group': 'grouping',
}
