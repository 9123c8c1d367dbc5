"""Simulate 30 nights of 200 tests, with the advice of `suggest` applied after each night.

The headers, the record's entries, the advice and its file are real. The jobs are simulated: one
is killed if it needs more than it has, and its kernel tells its peak.
"""

import json
import math
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from measuring import report

from reframe_envres.commands.advice_text import policy_lines, withdrawn_in
from reframe_envres.history.advice import advise
from reframe_envres.history.entries import entry_of
from reframe_envres.history.migration import upgrade
from reframe_envres.history.ranges import KnownRanges, RangeFinder
from reframe_envres.history.what_if import WhatIf
from reframe_envres.model.advice import TooTight
from reframe_envres.model.job import Job
from reframe_envres.model.layers import Binding, Layer
from reframe_envres.model.resources import MEMORY, TIME
from reframe_envres.model.selectors import Scope, TestName
from reframe_envres.monitor.run import Cause, JobRun, Submission
from reframe_envres.monitor.watchdog import MemoryMonitor
from reframe_envres.policy import advice_file
from reframe_envres.policy.loading import load_policy
from reframe_envres.resolve import resolve
from reframe_envres.schedulers.status import Accounting, JobRef, KernelReading, KillSign, Part

GIB, NIGHTS, TESTS = 1 << 30, 30, 200
KINDS = ('steady', 'noisy', 'growing', 'spiky', 'edited', 'self-sizing')
# Each has a seed, the percentage of each kind of test, and the noise of a noisy test's memory.
FIRST_MIX = (1, (45, 25, 8, 8, 8, 6), 0.12)
SECOND_MIX = (2, (25, 30, 15, 15, 10, 5), 0.18)  # No rule may be tuned on this one.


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
    def __init__(self, folder):
        self.sizes, self.records, self.known = Path(folder, 'sizes.yaml'), [], KnownRanges()
        self.sizes.write_text('rules: []\n')
        self.counts = Counter()

    def night(self, needs):
        policy = load_policy({'include': str(self.sizes), 'rules': [{'portable': True}]})
        self.records.append({'nodes': [], 'jobs': []})
        for test, (memory, seconds) in needs:
            advice, killed_for = self.run(test, memory, seconds, policy)
            if killed_for and advice and advice.may_be_at_fault(killed_for):
                too_tight, own = TooTight(advice, killed_for), policy.without_advice()
                killed_for = self.run(test, memory, seconds, own, too_tight)[1]
                self.counts['reruns'] += 1
            self.counts['lost'] += bool(killed_for)  # Every test passes at its own request.
            self.counts['asked'] += test.memory * seconds
            self.counts['oracle'] += (
                test.memory if test.kind == 'self-sizing' else memory
            ) * seconds
        withdrawn = withdrawn_in(advice_file.read(self.sizes.read_bytes()))
        lines = policy_lines(advise(self.records, withdrawn=withdrawn), len(self.records))
        self.sizes.write_text('\n'.join(lines))

    def run(self, test, memory, seconds, policy, too_tight=None):
        """A killed job is charged for its whole time, and a test that shrinks saves nothing."""
        resolution = resolved(test.job(), policy)
        size, limit = resolution.memory.size, resolution.allocation.time
        sizes_itself = test.kind == 'self-sizing'
        self.counts['reserved'] += (test.memory if sizes_itself else size) * seconds
        self.counts['shrunk'] += sizes_itself and size < test.memory
        if sizes_itself:
            memory, seconds = (x * size / test.memory for x in (memory, seconds))
        killed_for = MEMORY if memory > size else TIME if seconds > limit else None
        peak, ended = int(min(memory, size)), 1 + min(seconds, limit)

        clock = SimpleNamespace(now=lambda: 1, wall=lambda: 1)
        run = JobRun(test.name, resolution, Submission(), clock)
        monitor = MemoryMonitor(JobRef('1'), None, 10, False, None, clock)
        run.note_submission('1', (), monitor)
        clock.wall = lambda: ended
        run.note_cause(Cause(KillSign(killed_for), is_confirmed=True) if killed_for else Cause())
        run.note_reframe_is_done(has_surely_ended=True)
        run.note_result('fail' if killed_for else 'pass', None if killed_for else too_tight)
        monitor.log.kernel = KernelReading((peak,), True, ((1, peak),))
        monitor.log.accounting = Accounting([Part(('n1',), 1, ended)])
        what_if = WhatIf(test.job(), policy.without_advice(), resolved)
        finder = RangeFinder(what_if, resolution, None, self.known)
        entry = entry_of(run, finder.ranges(), finder.unadvised.asked, policy)
        self.records[-1]['jobs'].append(upgrade(json.loads(json.dumps(entry)), 10))
        return resolution.advice, killed_for


def simulate(seed, percentages, noise, count=TESTS, nights=NIGHTS):
    chance = random.Random(seed)
    kinds = [x for x, share in zip(KINDS, percentages, strict=True) for _ in range(share)]
    tests = [Test.drawn(index, kinds[index * 100 // count], chance) for index in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        for night in range(nights):
            site.night([(test, test.needs(night, chance, noise)) for test in tests])
    return site.counts


def main():
    for name, mix in (('the first mix', FIRST_MIX), ('the second mix', SECOND_MIX)):
        counts, cases = simulate(*mix), TESTS * NIGHTS
        saved, possible = (counts['asked'] - counts[x] for x in ('reserved', 'oracle'))
        print(f'{name}: {counts["lost"]} of {cases} results are lost (target: 0)')
        print(f'{name}: {counts["shrunk"]} runs of self-sizing tests had less than they ask for')
        report(f'{name}: reruns over jobs', counts['reruns'] / cases, at_most=0.02)
        report(f"{name}: the saving over an oracle's", saved / possible, at_least=0.7)
        assert not counts['lost']


if __name__ == '__main__':
    main()
