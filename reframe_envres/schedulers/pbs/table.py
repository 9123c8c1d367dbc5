"""qsub's options and the resources whose values we know."""

SELECT, TORQUE_NODES, PLACE = '-l select', '-l nodes', '-l place'

FLAGS = frozenset('fGhIVXz')
WITH_VALUE = frozenset('aAcCejJklmMNopPqrRSuvW')
# From Torque's qsub(1).
TORQUE_FLAGS = frozenset('fhInVxXz')
TORQUE_WITH_VALUE = frozenset('aAbcCdDeFjklmMNopPqrStTuvwW')

# PBS refuses these beside `select`.
CHUNK_RESOURCES = frozenset(
    ['arch', 'host', 'mem', 'mpiprocs', 'ncpus', 'ngpus', 'ompthreads', 'vmem', 'vnode']
)
MEMORY = frozenset(['mem', 'pmem', 'pvmem', 'vmem'])
SIZES = MEMORY | {'file'}
DURATIONS = frozenset(
    ['cput', 'max_walltime', 'min_walltime', 'pcput', 'soft_walltime', 'walltime']
)
COUNTS = frozenset(['gpus', 'mpiprocs', 'ncpus', 'ngpus', 'ompthreads', 'ppn'])
# PBS refuses these inside `select`.
JOB_RESOURCES = (SIZES | DURATIONS | {'place'}) - CHUNK_RESOURCES
RESOURCES = CHUNK_RESOURCES | JOB_RESOURCES | COUNTS | {'nodes', 'procs', 'select'}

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
