import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import run_before, sanity_function, variable


@rfm.simple_test
class NodeFeatureCheck(rfm.RunOnlyRegressionTest):
    """A Slurm job lands on a node with both its own feature and its environment's."""

    feature = variable(str, value='amd')
    valid_systems = ['+node_features']
    valid_prog_environs = ['*']
    sourcesdir = None
    executable = 'bash'
    executable_opts = ['-c', """'scontrol show node "$SLURMD_NODENAME"'"""]

    @run_before('run')
    def ask_for_the_feature(self):
        self.job.options += [f'--constraint={self.feature}']

    @sanity_function
    def node_has_the_features(self):
        network = self.current_environ.resources.get('network', {}).get('kind')
        active = sn.extractsingle(r'ActiveFeatures=(\S+)', self.stdout, 1).evaluate().split(',')
        return sn.all(
            sn.assert_in(wanted, active, msg='the node lacks the feature {0}: it has {1}')
            for wanted in (self.feature, network)
            if wanted
        )
