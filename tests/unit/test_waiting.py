"""Which waiting jobs we explain or give up on, with a snapshot for the cluster."""

import copy
from unittest import mock

import pytest
from support.clock import SteppedClock
from support.clusters import stored
from support.inprocess import script

from reframe_envres.monitor import giving_up, lost
from reframe_envres.monitor.link import Link
from reframe_envres.monitor.pending import PendingLines
from reframe_envres.monitor.run import JobRun, Submission
from reframe_envres.monitor.stuck import StuckJobs
from reframe_envres.policy.loading import load_policy
from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.commands import ClusterError, Commands
from reframe_envres.schedulers.control import JobSearch
from reframe_envres.schedulers.live import LiveClusters
from reframe_envres.schedulers.pbs import cluster as pbs_cluster
from reframe_envres.schedulers.pbs import jobs as pbs_jobs
from reframe_envres.schedulers.slurm import cluster as slurm_cluster
from reframe_envres.schedulers.slurm.queue import Listing, read_request
from reframe_envres.schedulers.status import End, Status

GIVE_UP = {'rules': [{'give_up': {'never_starts': '30s'}}]}
RUNNING = Status(is_running=True)
# As Slurm 22.05 shows a job of one task.
SHOWN = {
    'Account': 'proj',
    'QOS': 'normal',
    'TimeLimit': '00:05:00',
    'TimeMin': 'N/A',
    'Partition': 'main',
    'ReqNodeList': '(null)',
    'NumNodes': '1',
    'NumCPUs': '1',
    'NumTasks': '1',
    'CPUs/Task': '1',
    'TRES': 'cpu=1,mem=512M,node=1',
    'NtasksPerN:B:S:C': '0:0:*:*',
    'MinCPUsNode': '1',
    'MinMemoryCPU': '512M',
    'OverSubscribe': 'OK',
}
TOO_LONG = {'Partition': 'small', 'TimeLimit': '00:31:00'}


def shown(fields):
    words = ' '.join(f'{name}={value}' for name, value in (SHOWN | fields).items())
    return f'JobId=7 JobName=x Partition=wrong UserId=me(1) {words} Command=/job.sh WorkDir=/'


def cpus(count, **more):
    return {'NumCPUs': count, 'CPUs/Task': count, 'MinCPUsNode': count, **more}


class World:
    """One scheduler, which holds the same request for every job, and is listed every 5 s."""

    search = JobSearch()

    def __init__(self, kind='slurm', policy=GIVE_UP):
        self.kind, self.told, self.readings, self.clock = kind, [], 0, SteppedClock()
        self.facts = stored(kind)[kind]
        module = slurm_cluster if kind == 'slurm' else pbs_cluster
        self.current = module.CurrentState()
        self.make_cluster = module.SlurmCluster if kind == 'slurm' else module.PbsCluster
        self.status, self.request, self.end, self.cancelled = None, {}, None, []
        self.while_reading = self.while_cancelling = lambda: None
        self.link = Link(
            scheduler=scheduler_named(kind)._replace(clusters=self),
            control=self,
            commands=Commands(),
            clusters=LiveClusters(self.clock),
            policy=load_policy(policy),
            clock=self.clock,
            lines=PendingLines(self.told.append, self.clock),
        )
        self.stuck, self.resolution = StuckJobs(self.link), script(scheduler=kind).resolution
        self.jobs = []
        self.job = self.submit('7')

    def submit(self, job_id, **facts):
        self.jobs.append(JobRun('T', self.resolution, Submission(**facts), self.clock))
        self.jobs[-1].note_submission(job_id, (), None)
        return self.jobs[-1]

    def pends(self, reason, fields=(), restarts=0):
        self.request = read_request(shown(dict(fields)))
        summary = abs(hash(str(fields)))
        row = f'7|0|PD|{restarts}|p|q|a|5:00|0:00|cpu={summary}|n/a|1|N/A|N/A|N/A|N/A|OK|{reason}|'
        self.status = Listing().statuses(row)['7']
        return self

    def queues(self, comment, select, queue='workq', place='free'):
        lines = {'job_state': 'Q', 'queue': queue, 'comment': comment}
        lines |= {'Resource_List.select': select, 'Resource_List.place': place}
        text = 'Job Id: 7\n' + ''.join(f'    {key} = {value}\n' for key, value in lines.items())
        self.status = pbs_jobs.read_statuses(text)['7']
        self.request = self.status.request
        return self

    def statuses(self, jobs):
        listed = (job for job in jobs if self.status and job.id not in self.cancelled)
        return {job.id: self.status._replace() for job in listed}

    def request_of(self, job, status):
        return self.request

    def ends(self, jobs):
        return {job.id: self.end for job in jobs if self.end}

    def read(self, commands, name):
        self.readings += 1
        cluster = self.make_cluster(copy.deepcopy(self.facts), self.current)
        self.while_reading()
        return cluster

    def cancel_pending(self, jobs):
        self.while_cancelling()
        ids = {job.id for job in jobs if self.status.reason}
        self.cancelled += ids
        return ids

    def run(self, seconds=100, reframe_state=None):
        link = self.link
        for _ in range(seconds // 5):
            self.clock.sleep(5)
            jobs = [job for job in self.jobs if not job.is_given_up]
            link.refresh(jobs)
            for job in jobs if reframe_state else ():
                job.note_vain_poll(reframe_state)
            link.lines.summarise(jobs)
            self.stuck.examine(list(filter(self.stuck.is_suspect, jobs)))
            if gone := [job for job in jobs if lost.needs_attention(link, job)]:
                lost.attend(link, gone)
            giving_up.cancel(link, giving_up.overdue(link, jobs))
        return self

    @property
    def outcome(self):
        assert bool(self.cancelled) == bool(self.job.verdict)
        said = ' '.join(self.told)
        if self.cancelled:
            return 'cancelled'
        return 'told' if 'cannot start on the cluster' in said else 'left'


ON_SLURM = [
    ('PartitionTimeLimit', TOO_LONG, 'cancelled'),
    ('QOSGrpCpuLimit', cpus(5, QOS='grp'), 'cancelled'),
    ('QOSGrpCpuLimit', {'QOS': 'grp', 'OverSubscribe': 'NO'}, 'cancelled'),
    ('QOSGrpCpuLimit', {'QOS': 'grp', 'OverSubscribe': 'NO', 'Exclusive': 'NODE'}, 'cancelled'),
    ('QOSMaxCpuPerUserLimit', cpus(5, QOS='peruser'), 'cancelled'),
    ('QOSMaxCpuPerJobLimit', cpus(5, QOS='tight'), 'cancelled'),
    ('PartitionTimeLimit', TOO_LONG | {'Partition': 'small,ptight'}, 'cancelled'),
    # The reason is one that another job's end can clear, or is about another limit.
    ('Priority', TOO_LONG, 'told'),
    ('Resources', {'NumTasks': 200, 'NumCPUs': 200}, 'told'),
    ('QOSGrpMemLimit', cpus(5, QOS='grp'), 'told'),
    ('QOSMaxCpuPerUserLimit', cpus(5, QOS='grp'), 'told'),
    ('AssocGrpCpuLimit', cpus(5, QOS='grp'), 'told'),
    ('QOSMaxNodePerUserLimit', cpus(40), 'told'),
    ('PartitionTimeLimit', TOO_LONG | cpus(8, Partition='small,pcpu'), 'told'),
    # The request that the scheduler holds is within the limits, whatever our header was.
    ('PartitionTimeLimit', TOO_LONG | {'TimeLimit': '00:30:00'}, 'left'),
    ('PartitionTimeLimit', TOO_LONG | {'Partition': 'small,main'}, 'left'),
    ('PartitionTimeLimit', TOO_LONG | {'TimeMin': '00:05:00'}, 'left'),
    ('QOSGrpCpuLimit', cpus(4, QOS='grp'), 'left'),
    ('QOSGrpCpuLimit', {'QOS': 'grp', 'OverSubscribe': 'NO', 'Exclusive': 'NO'}, 'left'),
    ('QOSGrpCpuLimit', {'QOS': 'grp', 'NumTasks': 8, 'NumNodes': '1-1'}, 'left'),  # It overcommits.
    # That is -N1-5.
    ('QOSGrpCpuLimit', {'QOS': 'grp', 'NumNodes': '5-5', 'NumTasks': 'N/A'}, 'left'),
    ('Reservation', {'Reservation': 'new'}, 'left'),
    ('ReqNodeNotAvail, UnavailableNodes:n1', {'ReqNodeList': 'n1'}, 'left'),
    ('JobHeldUser', TOO_LONG, 'left'),
]
SHORT = 'Not Running: Insufficient amount of resource: '
NEVER = 'Can Never Run: Insufficient amount of resource: '
NO_HOSTS = 'Not Running: No available resources on nodes'
ON_PBS = [
    (SHORT + 'ncpus', {'select': '1:ncpus=17'}, 'cancelled'),
    (NEVER + 'ncpus', {'select': '5:ncpus=8'}, 'cancelled'),
    (NEVER + 'model (h100 != a100)', {'select': '1:model=h100'}, 'cancelled'),
    (NEVER + 'ngpus', {'select': '1:ngpus=5'}, 'cancelled'),
    (NO_HOSTS, {'select': '4:ncpus=1', 'place': 'scatter'}, 'told'),
    (SHORT + 'ncpus', {'select': '5:ncpus=1', 'place': 'scatter'}, 'told'),
    (SHORT + 'ncpus', {'select': '1:ncpus=8:mem=99gb'}, 'told'),
    ('Not Running: Queue not started.', {'select': '1:ncpus=17'}, 'told'),
    (SHORT + 'ncpus', {'select': '1:ncpus=16'}, 'left'),
    # Only a mom or a script may know it, or the scheduler may ignore it.
    (NEVER + 'bigmem', {'select': '1:bigmem=true'}, 'left'),
    (NO_HOSTS, {'select': '3:nvme=1', 'place': 'scatter'}, 'left'),
    (SHORT + 'ncpus', {'select': '3:ncpus=8:nvme=1', 'place': 'scatter'}, 'left'),
    ('Can Never Run: something of a hook', {'select': '1:ncpus=16'}, 'left'),
    (SHORT + 'ncpus', {'select': '1:ncpus=17', 'queue': 'route'}, 'left'),
]


@pytest.mark.parametrize(('reason', 'fields', 'want'), ON_SLURM)
def test_on_slurm(reason, fields, want):
    assert World().pends(reason, fields).run().outcome == want


@pytest.mark.parametrize(('comment', 'request_', 'want'), ON_PBS)
def test_on_pbs(comment, request_, want):
    assert World('pbs').queues(comment, **request_).run().outcome == want


@pytest.mark.parametrize(
    'policy', [{}, {'diagnostics': {'never-starts': 'error'}}, {'rules': [{'cluster': 'live'}]}]
)
def test_without_give_up_nothing_is_cancelled_and_the_line_names_it(policy):
    worlds = [World(policy=policy).pends(r, f) for r, f, want in ON_SLURM if want != 'left']
    worlds += [World('pbs', policy).queues(c, **r) for c, r, want in ON_PBS if want != 'left']
    for world in worlds:
        assert world.run(200).outcome == 'told'
        (line,) = (
            line for line in world.told if 'cannot start on the cluster as it is now:' in line
        )
        assert world.status.reason.text in line
        assert 'A policy rule with give_up: {' in line


@pytest.mark.parametrize(
    ('comment', 'ncpus', 'want'),
    [
        ('Queue workq per-user limit reached on resource ncpus', 5, 'cancelled'),
        ('Queue workq per-user limit reached on resource ncpus', 4, 'left'),
        ("would exceed user ann's limit on resource ncpus in queue workq", 5, 'left'),
        ("would exceed user ann's limit on resource ncpus in queue workq", 7, 'cancelled'),
        ('Server per-user limit reached on resource ncpus', 5, 'left'),
        ('Insufficient amount of queue resource: ncpus (R: 8 A: 0 T: 8)', 8, 'left'),
        ('Insufficient amount of queue resource: ncpus (R: 9 A: 8 T: 8)', 9, 'cancelled'),
    ],
)
def test_a_limit_of_pbs_counts_if_the_comment_names_it_and_the_job_alone_is_over(
    comment, ncpus, want
):
    world = World('pbs').queues(f'Not Running: {comment}', f'1:ncpus={ncpus}')
    world.facts['queues']['workq']['resources_available'] = {'ncpus': '8'}
    limits = {'workq': {'ncpus': '[u:PBS_GENERIC=4],[u:ann=6]'}}
    world.current = world.current._replace(run_limits=limits)
    assert world.run().outcome == want


def test_the_job_is_cancelled_soon_after_the_time_and_not_before():
    world = World().pends('PartitionTimeLimit', TOO_LONG)
    assert world.run(30).outcome == 'told'
    assert world.run(5).outcome == 'cancelled'
    assert 'allows 30m (MaxTime)' in world.job.verdict.message
    assert 'PartitionTimeLimit' in world.job.verdict.message


def test_the_clock_starts_with_the_obstacle_and_not_with_the_wait():
    world = World().pends('QOSGrpCpuLimit', cpus(4, QOS='grp')).run(600)
    limits = world.facts['accounts']['qos']['grp']['limits']
    for _ in range(5):  # An admin pauses the QOS again and again, each time for a moment.
        limits['GrpTRES']['cpu'] = 0
        world.run(25)
        limits['GrpTRES']['cpu'] = 4
        world.run(70)
    assert not world.cancelled


def test_only_a_reading_from_after_the_time_counts():
    world = World().pends('PartitionTimeLimit', TOO_LONG).run(30)
    world.facts['partitions']['small']['max_time'] = 3600  # Slurm's reason lags behind.
    assert world.run().outcome == 'told'


def test_a_limit_that_was_raised_since_the_last_reading_is_not_even_mentioned():
    world = World().pends('QOSGrpCpuLimit', cpus(4, QOS='grp')).run(10)
    world.facts['accounts']['qos']['grp']['limits']['GrpTRES']['cpu'] = 16
    assert world.pends('QOSGrpCpuLimit', cpus(8, QOS='grp')).run().outcome == 'left'


@pytest.mark.parametrize('moment', ['while_reading', 'while_cancelling'])
def test_a_job_that_starts_at_the_last_moment_runs_on(moment):
    world = World().pends('PartitionTimeLimit', TOO_LONG).run(30)
    setattr(world, moment, lambda: setattr(world, 'status', RUNNING))
    assert world.run().outcome == 'told'
    assert (world.job.is_given_up, world.job.wait.verdict_if_gone) == (False, None)


def test_a_job_that_an_admin_has_changed_at_the_last_moment_is_left():
    world = World().pends('PartitionTimeLimit', TOO_LONG).run(30)
    world.while_reading = lambda: world.request.update({'--time': '5'})
    world.request = dict(world.request)
    assert world.run().outcome == 'told'


def test_a_hold_starts_the_clock_again():
    world = World().pends('PartitionTimeLimit', TOO_LONG).run(30)
    world.pends('JobHeldAdmin', TOO_LONG).run(600).pends('PartitionTimeLimit', TOO_LONG)
    assert world.run(30).outcome == 'told'
    assert world.run(5).outcome == 'cancelled'


@pytest.mark.parametrize('unseen', ['siblings', 'nodes', 'everything'])
def test_what_we_cannot_see_proves_nothing(unseen):
    world = World().pends('PartitionConfig', {'NumTasks': 200, 'NumCPUs': 200})
    if unseen == 'siblings':
        world.facts['is_federated'] = True
    elif unseen == 'nodes':
        world.facts['partitions']['main']['hides_nodes'] = True
    else:
        world.while_reading = mock.Mock(side_effect=ClusterError('no answer.'))
    assert world.run().outcome == 'left'
    assert 'do not prove' in world.told[0]


@pytest.mark.parametrize(
    ('level', 'want'), [('skip', 'cancelled'), ('warning', 'told'), ('ignore', 'told')]
)
def test_the_level_decides(level, want):
    world = World(policy=GIVE_UP | {'diagnostics': {'never-starts': level}})
    assert world.pends('PartitionTimeLimit', TOO_LONG).run().outcome == want


def test_a_later_rule_lifts_give_up():
    world = World(policy={'rules': [*GIVE_UP['rules'], {'give_up': {'never_starts': None}}]})
    assert world.pends('PartitionTimeLimit', TOO_LONG).run().outcome == 'told'


@pytest.mark.parametrize(('level', 'is_cancelled'), [('warning', False), ('skip', True)])
def test_a_drained_node_is_waited_for_unless_the_site_names_that_too(level, is_cancelled):
    world = World(policy=GIVE_UP | {'diagnostics': {'nodes-unavailable': level}})
    world.current = world.current._replace(unavailable=frozenset({'n1'}))
    world.pends('ReqNodeNotAvail, UnavailableNodes:n1', {'ReqNodeList': 'n1'}).run()
    assert 'it needs some of n1, which are down, drained or reserved' in world.told[0]
    assert bool(world.cancelled) == is_cancelled


def test_any_ends_every_wait_but_yields_to_max_pending_time_and_starts_again_on_a_requeue():
    world = World(policy={'rules': [{'give_up': {'any': '1m'}}]})
    world.submit('8', has_max_pending_time=True)
    world.pends('Priority').run(50)
    world.status = RUNNING
    assert not world.run(100).pends('BeginTime', restarts=1).run(55).cancelled
    assert world.run(10).cancelled == ['7']
    assert world.job.verdict.code == 'waited-too-long'


def test_a_cancellation_that_gets_no_answer_is_kept_in_mind_until_the_job_is_seen():
    world = World().pends('PartitionTimeLimit', TOO_LONG).run(30)
    world.while_cancelling = mock.Mock(side_effect=ClusterError('no answer.'))
    with pytest.raises(ClusterError):
        world.run(5)
    assert (world.job.verdict, world.job.wait.verdict_if_gone.code) == (None, 'never-starts')
    world.status = RUNNING
    assert world.run(5).job.wait.verdict_if_gone is None


@pytest.mark.parametrize(
    ('policy', 'end', 'is_given_up', 'code'),
    [
        ({}, End('its state is CANCELLED'), False, None),
        (GIVE_UP, End('its state is CANCELLED'), True, 'never-starts'),
        (GIVE_UP, None, True, 'never-starts'),
        (GIVE_UP, End('its state is COMPLETED', has_finished=True), True, None),
        ({'rules': [{'give_up': {'any': '30s'}}]}, None, True, 'waited-too-long'),
    ],
)
def test_a_job_that_the_scheduler_no_longer_lists(policy, end, is_given_up, code):
    world = World(policy=policy).pends('Priority').run(5)
    world.status, world.end = None, end
    assert not world.run(25, 'REQUEUED').job.is_given_up
    assert 'but ReFrame still waits for it (its state there is REQUEUED)' in world.told[0]
    assert 'give_up' in world.told[0]
    job = world.run(10, 'REQUEUED').job
    assert (job.is_given_up, job.verdict and job.verdict.code) == (is_given_up, code)


def test_a_job_is_not_lost_while_reframe_is_busy_or_where_our_commands_never_saw_it():
    busy = World().pends('Priority').run(5)
    busy.status = None
    assert busy.run(600).run(10, 'RUNNING').told == []
    assert World().run(600, 'RUNNING').told == []


def test_a_short_ordinary_wait_says_nothing_and_asks_nothing():
    world = World().pends('Resources').run(55)
    assert (world.told, world.readings) == ([], 0)


@pytest.mark.parametrize(
    ('reason', 'lines'), [('Priority', 4), ('QOSMaxJobsPerUserLimit', 8), ('QOSGrpCpuLimit', 8)]
)
def test_three_hundred_jobs_in_ten_minutes(reason, lines):
    world = World(policy={}).pends(reason)
    for number in range(299):
        world.submit(str(100 + number))
    world.request_of = mock.Mock(return_value=world.request)
    world.run(600)
    assert (len(world.told), world.readings, world.request_of.call_count) == (lines, 2, 1)
    assert world.told[-1].startswith('[ PENDING  ] 300 job(s) wait: 300 because ')


def test_give_up_says_so_where_it_can_have_no_effect():
    policy = {'rules': [{'give_up': {'any': '1h'}}]}
    codes = [
        script(scheduler=name, policy=policy).codes for name in ('slurm', 'pbs', 'local', 'lsf')
    ]
    assert codes == [[], [], [], ['no-effect']]


@pytest.mark.parametrize(
    ('fields', 'drained', 'has_nodes'),
    [
        ({'ReqNodeList': 'n1'}, (), True),
        ({'ReqNodeList': 'n1'}, ('n2',), True),
        ({'ReqNodeList': 'n1'}, ('n1',), False),
        ({'Features': 'intel'}, ('n1',), True),
        ({'Features': 'intel'}, ('n1', 'n2'), False),
    ],
)
def test_busy_nodes_are_told_from_those_that_are_away(fields, drained, has_nodes):
    world = World(policy={}).pends('ReqNodeNotAvail, May be reserved for other job', fields)
    world.current = world.current._replace(unavailable=frozenset(drained))
    assert world.run(5).job.examination.diagnosis.has_nodes == has_nodes
    assert ('down' in world.told[0]) != has_nodes
