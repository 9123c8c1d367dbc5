"""This scheduler lives in memory, takes Slurm's options and runs on a SteppedClock.

tests/contract holds it to the real schedulers. Its cluster is the stored snapshot of Slurm's.
"""

import copy
import itertools
import threading
from dataclasses import dataclass
from typing import NamedTuple

from reframe_envres.model.allocation import Granted
from reframe_envres.model.units import MIB, parse_duration
from reframe_envres.schedulers.cluster import ClusterReader
from reframe_envres.schedulers.commands import NoAnswer
from reframe_envres.schedulers.control import JobControl, JobSearch, MemoryProbe
from reframe_envres.schedulers.slurm import kills, reasons
from reframe_envres.schedulers.slurm.cluster import SlurmCluster
from reframe_envres.schedulers.slurm.queue import read_ends
from reframe_envres.schedulers.status import (
    Accounting,
    AccountingMethod,
    Part,
    Status,
    Usage,
    View,
)

from .clusters import stored

ALIVE = ('PENDING', 'RUNNING')


class Work(NamedTuple):
    """What a job does once it runs."""

    seconds: int = 20
    memory: int = 100 * MIB
    counted_times: int = 1  # The scheduler's figure counts its pages this many times.
    ends_as: str = 'COMPLETED'
    errors: str = ''  # It writes this to its standard error.
    extra_cpus: int = 0  # The scheduler gives it this many more than it asks for.


@dataclass(eq=False)
class FakeJob:
    id: str
    options: dict
    work: Work
    script: str
    waits_since: float
    state: str = 'PENDING'
    reason: str = 'None'
    started: float | None = None
    ended: float | None = None
    restarts: int = 0
    blocked_for: int = 0  # It has been over its partition's time for this many seconds in all.
    is_stranger: bool = False  # It is somebody else's, and has the id of an earlier job.

    @property
    def cpus(self):
        return int(self.options.get('--cpus-per-task', 1)) + self.work.extra_cpus


class Answer(NamedTuple):
    """This says how the scheduler treats one query."""

    before: float = 0  # It takes this many seconds to look at its jobs.
    after: float = 0  # The answer then takes this many seconds to arrive.
    is_lost: bool = False
    is_heard: bool = True  # Otherwise the query itself is lost on its way.


class FakeScheduler(JobControl, MemoryProbe, JobSearch, ClusterReader):
    kind = 'slurm'

    def __init__(self, clock, cpus=8):
        self.probe = self.search = self
        self.clock, self.cpus, self.facts = clock, cpus, stored('slurm')['slurm']
        self.answer = lambda query: Answer()
        self.queries = []  # Each is a name, and whether the test's own thread has asked it.
        self.stopped, self.withdrawn = [], []  # The plugin has cancelled these jobs.
        self.unlisted = set()  # A listing lacks these ids, as one from an old cache does.
        self._jobs, self._ids, self._time = {}, itertools.count(1), clock.wall()

    @property
    def jobs(self):
        """Give all jobs as they are now. The scheduler takes a turn each second."""
        while self._time + 1 <= self.clock.wall():
            self._time += 1
            self._take_turn()
        return self._jobs

    def _take_turn(self):
        for job in self._in('RUNNING'):
            if self._time - job.started >= job.work.seconds:
                self._end(job, job.work.ends_as)
            elif self._time - job.started >= _time_limit(job):
                self._end(job, 'TIMEOUT')
        for job in self._in('PENDING'):
            job.reason = self._obstacle(job)
            job.blocked_for += job.reason == 'PartitionTimeLimit'
            if not job.reason:
                job.state, job.started = 'RUNNING', self._time

    def _in(self, state):
        return [job for job in self._jobs.values() if job.state == state]

    def _obstacle(self, job):
        partition = self.facts['partitions'][job.options.get('--partition', 'main')]
        if '--hold' in job.options:
            return 'JobHeldUser'
        if _time_limit(job) > partition.get('max_time', float('inf')):
            return 'PartitionTimeLimit'
        busy = sum(other.cpus for other in self._in('RUNNING'))
        return 'Resources' if busy + job.cpus > self.cpus else ''

    def _end(self, job, state):
        job.state, job.ended = state, self._time

    # ReFrame and the cluster's admins use the next four methods.

    def submit(self, options, work, script=''):
        job = FakeJob(str(next(self._ids)), options, work, script, self.clock.wall())
        self.jobs[job.id] = job
        return job

    def requeue(self, job_id):
        job = self.jobs[job_id]
        if job.state == 'RUNNING':
            job.state, job.reason, job.started = 'PENDING', 'BeginTime', None
            job.restarts, job.waits_since = job.restarts + 1, self.clock.wall()

    def reuse(self, job_id):
        job = FakeJob(job_id, {'--hold': None}, Work(), '', self.clock.wall(), is_stranger=True)
        self.jobs[job_id] = job

    def remove(self, job_id):
        if self.jobs[job_id].state in ALIVE:
            self._end(self.jobs[job_id], 'CANCELLED')

    # The plugin uses the rest.

    def _query(self, name, look):
        self.queries.append((name, threading.current_thread() is threading.main_thread()))
        answer = self.answer(name)
        if answer.before:
            self.clock.sleep(answer.before)
        found = look() if answer.is_heard else None
        if answer.after:
            self.clock.sleep(answer.after)
        if answer.is_lost or not answer.is_heard:
            raise NoAnswer(f'{name} gave no answer.')
        return found

    def _about(self, name, refs, describe):
        def look():
            known = (self.jobs[ref.id] for ref in refs if ref.id in self.jobs)
            return {job.id: found for job in known if (found := describe(job))}

        return self._query(name, look)

    def statuses(self, jobs):
        def status(job):
            if job.state == 'PENDING':
                reason = reasons.explain(job.reason)
                return Status(reason, has_run=bool(job.restarts), request=dict(job.options))
            if job.state != 'RUNNING':
                return None
            granted, age = Granted(nodes=1, cpus=job.cpus), int(self._time - job.started)
            return Status(is_running=True, granted=granted, age=age if age < 60 else None)

        return self._about('statuses', [x for x in jobs if x.id not in self.unlisted], status)

    def usage(self, jobs):
        def usage(job):
            size = job.work.memory * job.work.counted_times
            return job.state == 'RUNNING' and Usage(size, size, size, nodes=('n1',))

        return self._about('usage', jobs, usage)

    def ends(self, jobs):
        def end(job):
            return job.ended and read_ends(f'{job.id}|{job.state}')[job.id]

        return self._about('ends', jobs, end)

    def accounting(self, jobs):
        def account(job):
            return job.started and Accounting([Part(('n1',), job.started, job.ended)])

        return self._about('accounting', jobs, account)

    def grants(self, jobs):
        return self._about('grants', jobs, lambda x: x.started and Granted(nodes=1, cpus=x.cpus))

    def cancel(self, job):
        def stop(own):
            self.stopped += [own] if own.state in ALIVE else []
            self.remove(own.id)

        self._about('cancel', [job], stop)

    def cancel_pending(self, jobs):
        def withdraw(job):
            if job.state == 'PENDING':
                self.withdrawn.append(job)
                self.remove(job.id)
            return job.state == 'CANCELLED'

        return set(self._about('cancel_pending', jobs, withdraw))

    def find_kill(self, ending, resolution):
        return kills.find_kill(ending, resolution)

    def confirms_kill(self, job, resource, ending):
        rows = self._about('confirms_kill', [job], lambda own: f'{own.id}|{own.state}')
        return kills.read_verdict(rows.get(job.id, ''), job.id, resource, ending)

    def method(self):
        return AccountingMethod('it counts shared pages twice')

    def measure(self, job, usage, limit):
        found = self._about('measure', [job], lambda x: x.state == 'RUNNING' and x.work.memory)
        return found.get(job.id)

    def view(self):
        return self._query('view', lambda: View('fake', has_other_users=True))

    def submitted_from(self, script, user, name):
        def look():
            return [x.id for x in self.jobs.values() if x.script == script and x.state in ALIVE]

        return self._query('submitted_from', look)

    def strangers(self, jobs):
        def is_stranger(ref):
            return ref.id in self.jobs and self.jobs[ref.id].is_stranger

        return self._query('strangers', lambda: set(filter(is_stranger, jobs)))

    def overlooked(self, jobs):
        return {ref for ref in jobs if ref.id in self.unlisted and self.jobs[ref.id].state in ALIVE}

    def read(self, commands, name=''):
        return self._query('read', lambda: self.from_snapshot(copy.deepcopy(self.facts)))

    def from_snapshot(self, facts):
        return SlurmCluster(facts)


def _time_limit(job):
    return parse_duration(job.options.get('--time', '10m'), 60)
