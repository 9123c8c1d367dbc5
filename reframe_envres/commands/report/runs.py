"""Read one or more records as each case's last run, with what needs attention first."""

from typing import NamedTuple

from ...history import verdicts
from ...history.advice import advise, jobs_by_case
from ...history.record import NotPassedJson, Record, RecordedJob
from ...history.weighing import Wishes
from ...model.selectors import Case, without_generated
from . import groups, nights
from .groups import GROUPS, Group
from .rows import Row, row_of


class WithoutJob(NamedTuple):
    """A case that has failed or was skipped before it had a job to run."""

    ending: NotPassedJson
    group: Group
    run: float


def _place(case: RecordedJob | NotPassedJson) -> tuple[str, str, str]:
    """Unlike a Case, this tells apart the copies that --distribute and --repeat make."""
    return case['test'], case['partition'], case['environ']


class _OneRun:
    """Tells which of a record's jobs has decided each test's result.

    That is the test's last job, with two exceptions. A test that ended after its build and before
    its run job has none. And if a test has failed though its last job has not, then that was a
    second attempt which does not count, and the job that was killed is the cause.
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        self._endings = {_place(ending): ending for ending in record['not_passed']}
        # A test's run job comes after its build job, and a retry after both.
        self._last = {_place(job): job for job in record['jobs']}
        killed = {_place(job): job for job in record['jobs'] if job['outcome']['died']}
        for place, ending in self._endings.items():
            job = self._last.get(place)
            if job and job['phase'] == 'build' and not ending['stage'].startswith('compile'):
                del self._last[place]
            elif (
                job
                and ending['stage'] != 'cleanup'
                and job['outcome']['result'] not in groups.FAILURES
            ):
                self._last[place] = (
                    killed.get(place, job) if ending['result'] in groups.FAILURES else job
                )
        self._with_run_job = {
            (*_place(x), x['attempt']) for x in record['jobs'] if x['phase'] == 'run'
        }

    def without_job(self) -> list[WithoutJob]:
        found = (ending for place, ending in self._endings.items() if place not in self._last)
        started = self.record['run']['started']
        return [
            WithoutJob(x, groups.by_result(x['result'], x, False) or groups.FAILED, started)
            for x in found
        ]

    def has_failure(self) -> bool:
        results = [job['outcome']['result'] for job in self._last.values()]
        results += (ending['result'] for ending in self.record['not_passed'])
        return any(result in groups.FAILURES for result in results)

    def ending_of(self, job: RecordedJob) -> NotPassedJson | None:
        return self._endings.get(_place(job)) if self._last.get(_place(job)) is job else None

    def group_by_result(self, job: RecordedJob) -> Group | None:
        """Every job has its test's result, so a build that has ended well may have a failure."""
        last = self._last.get(_place(job))
        if job['phase'] == 'build' and (
            not last or (*_place(job), job['attempt']) in self._with_run_job
        ):
            return None
        ending = self._endings.get(_place(job))
        group = groups.by_result(job['outcome']['result'], ending, job['id'] is not None)
        has_passed = last and last is not job and last['outcome']['result'] in ('pass', 'xfail')
        return groups.RETRIED if group and has_passed else group


class Runs:
    """Each case as it last ran, which may be in an earlier record than the last.

    `rows` has the jobs of that run of the case, and `without_job` the cases that had none. `latest`
    is the last record, joined with those that ran beside it. The advice goes by all records.
    """

    def __init__(self, records: list[Record], last: int | None = None) -> None:
        """`records` come oldest first."""
        self.advice = advise(records, Wishes(last=last))
        self.records = records = records[-last:] if last else records
        self.latest = _together(records)
        self.labels = nights.labels_of(records)
        each = list(map(_OneRun, records))
        jobs = jobs_by_case(records)
        without_job = [(index, x) for index, run in enumerate(each) for x in run.without_job()]
        self.history = {
            case: [nights.night_of(records[index], own[index]) for index in own]
            for case, own in jobs.items()
        }
        last_seen = {case: max(own) for case, own in jobs.items()}
        for index, one in without_job:
            last_seen[_case_of(one)] = max(index, last_seen.get(_case_of(one), 0))
        self.without_job = [x for index, x in without_job if index == last_seen[_case_of(x)]]
        self.without_job.sort(key=lambda one: GROUPS.index(one.group))
        advice = {one.case: one for one in self.advice}
        self.rows = [
            row_of(
                job,
                advice[case],
                each[index].group_by_result(job),
                each[index].ending_of(job),
                records[index]['run']['started'],
                self.history[case],
            )
            for case, index in last_seen.items()
            for job in jobs.get(case, {}).get(index, ())
        ]
        self.rows.sort(key=_urgency)

    def cases_in(self, group: Group) -> int:
        """Count cases, so that a test that has failed three times counts once."""
        found = {_place(x.job) for x in self.rows if x.group is group}
        return len(found | {_place(x.ending) for x in self.without_job if x.group is group})

    def is_last(self, started: float) -> bool:
        return started >= self.latest['run']['started']

    def last_run_has(self, group: Group) -> bool:
        """Tell whether there is such a case, even if it is shown in a worse group."""
        if group is groups.FAILED:
            return _OneRun(self.latest).has_failure()
        rows = [row for row in self.rows if self.is_last(row.fields['run'])]
        if group is groups.GROWING:
            return any(row.fields['growing'] for row in rows)
        without_job = (one for one in self.without_job if self.is_last(one.run))
        return any(x.group is group for x in rows) or any(x.group is group for x in without_job)


def _case_of(one: WithoutJob) -> Case:
    test, partition, environ = _place(one.ending)
    return Case(without_generated(test), partition, environ, 'run')


def _urgency(row: Row) -> tuple[int, bool, float]:
    """Within a group, a job comes first if its memory has put it there, and the worst of those."""
    is_by_memory = row.fields['verdict'] in row.group.verdicts
    return GROUPS.index(row.group), not is_by_memory, -verdicts.on_memory(row.job)[1]


def _together(records: list[Record]) -> Record:
    """Join the last run with those that ran beside it, since they may share nodes and pools."""
    last = records[-1]
    beside = [r for r in records if r['run']['updated'] > last['run']['started'] or r is last]
    started = min(record['run']['started'] for record in beside)
    updated = max(record['run']['updated'] for record in beside)
    return {
        'run': {**last['run'], 'started': started, 'updated': updated},
        'pools': list({pool['name']: pool for r in beside for pool in r['pools']}.values()),
        'nodes': [node for record in beside for node in record['nodes']],
        'not_passed': [ending for record in beside for ending in record['not_passed']],
        'jobs': [job for record in beside for job in record['jobs']],
    }
