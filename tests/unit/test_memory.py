"""Soft and hard memory, and jobs that die."""

import pytest
from support.inprocess import script
from support.runs import ROOT

from reframe_envres.model.resolution import Enforcer
from reframe_envres.monitor.usage import MAX_SAMPLES, UsageLog
from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.commands import ClusterError, Commands
from reframe_envres.schedulers.pbs.jobs import read_jobs, read_usage
from reframe_envres.schedulers.slurm.jobs import read_steps
from reframe_envres.schedulers.slurm.kills import read_verdict
from reframe_envres.schedulers.status import Ending, Usage

MEMORY = {'memory': ['--mem={size}']}
GIB = 1024**3
RECORDED_PBS = ROOT / 'tests' / 'support' / 'pbs-output'
BOTH = {'size': '2Gi', 'max': '4Gi'}
OWN_VMEM = {'scheduler': 'pbs', 'templates': {'memory': ['mem={size}', 'vmem={max}']}}


def with_memory(memory, on=True, rule=(), **case):
    rules = [{'portable': True, 'memory_oversubscription': on, **dict(rule)}]
    return script(policy={'rules': rules}, extra_resources={'memory': memory}, **case)


def effective(outcome):
    assert not outcome.error
    memory = outcome.resolution.memory
    return memory.size / GIB, memory.hard and memory.hard / GIB, memory.enforced_by.value


@pytest.mark.parametrize(
    ('scheduler', 'memory', 'on', 'want', 'codes'),
    [
        ('slurm', BOTH, True, (2, 4, 'watchdog'), []),
        ('pbs', BOTH, True, (2, 4, 'watchdog'), []),
        ('torque', BOTH, True, (2, 4, 'scheduler'), []),
        ('local', BOTH, True, (2, 4, 'watchdog'), []),
        ('slurm', BOTH, False, (2, 2, 'scheduler'), ['max-ignored']),
        ('local', BOTH, False, (2, 2, 'watchdog'), ['max-ignored']),
        ('slurm', {'size': '2Gi'}, False, (2, 2, 'scheduler'), []),
        ('slurm', {'size': '2Gi'}, True, (2, None, 'nothing'), []),
        ('pbs', {'size': '2Gi'}, True, (2, None, 'nothing'), []),
        ('local', {'size': '2Gi'}, True, (2, 2, 'watchdog'), []),
    ],
)
def test_the_effective_limit_and_what_enforces_it(scheduler, memory, on, want, codes):
    outcome = with_memory(memory, on, scheduler=scheduler)
    assert (effective(outcome), outcome.codes) == (want, codes)


def test_slurm_gets_no_invented_flag_and_a_sites_line_gets_the_max():
    assert with_memory(BOTH).lines == ['--mem=2G']
    outcome = with_memory(BOTH, templates={'memory': ['--mem={size}', '--hard-mem={max}']})
    assert (outcome.lines[1], effective(outcome)) == ('--hard-mem=4Gi', (2, 4, 'scheduler'))


@pytest.mark.parametrize(
    'case',
    [{'scheduler': 'sge', 'templates': {'memory': ['-l m={size}']}}, {'access': ['-M other']}],
)
def test_a_max_that_nothing_can_enforce_warns(case):
    outcome = with_memory(BOTH, **case)
    assert (effective(outcome), outcome.codes) == ((2, None, 'nothing'), ['unenforced-limit'])


def test_a_job_that_a_variable_sends_to_another_cluster_is_not_watched(monkeypatch):
    monkeypatch.setenv('SLURM_CLUSTERS', 'other')
    assert with_memory(BOTH).codes == ['unenforced-limit']


def test_a_line_that_loses_the_size_with_the_max_warns():
    outcome = with_memory(
        {'size': '2Gi'}, scheduler='pbs', templates={'memory': ['mem={size}:vmem={max}']}
    )
    assert outcome.codes == ['dropped-request']


def test_max_is_an_ordinary_key_in_a_template_with_no_size():
    outcome = script(templates={'memory': ['--mem={max}']}, environment={'memory': {'max': '1G'}})
    assert (outcome.lines, outcome.warnings) == (['--mem=1G'], [])


def test_max_may_not_be_below_the_final_reservation():
    assert with_memory(BOTH, job_options=['--mem=5G']).codes == ['max-below-size']


@pytest.mark.parametrize(
    ('case', 'line'),
    [
        ({'memory': {'size': '10Gi'}}, '--mem=10G'),
        ({'memory': {'size': '10Gi'}, **OWN_VMEM}, 'mem=10gb:vmem=10240M'),
        ({'memory': {'size': '10Gi'}, 'scheduler': 'pbs'}, 'ncpus=1:mem=10gb'),
        (
            {'memory': {'size': '1Gi'}, 'job_options': ['mem=10gb'], **OWN_VMEM},
            'mem=10gb:vmem=10gb',
        ),
    ],
)
def test_a_default_max_never_stands_in_the_way_of_a_request(case, line):
    outcome = with_memory(rule={'defaults': {'memory': BOTH}}, **case)
    assert outcome.lines[-1].endswith(line)
    assert effective(outcome)[:2] == (10, 10)


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'local'])
def test_the_memory_limit_and_growth_hold_for_both(scheduler):
    rule = {'limits': {'memory_per_node': '3Gi'}}
    assert with_memory(BOTH, rule=rule, scheduler=scheduler).codes == ['over-limit']
    clamped = with_memory(BOTH, rule={**rule, 'over_limit': 'clamp'}, scheduler=scheduler)
    assert effective(clamped)[:2] == (2, 3)
    rule = {'grow_on_retry': {'memory': 2}}
    assert effective(with_memory(BOTH, rule=rule, scheduler=scheduler, kills={'memory': 1}))[
        :2
    ] == (4, 8)


def test_sstat_is_read_per_node():
    # As Slurm 22.05 printed it: task 7 belongs to array 3, and comes twice.
    rows = """\
2.batch|n1|12000000|cpu=00:00:00,energy=0,fs/disk=33084,mem=12000000,pages=3,vmem=294907904
2.0|n[1-2]|300000000|cpu=00:00:01,energy=0,fs/disk=126600,mem=400000000,pages=0,vmem=667619328
7.0|n1|5000|cpu=00:00:01,mem=5000,vmem=1
7.0|n1|5000|cpu=00:00:01,mem=5000,vmem=1
3.0|n1|4K|cpu=00:00:01,mem=4K,vmem=1
4.batch|n1||
"""
    usage = read_steps(rows, {'2': '2', '3': '3', '7': '3', '4': '4'})
    assert usage == {'2': Usage(212_000_000, 300_000_000), '3': Usage(5000, 5000), '4': Usage(0, 0)}
    assert usage['2'].most == 412_000_000


def test_recorded_qstat_output_is_read_per_chunk():
    text = (RECORDED_PBS / 'job-killed-mem.txt').read_text()
    queued = (RECORDED_PBS / 'job-queued-can-never-run.txt').read_text()
    assert read_usage(queued + text) == {'314.pbshost': Usage(423672 << 10, 423672 << 10)}
    assert read_usage(text.replace('nodect = 1', 'nodect = 2'))['314.pbshost'].now == 423672 << 9


def kill_sign(scheduler, ending):
    control = scheduler_named(scheduler).control(Commands())
    return control.find_kill(ending, script(scheduler=scheduler).resolution)


@pytest.mark.parametrize(
    ('name', 'cause'),
    [
        ('killed-mem', 'memory'),
        ('killed-vmem', 'memory'),
        ('killed-walltime', 'time'),
        ('exit3', None),
        ('killed-mem-jobwide', None),
    ],
)
def test_recorded_pbs_exit_statuses(name, cause):
    (job,) = read_jobs((RECORDED_PBS / f'job-{name}.txt').read_text()).values()
    sign = kill_sign('pbs', Ending('COMPLETED', int(job['Exit_status'])))
    assert (sign and sign.is_certain and sign.resource) == cause


@pytest.mark.parametrize(
    ('scheduler', 'state', 'output', 'cause'),
    [
        ('slurm', 'COMPLETED,OUT_OF_MEMORY', '', 'memory'),
        ('slurm', 'TIMEOUT', '', 'time'),
        (
            'slurm',
            'FAILED',
            'slurmstepd: error: Detected 1 oom_kill event in StepId=4.0.',
            'memory',
        ),
        (
            'slurm',
            'COMPLETED',
            'error: *** JOB 4 ON n1 CANCELLED AT 2026-12-25T14:00:52 DUE TO TIME LIMIT ***',
            'time',
        ),
        (
            'slurm',
            'CANCELLED',
            'slurmstepd-n1: error: *** JOB 4 ON n1 CANCELLED AT 2026-12-25T14:00:52 ***',
            None,
        ),
        ('slurm', 'COMPLETED', 'the test never exceeded memory limit', None),
        (
            'pbs',
            'COMPLETED',
            '=>> PBS: job killed: mem job total 1331200 kb exceeded limit 1048576 kb',
            'memory',
        ),
        ('torque', 'COMPLETED', '=>> PBS: job killed: walltime 6 exceeded limit 5', 'time'),
    ],
)
def test_states_and_messages(scheduler, state, output, cause):
    sign = kill_sign(scheduler, Ending(state, None, errors=output))
    assert (sign and sign.resource) == cause
    assert bool(sign and sign.is_certain) == (not output)


TIME_LIMIT = 'error: *** JOB 4 ON n1 CANCELLED AT 2026-12-25T14:00:52 DUE TO TIME LIMIT ***'
STEP_KILLED = 'error: StepId=4.0 exceeded memory limit (203333632 > 104857600), being killed'
JOB_KILLED = 'error: Exceeded job memory limit\nerror: *** JOB 4 ON n1 CANCELLED AT 2026-12-25 ***'
OOM_KILL = 'error: Detected 1 oom_kill event in StepId=4.0. Some of the step tasks have been OOM'


@pytest.mark.parametrize(
    ('job_id', 'states', 'output', 'verdict'),
    [
        ('4', '4|TIMEOUT', TIME_LIMIT, True),
        ('3', '3|COMPLETED\n4|TIMEOUT', TIME_LIMIT, True),  # This is a task of an array.
        ('4', '4|COMPLETED', TIME_LIMIT, False),
        ('4', '4|FAILED', TIME_LIMIT, False),
        ('4', '', TIME_LIMIT, None),
        ('5', '', TIME_LIMIT, False),
        ('4', '4|FAILED', STEP_KILLED, True),
        ('4', '4|FAILED', JOB_KILLED, True),
        ('4', '4|COMPLETED\n4.batch|COMPLETED\n4.0|CANCELLED by 0', STEP_KILLED, True),
        ('4', '4|COMPLETED\n4.0|OUT_OF_MEMORY', OOM_KILL, True),
        ('4', '4|COMPLETED', OOM_KILL, None),
        ('4', '4|COMPLETED\n4.batch|COMPLETED', STEP_KILLED, False),
        ('5', '5|FAILED', STEP_KILLED, False),
        ('5', '5|CANCELLED', JOB_KILLED, False),
        ('44', '44|FAILED', OOM_KILL, False),
    ],
)
def test_a_message_counts_only_if_slurm_confirms_it(job_id, states, output, verdict):
    ending = Ending('COMPLETED', None, output)
    assert read_verdict(states, job_id, kill_sign('slurm', ending).resource, ending) is verdict


def test_a_long_jobs_samples_are_thinned_but_keep_its_spike():
    log = UsageLog()
    for second in range(10_000):
        log.add(second, *[999 if second == 4321 else 1] * 2)
    assert MAX_SAMPLES / 2 <= len(log.samples) <= MAX_SAMPLES
    assert (4321, 999) in log.samples


@pytest.mark.parametrize(
    ('rule', 'template', 'hard'),
    [
        (None, '--mem={size}', None),
        ({'limits': {'time': '1h'}}, '--mem={size}', None),
        ({'portable': True}, '--mem={size}', 1),
        ({'memory_oversubscription': True}, '--mem={size}', 1),
        ({'defaults': {'memory': {'size': '4Gi'}}}, '--mem={size}', 1),
        ({'overrides': {'memory': {'size': '3Gi'}}}, '--mem={size}', 3),
        ({'portable': True}, '--mem-per-cpu={size}', 2),
        ({'portable': True}, '-l pmem={size}', 2),
    ],
)
def test_the_watchdog_runs_on_local_only_where_a_rule_asks_for_it(rule, template, hard):
    memory = script(
        scheduler='local',
        templates={'memory': [template]},
        extra_resources={'memory': {'size': '1Gi'}},
        test={'num_cpus_per_task': 2},
        policy=rule and {'rules': [rule]},
    ).resolution.memory
    want = (hard * GIB, Enforcer.WATCHDOG) if hard else (None, Enforcer.NOTHING)
    assert (memory.hard, memory.enforced_by) == want


def test_a_size_that_nothing_enforces_on_local_is_not_judged():
    for size in ('lots', 4096):
        bound = {'memory': {'size': size}}
        assert script(scheduler='local', templates=MEMORY, extra_resources=bound).codes == []


def test_a_hanging_client_is_given_up():
    with pytest.raises(ClusterError, match='no answer within'):
        Commands(timeout=0.1).run('sh', '-c', 'sleep 600 & sleep 600')
