"""An mpirun or mpiexec may belong to any MPI, so it gets the job's shape and no options.

bind.sh turns that into the options of Open MPI, MPICH or Intel MPI, whichever the job has loaded.
"""

import re
from collections.abc import Sequence

from ..model.binding import Plan, Tasks
from .base import Family, NotBound, Variables, check_count, values_of

_COUNTS = ('-n', '-np', '--n', '--np', '-c')
_ON_A_NODE = ('-N', '-ppn', '--ppn', '-perhost', '-npernode', '--npernode')


class Mpirun(Family):
    program = re.compile(r'(?:.*/)?(?:mpirun|mpiexec)(?:\.\w+)?')
    own_binding = re.compile(
        r"""--?(?:bind-to[\w-]*|binding|map-by|rank-by|rankfile|rf|cpu-(?:set|list|bind)
            |cpus-per-\w+|use-hwthread-cpus|by(?:core|node|slot|socket)|n?per(?:socket|core)|pernode
            |depth|app|configfile|host|hosts|H|rr|nolocal|tune|am)
        |(?:(?:OMPI|PRTE)_MCA_)?(?:rmaps_(?!\w*oversubscribe)\w+|hwloc_(?:base|default)_(?!report)\w+)
        |HYDRA_(?:BINDING|MAPPING)|I_MPI_PIN\w*""",
        re.VERBOSE,
    )

    def check(self, words: Sequence[str], tasks: Tasks) -> None:
        super().check(words, tasks)
        if not any(values_of(words, *_COUNTS)):
            raise NotBound('its launcher does not say how many tasks it starts')
        # ReFrame writes 0 for a flexible test, and Open MPI then starts all of the job's tasks.
        if any(count != '0' for _, count in values_of(words, *_COUNTS)):
            check_count(words, tasks.total, *_COUNTS)
        check_count(words, tasks.on_a_node, *_ON_A_NODE)

    def variables(self, words: Sequence[str], plan: Plan) -> Variables:
        return shape_of(plan)

    def for_threads(self, words: Sequence[str], has_declined: bool) -> Variables:
        has_own = any(self.own_binding.fullmatch(word.partition('=')[0]) for word in words)
        return {'BIND_DECLINED': 'yes'} if has_declined and not has_own else {}


def shape_of(plan: Plan) -> Variables:
    """bind.sh has the meaning of each of these."""
    found: Variables = {'BIND_TASKS': plan.tasks.total, 'BIND_CPUS': plan.cpus}
    if plan.threads_per_cpu:
        found |= {'BIND_CORES': plan.cores, 'BIND_WIDTH': plan.cpus * plan.threads_per_cpu}
    if plan.is_exclusive:
        found['BIND_EXCLUSIVE'] = 'yes'
    if plan.parts:
        found['BIND_PARTS'] = '{}:{}'.format(*plan.parts)
    return found
