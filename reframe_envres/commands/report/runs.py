"""Read the records as one night, with what needs attention first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ...history import verdicts
from ...history.advice import advise, case_of, jobs_by_case
from ...history.record import FAILURES, CaseJson, NotPassedJson, Place, Record, place_of
from ...history.weighing import Wishes
from . import groups, losses, nights
from .groups import GROUPS, Group
from .losses import identity_of
from .outcomes import Outcomes
from .rows import Fate, Row, row_of


class WithoutJob(NamedTuple):
    """A case that has had no job to run in this night."""

    case: CaseJson
    groups: list[Group]  # It is counted in these, and shown in the first.
    run: float  # For a case that is missing, this is its last run.
    fate: Fate

    @property
    def group(self) -> Group:
        return self.groups[0]


Entry = Row | WithoutJob


def turn_of(entry: Entry) -> tuple[float, int]:
    """Give its run and its attempt. They tell the entries of one case apart, and order them."""
    own = entry.job if isinstance(entry, Row) else entry.fate.ending
    return entry.run, own['attempt'] if own else 1


class Earlier(NamedTuple):
    """A case that has last run before this night, and is not missed."""

    case: CaseJson
    run: float


class Runs:
    """The latest night, in the light of the earlier ones.

    `rows` has the jobs of each case's last run in that night. What has gone wrong in an earlier run
    of the night is there too. The advice and the history go by all `records`.
    """

    def __init__(
        self,
        records: list[Record],
        last: int | None = None,
        since: float | None = None,
        damaged: Sequence[str] = (),
    ) -> None:
        """`records` come oldest first. `damaged` has the errors of the files that are left out."""
        self.advice, self.damaged = advise(records, Wishes(last=last)), damaged
        self.labels, each_night = nights.labels_of(records), nights.split(records, since)
        self.records = records[-last:] if last else records
        self.night = each_night[0][-len(self.records) :]
        self.jobs = [job for record in self.night for job in record['jobs']]
        tonight = set(map(case_of, self.jobs))
        self.history = {
            case: [nights.night_of(self.records[index], own[index]) for index in own]
            for case, own in jobs_by_case(self.records).items()
            if case in tonight
        }
        self._shrunk = losses.shrunk(each_night)
        entries = list(self._entries())
        entries += self._lost(entries, each_night)
        self.rows = sorted((x for x in entries if isinstance(x, Row)), key=_urgency)
        self.without_job = [x for x in entries if isinstance(x, WithoutJob)]
        self.without_job.sort(key=lambda one: GROUPS.index(one.group))
        shown = {place_of(x.case) for x in self.without_job}
        now = losses.last_runs(self.night)
        self.earlier = [
            Earlier(case.as_json(), run)
            for case, run in sorted(losses.last_runs(self.records).items())
            if case not in now and place_of(case.as_json()) not in shown
        ]

    def _entries(self) -> Iterator[Entry]:
        advice, each = {x.case: x for x in self.advice}, list(map(Outcomes, self.night))
        last_run = {place_of(x): run for run in each for x in losses.cases_in(run.record)}
        last_pass = {place: (run.started, n) for run in each for place, n in run.passes.items()}

        def fate(run: Outcomes, case: CaseJson, attempt: int, ending: NotPassedJson | None) -> Fate:
            place, identity = place_of(case), identity_of(case)
            is_last = last_run[place] is run
            # A distributed test has shrunk by the copies that it lacks.
            shrunk = (
                self._shrunk.get(identity, '') if is_last and not identity.is_distributed else ''
            )
            has_passed_later = last_pass.get(place, (0, 0)) > (run.started, attempt)
            return Fate(ending, has_passed_later, not is_last, shrunk)

        for run in each:
            found: list[Entry] = []
            for job in run.record['jobs']:
                own, case = fate(run, job, job['attempt'], run.ending_of(job)), case_of(job)
                group, history = run.group_by_result(job), self.history[case]
                own = own if job['phase'] == 'run' else own._replace(lost='')
                found.append(row_of(job, advice[case], group, own, run.started, history))
            for other, group, ending in run.without_job():
                own = fate(run, other, ending['attempt'] if ending else 1, ending)
                kinds = sorted({group, *[groups.SHRUNK] * bool(own.lost)}, key=GROUPS.index)
                found.append(WithoutJob(other, kinds, run.started, own))
            yield from (x for x in found if not x.fate.has_run_again or x.group in groups.LASTING)

    def _lost(self, entries: list[Entry], each_night: list[list[Record]]) -> Iterator[WithoutJob]:
        if not self.night:
            return
        told = {identity_of(x.case) for x in entries if x.fate.lost}
        last = self.night[-1]['run']['started']
        for case in sorted(self._shrunk.keys() - told):
            lost = Fate(lost=self._shrunk[case])
            yield WithoutJob(case.as_json(), [groups.SHRUNK], last, lost)
        for case, run, sentence in losses.missing(each_night):
            if case not in self._shrunk:
                yield WithoutJob(case.as_json(), [groups.MISSING], run, Fate(lost=sentence))

    @cached_property
    def entries(self) -> list[Entry]:
        """Give the rows and the cases without a job, the worst first."""
        return sorted([*self.without_job, *self.rows], key=lambda one: GROUPS.index(one.group))

    @property
    def given_more_or_moved(self) -> list[Row]:
        return [x for x in self.rows if x.job['differences'] and groups.CHANGED not in x.groups]

    def cases_by_group(self) -> dict[Group, list[list[Entry]]]:
        """Give each group's cases, each with its entries in that group.

        A case that needs attention counts wherever it does. Any other counts in its worst group.
        """
        cases: dict[Place, dict[Group, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for entry in self.entries:
            for group in entry.groups:
                cases[place_of(entry.case)][group].append(entry)
        found: dict[Group, list[list[Entry]]] = {group: [] for group in GROUPS}
        for own in cases.values():
            for group in [x for x in own if x.is_urgent] or list(own)[:1]:
                found[group].append(own[group])
        return {group: own for group, own in found.items() if own}

    def has(self, group: Group) -> bool:
        """A case that was killed or refused has failed too, if ReFrame says so."""
        if group is groups.FAILED:
            endings = (x for record in self.night for x in record['not_passed'])
            return any(ending['result'] in FAILURES for ending in endings)
        return any(group in entry.groups for entry in self.entries)


def _urgency(row: Row) -> tuple[int, bool, float]:
    """Within a group, a job comes first if its memory has put it there, and the worst of those."""
    is_by_memory = row.fields['verdict'] in row.group.verdicts
    return GROUPS.index(row.group), not is_by_memory, -verdicts.on_memory(row.job)[1]
