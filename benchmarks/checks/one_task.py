import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class OneTask(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    extra_resources = {'layout': {'task_per': 'node'}, 'binding': {'threads': 'cores'}}
    executable = '$SPIN'

    @sanity_function
    def has_finished(self):
        return sn.assert_found('^sum', self.stdout)
