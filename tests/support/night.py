"""Play a whole run on the fake scheduler. We play ReFrame, and all of the plugin is real.

The player does what ReFrame's asynchronous policy does, and calls the plugin where its patches
would. tests/reframe checks those patches on ReFrame itself.
"""

import json
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from types import MappingProxyType, SimpleNamespace
from unittest import mock

from reframe.core.exceptions import ReframeError, SanityError, SkipTestError, SpawnedProcessTimeout
from reframe.core.schedulers.slurm import SlurmJobScheduler

from reframe_envres.model.allocation import Charge
from reframe_envres.plugin import slots, stages
from reframe_envres.plugin.reruns import Reruns
from reframe_envres.plugin.run import Run
from reframe_envres.plugin.session import Session
from reframe_envres.policy.loading import load_policy
from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.slurm import scheduler as slurm

from .fake import ALIVE, FakeScheduler, Work
from .inprocess import script

PARTITION = 'site:part'
LONGEST_NIGHT = 3 * 3600


@cache
def _resolution(request):
    outcome = script(**json.loads(request))
    assert not outcome.error, outcome.error
    return outcome.resolution


class Case:
    """This is one test with its job. It stands for ReFrame's task, its case and its test."""

    build_job, local, tags, deps, hashcode, stagedir = None, False, (), (), '0', ''
    extra_resources = MappingProxyType({})
    current_environ = SimpleNamespace(name='env')

    def __init__(self, night, name, resolution, work):
        self.check, self.resolution, self.work = self, resolution, work
        self.display_name = self.unique_name = name
        self.current_partition = SimpleNamespace(
            fullname=PARTITION, max_jobs=night.max_jobs, features=(), scheduler=SlurmJobScheduler
        )
        self.testcase, self.partition, self.environ = (
            self,
            self.current_partition,
            self.current_environ,
        )
        self.exc_info = self.failed_stage = None
        self.failed = False
        self.job = _Job(
            workdir=night.folder,
            script_filename=f'{name}.sh',
            stdout=f'{name}.out',
            stderr=f'{name}.err',
            scheduler=SimpleNamespace(is_local=False),
            max_pending_time=None,
            num_tasks=1,
            jobid=None,
            exitcode=None,
        )
        self.state, self._timestamps = 'ready_run', {'run_start': 0}
        self.result, self.error, self.submissions = None, '', []
        self.times_out = False  # The scheduler takes its job, but sbatch never says so.
        self.is_missed = False  # ReFrame takes a failed squeue for the end of its job.

    def __iter__(self):
        return iter((self, self.partition, self.environ))

    def is_performance_check(self):
        return False

    is_fixture = is_performance_check

    @property
    def fake(self):
        (job,) = self.submissions
        return job


class _Job(SimpleNamespace):
    _state = None

    @property
    def state(self):
        return self._state


class Night:
    def __init__(self, clock, folder, policy=None, max_jobs=8, cpus=8, has_accounts=True):
        self.clock, self.folder, self.max_jobs = clock, folder, max_jobs
        self.has_accounts = has_accounts  # Without them, ReFrame uses its squeue backend.
        self.scheduler, self.cases, self.said = FakeScheduler(clock, cpus), {}, []
        self._rules = {'rules': (policy or {}).get('rules', [])}
        self.session = Session(load_policy(policy or {}), clock=clock)
        self.events = []  # Each is a second of the run, and what is to happen then.
        self.after_each_poll = lambda: None
        self._is_signalled = False
        self._slots = SimpleNamespace(
            _max_jobs={PARTITION: max_jobs},
            _partition_tasks={PARTITION: set()},
            sched_options=[],
            skip_sanity_check=False,
            skip_performance_check=False,
        )

    def add(self, name, options=(), cpus=1, memory=None, **work):
        request = {'job_options': options, 'test': {'num_cpus_per_task': cpus}}
        request |= {'extra_resources': {'memory': memory} if memory else {}, 'policy': self._rules}
        resolution = _resolution(json.dumps(request))
        if quotas := self.session.policy.quotas:
            share = quotas.share_for(resolution.job.scope)
            resolution = resolution._replace(charge=Charge(share, resolution.allocation.most))
        self.cases[name] = case = Case(self, name, resolution, Work(**work))
        return case

    def at(self, second, event):
        self.events = sorted([*self.events, (second, event)], key=lambda entry: entry[0])

    def signal(self):
        self._is_signalled = True

    @property
    def results(self):
        return {name: case.result for name, case in self.cases.items()}

    def play(self, poll_every=2):
        started = self.clock.now()
        with self._surroundings():
            runner = SimpleNamespace(max_retries=0, policy=self._slots)
            self.run = Run(self.session, runner, list(self.cases.values()))
            self._parts = self.run, Reruns(self.run, self._slots)
            with suppress(KeyboardInterrupt), self.run.opened():
                while left := [case for case in self.cases.values() if not case.result]:
                    self.seconds = self.clock.now() - started
                    assert self.seconds < LONGEST_NIGHT, [case.display_name for case in left]
                    while self.events and self.events[0][0] <= self.seconds:
                        self.events.pop(0)[1]()
                    if self._is_signalled:
                        self._abort(left)
                        raise KeyboardInterrupt
                    self._advance(left)
                    self.after_each_poll()
                    self.clock.sleep(poll_every)
        return self

    @contextmanager
    def _surroundings(self):
        fake = slurm.SLURM._replace(control=lambda _: self.scheduler, clusters=self.scheduler)
        say = self.said.append
        logger = SimpleNamespace(info=say, warning=lambda text: say(f'WARNING: {text}'), debug=say)
        replaced = {
            'reframe_envres.schedulers.slurm.scheduler.SLURM': fake,
            'reframe_envres.plugin.run.runtime': lambda: SimpleNamespace(
                current_run=0, system=SimpleNamespace(name='site')
            ),
            'reframe_envres.plugin.run.getlogger': lambda: logger,
            'reframe_envres.plugin.session.getlogger': lambda: logger,
            # These two only save time.
            'reframe_envres.history.files.SHORTEST_PAUSE': 30,
            'os.fsync': lambda file: None,
        }
        with ExitStack() as stack:
            stack.callback(scheduler_named.cache_clear)
            for name, value in replaced.items():
                stack.enter_context(mock.patch(name, value))
            scheduler_named.cache_clear()
            yield

    def _advance(self, cases):
        for case in cases:
            if case.state == 'ready_run':
                slots.advance_ready(self.run, self._start, self._slots, case)
            else:
                slots.advance_submitted(self.run, self._poll, self._slots, case)

    def _start(self, slots, case):
        occupants = slots._partition_tasks[PARTITION]
        if len(occupants) >= slots._max_jobs[PARTITION]:
            return 0

        def run():
            self.run.take(case, case.job, case.resolution, None, None)
            stages._submit(self.run, lambda _: self._sbatch(case), case.job)

        case.state = 'running'
        occupants.add(case)
        self._stage(case, run)
        return 1

    def _sbatch(self, case):
        options = {directive.name: directive.value for directive in case.resolution.directives}
        path = str(self.folder.resolve() / case.job.script_filename)
        case.submissions.append(self.scheduler.submit(options, case.work, path))
        if case.times_out:
            raise SpawnedProcessTimeout(['sbatch'], '', '', 60)
        case.job.jobid = case.fake.id

    def _poll(self, slots, case):
        def run_complete():
            return self._has_finished(case)

        def run_wait():
            pass

        def sanity():
            if self.scheduler.jobs[case.fake.id].state != 'COMPLETED':
                raise SanityError('its output is incomplete')

        if not self._stage(case, run_complete):
            return 0
        for stage in (run_wait, sanity):
            if not case.result:
                self._stage(case, stage)
        if not case.result:
            self._conclude(case, 'pass')
        return 1

    def _has_finished(self, case):
        job, fake = case.job, self.scheduler.jobs[case.fake.id]
        if fake.started:
            (self.folder / job.stdout).touch()
            if fake.work.errors:
                (self.folder / job.stderr).write_text(fake.work.errors)
        if self.has_accounts:
            job._state, job.exitcode = fake.state, None if fake.state in ALIVE else 0
        else:
            job._state = fake.state if fake.state in ALIVE and not case.is_missed else 'COMPLETED'
        return stages._finished(self.run, lambda *_: job.state not in ALIVE, None, job)

    def _stage(self, case, function):
        try:
            return stages._run_stage(*self._parts, lambda _, call: call(), case, function)
        except ReframeError as error:
            case.error, case.exc_info = str(error), (type(error), error, None)
            self._conclude(case, 'skip' if isinstance(error, SkipTestError) else 'fail')
            return False

    def _conclude(self, case, result):
        case.state, case.result = 'done', result
        self._slots._partition_tasks[PARTITION].discard(case)
        self.run.note_result(case)

    def _abort(self, cases):
        def cancel_and_wait(case):
            if case.job.jobid:
                self.scheduler.remove(case.job.jobid)
                for _ in range(60):
                    if self._has_finished(case):
                        return
                    self.clock.sleep(1)
                raise AssertionError(f'{case.display_name} does not end on a signal')

        for case in cases:
            stages._abort(*self._parts, cancel_and_wait, case)
            self._conclude(case, 'abort')
