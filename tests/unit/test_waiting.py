"""The two witnesses, with a snapshot for the cluster and a stand-in for the scheduler's client."""

from unittest import mock

import pytest
from support.clusters import SNAPSHOTS
from support.inprocess import script

from reframe_envres.model.job import JobSpec
from reframe_envres.policy.loading import load_policy
from reframe_envres.record import waiting
from reframe_envres.record.job import FollowedJob
from reframe_envres.schedulers.clients import ClusterError, Status
from reframe_envres.schedulers.live import LiveClusters
from reframe_envres.schedulers.pbs import reasons as pbs_reasons
from reframe_envres.schedulers.slurm.jobs import read_statuses
from reframe_envres.schedulers.snapshot import load_snapshot


class Queue:
    def __init__(self, kind='slurm', level='error'):
        self.kind, self.told, self.client, self.now = kind, [], mock.Mock(), 1000
        self.client.cluster.return_value = load_snapshot(SNAPSHOTS / f'v1-{kind}.json').clusters[
            kind
        ]
        policy = load_policy({'diagnostics': {'never-starts': level}})
        self.waiting = waiting.WaitingJobs(policy, LiveClusters(), self.told.append, lambda _: None)

    def job(self, options=''):
        outcome = script(scheduler=self.kind, job_options=options.split(';') if options else [])
        job = FollowedJob('T', JobSpec(scheduler=self.kind), outcome.resolution, id='7')
        job.wait.since = self.now
        return job

    def watch(self, jobs, status, seconds=100):
        with mock.patch.object(waiting.time, 'monotonic', lambda: self.now):
            for _ in range(seconds // 5):
                self.now += 5
                for job in jobs:
                    self.waiting.take(job, status._replace())
                self.waiting.summarise(jobs)
                self.waiting.judge(list(filter(self.waiting.is_suspect, jobs)), self.client)

    def outcome(self, options, status):
        self.watch([job := self.job(options)], status)
        assert self.client.withdraw.call_count == bool(job.wait.verdict)
        return 'cancelled' if job.wait.verdict else 'warned' if job.wait.doubts else 'left'


def pending(reason, partition='', qos='', restarts=0, min_time='0:00'):
    return read_statuses(f'7|PD|{restarts}|{partition}|{qos}|||cpu=1|{min_time}|{reason}|')['7']


@pytest.mark.parametrize(
    ('options', 'status', 'want'),
    [
        ('-p small;-t 31', pending('PartitionTimeLimit'), 'cancelled'),
        ('--qos=grp;-c5', pending('QOSGrpCpuLimit'), 'cancelled'),
        ('--qos=peruser;-c5', pending('QOSMaxCpuPerUserLimit'), 'cancelled'),
        ('-p small,ptight;-t 31', pending('PartitionTimeLimit', 'small,ptight'), 'cancelled'),
        ('-p small;-t 31', pending('Priority'), 'warned'),
        ('--qos=grp;-c5', pending('QOSGrpMemLimit'), 'warned'),
        ('-p small;-t 30', pending('PartitionTimeLimit'), 'warned'),
        ('--qos=grp;-c4', pending('QOSGrpCpuLimit'), 'left'),
        ('-p small,main;-t 31', pending('PartitionTimeLimit', 'small,main'), 'left'),
        ('-p small;-t 31;--time-min=5', pending('PartitionTimeLimit', min_time='5:00'), 'left'),
        ('--reservation=new', pending('Reservation'), 'left'),
        ('-w n1', pending('ReqNodeNotAvail, UnavailableNodes:n1'), 'left'),
        ('-p small;-t 31', pending('JobHeldUser'), 'left'),
        ('-p small;-t 31', pending('PartitionTimeLimit', restarts=1), 'left'),
        # A site's filter has given it another QOS.
        ('--qos=grp;-c5', pending('QOSGrpCpuLimit', qos='normal'), 'left'),
    ],
)
def test_on_slurm(options, status, want):
    assert Queue().outcome(options, status) == want


SHORT = 'Not Running: Insufficient amount of resource: ncpus'


@pytest.mark.parametrize(
    ('options', 'comment', 'as_queued', 'want'),
    [
        ('ncpus=17', SHORT, {}, 'cancelled'),
        ('bigmem=true', 'Can Never Run: Insufficient amount of resource: bigmem', {}, 'cancelled'),
        ('bigmem=true', SHORT, {}, 'left'),
        ('ncpus=16', SHORT, {}, 'left'),
        ('ncpus=17', SHORT, {'-l select': '1:ncpus=16'}, 'left'),
        ('ncpus=17', 'Not Running: Queue not started.', {}, 'warned'),
        ('ncpus=16', 'Can Never Run: something of a hook', {}, 'warned'),
    ],
)
def test_on_pbs(options, comment, as_queued, want):
    status = Status(pbs_reasons.explain('Q', comment), options=as_queued)
    assert Queue('pbs').outcome(options, status) == want


@pytest.mark.parametrize(('level', 'want'), [('skip', 'cancelled'), ('warning', 'warned')])
def test_the_level_decides(level, want):
    assert Queue(level=level).outcome('-p small;-t 31', pending('PartitionTimeLimit')) == want


def test_a_cluster_that_cannot_be_read_is_no_witness_and_is_asked_once():
    queue = Queue()
    queue.client.cluster.side_effect = ClusterError('no answer.')
    assert queue.outcome('-p small;-t 31', pending('PartitionTimeLimit')) == 'warned'
    assert queue.client.cluster.call_count == 1


def test_what_pbs_checks_at_submission_is_not_held_against_a_job_that_it_has_routed():
    queue = Queue('pbs')
    queue.client.cluster().facts['queues']['limited']['from_route_only'] = True
    status = Status(pbs_reasons.explain('Q', SHORT), options={'-q': 'limited'})
    assert queue.outcome('-q route', status) == 'left'


@pytest.mark.parametrize('before', [Status(), pending('JobHeldAdmin')])
def test_a_job_that_has_run_or_was_held_is_never_cancelled(before):
    queue = Queue()
    job = queue.job('-p small;-t 31')
    queue.watch([job], before, 5)
    queue.watch([job], pending('PartitionTimeLimit'))
    assert job.wait.verdict is None


def test_a_short_ordinary_wait_says_nothing_and_asks_nothing():
    queue = Queue()
    queue.watch([queue.job()], pending('Resources'), 55)
    assert (queue.told, queue.client.cluster.call_count) == ([], 0)


@pytest.mark.parametrize(('reason', 'lines'), [('Priority', 4), ('QOSMaxJobsPerUserLimit', 8)])
def test_a_thousand_jobs_in_ten_minutes(reason, lines):
    queue = Queue()
    first = queue.job()
    jobs = [FollowedJob('T', first.spec, first.resolution, id=str(n)) for n in range(1000)]
    for job in jobs:
        job.wait.since = queue.now
    with mock.patch.object(queue.waiting, 'judge'):
        queue.watch(jobs, pending(reason), 600)
    assert len(queue.told) == lines
    assert queue.told[-1].startswith('[ PENDING  ] 1000 job(s) wait: 1000 as ')
