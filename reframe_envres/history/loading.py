"""Read the records of this release and of every earlier one."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from ..checking import Shape
from ..files import Format, Unreadable
from ..model.as_json import Json
from ..model.findings import CommandError
from ..model.shapes import later_fields
from ..model.units import MIB
from .migration import upgrade
from .record import FORMAT, VERSION, Record, StoredJob, StoredRecord

MAX_BYTES = 1024 * MIB
_FIX = "Use the file of the policy's record.path, as the run wrote it."
_TELL_THE_FORM = frozenset(x.came_with for x in later_fields(StoredJob).values() if x.came_with)
_shape = cache(Shape)


def schema() -> Json:
    return _shape(StoredRecord).schema(FORMAT)


class NoRecord(CommandError):
    """The file is not a run record at all."""


def load_records(
    paths: Iterable[str], warn: Callable[[str], object], damaged: list[str] | None = None
) -> list[Record]:
    """Load these files, and the records in these folders. Give each run once, the oldest first.

    With `damaged`, the error of a file that cannot be used goes there, and the others are loaded.
    """
    records: list[Record] = []

    def take(path: str, others: list[str] | None = None) -> None:
        try:
            records.append(load_record(path))
        except CommandError as error:
            # A crash or a full disk may leave an empty file, where a run's record should be.
            is_lost = damaged is not None and os.path.isfile(path) and not os.path.getsize(path)
            if others is not None and isinstance(error, NoRecord) and not is_lost:
                others.append(os.path.basename(path))
            elif damaged is not None and os.path.lexists(path):
                damaged.append(str(error))
            else:
                raise

    for path in paths:
        if not os.path.isdir(path):
            take(path)
            continue
        files, others = sorted(Path(path).glob('[!.]*.[jJ][sS][oO][nN]')), list[str]()
        for file in files:
            take(str(file), others)
        if len(others) == len(files):
            raise CommandError(
                f"{path} holds no run record. Name the folder of the policy's record.path."
            )
        if others:
            warn(f'{len(others)} file(s) in {path} are not run records, such as {others[0]}.')
    if damaged and not records:
        raise CommandError('\n'.join(damaged))
    # A copy may have been taken while its run went on. The later state counts.
    records.sort(key=lambda record: record['run']['updated'])
    by_run = {_identity(record): record for record in records}
    return sorted(by_run.values(), key=lambda record: record['run']['started'])


def _identity(record: Record) -> tuple[object, ...]:
    """Runs on two systems may start in the same moment."""
    run = record['run']
    first = next((job['test'] for job in record['jobs']), '')
    return run['started'], run['system'], run['pid'] or first


def load_record(path: str) -> Record:
    try:
        return upgrade(_read(Path(path)))
    except OSError as error:
        raise CommandError(f'cannot read {path}: {error.strerror}. Check its path.') from None
    except Unreadable as problem:
        # A run that starts has an empty file for a moment.
        raise (NoRecord if problem.is_other_file else CommandError)(f'{path} {problem}') from None


def _read(path: Path) -> Json:
    stored = Format(FORMAT, VERSION, 'run record', _FIX, MAX_BYTES)
    record = stored.load(path)
    # Each job is checked on its own, by the form that it has.
    has_jobs = isinstance(record.get('jobs'), list)
    _shape(StoredRecord).check(record | {'jobs': []} if has_jobs else record, stored)
    for index, job in enumerate(record['jobs']):
        place, form = (
            f'$.jobs[{index}]',
            _TELL_THE_FORM.intersection(job if isinstance(job, dict) else ()),
        )
        _shape(StoredJob, has=form).check(job, stored, place)
        if (job.get('elapsed') is None) != (job.get('elapsed_at_most') is None):
            raise stored.damaged(f'{place}.elapsed', 'it has only one of its two bounds')
    return record
