"""Group runs into nights, and follow the cases from night to night."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

from ...history import verdicts
from ...history.record import Record, RecordedJob
from ...model.as_json import Json, Number, number
from ...model.selectors import Case
from ...model.units import MIB

NIGHT = 20 * 3600  # A night has the runs that started within so many seconds before its newest.
_LAST_SECOND = 253402214400  # This is a day before the end of the year 9999.
_STEADY = 0.1  # A case whose use has moved by less than this part is steady.
# The move of a smaller use counts as a part of this much, so that noise does not come first.
_SMALLEST = {'peak': 64 * MIB, 'elapsed': 60}


def split(records: Sequence[Record], since: float | None) -> list[list[Record]]:
    """Give the runs of each night, the latest night first. `records` come oldest first.

    The latest night begins at `since`, if that is given. It may then have no run.
    """
    starts = [record['run']['started'] for record in records]
    found, end = list[list[Record]](), len(records)
    while end:
        begins = since if since is not None and not found else starts[end - 1] - NIGHT
        first = bisect_left(starts, begins, hi=end)
        found.append(list(records[first:end]))
        end = first
    return found


class Night(TypedDict):
    """This is one case in one record."""

    run: float
    reserved: float | None
    peak: float | None
    time_limit: Number
    elapsed: float | None
    died: str | None
    result: str | None


def night_of(record: Record, jobs: list[RecordedJob]) -> Night:
    """The request is that of its first attempt, and the use the highest of any."""
    first, times = jobs[0], (job['elapsed'] for job in jobs if job['elapsed'] is not None)
    return {
        'run': record['run']['started'],
        'reserved': verdicts.reserved(first['memory']),
        'peak': max(verdicts.least_peak(job) or 0 for job in jobs) or None,
        'time_limit': number(verdicts.time_limit(first)),
        'elapsed': max(times, default=None),
        'died': next(filter(None, (job['outcome']['died'] for job in jobs)), None),
        'result': jobs[-1]['outcome']['result'],
    }


class Label(NamedTuple):
    whole: str
    short: str  # This fits under a chart.


def labels_of(records: Sequence[Record]) -> dict[float, Label]:
    """Name each run by its start, as exactly as it takes to tell the runs apart."""
    starts = sorted({record['run']['started'] for record in records})

    def names(*forms: str) -> list[str]:
        for form in forms:
            found = [time.strftime(form, time.gmtime(min(when, _LAST_SECOND))) for when in starts]
            if len(set(found)) == len(found):
                return found
        seen, numbered = Counter[str](), []
        for name in found:
            seen[name] += 1
            numbered.append(f'{name} ({seen[name]})' if seen[name] > 1 else name)
        return numbered

    is_one_day = starts[0] // 86400 == starts[-1] // 86400
    short = names('%H:%M', '%H:%M:%S') if is_one_day else names('%m-%d', '%m-%d %H:%M')
    whole = names('%Y-%m-%d %H:%M UTC', '%Y-%m-%d %H:%M:%S UTC')
    return dict(zip(starts, map(Label, whole, short), strict=True))


def moves(history: Mapping[Case, Sequence[Night]]) -> list[Json]:
    """Give the cases whose use has moved from their first run to their last, the most first."""
    found = []
    for case, own in history.items():
        uses = {
            'peak': [x['peak'] for x in own if x['peak'] and _is_telling(x, 'out-of-memory')],
            'elapsed': [
                x['elapsed'] for x in own if x['elapsed'] and _is_telling(x, 'out-of-time')
            ],
        }
        ends = {key: _ends(use, _SMALLEST[key]) for key, use in uses.items()}
        if by := max(abs(end['by']) if end else 0 for end in ends.values()):
            found.append((by, {**case._asdict(), **ends}))
    return [move for _, move in sorted(found, key=lambda entry: -entry[0])]


def _is_telling(night: Night, kill: str) -> bool:
    """A job that has failed early shows nothing, except of the resource that it has run out of."""
    return night['result'] == 'pass' or night['died'] == kill


def _ends(uses: Sequence[float], smallest: float) -> Json | None:
    if len(uses) < 2:
        return None
    by = (uses[-1] - uses[0]) / max(uses[0], smallest)
    return {'first': uses[0], 'last': uses[-1], 'by': round(by, 3) if abs(by) >= _STEADY else 0}
