import reframe as rfm


@rfm.simple_test
class Hybrid(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    executable = './solve'
    num_tasks = 4
    num_tasks_per_node = 2
    num_cpus_per_task = 2
    time_limit = '30m'
    env_vars = {'OMP_NUM_THREADS': '2'}


@rfm.simple_test
class Refused(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    executable = './solve'
    extra_resources = {'layout': {'nodes': 0}}
