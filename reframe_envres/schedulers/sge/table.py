"""List the options and resources of Grid Engine, as Son of Grid Engine 8.1.9 has them."""

import re

PREFIX = '#$'
CLEAR, PE, QUEUE, TIME_LIMIT = '-clear', '-pe', '-q', '-l h_rt'

# If one of these stands twice, qsub prints a warning where ReFrame looks for the job's id.
NEVER_TWICE = frozenset(
    (PE, '-A', '-N', '-P', '-R', '-a', '-b', '-ckpt', '-dl', '-h', '-j', '-now', '-r', '-shell')
) | {'-sync', '-w'}
# The last one of each of these counts, as does the last value of a resource.
SINGLE_VALUED = NEVER_TWICE | {
    *('-M', '-S', '-ar', '-binding', '-e', '-i', '-js', '-o', '-p', '-t', '-tc', '-wd')
}
QUEUE_LISTS = frozenset((QUEUE, '-soft -q', '-masterq'))
# A job that has both of these runs only in a queue that both name.
NAME_THE_QUEUE = (QUEUE, '-l qname')
FLAGS = frozenset((CLEAR, '-V', '-cwd', '-h', '-notify', '-terse'))
KNOWN = SINGLE_VALUED | QUEUE_LISTS | FLAGS | {'-ac', '-hold_jid', '-l', '-m', '-sc', '-v'}
# The other known options take one word.
WORDS_OF_VALUE = {PE: (2,), '-binding': (1, 2), '-h': (0, 1)} | dict.fromkeys(FLAGS - {'-h'}, (0,))
# With these, qsub does not answer "Your job" at once, or the job has no file for its errors.
BREAKS_REFRAME = re.compile(r'-(?:(?:j|sync) [yY]|w [vp]|(?:t|terse|verify) ).*')

LONG_NAMES = {
    'a': 'arch',
    'excl': 'exclusive',
    'h': 'hostname',
    'mf': 'mem_free',
    'mt': 'mem_total',
    'p': 'num_proc',
    'q': 'qname',
    'vf': 'virtual_free',
}
DURATIONS = frozenset((TIME_LIMIT, '-l s_rt', '-l h_cpu', '-l s_cpu'))
# Grid Engine multiplies these limits by the job's slots on a host.
MEMORY_OF_A_SLOT = ('-l h_vmem', '-l h_rss', '-l h_data')
# The first of these that a job has counts as its memory, unless a template says otherwise.
MEMORY = (*MEMORY_OF_A_SLOT, '-l mem_free', '-l virtual_free')
SIZES = frozenset((*MEMORY, '-l s_vmem', '-l s_rss', '-l s_data', '-l h_stack', '-l h_fsize'))
# Each site names these itself, and these names are the usual ones.
GPUS = ('-l gpu', '-l gpus', '-l ngpus')
EXCLUSIVE = '-l exclusive'
ON_ONE_HOST = 'smp'  # This is a parallel environment.
