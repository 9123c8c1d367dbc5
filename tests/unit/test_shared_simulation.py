"""Runs that share a folder, with kills, failures and delays at every step. Nothing is real here."""

import contextlib
import itertools
import json
import random
from dataclasses import dataclass

import pytest

from reframe_envres.model.allocation import Charge
from reframe_envres.model.resources import Amounts
from reframe_envres.policy.loading import load_policy
from reframe_envres.quota import shared
from reframe_envres.quota.admission import Admission, Claim
from reframe_envres.quota.folder import FolderError
from reframe_envres.quota.ledger import LATE_SUBMISSION, Liveness, LookupResult, new_ledger
from reframe_envres.quota.sweeping import Observer, sweep

QUOTAS = load_policy(
    {
        'quotas': {
            'capacity': {'gpus': 8},
            'pools': [{'name': 'a', 'deserved': {'gpus': 2}, 'max': {'gpus': 5}}, {'weight': 1}],
        }
    }
).quotas
TIME_LIMIT = 40


class Killed(BaseException):
    pass


@dataclass
class Job:
    charge: Charge
    script: str
    appears: float
    ends: float


class World:
    def __init__(self, seed, trouble=1.0):
        self.chance, self.trouble, self.now = random.Random(seed), trouble, 0.0
        self.text, self.living, self.jobs, self.runs = json.dumps(new_ledger()), set(), {}, []
        self.kills = self.fullest = 0

    def happens(self, probability):
        return self.chance.random() < probability * self.trouble

    def maybe_kill(self, probability):
        if self.happens(probability):
            raise Killed

    def wait(self, seconds):
        """The load only rises when a job appears."""
        for start in [job.appears for job in self.jobs.values() if job.appears >= self.now]:
            if start <= self.now + seconds:
                there = [
                    job.charge for job in self.jobs.values() if job.appears <= start < job.ends
                ]
                self.fullest = max(self.fullest, sum(charge.amounts.gpus for charge in there))
                assert self.fullest <= 8
                assert sum(c.amounts.gpus for c in there if c.share.name == 'a') <= 5
        self.now += seconds

    def step(self):
        if idle := [run for run in self.runs if not run.is_busy and not run.is_over]:
            self.chance.choice(idle).step()
        self.wait(self.chance.expovariate(2))

    def observer(self, user, system):
        offset = 1e6 * system  # No two hosts agree on the time.

        def ask(jobs, known):
            self.maybe_kill(0.002)
            answers = [None if self.happens(0.3) else see(job, known) for job in jobs]
            for _ in range(self.chance.randrange(8)):  # The others go on meanwhile.
                self.step()
            return answers

        def see(wanted, known):
            if wanted['user'] != user:
                return LookupResult(Liveness.HIDDEN)
            if wanted['id']:
                return LookupResult(
                    Liveness.LIVES if self.jobs[wanted['id']].ends > self.now else Liveness.ENDED
                )
            own = [(key, job) for key, job in self.jobs.items() if job.script == wanted['script']]
            is_here = wanted['system'] == str(system)
            if is_here and any(job.appears > self.now for _, job in own):
                return LookupResult(Liveness.LIVES)
            found = [key for key, job in own if job.appears <= self.now < job.ends]
            if found and found[0] not in known:
                return LookupResult(Liveness.LIVES, found[0])
            return LookupResult(Liveness.NEVER_SUBMITTED if is_here else Liveness.NOT_LISTED)

        return Observer(user, 'host', 1, str(system), lambda: self.now + offset, ask)


class FakeFolder:
    def __init__(self, world):
        self.world, self.run = world, None

    @contextlib.contextmanager
    def ledger(self):
        world = self.world
        ledger = json.loads(world.text)
        yield ledger
        world.maybe_kill(0.0007)  # It holds the lock here.
        if self.run and world.happens(0.05):
            raise FolderError('the disk is full')
        world.text = json.dumps(ledger)
        world.maybe_kill(0.0007)

    def create(self):
        pass

    def enter(self, run):
        self.world.living.add(run)
        self.run = run
        return True

    def leave(self):
        self.world.living.discard(self.run)
        self.run = None

    def is_alive(self, run):
        return run in self.world.living

    def has_other_runs(self, known):
        return bool(self.world.living - set(known))


class Run:
    _scripts = itertools.count()

    def __init__(self, world, charges):
        self.world, self.folder, self.charges = world, FakeFolder(world), list(charges)
        self.observer = world.observer(world.chance.choice('uuv'), world.chance.randrange(2))
        self.admission, self.held, self.flying = None, [], {}
        self.is_busy = self.is_over = self.was_killed = False
        self.asleep_until, self.submitted = 0, 0
        world.runs.append(self)

    def step(self):
        self.is_busy = True
        try:
            if self.world.now >= self.asleep_until:
                self._step()
        except Killed:
            self.folder.leave()
            self.is_over = self.was_killed = True
        except FolderError:  # The folder has failed at the run's start.
            self.folder.leave()
        self.is_busy = False

    def _step(self):
        world = self.world
        if not self.admission:
            self.admission = shared.SharedAdmission(QUOTAS, self.folder, self.observer)
        if world.happens(0.003):
            self.asleep_until = world.now + world.chance.uniform(0, 200)
        for _ in range(min(len(self.charges), world.chance.choice([0, 1, 40]))):
            self.held.append(Claim(self.charges.pop()))
            self.admission.request(self.held[-1])
        for claim in [claim for claim in self.held if claim.admitted][:1]:
            self._submit(claim)
        for claim in [claim for claim, job in self.flying.items() if job.ends <= world.now]:
            del self.flying[claim]
            self.admission.release(claim)
        self.admission.look()
        if not (self.charges or self.held or self.flying):
            self.admission.close()
            self.is_over = True

    def _submit(self, claim):
        world, observer, script = self.world, self.observer, str(next(self._scripts))
        where = {'scheduler': 's', 'cluster': 'c', 'user': observer.user, 'system': observer.system}
        where |= {'script': script, 'id': None, 'seconds': TIME_LIMIT}
        if not self.admission.begin(claim, where):
            return
        world.maybe_kill(0.01)
        is_late = world.happens(0.015)  # Its submit command outlives it.
        appears = world.now + is_late * world.chance.uniform(0, LATE_SUBMISSION - 1)
        job = Job(claim.charge, script, appears, appears + world.chance.uniform(1, TIME_LIMIT))
        world.jobs[script] = self.flying[claim] = job
        self.held.remove(claim)
        self.submitted += 1
        if is_late:
            raise Killed
        self.admission.submitted(claim, script)


def charges(chance, count):
    pools = QUOTAS.shares[:2]
    return [
        Charge(chance.choice(pools), Amounts(1, chance.randint(1, 4), 0, 1, 1))
        for _ in range(count)
    ]


@pytest.mark.parametrize('seed', [*range(12), 199])
def test_no_overrun_no_leak_and_no_starved_run(seed):
    world = World(seed)
    sizes = [world.chance.choice([3, 8, 45]) for _ in range(5)]
    runs = [Run(world, charges(world.chance, size)) for size in sizes]
    while not all(run.is_over for run in runs):
        assert world.now < 20_000
        world.step()
    assert all(run.was_killed or run.submitted == n for run, n in zip(runs, sizes, strict=True))
    assert world.fullest >= 7 or all(run.was_killed or run.submitted < 9 for run in runs)

    world.trouble, last = 0, world.observer('w', 2)
    for _ in range(2):
        world.wait(TIME_LIMIT + LATE_SUBMISSION)
        sweep(FakeFolder(world), last)
    assert json.loads(world.text)['runs'] == {}


@pytest.mark.parametrize('seed', range(5))
def test_the_order_is_that_of_one_run(seed):
    world = World(seed, trouble=0)
    runs = [
        shared.SharedAdmission(QUOTAS, FakeFolder(world), world.observer('u', 0)) for _ in 'abc'
    ]
    alone, twins = Admission(QUOTAS), {}
    wanted = charges(world.chance, 60)
    while wanted or twins:
        if wanted and world.chance.random() < 0.7:
            claim, twin, run = Claim(wanted[-1]), Claim(wanted.pop()), world.chance.choice(runs)
            twins[claim] = twin, run
            alone.request(claim)
            run.request(twin)
        elif admitted := [claim for claim in twins if claim.admitted]:
            twin, run = twins.pop(claim := world.chance.choice(admitted))
            alone.release(claim)
            run.release(twin)
        world.wait(1)
        for run in runs:
            run.look()
        assert [claim.admitted for claim in twins] == [twin.admitted for twin, _ in twins.values()]
