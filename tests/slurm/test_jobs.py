"""Jobs that really run, on a private Slurm."""

import os
import re
import sys
import time

import pytest
import yaml
from support.quotas import wait_until
from support.runs import REFRAME_VERSION
from support.suites import plain, suite

from reframe_envres.schedulers.commands import Commands
from reframe_envres.schedulers.slurm import table
from reframe_envres.schedulers.slurm.control import SlurmControl
from reframe_envres.schedulers.status import Accounting, JobRef, Usage

GRES_AND_FEATURES = {
    'access': ['--gres=nvme:1', '-C intel|amd'],
    'templates': {'gpu': ['--gres=gpu:{n}'], 'network': ['--constraint={kind}']},
    'environment': {'gpu': {'n': 1}, 'network': {'kind': 'eth'}},
}


@pytest.mark.parametrize('in_submit', [False, True])
def test_a_job_gets_the_gres_and_constraints_of_every_layer(slurm_site, slurm, in_submit):
    slurm_site.configure(access_in_submit=in_submit, **GRES_AND_FEATURES)
    slurm_site.checks(suite('slurm_every_layer'))
    job = slurm.job(slurm_site.reframe('-r').passed().cases['T']['jobid'])
    assert set(job['TresPerNode'].replace('/', ':').split(',')) == {
        'gres:nvme:1',
        'gres:gpu:a100:2',
    }
    assert set(job['Features'].split('&')) == {'(intel|amd)', 'eth', 'rack2'}
    assert job['NodeList'] == 'n4'


@pytest.mark.parametrize('in_submit', [False, True])
def test_a_flexible_test_gets_the_nodes_that_the_merged_request_allows(
    slurm_site, slurm, in_submit
):
    slurm_site.configure(
        access=['-C amd|intel&rack1|rack2'],
        access_in_submit=in_submit,
        templates={'feature': ['-C {name}'], 'avoid': ['-x {nodes}']},
    )
    slurm_site.checks(suite('slurm_flexible_constraints'))
    cases = slurm_site.reframe('-r', '--flex-alloc-nodes=all').passed().cases
    nodes = {name: slurm.job(case['jobid'])['NodeList'] for name, case in cases.items()}
    assert nodes == {'Precedence': 'n[2,4]', 'Excluded': 'n[2-3]'}


def test_distribute_runs_on_the_nodes_that_the_merged_request_allows(slurm_site, slurm):
    slurm_site.configure(
        access=['-C amd|intel&eth', '-x n1'],
        templates={'feature': ['-C {name}']},
        environment={'feature': {'name': 'rack2'}},
    )
    slurm_site.checks(plain(T={}))
    run = slurm_site.reframe('-r', '--distribute=all')
    ran = [case['jobid'] for case in run.cases.values() if case['result'] == 'pass']
    assert [slurm.job(job_id)['NodeList'] for job_id in ran] == ['n4']
    assert sorted(run.results.values()) == ['pass', 'skip']
    assert 'n2 is ruled out by' in run.output


def test_arrays_and_remote_builds(slurm_site, slurm):
    slurm_site.configure(
        access=['--mem-per-cpu=1G'],
        templates={'memory': ['--mem={size}'], 'array': ['--array={tasks}']},
        environment={'memory': {'size': '0.25Gi'}},
    )
    slurm_site.checks(suite('slurm_array_and_build'))
    run = slurm_site.reframe('-r').passed()
    assert sorted(run.file('Array', 'rfm_job.out').split('\n')[::2][:3]) == [
        f'done {index} 256' for index in (0, 1, 5)
    ]
    assert run.file('Build', 'rfm_build.out') == 'built 256\n'


def test_our_option_table_agrees_with_the_installed_sbatch(slurm):
    listed = re.findall(
        r'^ +(?:-(\w), |-(\w)  | +)(--[a-z-]+)(\[?=)?', slurm.call('sbatch', '--help'), re.M
    )
    assert len(listed) > 80
    assert {name for *_, name, _ in listed} <= table.KNOWN
    assert all(table.SHORT[a or b] == name for a, b, name, _ in listed if a or b)
    # The help is loose about values, so sbatch itself says which options need one.
    for name in sorted(table.KNOWN):
        complaint = slurm.attempt('sbatch', '--test-only', '--wrap=true', name).stderr
        if 'unrecognized option' not in complaint and 'is ambiguous' not in complaint:
            assert ('requires an argument' in complaint) == (name in table.WITH_VALUE), name


def test_a_variable_that_beats_the_script_warns(slurm_site, slurm):
    options = {'slurm_envvar_whitelist': ['SBATCH_PARTITION']} if REFRAME_VERSION >= (4, 10) else {}
    slurm_site.configure(access=['-p main'], sched_options=options)
    slurm_site.checks(plain(T={}))
    run = slurm_site.reframe('-r', SBATCH_PARTITION='small').passed()
    assert slurm.job(run.cases['T']['jobid'])['Partition'] == 'small'
    assert "SBATCH_PARTITION is set, and sbatch takes it in place of '-p main'" in run.output


def test_a_heterogeneous_job_is_sampled_and_stopped_as_a_whole(slurm):
    hog = f'{sys.executable} -c "b = bytes([1]) * (100 << 20); import time; time.sleep(99)"'
    header = ['#SBATCH --mem=1G', '#SBATCH hetjob', '#SBATCH -n1', f'srun --het-group=1 {hog}']
    job = JobRef(slurm.call('sbatch', '--parsable', header=header).strip(), has_parts=True)
    client = SlurmControl(Commands({**os.environ, **slurm.environment}))
    deadline = time.monotonic() + 90
    while client.usage([job]).get(job.id, Usage(0, 0)).now < 100 << 20:
        assert time.monotonic() < deadline
        time.sleep(0.5)
    client.cancel(job)
    assert slurm.call('squeue', '-h', '-t', 'R', '-j', job.id) == ''
    wait_until(
        lambda: len(client.accounting([job]).get(job.id, Accounting()).parts) == 2
    )  # sacct lags behind.
    slurm.drain()


@pytest.mark.parametrize('action', ['error', 'skip', 'clamp'])
def test_a_flexible_test_is_capped_at_the_node_limit(slurm_site, slurm, action):
    slurm_site.configure(policy={'rules': [{'limits': {'nodes': 2}, 'over_limit': action}]})
    slurm_site.checks(suite('slurm_flexible_minimum'))
    run = slurm_site.reframe('--dry-run', '--flex-alloc-nodes=all')
    assert '--ntasks=4\n' in run.file('Any')
    assert 'could have 4 nodes, and is capped at the limit of 2' in run.output
    assert run.results == {'Any': 'pass', 'AtLeastThree': 'skip' if action == 'skip' else 'fail'}


def test_what_slurm_reports_makes_lint_refuse_what_slurm_would_leave_pending(lenient_slurm_site):
    slurm_site = lenient_slurm_site  # It has no QOS that lifts a limit.
    slurm_site.configure(access=['-p small'])
    policy = slurm_site.tool('discover').output
    slurm_site.write('found.yaml', policy)
    want = {
        'cpus_per_node': 32,
        'gpus_per_node': 4,
        'memory_per_node': '8Gi',
        'nodes': 1,
        'time': '30m',
    }
    node = {'cpus': 32, 'memory': '64Gi', 'gpus': 4}
    rule = {'partitions': ['site:part'], 'node': node, 'limits': want}
    assert yaml.safe_load(policy)['rules'] == [rule]
    options = ('--mem=8G', '--time=30', '--mem=9G', '--time=31')
    statuses = [
        slurm_site.tool('lint', '--policy=found.yaml', f'-J{option}').status for option in options
    ]
    assert statuses == [0, 0, 1, 1]


def test_the_launcher_drops_a_cpu_count_that_has_yielded(slurm_site, slurm):
    slurm_site.configure(launcher='srun', access=['--gres=gpu:1', '--cpus-per-gpu=2'])
    slurm_site.checks(plain(T={'num_cpus_per_task': 4}))
    run = slurm_site.reframe('-r').passed()
    assert 'cpus-per-task' not in run.file('T')
    assert slurm.allocation(run.cases['T']['jobid']).cpus == 2


@pytest.mark.parametrize('by_policy', [False, True])
def test_the_memory_variable_of_a_job_that_runs_reframe(slurm_site, by_policy):
    rule = {'portable': True, 'defaults': {'memory': {'size': '1Gi'}}}
    given = {'policy': {'rules': [rule]}} if by_policy else {'access': ['--mem=1G']}
    slurm_site.configure(launcher='srun', **given)
    slurm_site.checks(plain(T={'i': range(2)}))
    run = slurm_site.reframe('-r', SLURM_MEM_PER_CPU='100')
    assert set(run.results.values()) == {'pass' if by_policy else 'fail'}
    assert run.output.count('inherited-variable: ') == 1


@pytest.mark.parametrize('start', ['ALL,', 'PATH,SLURM_CONF,'])
def test_each_exported_value_stays_where_it_was_written_and_reaches_the_tasks(slurm_site, start):
    slurm_site.configure(
        access=[f'--export={start}TOKEN=hunter2'],
        access_in_submit=True,
        launcher='srun',
        policy={'record': {'path': 'run.json'}},
    )
    slurm_site.program('sbatch', 'echo "$@" >"$HOME/arguments"; PATH=${PATH#*:} exec sbatch "$@"')
    slurm_site.checks(suite('slurm_exports'))
    run = slurm_site.reframe('-r').passed()
    assert run.file('T', 'rfm_job.out') == 'hunter2\nsesame $(x)\ndone\n'
    assert 'hunter2' not in run.file('T')
    assert 'sesame' not in (slurm_site.folder / 'arguments').read_text()
    assert not re.search(
        'hunter2|sesame', run.output + (slurm_site.folder / 'run.json').read_text()
    )
