"""`explain --diff` shows what switching the plugin on changes, and nothing else."""

import pytest
from support.runs import ROOT, WITH_CHECKS
from support.suites import asking, suite


def test_what_is_skipped_or_fails_anyway_is_no_difference(site):
    site.configure('', templates={'n': ['--nice={n:d}']})
    site.write('more/broken.py', 'import reframe, no_such_module')
    site.checks(
        asking(Refused=['--time=soon'], NeverRuns=['-p small', '--time=600']),
        suite('skipped_and_failing'),
    )
    cluster = f'--cluster={ROOT}/config/slurm_cluster.json'
    done = site.tool('explain', '--diff', '-c', 'more', cluster, files=WITH_CHECKS)
    assert done.status == 0
    assert done.output.strip().splitlines() == [
        '0 of 7 case(s) differ from ReFrame without the plugin.',
        '2 case(s) skip themselves, and are not compared.',
        '5 case(s) fail without the plugin too, and are not compared; `lint` says why.',
    ]


@pytest.mark.parametrize(
    ('scheduler', 'access', 'options', 'is_real', 'why'),
    [
        ('slurm', '--qos=a', ['-q b'], False, "it replaces '--qos=a' (partition access)"),
        ('slurm', '-C ib', ['-C amd'], False, "joins '-C ib' (partition access) and '-C amd'"),
        (
            'slurm',
            '--gres=nvme:1',
            ['--gres=gpu:1'],
            True,
            "without the plugin the job gets 'gpu:1'",
        ),
        (
            'slurm',
            '--mem-per-cpu=1G',
            ['--mem=2G'],
            True,
            'refuses or misreads the header that ReFrame writes alone',
        ),
        ('slurm', '-p a', ['--mem=1.5Gi'], True, "--mem is rewritten from '--mem=1.5Gi'"),
        ('pbs', '-q a', ['-q b'], False, "it replaces '-q a' (partition access)"),
        ('pbs', '-l walltime=60', ['-l walltime=90'], True, "without the plugin the job gets '60'"),
        (
            'pbs',
            'mem=1gb',
            ['mem=2gb'],
            True,
            'refuses or misreads the header that ReFrame writes alone',
        ),
    ],
)
def test_each_difference_says_why_and_the_harmless_are_set_apart(
    site, scheduler, access, options, is_real, why
):
    site.configure('', scheduler=scheduler, access=[access])
    site.checks(asking(T=options))
    output = site.tool('explain', '--diff', files=WITH_CHECKS).output
    assert output.startswith(f'{int(is_real)} of 1 case(s) differ'), output
    assert ('Written differently, but the same to the scheduler:' in output) != is_real
    assert why in output, output


def test_what_the_policy_does_is_a_difference(site):
    rules = [{'portable': True, 'defaults': {'memory': {'size': '1Gi'}}, 'limits': {'time': '1h'}}]
    site.configure(policy={'rules': rules})
    site.checks(asking(Plain=[], Long=['--time=120']))
    done = site.tool('explain', '--diff', '--format=json', files=WITH_CHECKS)
    why = {group['cases'][0]['test']: group['diff']['why'][0] for group in done.json['groups']}
    assert (
        "(policy defaults memory.size='1Gi'); without the plugin the job goes without it"
        in why['Plain']
    )
    assert why['Long'].startswith('over-limit')
    assert (done.status, done.json['summary']['different']) == (1, 2)
