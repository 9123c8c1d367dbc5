import pytest
from support.runs import EXAMPLE, EXAMPLE_CHECKS, REFRAME_VERSION, ROOT


def test_the_checks_pass_on_slurm(slurm_site, slurm):
    run = slurm_site.reframe('-r', '--system=slurm_cluster', files=EXAMPLE).passed()
    assert {'GpuCheck', 'MemoryCheck', 'NodeFeatureCheck'} <= run.results.keys()
    assert 'WARNING' not in run.output
    got = {
        (name.rstrip("'"), case['environ']): slurm.allocation(case['jobid'])
        for name, case in run.cases.items()
    }
    assert got['GpuCheck', 'plain'][1:] == (1, 512, {'gpu': 2})
    assert got['GpuCheck', 'fast_io'][1:] == (1, 1536, {'gpu': 2, 'nvme': 1})
    assert got['GpuCheck', 'fast_io'].nodes in ('n1', 'n3')  # These nodes have ib.
    assert got['MemoryCheck', 'plain'][1:] == (1, 256, {})
    assert got['NodeShareCheck', 'plain'][1:] == (2, 4096, {'gpu': 4})
    assert got['LayoutCheck', 'plain'][1:] == (16, 8192, {'gpu': 2})
    assert got['NodeFeatureCheck', 'fast_io'] == ('n3', 1, 1536, {'nvme': 1})


@pytest.mark.skipif(REFRAME_VERSION < (4, 8), reason='this ReFrame reads no YAML site')
def test_the_checks_pass_on_the_yaml_site(slurm_site):
    switch = slurm_site.call('reframe-envres', 'config-path').output.strip()
    files = ('-C', switch, '-C', str(ROOT / 'config' / 'site.yaml'), *EXAMPLE_CHECKS)
    run = slurm_site.reframe('-r', files=files).passed()
    assert '#SBATCH --gres=nvme:1,gpu:2\n' in run.file('GpuCheck')


def test_the_checks_fail_when_a_job_gets_something_else(slurm_site):
    names = ('-n', '^(Gpu|Memory|NodeFeature)Check$', '-p', 'plain')
    options = ('-J', 'gres=gpu:1', '-J', 'mem=300M', '-J', 'constraint=intel')
    run = slurm_site.reframe('-r', '--system=slurm_cluster', *names, *options, files=EXAMPLE)
    assert [case['fail_phase'] for case in run.cases.values()] == ['sanity'] * 3
