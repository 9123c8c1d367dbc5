from support import rightsizing
from support.memory import record_of
from support.suites import suite


def test_the_loop_with_accounting(slurm_site):
    rightsizing.assert_the_loop_lowers_and_breaks_no_test(
        slurm_site, scheduler='slurm', launcher='srun'
    )


def test_the_loop_without_accounting(lenient_slurm_site):
    rightsizing.assert_the_loop_lowers_and_breaks_no_test(lenient_slurm_site, kills=False)


def test_waits_cpu_time_and_the_partitions_limits(slurm_site):
    rightsizing.configure(slurm_site, access=['-p small', '-L ansys:2'])
    slurm_site.checks(suite('slurm_busy_and_killed'))
    slurm_site.reframe('-r', '--exec-order=name')
    busy, dies = record_of(slurm_site, 'runs/run.json')['jobs']
    assert 3 <= busy['cpu_seconds'] <= 6
    assert dies['queue']['seconds'] >= 2
    assert 'Licenses' in [reason['text'] for reason in dies['queue']['reasons']]
    assert (dies['resizing']['memory']['most'], dies['resizing']['time']['most']) == (8 << 30, 1800)
