"""Play the nights of one case. Headers and limits are real, and what the job uses is made up."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

from reframe_envres.commands.advice_text import policy_lines, withdrawn_in
from reframe_envres.history.advice import advise
from reframe_envres.history.cautions import look_at
from reframe_envres.history.entries import entry_of
from reframe_envres.history.migration import upgrade_job
from reframe_envres.history.weighing import Wishes
from reframe_envres.model.advice import TooTight
from reframe_envres.model.resolution import Enforcer
from reframe_envres.model.resources import Resource
from reframe_envres.monitor.run import Cause, JobRun, Submission
from reframe_envres.monitor.watchdog import MemoryMonitor
from reframe_envres.policy import advice_file
from reframe_envres.policy.loading import load_policy
from reframe_envres.schedulers.status import (
    Accounting,
    AccountingMethod,
    JobRef,
    KillSign,
    MemoryTotals,
    Part,
    Usage,
)

from .inprocess import script

MIB, GIB, START = 1 << 20, 1 << 30, 1_800_000_000
BIG = {'extra_resources': {'memory': {'size': '40Gi'}}, 'test': {'time_limit': '2h'}}
PSS = AccountingMethod('it is exact', may_overcount=False, interval=1)

RUN = {'system': 'site', 'state': 'finished'}


class Site:
    def __init__(self, rules=(), is_build=False, **case):
        self.is_build = is_build
        self.rules, self.case, self.records = [{'portable': True}, *rules], {**BIG, **case}, []
        self.text = 'rules: []'

    def job(self, **more):
        with tempfile.NamedTemporaryFile('w', suffix='.yaml') as file:
            file.write(self.text)
            file.flush()
            given = {'include': file.name, 'rules': self.rules}
            self.policy = load_policy(given)
            return script(policy=given, **self.case, **more)

    def night(self, peak=300 * MIB, elapsed=60, died=None, result=None, method=PSS, **seen):
        job, now = self.job(find_ranges=True, build=self.is_build), [START]
        if not job.ranges:
            return None
        clock = SimpleNamespace(now=lambda: now[0], wall=lambda: now[0])
        run = JobRun('Probe', job.resolution, Submission(), clock)
        memory = MemoryMonitor(JobRef('1'), None, 1, False, clock)
        run.note_submission('1', (), memory)
        for age in seen.get('at', range(1, elapsed, max(1, elapsed // 50))):
            totals = seen.get('totals', MemoryTotals(peak, peak))
            memory.take(Usage(peak, peak, totals=totals, polled_at=START + age), method, 0)
        now[0] = START + elapsed + 1
        cause = Cause(KillSign(Resource(died)), is_confirmed=True) if died else Cause()
        limits = job.resolution.memory
        if died == 'memory' and limits.enforced_by is Enforcer.WATCHDOG and peak > limits.hard:
            cause = cause._replace(stopped_at=peak)
        run.note_cause(cause)
        run.note_reframe_is_done(has_surely_ended=True)
        run.note_result(
            result or ('fail' if died else 'pass'), seen.get('too_tight'), seen.get('excuse')
        )
        memory.log.kernel = seen.get('kernel')
        memory.log.method = method
        memory.log.accounting = Accounting([Part(('n1',), START, START + elapsed)])
        with tempfile.TemporaryDirectory() as folder:
            for name, text in {'job.sh': job.text, **seen.get('files', {})}.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_text(text)
            resize = self.policy.settings_for(job.resolution.job.scope).resize
            cautions = look_at(job.resolution, Path(folder, 'job.sh'), 'logs' in seen, resize)
        entry = entry_of(run, job.ranges, job.own_request, self.policy, cautions)
        entry = upgrade_job(json.loads(json.dumps(entry)), 1)
        self.records.append({'run': RUN, 'nodes': [], 'jobs': [entry]})
        return entry

    def is_killed_and_runs_again(self, **second):
        """Play a kill at the advised memory, and the second attempt that follows."""
        advice = self.job().resolution.advice
        first = self.night(peak=int(advice.advised['memory']), died='memory')
        self.text = 'rules: []'
        self.night(too_tight=TooTight(advice, Resource('memory')), **second)
        self.records[-2:] = [{'run': RUN, 'nodes': [], 'jobs': [first, *self.records[-1]['jobs']]}]

    def suggest(self, kept=0, **wishes):
        """The older records are gone if only so many are `kept`."""
        earlier = withdrawn_in(advice_file.read(self.text.encode()))
        (self.advice,) = advise(self.records[-kept:], Wishes(**wishes), earlier)
        self.text = '\n'.join(policy_lines([self.advice], 1))
        return {change.binding: change.value for change in self.advice.changes.values()}


def advice_after(rules=(), case=(), **night):
    site = Site(rules, **dict(case))
    site.night(**night)
    return site.suggest(), site
