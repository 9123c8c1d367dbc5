import time

import reframe as rfm

from suites.noting import Noting

TASKS = 0


@rfm.simple_test
class T(Noting):
    i = parameter(range(3))
    num_tasks, num_tasks_per_node, seconds = TASKS, 1, 2.0

    @run_before('run')
    def stage(self):
        time.sleep(1)

    @run_before('sanity')
    def tell(self):
        print('tasks:', self.num_tasks)
