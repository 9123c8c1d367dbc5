import re
import sys
import time
from collections import Counter

import pytest
from support import rightsizing
from support.memory import record_of
from support.quotas import wait_until
from support.runs import Site
from support.suites import plain, suite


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


def test_six_nights_of_advice_lose_no_result(slurm_site):
    rightsizing.configure(slurm_site, scheduler='slurm', launcher='srun')
    slurm_site.checks(suite('six_nights'))
    reruns = Counter()
    for night in '123456':
        output = slurm_site.reframe('-r', NIGHT=night).passed().output
        reruns.update(re.findall(r'advice-too-tight: (\w+)', output))
        rules = rightsizing.suggest(slurm_site, 'runs')
    assert 1 <= reruns.pop('Grows') <= 2
    assert reruns == {'OneLargeNight': 1}
    sizes = {rule['tests']['exact']: rule['overrides']['memory']['size'] for rule in rules}
    assert sizes.keys() == {'Steady', 'Edited', 'OneLargeNight', 'OwnStep', 'Dependent'}
    assert sizes['OwnStep'] == '1Gi'
    assert int(sizes['Steady'].removesuffix('Mi')) <= 192
    assert 'keeps growing:\n#   Grows' in (slurm_site.folder / 'sizes.yaml').read_text()


@pytest.mark.parametrize('backend', ['slurm', 'squeue'])
def test_only_a_step_that_advice_has_cost_runs_again(slurm_site, backend):
    rightsizing.configure(slurm_site, scheduler=backend)
    asked = {'memory': '2Gi', 'nodes': 1, 'tasks': 1, 'cpus': 1}
    rule = {'overrides': {'memory': {'size': '200Mi'}}, 'advice_for': asked}
    slurm_site.write('sizes.yaml', str({'rules': [rule]}))
    fills = f'{sys.executable} -c "b = bytes([1]) * (120 << 20); __import__(\'time\').sleep(9)"'
    commands = {
        'Refused': 'srun --mem=1G true; echo done',
        'AtItsOwnLimit': f'srun --mem=50M {fills} && echo done',
        'Cancelled': 'scancel $SLURM_JOB_ID; sleep 30',
    }
    asks = {'extra_resources': {'memory': {'size': '2Gi'}}}
    slurm_site.checks(plain(**{name: asks | {'executable': x} for name, x in commands.items()}))
    run = slurm_site.reframe('-r')
    assert run.results == {'Refused': 'pass', 'AtItsOwnLimit': 'fail', 'Cancelled': 'fail'}
    jobs = record_of(slurm_site, 'runs/run.json')['jobs']
    assert Counter((job['test'], job['outcome']['excuse']) for job in jobs) == {
        ('Refused', None): 2,
        ('AtItsOwnLimit', None): 1,
        ('Cancelled', 'cancelled'): 1,
    }


def test_a_kill_whose_message_goes_to_another_file_is_named(slurm_site):
    rightsizing.configure(slurm_site)
    asks = {'extra_resources': {'memory': {'size': '100Mi'}}}
    command = (
        f'srun {sys.executable} -c "b = bytes([1]) * (300 << 20); __import__(\'time\').sleep(20)"'
    )
    slurm_site.checks(plain(T={**asks, 'executable': f'{command} >app.log 2>&1'}))
    assert (
        'ran out of memory at its limit of 100 MiB'
        in slurm_site.reframe('-r').cases['T']['fail_reason']
    )


@pytest.mark.parametrize('has_accounting', [True, False])
def test_the_time_of_a_suspension_is_not_elapsed(tmp_path, slurm, lenient_slurm, has_accounting):
    slurm = slurm if has_accounting else lenient_slurm
    slurm_site = Site(tmp_path, slurm.environment, scheduler='squeue')
    rightsizing.configure(slurm_site)
    slurm_site.checks(plain(T={'executable': 'touch $HOME/started; sleep 6; echo done'}))
    process = slurm_site.start_reframe('-r')
    wait_until((slurm_site.folder / 'started').exists)
    job_id = slurm.call('squeue', '-h', '-o', '%i').strip()
    slurm.call('scontrol', 'suspend', job_id)
    time.sleep(12)
    slurm.call('scontrol', 'resume', job_id)
    slurm_site.finish(process).passed()
    (job,) = record_of(slurm_site, 'runs/run.json')['jobs']
    assert job['elapsed'] <= job['times']['ended'] - job['times']['started'] - 11
