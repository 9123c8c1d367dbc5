"""Seeded nights with failed and slow queries, requeues, changed limits and signals.

NIGHTS is how many to play. A seed always gives the same night, down to the order of its threads.
"""

import json
import math
import os
import random
from collections import Counter
from contextlib import closing

import pytest
from support.clock import SteppedClock
from support.effort import tries
from support.fake import ALIVE, Answer
from support.night import Night

from reframe_envres.model.units import MIB

NIGHTS = int(os.environ.get('NIGHTS', tries(300)))
QUOTA, NEVER_STARTS, ANY, MAX = 6, 60, 400, 400
TIME_TO_CONFIRM = 100
CALM_AFTER = 300  # From this second on, the scheduler answers every query.


def random_policy(chance, folder):
    rule, policy = {}, {}
    if chance.random() < 0.2:
        return {}
    if chance.random() < 0.6:
        rule['give_up'] = chance.choice([{'never_starts': f'{NEVER_STARTS}s'}, {'any': f'{ANY}s'}])
    if chance.random() < 0.6:
        rule |= {'portable': True, 'memory_oversubscription': True}
    if chance.random() < 0.7:
        shared = {'shared': str(folder / 'quota')} if chance.random() < 0.25 else {}
        policy['quotas'] = {'capacity': {'cpus': QUOTA}, **shared}
    if chance.random() < 0.5:
        policy['record'] = {'path': str(folder / 'run.json')}
    return policy | {'rules': [rule] if rule else []}


class RandomNight(Night):
    def __init__(self, seed, clock, folder):
        self.chance = chance = random.Random(seed)
        self.policy = random_policy(chance, folder)
        self.rule = next(iter(self.policy.get('rules', ())), {})
        sizes = {'max_jobs': chance.choice([2, 5, 20]), 'cpus': chance.choice([4, 16])}
        super().__init__(clock, folder, self.policy, has_accounts=chance.random() < 0.5, **sizes)
        for number in range(chance.randint(3, 9)):
            self._add_case(f'T{number}')
        self.trouble, self.calm_at = chance.choice([0, 0.1, 0.5]), clock.now() + CALM_AFTER
        self.scheduler.answer = self._answer
        self.at(chance.choice([30, 70, 500]), self._raise_the_limit)
        if chance.random() < 0.25:
            self.at(chance.randrange(200), self.signal)
        self.after_each_poll = self.check_quota

    def _add_case(self, name):
        chance, is_watched = self.chance, 'portable' in self.rule
        case = self.add(
            name,
            options=('-p small', '-t 31') if chance.random() < 0.2 else (),
            cpus=chance.choice([1, 2, 4]),
            memory={'size': '100Mi', 'max': f'{MAX}Mi'} if is_watched else None,
            seconds=chance.choice([1, 10, 60]),
            counted_times=chance.choice([1, 1, 4]),
        )
        case.work = case.work._replace(memory=chance.choice([50, 300, MAX, 500]) * MIB)
        case.times_out = chance.random() < 0.04
        if chance.random() < 0.3:
            self.at(chance.randrange(100), lambda: self._requeue(case))
        if chance.random() < 0.1 and not self.has_accounts:
            self.at(chance.randrange(60), lambda: setattr(case, 'is_missed', True))

    def _requeue(self, case):
        if case.submissions:
            self.scheduler.requeue(case.fake.id)

    def _raise_the_limit(self):
        self.scheduler.facts['partitions']['small']['max_time'] = 3600

    def _answer(self, query):
        chance = self.chance
        if self.clock.now() > self.calm_at or chance.random() >= self.trouble:
            return Answer()
        before, after = chance.choices([0, 0.5, 4, 20], k=2)
        return Answer(before, after, is_lost=chance.random() < 0.4, is_heard=chance.random() < 0.8)

    def check_quota(self):
        """The scheduler never holds more than the quota, and the quota counts no job twice."""
        if not self.run.claims:
            return
        alive = [job for job in self.scheduler.jobs.values() if job.state in ALIVE]
        (account,) = self.run.claims.admission.accounts.values()
        assert sum(job.cpus for job in alive) <= account.in_use.cpus <= QUOTA
        # A job may count from its test's start until a listing has shown its end.
        recently = self.clock.wall() - (CALM_AFTER if self.trouble else 0) - TIME_TO_CONFIRM
        started = [case for case in self.cases.values() if case.state != 'ready_run']
        counted = [c for c in started if not c.result or (c.fake.ended or math.inf) > recently]
        assert account.in_use.jobs <= len(counted)


def check_that_no_job_is_cancelled_without_cause(night):
    give_up = night.rule.get('give_up', {})
    for job in night.scheduler.stopped:
        assert 'portable' in night.rule and job.work.memory > MAX * MIB
    for job in night.scheduler.withdrawn:
        if 'never_starts' in give_up:
            assert job.blocked_for >= NEVER_STARTS - 1
        else:
            assert 'any' in give_up and job.ended - job.waits_since >= ANY - 1


def check_that_no_job_is_lost(night):
    scheduler = night.scheduler
    for case in night.cases.values():
        assert len(case.submissions) == 1 or (case.result, case.submissions) == ('abort', [])
        if case.result == 'abort' or case.times_out or case.is_missed:
            continue
        if case.fake in scheduler.withdrawn:
            assert case.error.startswith(('never-starts', 'waited-too-long')), case.error
        elif case.fake in scheduler.stopped or case.error.startswith('out-of-memory'):
            # Such a job may end by itself while we stop it. It was above its limit all the same.
            assert case.work.memory > MAX * MIB and 'the watchdog stopped' in case.error
        else:
            assert (case.result, case.fake.state) == ('pass', 'COMPLETED'), case.error


def check_that_the_record_has_each_job_once(night):
    record = json.loads((night.folder / 'run.json').read_text())
    recorded = Counter((job['test'], job['id'], job['outcome']['result']) for job in record['jobs'])
    assert set(recorded.values()) <= {1}
    for name, case in night.cases.items():
        assert not case.submissions or (name, case.job.jobid, case.result) in recorded


def play(seed, folder):
    with closing(SteppedClock(seed)) as clock:
        return RandomNight(seed, clock, folder).play(poll_every=3)


@pytest.mark.parametrize('seed', range(NIGHTS))
def test_no_job_is_lost_cancelled_without_cause_or_counted_twice(seed, tmp_path):
    night = play(seed, tmp_path)
    check_that_no_job_is_cancelled_without_cause(night)
    check_that_no_job_is_lost(night)
    if 'record' in night.policy:
        check_that_the_record_has_each_job_once(night)
    # ReFrame's thread only ever reads the cluster, to explain a submission that has failed.
    assert {name for name, is_main in night.scheduler.queries if is_main} <= {'read'}


def test_a_seed_always_gives_the_same_night(tmp_path_factory):
    first, second = (play(3, tmp_path_factory.mktemp('night')) for _ in range(2))
    assert first.scheduler.queries == second.scheduler.queries != []
    assert (first.results, first.seconds) == (second.results, second.seconds)
