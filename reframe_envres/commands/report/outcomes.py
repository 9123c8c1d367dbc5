"""Tell how the cases of one run have ended, and which job has decided each."""

import math
import socket
from collections.abc import Iterator

from ...history.record import (
    FAILURES,
    CaseJson,
    NotPassedJson,
    Place,
    Record,
    RecordedJob,
    RunJson,
    place_of,
)
from . import groups
from .groups import Group

_PASSES = ('pass', 'xfail')


def is_going_on(run: RunJson) -> bool:
    """A killed run leaves its record as it was. Only on its own host can we tell the two apart."""
    if run['state'] != 'running' or not run['pid'] or run['host'] != socket.gethostname():
        return False
    import psutil  # Few reports need it.

    try:
        process = psutil.Process(run['pid'])
        # A process that is younger than the run has only got its id.
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= run['started']
    except (psutil.Error, OverflowError):
        return False


class Outcomes:
    """A case that has not passed names its attempt, and the last job of that attempt is the cause.

    A test that has ended between its build and its run job has no such job.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.started = record, record['run']['started']
        self._no_result = groups.RUNNING if is_going_on(record['run']) else groups.UNFINISHED
        # A test's run job comes after its build job, and a retry after both.
        self._last = {(place_of(job), job['attempt']): job for job in record['jobs']}
        self._endings: dict[int, NotPassedJson] = {}  # The keys are the identities of jobs.
        self._without_job: list[NotPassedJson] = []
        for ending in record['not_passed']:
            job = self._last.get((place_of(ending), ending['attempt']))
            if job and (job['phase'] == 'run' or ending['stage'].startswith('compile')):
                self._endings[id(job)] = ending
            else:
                self._without_job.append(ending)
        self._ended = {(place_of(x), x['attempt']) for x in record['not_passed']}
        self._not_passed = set(map(place_of, record['not_passed']))
        # These have the last attempt that passed. A case with no job counts as after all of them.
        self.passes: dict[Place, float] = {
            place_of(job): job['attempt']
            for job in record['jobs']
            if job['outcome']['result'] in _PASSES and id(job) not in self._endings
        }
        self.passes |= {place_of(x): math.inf for x in record['other_cases'] if x['result']}

    def without_job(self) -> Iterator[tuple[CaseJson, Group, NotPassedJson | None]]:
        for ending in self._without_job:
            yield ending, groups.by_ending(ending, had_a_job=False), ending
        known = {place for place, _ in self._last} | self._not_passed
        for case in self.record['other_cases']:
            if not case['result'] and place_of(case) not in known:
                yield case, self._no_result, None

    def ending_of(self, job: RecordedJob) -> NotPassedJson | None:
        return self._endings.get(id(job))

    def group_by_result(self, job: RecordedJob) -> Group | None:
        """Every job has its test's result, so a build that has ended well may have a failure."""
        place, result = place_of(job), job['outcome']['result']
        if ending := self.ending_of(job):
            return groups.by_ending(ending, had_a_job=job['id'] is not None)
        attempt = place, job['attempt']
        if result in _PASSES or self._last[attempt] is not job or attempt in self._ended:
            return None
        if self.passes.get(place, 0) > job['attempt']:
            return groups.RETRIED
        if result in FAILURES:
            return groups.FAILED
        if result == 'skip':
            return groups.SKIPPED
        # --duration ends by aborting its last pass, and the earlier ones have their results.
        has_result = place in self.passes or place in self._not_passed
        return None if has_result else self._no_result
