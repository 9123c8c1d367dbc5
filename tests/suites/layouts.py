import os

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, performance_function, sanity_function

from .base import Base


@rfm.simple_test
class Tasks(Base):
    """Its launcher starts the tasks, and each says which node it is on."""

    unit = parameter(['gpu', 'socket', 'core'])
    executable = '/bin/sh'
    executable_opts = ['-c', """'echo "task on ${SLURMD_NODENAME:-a node}"'"""]

    @run_after('init')
    def lay_out(self):
        nodes = int(os.environ.get(f'NODES_{self.unit.upper()}', 2))
        self.extra_resources = {'layout': {'nodes': nodes, 'task_per': self.unit}}

    @sanity_function
    def every_task_has_started(self):
        started = sn.count(sn.findall('^task on', self.stdout))
        return sn.assert_eq(started, self.num_tasks)

    @performance_function('tasks')
    def tasks_on_a_node(self):
        return self.num_tasks_per_node
