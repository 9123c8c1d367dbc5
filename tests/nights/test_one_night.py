"""Waiting, giving up, the watchdog, the quota and the record, together on the fake scheduler."""

import json

import jsonschema
import pytest
from support.fake import Answer
from support.night import Night

from reframe_envres.history.loading import schema
from reframe_envres.model.units import MIB

TOO_LONG = ('-p small', '-t 31')
GIVE_UP = {'rules': [{'give_up': {'never_starts': '10m'}}]}
WATCHDOG = {'rules': [{'portable': True, 'memory_oversubscription': True}]}
BURST = {'size': '100Mi', 'max': '400Mi'}
TWO_CPUS = {'quotas': {'capacity': {'cpus': 2}}}


@pytest.fixture
def night_with(clock, tmp_path):
    return lambda policy=None, **more: Night(clock, tmp_path, policy, **more)


def lines(night, words):
    return [line for line in night.said if words in line]


def overlap(first, second):
    return first.fake.started < second.fake.ended and second.fake.started < first.fake.ended


def raise_the_limit(night):
    night.scheduler.facts['partitions']['small']['max_time'] = 3600


def test_a_healthy_night_says_nothing_and_changes_nothing(night_with):
    night = night_with(cpus=2)
    for name in 'ABCD':
        night.add(name)
    assert set(night.play().results.values()) == {'pass'}
    assert night.said == []
    assert {name for name, _ in night.scheduler.queries} == {'statuses'}


def test_with_no_policy_a_blocked_job_is_explained_and_runs_hours_later(night_with):
    night = night_with()
    night.add('Long', TOO_LONG)
    night.at(7200, lambda: raise_the_limit(night))
    assert night.play(poll_every=10).results == {'Long': 'pass'}
    (line,) = lines(night, 'Long on site:part+env')
    assert 'allows 30m (MaxTime)' in line and 'give_up' in line


def test_give_up_ends_the_wait_soon_after_its_time_and_frees_the_quota(night_with):
    night = night_with(GIVE_UP | TWO_CPUS)
    long, behind = night.add('Long', TOO_LONG, cpus=2), night.add('Behind', cpus=2)
    assert night.play(poll_every=10).results == {'Long': 'fail', 'Behind': 'pass'}
    assert 'never-starts: Long on' in long.error
    assert 600 <= long.fake.blocked_for <= 640
    assert behind.fake.waits_since >= long.fake.ended


def test_a_limit_that_is_raised_just_in_time_saves_the_job(night_with):
    night = night_with(GIVE_UP)
    night.add('Long', TOO_LONG)
    night.at(590, lambda: raise_the_limit(night))
    assert night.play(poll_every=10).results == {'Long': 'pass'}


def test_a_job_that_is_held_during_our_last_reading_is_not_cancelled(night_with):
    """The reading still shows that it cannot start. Only a last listing shows the new reason."""
    night = night_with(GIVE_UP)
    long = night.add('Long', TOO_LONG)

    def hold_during_the_reading(query):
        if query == 'read' and long.fake.blocked_for > 605:
            long.fake.options['--hold'] = None
            return Answer(after=1.5)
        return Answer()

    def release():
        raise_the_limit(night)
        night.scheduler.answer = lambda query: Answer()
        del long.fake.options['--hold']

    night.scheduler.answer = hold_during_the_reading
    night.at(900, release)
    assert night.play(poll_every=10).results == {'Long': 'pass'}


def test_a_cancellation_whose_answer_is_lost_still_names_its_reason(night_with):
    night = night_with(GIVE_UP)
    night.scheduler.answer = lambda query: Answer(after=20, is_lost=query == 'cancel_pending')
    long = night.add('Long', TOO_LONG)
    night.play(poll_every=10)
    assert 'never-starts: Long on' in long.error


def test_a_scheduler_that_never_answers_us_costs_no_result(night_with):
    night = night_with(GIVE_UP | WATCHDOG, cpus=1)
    night.scheduler.answer = lambda query: Answer(before=20, is_lost=True)
    night.add('First', memory=BURST, seconds=200)
    night.add('Second')
    assert set(night.play().results.values()) == {'pass'}
    assert len(lines(night, 'not-measured')) == 1
    assert len(lines(night, 'fails to answer')) == 1


@pytest.mark.parametrize(
    ('used', 'counted_times', 'result'), [(300, 1, 'pass'), (300, 5, 'pass'), (401, 1, 'fail')]
)
def test_the_watchdog_stops_only_a_job_that_is_really_above_its_max(
    night_with, used, counted_times, result
):
    night = night_with(WATCHDOG)
    case = night.add('T', memory=BURST, seconds=120, counted_times=counted_times)
    case.work = case.work._replace(memory=used * MIB)
    assert night.play().results == {'T': result}
    assert ('above its hard limit of 400 MiB' in case.error) == (result == 'fail')


@pytest.mark.parametrize(
    ('is_heard', 'words'), [(True, 'the watchdog stopped job'), (False, 'unenforced-limit')]
)
def test_a_stop_that_gets_no_answer_is_told_as_what_came_of_it(night_with, is_heard, words):
    night = night_with(WATCHDOG)
    unanswered = Answer(is_lost=True, is_heard=is_heard)
    night.scheduler.answer = lambda query: unanswered if query == 'cancel' else Answer()
    case = night.add('T', memory=BURST, seconds=60)
    case.work = case.work._replace(memory=500 * MIB)
    assert night.play().results == {'T': 'fail' if is_heard else 'pass'}
    (told,) = filter(None, (case.error, *night.said))
    assert words in told


def test_a_requeued_job_is_watched_again(night_with):
    night = night_with(WATCHDOG)
    case = night.add('T', memory=BURST, seconds=300)

    def requeue_and_grow():
        night.scheduler.requeue(case.fake.id)
        case.fake.options['--hold'], case.fake.work = None, case.work._replace(memory=500 * MIB)

    night.at(60, requeue_and_grow)
    night.at(200, lambda: case.fake.options.pop('--hold'))
    night.play()
    assert 'the watchdog stopped job' in case.error


def test_a_job_that_reframe_takes_for_ended_keeps_its_quota(night_with):
    night = night_with(TWO_CPUS, has_accounts=False)
    missed, behind = night.add('Missed', cpus=2, seconds=100), night.add('Behind', cpus=2)
    night.at(10, lambda: setattr(missed, 'is_missed', True))
    night.play()
    assert 0 <= behind.fake.waits_since - missed.fake.ended < 35


@pytest.mark.parametrize('shared', [False, True])
def test_a_submission_that_times_out_counts_until_its_job_has_ended(night_with, tmp_path, shared):
    folder = {'shared': str(tmp_path / 'quota')} if shared else {}
    night = night_with({'quotas': TWO_CPUS['quotas'] | folder})
    lost, behind = night.add('Lost', cpus=2, seconds=100), night.add('Behind', cpus=2)
    lost.times_out = True
    assert night.play().results == {'Lost': 'fail', 'Behind': 'pass'}
    assert behind.fake.waits_since >= lost.fake.ended


def test_jobs_that_get_more_than_they_ask_for_overrun_the_quota_only_once(night_with):
    night = night_with(TWO_CPUS)
    first, second, third, fourth = (night.add(name, extra_cpus=1) for name in 'ABCD')
    night.play()
    assert (overlap(first, second), overlap(third, fourth)) == (True, False)
    assert len(lines(night, 'over-quota')) == 1


def test_a_signal_submits_no_held_job_and_leaves_a_whole_record(night_with, tmp_path):
    path = tmp_path / 'run.json'
    night = night_with(TWO_CPUS | {'record': {'path': str(path)}})
    cases = [night.add(name, cpus=2, seconds=60) for name in 'ABC']
    night.at(90, night.signal)
    assert night.play().results == {'A': 'pass', 'B': 'abort', 'C': 'abort'}
    assert [len(case.submissions) for case in cases] == [1, 1, 0]
    record = json.loads(path.read_text())
    jsonschema.validate(record, schema())
    first, second, third = record['jobs']
    assert (record['run']['state'], first['peak'], first['elapsed']) == (
        'interrupted',
        100 * MIB,
        60,
    )
    assert 60 <= second['times']['submitted'] - second['times']['held'] < 70
    assert (third['id'], bool(third['held_because'])) == (None, True)


@pytest.mark.parametrize(('seconds', 'is_sampled'), [(2, False), (15, True)])
def test_a_record_spends_no_sample_on_a_job_of_two_seconds(
    night_with, tmp_path, seconds, is_sampled
):
    path = tmp_path / 'run.json'
    night = night_with({'record': {'path': str(path), 'sample_every': '5s'}}, cpus=1)
    for name in 'ABCDEFG':
        night.add(name, seconds=seconds)
    night.play(poll_every=3)
    assert (('usage', False) in night.scheduler.queries) == is_sampled
    doubts = {job['peak_doubts']['too_low'] for job in json.loads(path.read_text())['jobs']}
    assert (doubts == {None}) == is_sampled


def test_a_job_that_runs_out_of_time_is_told_so(night_with):
    night = night_with()
    case = night.add('T', ['-t 1'], seconds=100)
    night.play()
    assert 'out-of-time: T on site:part+env' in case.error


OOM_KILL = 'slurmstepd: error: Detected 1 oom_kill event in StepId=1.batch.'


@pytest.mark.parametrize(
    ('has_accounts', 'work', 'words'),
    [
        (True, {'ends_as': 'OUT_OF_MEMORY'}, 'ran out of memory at its limit of 100 MiB'),
        (False, {'ends_as': 'OUT_OF_MEMORY', 'errors': OOM_KILL}, 'the scheduler killed job 1'),
        (False, {'ends_as': 'FAILED', 'errors': OOM_KILL.replace('=1', '=7')}, 'is incomplete'),
        (True, {'ends_as': 'DEADLINE'}, "deadline, from '--deadline=noon'"),
        (False, {'ends_as': 'DEADLINE'}, "deadline, from '--deadline=noon'"),
    ],
)
def test_a_failure_names_the_cause_that_the_scheduler_confirms(
    night_with, has_accounts, work, words
):
    night = night_with({'rules': [{'portable': True}]}, has_accounts=has_accounts)
    case = night.add('T', ['--deadline=noon'], memory={'size': '100Mi'}, **work)
    night.play()
    assert words in case.error


def test_a_kill_that_the_scheduler_cannot_confirm_only_warns(night_with):
    night = night_with({'rules': [{'portable': True}]}, has_accounts=False)
    night.add('T', memory={'size': '100Mi'}, errors=OOM_KILL)
    assert night.play().results == {'T': 'pass'}
    assert lines(night, 'does not confirm that')
