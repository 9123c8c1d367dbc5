"""Simulate 30 nights of 200 tests, with the advice of `suggest` applied after each night.

The headers, the record's entries, the advice and its file are real. The jobs are simulated: one
is killed if it needs more than it has, and its kernel tells its peak. Some tests fail by chance: a
job of theirs exits with an error, hangs or leaks, at any size.
"""

import json
import math
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from measuring import report

from reframe_envres.commands.advice_text import policy_lines, withdrawn_in
from reframe_envres.history.advice import advise
from reframe_envres.history.entries import entry_of
from reframe_envres.history.migration import upgrade_job
from reframe_envres.history.ranges import KnownRanges, RangeFinder
from reframe_envres.history.second_attempt import doubt
from reframe_envres.history.what_if import WhatIf
from reframe_envres.model.advice import TooTight
from reframe_envres.model.job import Job
from reframe_envres.model.layers import Binding, Layer
from reframe_envres.model.resources import MEMORY, TIME
from reframe_envres.model.selectors import Scope, TestName
from reframe_envres.monitor.kills import lacked_through_us
from reframe_envres.monitor.run import Cause, JobRun, Submission
from reframe_envres.monitor.watchdog import MemoryMonitor
from reframe_envres.policy import advice_file
from reframe_envres.policy.loading import load_policy
from reframe_envres.resolve import resolve
from reframe_envres.schedulers.status import Accounting, JobRef, KernelReading, KillSign, Part

GIB, NIGHTS, TESTS = 1 << 30, 30, 200
KINDS = ('steady', 'noisy', 'growing', 'spiky', 'edited', 'self-sizing', 'flaky')
MISHAPS, MISHAP_RATE = ('error', 'hang', 'leak'), 0.05
# Each has a seed, the percentage of each kind of test, and the noise of a noisy test's memory.
FIRST_MIX = (1, (35, 25, 8, 8, 8, 6, 10), 0.12)
SECOND_MIX = (2, (15, 30, 15, 15, 10, 5, 10), 0.18)  # No rule may be tuned on this one.


@dataclass
class Test:
    name: str
    kind: str
    memory: int  # It asks for this, and for `limit`.
    limit: int
    part: float  # It uses this part of its own request, or of its allocation if it sizes itself.
    seconds: float
    growth: float
    edited_in: int

    @classmethod
    def drawn(cls, index, kind, chance):
        def between(low, high):
            return math.exp(chance.uniform(math.log(low), math.log(high)))

        return cls(
            name=f'T{index}',
            kind=kind,
            memory=GIB * chance.choice((2, 4, 8, 16, 32, 64)),
            limit=3600 * chance.choice((2, 4, 8)),
            part=between(0.05, 0.3) if kind == 'self-sizing' else between(0.02, 0.7),
            seconds=between(60, 3600),
            growth=chance.uniform(1.02, 1.08) if kind == 'growing' else 1,
            edited_in=chance.randrange(1, NIGHTS) if kind == 'edited' else NIGHTS,
        )

    def needs(self, night, chance, noise):
        """Give the memory and the seconds that it needs tonight, at its own request."""
        if night == self.edited_in:
            self.edited_in = None
            self.memory, self.part = 2 * self.memory, self.part * chance.uniform(1, 2)
        spread = noise if self.kind == 'noisy' else 0.01
        part = self.part * self.growth**night * chance.lognormvariate(0, spread)
        if self.kind == 'spiky' and chance.random() < 0.07:
            part *= chance.uniform(2, 4)
        seconds = self.seconds * chance.lognormvariate(0, 1.5 * spread)
        return min(part, 0.95) * self.memory, min(seconds, 0.85 * self.limit)

    def job(self):
        values = {
            'memory': {'size': f'{self.memory // GIB}Gi'},
            'time': {'limit': f'{self.limit}s'},
        }
        return Job(
            Scope('s:p', 'e', test=TestName(self.name, (self.name,))),
            'slurm',
            bindings=tuple(Binding(name, values[name], Layer.TEST) for name in values),
        )


def resolved(job, policy):
    return resolve(job, policy, lambda request: [f'#SBATCH {x.text}' for x in request.lines])


class Site:
    def __init__(self, folder, draws_for_each_job):
        self.sizes, self.records, self.known = Path(folder, 'sizes.yaml'), [], KnownRanges()
        self.sizes.write_text('rules: []\n')
        self.counts, self.draws_for_each_job = Counter(), draws_for_each_job

    def night(self, tests, needs_of, chance):
        policy = load_policy({'include': str(self.sizes), 'rules': [{'portable': True}]})
        self.records.append({'run': {'system': 'site'}, 'nodes': [], 'jobs': []})
        for test in tests:
            memory, seconds = needs = needs_of(test)
            has_mishap = test.kind == 'flaky' and chance.random() < MISHAP_RATE
            mishap = chance.choice(MISHAPS) if has_mishap else None
            again = partial(needs_of, test) if self.draws_for_each_job else partial(tuple, needs)
            has_passed = self.play(test, policy, needs, mishap, again)
            self.counts['mishaps'] += has_mishap
            self.counts['hidden'] += has_mishap and has_passed
            self.counts['lost'] += not has_mishap and not has_passed
            if test.kind != 'flaky':
                self.counts['asked'] += test.memory * seconds
                used = test.memory if test.kind == 'self-sizing' else memory
                self.counts['oracle'] += used * seconds
        withdrawn = withdrawn_in(advice_file.read(self.sizes.read_bytes()))
        lines = policy_lines(advise(self.records, withdrawn=withdrawn), len(self.records))
        self.sizes.write_text('\n'.join(lines))

    def play(self, test, policy, needs, mishap, needs_again):
        """Tell whether the test passes. Without a mishap, it does so at its own request."""
        first = self.run(test, test.job(), policy, needs, mishap)
        has_passed = not mishap and not first.cause.killed_for
        self.record(test, first, policy, has_passed)
        if not (lacked := lacked_through_us(first)):
            return has_passed
        self.counts['reruns'] += 1
        second = self.run(test, test.job()._replace(may_be_lowered=False), policy, needs_again())
        is_confirmed = not second.cause.killed_for and not doubt(lacked, first, second)
        too_tight = TooTight(first.resolution.advice, lacked) if is_confirmed else None
        self.record(test, second, policy, not second.cause.killed_for, too_tight)
        return is_confirmed

    def run(self, test, job, policy, needs, mishap=None):
        """A killed job is charged for its whole time, and a test that shrinks saves nothing."""
        resolution, (memory, seconds) = resolved(job, policy), needs
        size, limit = resolution.memory.size, resolution.allocation.time
        sizes_itself = test.kind == 'self-sizing'
        if test.kind != 'flaky':
            self.counts['reserved'] += (test.memory if sizes_itself else size) * seconds
        self.counts['shrunk'] += sizes_itself and size < test.memory
        if sizes_itself:
            memory, seconds = (x * size / test.memory for x in (memory, seconds))
        memory = math.inf if mishap == 'leak' else memory
        seconds = math.inf if mishap == 'hang' else seconds
        killed_for = MEMORY if memory > size else TIME if seconds > limit else None
        peak, ended = int(min(memory, size)), 1 + min(seconds, limit)

        clock = SimpleNamespace(now=lambda: 1, wall=lambda: 1)
        run = JobRun(test.name, resolution, Submission(), clock)
        monitor = MemoryMonitor(JobRef('1'), None, 10, False, clock)
        run.note_submission('1', (), monitor)
        clock.wall = lambda: ended
        run.note_cause(Cause(KillSign(killed_for), is_confirmed=True) if killed_for else Cause())
        run.note_reframe_is_done(has_surely_ended=True)
        monitor.log.kernel = KernelReading((peak,), True, ((1, peak),))
        monitor.log.accounting = Accounting([Part(('n1',), 1, ended)])
        return run

    def record(self, test, run, policy, has_passed, too_tight=None):
        run.note_result('pass' if has_passed else 'fail', too_tight)
        what_if = WhatIf(test.job(), policy.without_advice(), resolved)
        finder = RangeFinder(what_if, run.resolution, None, self.known)
        entry = entry_of(run, finder.ranges(), finder.unadvised.asked, policy)
        self.records[-1]['jobs'].append(upgrade_job(json.loads(json.dumps(entry)), 10))


def simulate(seed, percentages, noise, count=TESTS, nights=NIGHTS, draws_for_each_job=False):
    """A second attempt needs what its first has needed, unless that is drawn for each job."""
    chance = random.Random(seed)
    kinds = [x for x, share in zip(KINDS, percentages, strict=True) for _ in range(share)]
    tests = [Test.drawn(index, kinds[index * 100 // count], chance) for index in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder, draws_for_each_job)
        for night in range(nights):
            site.night(tests, partial(Test.needs, night=night, chance=chance, noise=noise), chance)
    return site.counts


def main():
    for name, mix in (('the first mix', FIRST_MIX), ('the second mix', SECOND_MIX)):
        counts, cases = simulate(*mix), TESTS * NIGHTS
        saved, possible = (counts['asked'] - counts[x] for x in ('reserved', 'oracle'))
        print(f'{name}: {counts["hidden"]} of {counts["mishaps"]} failures are hidden (target: 0)')
        print(f'{name}: {counts["lost"]} of {cases} results are lost (target: 0)')
        print(f'{name}: {counts["shrunk"]} runs of self-sizing tests had less than they ask for')
        report(f'{name}: reruns over jobs', counts['reruns'] / cases, at_most=0.02)
        report(f"{name}: the saving over an oracle's", saved / possible, at_least=0.7)
        assert not counts['lost'] and not counts['hidden']
        lost = simulate(*mix, draws_for_each_job=True)['lost']
        print(f'{name}: {lost} tests fail if a spike does not come back in the second attempt')


if __name__ == '__main__':
    main()
