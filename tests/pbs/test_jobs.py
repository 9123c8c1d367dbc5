"""Jobs that really run, on a private OpenPBS."""

import pytest
import yaml
from support.inprocess import site_of
from support.quotas import peak, prepare, started
from support.runs import EXAMPLE
from support.suites import noting, plain, suite


def test_the_example_checks_pass(pbs_site, pbs):
    run = pbs_site.reframe('-r', '--system=pbs_cluster', files=EXAMPLE).passed()
    assert 'WARNING' not in run.output
    got = {
        (name.rstrip("'"), case['environ']): pbs.allocation(case['jobid'])
        for name, case in run.cases.items()
    }
    assert got['GpuCheck', 'plain'] == [('gpu0', {'ncpus': 1, 'ngpus': 2, 'mem': 512})]
    assert got['GpuCheck', 'fast_io'] == [
        ('gpu0', {'ncpus': 1, 'ngpus': 2, 'mem': 1536, 'nvme': 1})
    ]
    assert got['NodeShareCheck', 'plain'] == [('gpu0', {'ncpus': 2, 'ngpus': 4, 'mem': 2048})]
    assert got['LayoutCheck', 'plain'] == [('gpu0', {'ncpus': 8, 'ngpus': 2, 'mem': 512})]
    assert got['MemoryCheck', 'plain'][0][1] == {'ncpus': 1, 'mem': 256}
    assert got['MemoryCheck', 'fast_io'] == [('gpu0', {'ncpus': 1, 'mem': 256, 'nvme': 1})]


def test_the_example_checks_fail_when_a_job_gets_something_else(pbs_site):
    options = ('-p', 'plain', '-x', 'NodeShare|Layout|Binding', '--job-option=-l ngpus=1,mem=300mb')
    run = pbs_site.reframe('-r', '--system=pbs_cluster', *options, files=EXAMPLE)
    assert [case['fail_phase'] for case in run.cases.values()] == ['sanity'] * 2


@pytest.mark.parametrize('in_submit', [False, True])
def test_a_job_gets_the_resources_and_variables_of_every_layer(pbs_site, pbs, in_submit):
    pbs_site.configure(
        access=['-l place=scatter', '-v A=1'],
        access_in_submit=in_submit,
        templates={'memory': ['-l mem={size}']},
        environment={'memory': {'size': '1.5Gi'}},
    )
    pbs_site.checks(suite('pbs_every_layer'))
    run = pbs_site.reframe('-r').passed()
    chunks = dict(pbs.allocation(run.cases['T']['jobid']))
    assert list(chunks.values()) == [{'ncpus': 3, 'mem': 1536}] * 2
    assert pbs.job(run.cases['T']['jobid'])['Resource_List']['walltime'] == '00:05:00'
    assert run.file('T', 'rfm_job.out') == 'done 1 2\n'


@pytest.mark.parametrize('value', ['a b', 'a,b', '$(a)', 'a=b'])
def test_each_exported_value_stays_where_it_was_written_and_reaches_the_job(pbs_site, value):
    pbs_site.configure(
        access=['-v TOKEN=hunter2'],
        access_in_submit=True,
        templates={'own': ['-v OWN={value}']},
        environment={'own': {'value': f'sesame{value}'}},
    )
    pbs_site.program('qsub', 'echo "$@" >"$HOME/arguments"; PATH=${PATH#*:} exec qsub "$@"')
    pbs_site.checks(plain(T={'executable': 'printenv TOKEN OWN; echo done'}))
    run = pbs_site.reframe('-r').passed()
    assert run.file('T', 'rfm_job.out') == f'hunter2\nsesame{value}\ndone\n'
    assert 'hunter2' not in run.file('T')
    assert 'sesame' not in (pbs_site.folder / 'arguments').read_text() + run.output


@pytest.mark.parametrize(
    ('access', 'want'),
    [
        ([], (16, 4, '16Gi')),
        (['host=cpu0'], (8, 0, '8Gi')),
        (['-q limited@pbshost'], (8, 2, '8Gi', 4, '1h')),
        (['-q route', 'model=a100'], (16, 4, '16Gi')),
    ],
)
def test_discover_reads_queues_and_vnodes(pbs_site, access, want):
    pbs_site.configure(access=access)
    (rule,) = yaml.safe_load(pbs_site.tool('discover').output)['rules']
    assert tuple(rule['limits'].values()) == want


def test_a_discovered_policy_refuses_what_qsub_refuses(pbs_site, pbs):
    pbs_site.configure(access=['-q limited'])
    pbs_site.write('found.yaml', pbs_site.tool('discover').output)
    for resource in ('mem=8gb', 'mem=9gb', 'ngpus=2', 'ngpus=3', 'walltime=3600', 'walltime=3601'):
        linted = pbs_site.tool('lint', '--policy=found.yaml', f'-J-l {resource}')
        submitted = pbs.attempt('qsub', '-h', header=[f'#PBS -q limited -l {resource}'])
        assert (linted.status == 0) == (submitted.returncode == 0), resource


def test_partitions_of_different_schedulers_share_a_quota(pbs_site):
    config = site_of('pbs')
    config['systems'][0]['partitions'] += site_of('local', name='here')['systems'][0]['partitions']
    prepare(pbs_site, noting(T={'i': range(2)}), config=config)
    pbs_site.reframe('-r').passed()
    assert (len(started(pbs_site)), peak(pbs_site)) == (4, 1)


def test_a_pool_peaks_at_what_it_deserves(pbs_site):
    prepare(pbs_site, suite('pbs_pool'), {'pools': [{'deserved': {'gpus': 3}}]})
    pbs_site.reframe('-r').passed()
    assert (len(started(pbs_site)), peak(pbs_site)) == (3, 3)
