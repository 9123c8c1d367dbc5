"""These tests can run on the example cluster."""

import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class Stream(rfm.RunOnlyRegressionTest):
    """It asks for 7.5 GiB and two hours, but holds only 200 MiB for a few seconds."""

    valid_systems = ['hpc:main', 'pbs_cluster', 'laptop']
    valid_prog_environs = ['*']
    time_limit = '2h'
    extra_resources = {'memory': {'size': '7.5Gi'}}
    executable = 'python3 -c "import time; b = bytes([1]) * (200 << 20); time.sleep(6); print(1)"'

    @sanity_function
    def has_finished(self):
        return sn.assert_found('1', self.stdout)


@rfm.simple_test
class Train(rfm.RunOnlyRegressionTest):
    """It asks for two GPUs of the type that its environment names, and for a local disk."""

    valid_systems = ['hpc:main']
    valid_prog_environs = ['cuda']
    tags = {'gpu'}
    extra_resources = {'gpu': {'count': 2}}
    executable = 'hostname'

    @run_before('run')
    def ask_for_a_disk(self):
        self.job.options = ['--gres=nvme:1']

    @sanity_function
    def has_finished(self):
        return sn.assert_found(r'\w', self.stdout)


@rfm.simple_test
class Hello(rfm.RunOnlyRegressionTest):
    """It asks for nothing."""

    valid_systems = ['hpc:small', 'pbs_cluster']
    valid_prog_environs = ['*']
    executable = 'echo hello'

    @sanity_function
    def has_finished(self):
        return sn.assert_found('hello', self.stdout)
