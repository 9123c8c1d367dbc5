"""Check that this cluster's launcher gives each task of a layout its own CPUs."""

from collections import Counter

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, run_after, sanity_function

# Each task prints its node, the node's CPUs, its own CPUs, and the socket of each of those.
WHERE = r"""
mask=$(taskset -cp $$ 2>/dev/null || grep Cpus_allowed_list /proc/self/status)
cpus= sockets=
for range in $(echo "${mask##*:}" | tr , " "); do
    for cpu in $(seq "${range%-*}" "${range#*-}"); do
        file=/sys/devices/system/cpu/cpu$cpu/topology/physical_package_id
        [ -r "$file" ] && read -r socket <"$file" && sockets="$sockets $socket"
        cpus="$cpus $cpu"
    done
done
echo "task on $(uname -n) of $(getconf _NPROCESSORS_CONF): cpus$cpus; sockets$sockets"
"""


@rfm.simple_test
class BindingCheck(rfm.RunOnlyRegressionTest):
    """It fills one node. For other sizes, add -J layout.share=50% or -J layout.nodes=2."""

    unit = parameter(['thread', 'core', 'numa', 'socket', 'gpu', 'node'])
    valid_systems = ['*']
    valid_prog_environs = ['*']
    sourcesdir = None
    time_limit = '5m'
    env_vars = {'ENVRES_BIND_DEBUG': 1}  # The job's errors then say why a task is not bound.
    executable = 'sh'
    executable_opts = ['where.sh']

    @run_after('init')
    def ask_for_the_layout(self):
        self.extra_resources = {'layout': {'task_per': self.unit}}
        if self.unit == 'gpu':
            self.valid_systems = ['+gpu']

    @run_after('setup')
    def write_the_program(self):
        self.skip_if(not self.num_cpus_per_task, f'the policy does not describe the {self.unit}s')
        with open(f'{self.stagedir}/where.sh', 'w') as program:
            program.write(WHERE)

    @sanity_function
    def each_task_has_its_own_cpus(self):
        line = r'^task on (\S+) of (\d+): cpus(.*); sockets(.*)'
        kinds = (str, int, str.split, str.split)
        tasks = sn.extractall(line, self.stdout, (1, 2, 3, 4), kinds).evaluate()
        count = 1 if self.job.launcher.registered_name == 'local' else self.num_tasks
        sn.assert_eq(len(tasks), count, msg='{0} task(s) have started, not {1}').evaluate()

        # A test cluster may give its nodes more CPUs than they have, and then tasks have to share.
        on_the_node = min(size for _, size, _, _ in tasks)
        has_room = self.num_tasks_per_node * self.num_cpus_per_task <= on_the_node
        is_unbound = sn.findall('Slurm has no task/affinity', self.stderr).evaluate()
        self.skip_if(has_room and is_unbound, 'without task/affinity, Slurm binds no task')

        fewest = min(len(cpus) for _, _, cpus, _ in tasks)
        users = Counter((node, cpu) for node, _, cpus, _ in tasks for cpu in cpus)
        shared = sum(number > 1 for number in users.values())
        widest = max(len(set(sockets)) for *_, sockets in tasks)
        is_whole = self.num_tasks_per_node * self.num_cpus_per_task == on_the_node
        stays_in_a_socket = self.unit in ('socket', 'numa') and is_whole and count > 1
        wanted = self.num_cpus_per_task if has_room else 1
        return sn.all(
            [
                sn.assert_ge(fewest, wanted, msg='a task has {0} CPU(s), not {1}'),
                sn.assert_false(has_room and shared, msg=f'tasks share {shared} CPU(s)'),
                sn.assert_false(stays_in_a_socket and widest > 1, msg='a task spans two sockets'),
            ]
        )
