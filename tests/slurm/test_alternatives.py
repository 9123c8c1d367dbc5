"""first_fit passes over what is full or closed on a real Slurm, or waits for room."""

import json
import re
import signal
import time
from collections import Counter

import pytest
from support.runs import Site
from support.slurm import Slurm
from support.suites import plain, suite

SETTINGS = """
    add qos two MaxSubmitJobsPerUser=2
    add qos one GrpSubmitJobs=1
    add qos shared MaxSubmitJobsPerAccount=1
    add qos zero MaxSubmitJobsPerUser=0
    add qos idle MaxJobsPerUser=0
    add qos lowered MaxSubmitJobsPerUser=1
    add account single,none
    add account parent GrpSubmitJobs=0
    add account child parent=parent
    add user {user} account=single MaxSubmitJobs=1
    add user {user} account=none MaxSubmitJobs=0
    add user {user} account=child
    modify user {user} set qos+=two,one,shared,zero,idle,lowered
"""
PARTITIONS = """
    drained Nodes=ALL State=DRAIN
    inactive Nodes=ALL State=INACTIVE
    elsewhere Nodes=ALL AllocNodes=n4
    first Nodes=n1 QOS=one
    rest Nodes=n[2-4]
    wide Nodes=n[3-4] MinNodes=2
"""
SHORT = {'executable': 'sleep 2; echo done'}
WAIT = '[ WAIT     ]'


@pytest.fixture(scope='module')
def limited(cluster, slurm_prefix):
    # A setting that no other test has gives these a cluster of their own.
    slurm = cluster(Slurm, slurm_prefix, True, 'MaxArraySize=100')
    for line in SETTINGS.format(user=slurm.call('id', '-un').strip()).strip().splitlines():
        slurm.call('sacctmgr', '-i', *line.split())
    deadline, trial = time.monotonic() + 30, ('sbatch', '--test-only', '-Asingle', '-qtwo')
    while slurm.attempt(*trial, header=['']).returncode and time.monotonic() < deadline:
        time.sleep(0.2)
    for line in PARTITIONS.strip().splitlines():
        slurm.call('scontrol', 'create', *f'PartitionName={line.strip()}'.split())
    return slurm


@pytest.fixture
def site(tmp_path, limited):
    site = Site(tmp_path, limited.environment, scheduler='squeue', launcher='srun', max_jobs=3)
    site.program('sbatch', 'echo >>"$HOME/calls"; PATH=${PATH#*:} exec sbatch "$@"')
    yield site
    limited.drain()


def policy_of(*alternatives, rule=(), **more):
    own = {'tests': ['T*', 'Built*'], 'cluster': 'live', 'first_fit': [*alternatives], **dict(rule)}
    return {'rules': [own], **more}


def got(run, slurm, field='QOS'):
    return Counter(slurm.job(case['jobid'])[field] for case in run.cases.values())


def calls(site):
    return len((site.folder / 'calls').read_text())


def fill(slurm, *options):
    """Submit a job from outside the run, which stays queued until it is cancelled."""
    return slurm.call('sbatch', '--parsable', '--hold', *options, header=['']).strip()


def read_until(process, *texts):
    output = ''
    while not all(text in output for text in texts):
        output += (line := process.stdout.readline())
        assert line, output
    return output


@pytest.mark.parametrize('resubmit_on', [[], ['QOSMaxSubmitJobPerUserLimit']])
def test_a_full_qos_is_passed_over(site, limited, resubmit_on):
    policy = policy_of('--qos=two', '--qos=normal', record={'path': 'record.json'})
    site.configure(policy=policy, max_jobs=8, sched_options={'resubmit_on_errors': resubmit_on})
    site.checks(plain(T={'i': range(6), 'executable': 'sleep 6; echo done'}))
    run = site.reframe('-r').passed()
    assert got(run, limited) == {'two': 2, 'normal': 4}
    assert 'WARNING' not in run.output and WAIT not in run.output and calls(site) <= 8
    recorded = json.loads((site.folder / 'record.json').read_text())['jobs']
    assert len(recorded) == 6
    for job in recorded:
        wanted = f'--qos={limited.job(job["id"])["QOS"]}'
        assert wanted in json.dumps(job['directives']) and wanted in run.file(job['test'])
        assert run.file(job['test']).count('--qos') == 1


def test_what_is_closed_is_passed_over_and_explained(site, limited):
    reasons = {
        '--qos=zero': 'allows 0 jobs (MaxSubmitJobsPerUser)',
        '--qos=idle': 'allows 0 jobs (MaxJobsPerUser)',
        '--qos=notmine': 'may use only',
        '--account=none': 'allows 0 jobs (MaxSubmitJobs)',
        '--account=child': 'allows 0 jobs (GrpSubmitJobs)',
        '-p drained': 'is drain',
        '-p inactive': 'is inactive',
        '-p pacct': 'allows only other',
        '-p pqos': 'allows only deny',
    }
    # The QOS's limit replaces that of the account. Only sbatch tells that `elsewhere` is closed.
    site.configure(
        policy=policy_of(*reasons, '-p elsewhere', '--account=none --qos=two', '-p main')
    )
    site.checks(plain(T={}))
    run = site.reframe('-r').passed()
    assert got(run, limited) == {'two': 1} and calls(site) == 2 and 'WARNING' not in run.output
    told = ' '.join(site.tool('explain', '-c', 'checks.py').output.split()).split('With ')[1:]
    for (option, why), said in zip(reasons.items(), told, strict=True):
        assert said.startswith(repr(option)) and why in said


def test_if_all_are_closed_the_test_fails_with_each_reason(site):
    site.configure(policy=policy_of('--qos=zero', '-p elsewhere', '-p drained'))
    site.checks(plain(T={}))
    run = site.reframe('-r')
    assert run.results == {'T': 'fail'} and WAIT not in run.output
    reason = run.cases['T']['fail_reason']
    assert all(x in reason for x in ('Waiting does not help', 'permission denied', 'or drain'))


@pytest.mark.parametrize('execution', ['async', 'serial'])
@pytest.mark.parametrize('quota', [None, 'own', 'shared'])
def test_a_job_waits_for_room_that_others_have_taken(site, limited, execution, quota):
    quotas = {'capacity': {'jobs': 1}, 'pools': [{'weight': 1}]}
    quotas |= {'shared': str(site.folder / 'quota')} if quota == 'shared' else {}
    more = {'quotas': quotas} if quota else {}
    policy = policy_of('--qos=shared', '--account=single', '-p pdown', **more)
    site.configure(policy=policy, max_jobs=1)
    site.checks(plain(Other={'i': range(2)}, T={'i': range(2)}))
    fill(limited, '--qos=shared')
    other = fill(limited, '--account=single')
    process = site.start_reframe('-r', f'--exec-policy={execution}', '--exec-order=rname')
    awaited = ['(2/4) Other'] if execution == 'async' else []
    before = read_until(process, 'has room for it', *awaited)
    limited.call('scancel', other)
    run = site.finish(process).passed()
    assert got(run, limited, 'Account')['single'] == 2
    waits = Counter(re.findall(r'(T %i=\d).*has room for it', before + run.output))
    assert set(waits.values()) == {1}
    assert 'WARNING' not in before + run.output


def test_two_runs_share_a_limit(site, limited, tmp_path):
    (tmp_path / 'second').mkdir()
    sites = [site, Site(tmp_path / 'second', limited.environment, **site.partition)]
    for each in sites:
        each.configure(policy=policy_of('--qos=two'))
        each.checks(plain(T={'i': range(5), **SHORT}))
    processes = [each.start_reframe('-r') for each in sites]
    runs = [each.finish(process).passed() for each, process in zip(sites, processes, strict=True)]
    assert all(0 < run.output.count(WAIT) <= 5 for run in runs)
    assert calls(site) <= 20


@pytest.mark.parametrize('execution', ['async', 'serial'])
def test_ctrl_c_ends_the_wait(site, limited, execution):
    site.configure(policy=policy_of('--qos=one'))
    site.checks(plain(T={}))
    other = fill(limited, '--qos=one')
    process = site.start_reframe('-r', f'--exec-policy={execution}')
    read_until(process, WAIT)
    process.send_signal(signal.SIGINT)
    assert site.finish(process).results == {'T': 'abort'}
    assert limited.call('squeue', '-h', '-o', '%A').split() == [other]


def test_a_limit_that_is_lowered_to_zero_ends_the_wait(site, limited):
    # This lets the reading of the cluster grow old sooner.
    head = 'from reframe_envres.plugin import alternatives; alternatives.LONGEST_PAUSE = 1\n'
    site.configure(f'{head}reframe_envres.enable({policy_of("--qos=lowered")})')
    site.checks(plain(T={'i': range(2)}))
    fill(limited, '--qos=lowered')
    process = site.start_reframe('-r')
    read_until(process, WAIT)
    limited.call('sacctmgr', '-i', 'modify', 'qos', 'lowered', 'set', 'MaxSubmitJobsPerUser=0')
    cases = site.finish(process).cases.values()
    assert ['Waiting does not help' in case['fail_reason'] for case in cases] == [True, True]


def test_a_limit_that_we_cannot_see_is_not_awaited_for_ever(site):
    head = 'from reframe_envres.plugin import alternatives; alternatives.PATIENCE = 1\n'
    site.configure(f'{head}reframe_envres.enable({policy_of("--qos=zero")})')
    site.program('sacctmgr', 'exit 1')
    site.checks(plain(T={}))
    run = site.reframe('-r')
    assert WAIT in run.output and 'we cannot see the limit' in run.cases['T']['fail_reason']


def test_give_up_ends_the_wait(site, limited):
    site.configure(policy=policy_of('--qos=one', rule={'give_up': {'any': '1s'}}))
    site.checks(plain(T={}))
    fill(limited, '--qos=one')
    assert 'waited-too-long' in site.reframe('-r').cases['T']['fail_reason']


def test_build_jobs_wait_too(site):
    site.configure(policy=policy_of('--qos=one'))
    site.checks(suite('slurm_remote_builds'))
    run = site.reframe('-r').passed()
    assert WAIT in run.output
    assert all('--qos=one' in run.file(name, 'rfm_build.sh') for name in run.cases)


@pytest.mark.parametrize(
    ('alternatives', 'nodes'),
    [
        (['-p first', '-p rest'], 'n[2-4]'),
        (['-p drained', '-p rest'], 'n[2-4]'),
        (['-p wide', '-p main'], 'n[3-4]'),
    ],
)
def test_a_flexible_test_counts_the_nodes_that_it_goes_to(site, limited, alternatives, nodes):
    site.configure(policy=policy_of(*alternatives))
    site.checks(plain(T={'num_tasks': 0, 'num_tasks_per_node': 1}))
    fill(limited, '-p', 'first')
    run = site.reframe('-r', '--flex-alloc-nodes=all').passed()
    assert got(run, limited, 'NodeList') == {nodes: 1}
    assert run.cases['T']['num_tasks'] == run.file('T', 'rfm_job.out').count('done')


def test_a_layout_leaves_a_full_alternative_only_for_the_same_tasks(site, limited):
    site.configure(policy=policy_of('--qos=one', '-p pcpu', '-p rest'))
    site.checks(plain(T={'extra_resources': {'layout': {'task_per': 'core'}}}))
    fill(limited, '--qos=one')
    run = site.reframe('-r').passed()
    assert got(run, limited, 'Partition') == {'rest': 1}
    assert run.file('T', 'rfm_job.out').count('done') == 32


def test_a_job_without_first_fit_fails_as_it_does_without_us(site, limited):
    site.configure(policy=policy_of('--qos=normal'), access=['--qos=one'])
    site.checks(plain(T={}, Other={}))
    fill(limited, '--qos=one')
    run = site.reframe('-r')
    assert run.results == {'T': 'fail', 'Other': 'fail'} and calls(site) == 2


def test_a_job_keeps_its_advice_on_the_next_alternative(site, limited):
    own = {'time': '1h', 'nodes': 1, 'cpus': 1}
    advice = {'advice_for': own, 'overrides': {'time': {'limit': '5m'}}}
    policy = policy_of('--qos=one', '--qos=normal', record={'path': 'record.json'})
    site.configure(policy={**policy, 'rules': [*policy['rules'], advice]})
    site.checks(plain(T={'time_limit': '1h'}))
    fill(limited, '--qos=one')
    run = site.reframe('-r').passed()
    assert got(run, limited) == {'normal': 1} and got(run, limited, 'TimeLimit') == {'00:05:00': 1}
    (job,) = json.loads((site.folder / 'record.json').read_text())['jobs']
    assert '--qos=normal' in json.dumps(job['directives'])
