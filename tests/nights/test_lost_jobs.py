"""A listing may lack a job that lives, and may show another job under the id of a lost one."""

from support.night import Night


def test_a_job_that_an_old_cache_lacks_is_not_given_up(clock, tmp_path):
    night = Night(clock, tmp_path, {'rules': [{'give_up': {'never_starts': '1s'}}]})
    night.add('Busy', seconds=120)
    night.at(30, lambda: night.scheduler.unlisted.add('1'))
    night.scheduler.cpus = 0
    night.at(200, lambda: setattr(night.scheduler, 'cpus', 8))
    assert night.play().results == {'Busy': 'pass'}
    assert not any('no longer in' in line for line in night.said)


def test_the_job_that_gets_a_lost_ones_id_is_left_alone(clock, tmp_path, monkeypatch):
    night = Night(clock, tmp_path, {'rules': [{'give_up': {'any': '10m'}}]})
    lost = night.add('Lost', ['--hold'])
    night.at(30, lambda: night.scheduler.unlisted.add('1'))
    monkeypatch.setattr(night.scheduler, 'overlooked', lambda jobs: set())
    night.at(120, lambda: (night.scheduler.reuse('1'), night.scheduler.unlisted.clear()))
    assert night.play().results == {'Lost': 'fail'}
    assert "is no longer in the scheduler's queue" in lost.error
    assert night.scheduler.withdrawn == []
