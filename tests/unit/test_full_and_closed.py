"""Tell full queues from closed ones. What the schedulers say here was recorded on real ones."""

import json
from types import SimpleNamespace

import pytest
from support.clusters import judged
from support.runs import ROOT

from reframe_envres.model.job import Rejection
from reframe_envres.monitor.full_queues import LONGEST_PAUSE, SHORTEST_PAUSE, FullQueues
from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.pbs.cluster import reading

RECORDED = ROOT / 'tests' / 'support' / 'pbs-output'
QSUB = json.loads((RECORDED / 'qsub-twice.json').read_text())
REQUESTS = [(kind, options) for kind in QSUB for options in QSUB[kind]]
PBS, SLURM = (scheduler_named(name).clusters for name in ('pbs', 'slurm'))
FAILED = 'sbatch: error: Batch job submission failed: '
POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


def on_recorded_queues(kind, alternatives, options=''):
    texts = [(RECORDED / f'qstat-{name}.json').read_text() for name in ('Bf', f'Qf-{kind}')]
    facts, _ = reading.read(*texts, None, None, 'pbsuser', ['pbsuser'])
    return judged(
        'pbs', options, lambda own: own.update(queues=facts['queues']), {'first_fit': alternatives}
    )


@pytest.mark.parametrize(('kind', 'options'), REQUESTS)
def test_a_pbs_queue_is_passed_over_if_it_has_refused_a_first_job(kind, options):
    queue, _, rest = options.removeprefix('-q ').partition(' ')
    outcome = on_recorded_queues(kind, [f'-q {queue}', '-q workq'], rest)
    # A snapshot shows neither who is on which host, nor which queues are disabled.
    is_closed = QSUB[kind][options][0] and queue not in ('hosts', 'off')
    assert f'-q {"workq" if is_closed else queue}' in outcome.lines
    assert 'cannot-run' not in outcome.codes


@pytest.mark.parametrize(
    ('kind', 'queue', 'why'),
    [
        ('closed', 'users', "PBS's queue 'users' is closed to this user (acl_users)."),
        ('closed', 'groups', "PBS's queue 'groups' is closed to this user (acl_groups)."),
        ('full', 'zero', "PBS's queue 'zero' allows 0 jobs (max_queued)."),
    ],
)
def test_the_reason_is_told(kind, queue, why):
    (told,) = on_recorded_queues(kind, [f'-q {queue}', '-q workq']).resolution.calculations
    assert told.endswith(f"With '-q {queue}', {why}")


def test_our_reading_alone_refuses_no_job():
    outcome = on_recorded_queues('closed', ['-q users', '-q routed'])
    assert '-q users' in outcome.lines and outcome.codes == ['cannot-run']
    assert all(x in outcome.warnings[0] for x in ('acl_users', 'only routed', 'scheduler decides'))


@pytest.mark.parametrize(('kind', 'options'), [x for x in REQUESTS if QSUB[x[0]][x[1]][1]])
def test_qsub_tells_a_full_queue_from_a_closed_one(kind, options):
    rejection = PBS.rejection('', QSUB[kind][options][1] + '\n')
    assert rejection.is_full == (kind == 'full' or options.startswith('-q old'))
    assert rejection.is_by_size == (options.split()[1] in ('cpus', 'mem', 'waitcpus'))


@pytest.mark.parametrize(
    'limit',
    [
        'QOSMaxSubmitJobPerUserLimit',
        'MaxSubmitJobsPerAccount',
        'QOSGrpSubmitJobsLimit',
        'AssocMaxSubmitJobLimit',
        'AssocGrpSubmitJobsLimit',
    ],
)
def test_sbatch_names_the_limit_of_a_full_queue(limit):
    rejection = SLURM.rejection('', f'sbatch: error: {limit}\n{FAILED}{POLICY}\n')
    assert rejection.is_full and limit in rejection.text


@pytest.mark.parametrize(
    'said', ['Required partition not available (inactive or drain)', 'Access/permission denied']
)
def test_any_other_refusal_of_sbatch_is_for_good(said):
    assert SLURM.rejection('', f'{FAILED}{said}\n') == Rejection(f'sbatch says: {said}.')


@pytest.mark.parametrize(
    ('reader', 'output', 'complaint'),
    [
        (SLURM, '', f'{FAILED}Socket timed out on send/recv operation'),
        (SLURM, '', f'{FAILED}Unable to contact slurm controller (connect failure)'),
        (SLURM, 'Submitted batch job 7\n', ''),
        (SLURM, '', ''),
        (PBS, '', 'qsub: cannot connect to server pbshost (errno=15010)'),
        (PBS, '7.pbshost\n', 'qsub: job 7.pbshost was deleted'),
    ],
)
def test_a_job_that_may_have_arrived_or_met_no_server_is_not_rejected(reader, output, complaint):
    assert reader.rejection(output, complaint) is None


@pytest.mark.parametrize(
    ('of_qos', 'of_user', 'options', 'wanted'),
    [
        ({'MaxSubmitJobsPerUser': 1}, {}, '', 'long'),
        ({'MaxSubmitJobsPerUser': 0}, {}, '', 'normal'),
        ({'GrpSubmitJobs': 0}, {}, '', 'normal'),
        ({'MaxJobsPerUser': 0}, {}, '', 'normal'),
        ({'MaxSubmitJobsPerAccount': 3}, {}, '--array=1-3', 'long'),
        ({'MaxSubmitJobsPerAccount': 3}, {}, '--array=1-4%1', 'normal'),
        ({'MaxJobsPerUser': 1}, {}, '--array=1-4', 'long'),
        ({'MaxSubmitJobsPerUser': 1}, {'MaxSubmitJobs': 0}, '', 'long'),
    ],
)
def test_a_qos_is_closed_to_a_job_that_breaks_its_limit_alone(of_qos, of_user, options, wanted):
    def change(facts):
        accounts = facts['accounts']
        owners = [(accounts['qos']['long'], of_qos)]
        for owner, limits in owners + [(x, of_user) for x in accounts['associations']]:
            owner.setdefault('limits', {}).update({k: {'jobs': n} for k, n in limits.items()})

    outcome = judged('slurm', options, change, {'first_fit': ['--qos=long', '--qos=normal']})
    assert f'--qos={wanted}' in outcome.lines and not outcome.warnings
    assert not judged('slurm', f'--qos=long;{options}'.strip(';'), change).codes


@pytest.fixture
def time():
    return SimpleNamespace(seconds=0)


@pytest.fixture
def queues(time):
    return FullQueues(SimpleNamespace(now=lambda: time.seconds))


def job_with(options=''):
    return judged('pbs', options, rule={'first_fit': ['-q limited']}).resolution


def test_a_full_queue_is_asked_more_and_more_rarely(queues, time):
    job, asked = job_with(), []
    for time.seconds in range(100):
        if queues.is_worth_a_try(job):
            asked.append(time.seconds)
            queues.note_rejection(job, Rejection('full', is_full=True))
    assert asked[:2] == [0, SHORTEST_PAUSE] and len(asked) < 8
    assert asked[-1] - asked[-2] == LONGEST_PAUSE


def test_each_job_that_ends_lets_one_other_in(queues):
    job = job_with()
    queues.note_rejection(job, Rejection('full', is_full=True))
    queues.note_end(job)
    assert not queues.rejection_for(job)
    queues.note_submission(job)
    assert queues.rejection_for(job)


@pytest.mark.parametrize('is_by_size', [False, True])
def test_a_refusal_holds_only_for_the_jobs_that_it_is_about(queues, is_by_size):
    queues.note_rejection(job_with('ncpus=4'), Rejection('full', True, is_by_size))
    assert queues.rejection_for(job_with('ncpus=4'))
    assert bool(queues.rejection_for(job_with())) != is_by_size
    assert not queues.rejection_for(job_with('ncpus=4;-P other'))
