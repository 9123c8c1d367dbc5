"""Tell our jobs in Slurm's accounts from earlier ones that had the same id.

sacct leaves out an earlier plain job once it has ours. Up to Slurm 23.02, it still lists the tasks
of an earlier array. Its --starttime would not keep out a job whose end was never recorded.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..status import JobRef

IDENTITY = 'JobID,Submit'
_CLOCK_SKEW = 300  # By default, munge lets two hosts' clocks differ by this many seconds.
_ROW = re.compile(
    r'(?P<job>\d+)(?P<shape>[_+]?)[^|.]*(?P<step>\.[^|]*)?\|(?P<submitted>\d{1,12})\|'
)


class _Entry(NamedTuple):
    """This is a job, a task of an array or a component, with the rows of its steps."""

    job: str
    shape: str  # This is '_' for an array, '+' for a heterogeneous job, and otherwise empty.
    submitted: float
    rows: list[str]


def own_rows(text: str, jobs: Sequence[JobRef], since: float) -> str:
    """Keep the rows of jobs that were submitted since then, and take the IDENTITY off each row."""
    entries = [_Entry('', '', since, [])]
    for line in text.splitlines(keepends=True):
        found = _ROW.match(line)
        if found and not found['step']:
            entries.append(_Entry(found['job'], found['shape'], int(found['submitted']), []))
        entries[-1].rows.append(line[found.end() :] if found else line)  # A step follows its job.
    # One job has one shape, so this also finds an earlier job that is only minutes old.
    latest = {entry.job: entry.shape for entry in sorted(entries, key=lambda e: e.submitted)}
    compound = {job.id for job in jobs if job.has_parts}

    def is_own(entry: _Entry) -> bool:
        looks_like_ours = bool(entry.shape) == (entry.job in compound)
        earliest = since - (_CLOCK_SKEW if looks_like_ours else 1)
        return entry.submitted >= earliest and entry.shape == latest[entry.job]

    return ''.join(row for entry in filter(is_own, entries) for row in entry.rows)
