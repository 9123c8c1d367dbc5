import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class Scaling(rfm.RegressionTest):
    valid_systems = valid_prog_environs = ['*']
    size = parameter([1, 2, 4])
    extra_resources = {'layout': {'nodes': '{test.size}', 'if_too_large': 'skip'}}
    build_system = 'Make'
    sourcesdir = None
    executable = 'true'
    sanity_patterns = sn.assert_true(True)
