"""Find what a night lacks that the nights before it had: cases, and the nodes of a test."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...history.record import CaseJson, Record, RecordedJob, system_of
from ...model.selectors import without_generated
from ...schedulers import hosts

USUAL_AFTER = 3  # A case is missed once it has run in so many nights in a row.
_PINNED = re.compile(r' %[.$]nid=(\S+)')
_FIXTURE = ' ~'  # This is in its name, which may change with the tests that use it.
_OUR_CAPS = ('over-limit', 'never-fits')


class Identity(NamedTuple):
    """All copies that --distribute and --repeat make of a case have the same."""

    test: str
    partition: str
    environ: str
    is_distributed: bool

    def as_json(self) -> CaseJson:
        name = f'{self.test} (distributed)' if self.is_distributed else self.test
        return {'test': name, 'partition': self.partition, 'environ': self.environ}


def identity_of(case: CaseJson) -> Identity:
    name = case['test']
    is_distributed = bool(_PINNED.search(name))
    return Identity(without_generated(name), case['partition'], case['environ'], is_distributed)


def cases_in(record: Record) -> list[CaseJson]:
    return [*record['jobs'], *record['not_passed'], *record['other_cases']]


def last_runs(records: Iterable[Record]) -> dict[Identity, float]:
    """Give the start of the last run that had each case."""
    return {
        identity_of(x): record['run']['started'] for record in records for x in cases_in(record)
    }


def missing(nights: Sequence[Sequence[Record]]) -> Iterator[tuple[Identity, float, str]]:
    """Give each case with its last run, and a sentence. The latest night comes first."""
    if len(nights) <= USUAL_AFTER or not nights[0]:
        return
    now, last, *earlier = map(last_runs, nights[: USUAL_AFTER + 1])
    systems = {record['run']['system'] for record in nights[0]}
    for case, run in last.items():
        if case in now or _FIXTURE in case.test or not all(case in x for x in earlier):
            continue
        system = system_of(case.partition)
        cause = '' if system in systems else f' No run of this night was on {system}.'
        yield case, run, f'It ran in each of the last three nights, and not in this one.{cause}'


def shrunk(nights: Sequence[Sequence[Record]]) -> dict[Identity, str]:
    """Give the tests that take the nodes that there are and have got fewer, each with the cause."""
    if len(nights) < 2:
        return {}
    before, now = _spread_jobs(nights[1]), _spread_jobs(nights[0])
    if not before:
        return {}
    ended = {identity_of(x): x for record in nights[0] for x in record['not_passed']}
    down = defaultdict[str, set[str]](set)
    pinned = defaultdict[Identity, set[str]](set)
    for record in nights[0]:
        for one in cases_in(record):
            pinned[identity_of(one)].update(_PINNED.findall(one['test']))
        names = (name for x in record['unavailable'] for name in hosts.expand(x['nodes']))
        down[record['run']['system']].update(names)
    found = {}
    for case in list(before):
        used, uses, ending = _nodes(before[case]), _nodes(now[case]) | pinned[case], ended.get(case)
        has_fewer = _most_nodes(now[case]) < _most_nodes(before[case])
        cap, lost = _cap(now[case]), (used - uses) & down[system_of(case.partition)]
        # A distributed test has no copy left once all of its nodes are down.
        if not (now[case] or ending or pinned[case] or (case.is_distributed and lost == used)):
            continue
        if lost and (has_fewer or not cap):  # Under a cap, other nodes take their place.
            named, verb = hosts.shortened(hosts.fold(lost)), 'are' if len(lost) > 1 else 'is'
            found[case] = f'The night before, it used {named}, which {verb} now down or drained.'
        elif cap and has_fewer:
            found[case] = f'It is newly cut: {cap}'
        elif ending and ending['result'] == 'skip' and ending['code'] in _OUR_CAPS:
            found[case] = f'It is newly skipped: {ending["reason"]}'
    return found


def _spread_jobs(records: Iterable[Record]) -> dict[Identity, list[RecordedJob]]:
    found = defaultdict(list)
    for job in (job for record in records for job in record['jobs'] if job['phase'] == 'run'):
        if job['is_flexible'] or _PINNED.search(job['test']):
            found[identity_of(job)].append(job)
    return found


def _nodes(jobs: Iterable[RecordedJob]) -> set[str]:
    return {name for job in jobs for name in job['nodes']}


def _most_nodes(jobs: Iterable[RecordedJob]) -> float:
    return max((job['request']['nodes'] for job in jobs), default=0)


def _cap(jobs: Iterable[RecordedJob]) -> str:
    return next(filter(None, (job['capped_because'] for job in jobs)), '')
