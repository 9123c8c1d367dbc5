import reframe as rfm


@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(41))
    valid_systems = valid_prog_environs = ['*']
    executable = 'sleep 600'
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
