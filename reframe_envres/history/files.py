"""Read and write a record's file. It is whole at every moment, and later releases open it."""

import errno
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..files import Format, Unreadable, draft_beside, drafted
from ..model.as_json import Json
from ..model.findings import CommandError
from ..model.units import MIB
from .migration import upgrade
from .record import FORMAT, VERSION, Record

SCHEMA = Path(__file__).with_name('schema.json')
MAX_BYTES = 1024 * MIB
_BULKY = ('samples', 'directives')
# These are a number's decimals, or a whole part that is above 0 and within the schema's bounds.
_DIGITS = re.compile(r'(?<=\.)\d+|(?<![\d+])[1-9]\d{0,19}(?!\d)')

# A larger record is rewritten less often, so the bytes written grow with the run's length only.
BYTES_PER_SECOND = 250_000
SHORTEST_PAUSE = 3.0


class RecordFile:
    def __init__(self, wanted: Path) -> None:
        self.wanted = wanted
        self.path: Path | None = None
        self.size = 0

    @property
    def pause(self) -> float:
        """Give the seconds until the next write."""
        return max(SHORTEST_PAUSE, self.size / BYTES_PER_SECOND)

    def write(self, pieces: Iterable[str]) -> None:
        if self.wanted.exists() and not self.wanted.is_file():
            raise OSError(errno.EINVAL, 'It is not a plain file')
        self.wanted.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_beside(self.wanted)
        with drafted(draft, (piece.encode('ascii') for piece in pieces)):
            self.size, self.path = draft.stat().st_size, self.path or self._claim()
            draft.replace(self.path)

    def _claim(self) -> Path:
        """Take a name that no other run has, or can get."""
        for number in itertools.count(1):
            path = (
                self.wanted.with_stem(f'{self.wanted.stem}-{number}') if number > 1 else self.wanted
            )
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        return path


class NoRecord(CommandError):
    """The file is not a run record at all."""


def load_records(paths: Iterable[str], warn: Callable[[str], object]) -> list[Record]:
    """Load these files, and the records in these folders. Give each run once, the oldest first."""
    records = []
    for path in paths:
        if not os.path.isdir(path):
            records.append(load_record(path))
            continue
        before, others = len(records), []
        for file in sorted(Path(path).glob('[!.]*.[jJ][sS][oO][nN]')):
            try:
                records.append(load_record(str(file)))
            except NoRecord:
                others.append(file.name)
        if len(records) == before:
            raise CommandError(
                f"{path} holds no run record. Name the folder of the policy's record.path."
            )
        if others:
            warn(f'{len(others)} file(s) in {path} are not run records, such as {others[0]}.')
    # A copy may have been taken while its run went on. The later state counts.
    records.sort(key=lambda record: record['run']['updated'])
    by_run = {(r['run']['started'], *(j['test'] for j in r['jobs'][:1])): r for r in records}
    return sorted(by_run.values(), key=lambda record: record['run']['started'])


def load_record(path: str) -> Record:
    try:
        record = _read(Path(path))
    except OSError as error:
        raise CommandError(f'cannot read {path}: {error.strerror}. Check its path.') from None
    except Unreadable as problem:
        # A run that starts has an empty file for a moment.
        raise (NoRecord if problem.is_other_file else CommandError)(f'{path} {problem}') from None
    jobs = [upgrade(job, record['run']['sample_every']) for job in record['jobs']]
    run, pools, nodes = record['run'], record['pools'], record['nodes']
    not_passed = record.get('not_passed', [])
    return Record(run=run, pools=pools, nodes=nodes, not_passed=not_passed, jobs=jobs)


def _read(path: Path) -> Json:
    fix = "Use the file of the policy's record.path, as the run wrote it."
    stored, schema = (
        Format(FORMAT, VERSION, 'run record', fix, MAX_BYTES),
        json.loads(SCHEMA.read_bytes()),
    )
    # jsonschema would take minutes over a large record. So it gets only one job of each shape, and
    # we check the bulky fields ourselves.
    of_job = {**schema['$defs']['job'], '$defs': schema['$defs']}
    of_job['properties'] |= {name: {'type': 'array'} for name in _BULKY}
    schema['properties']['jobs']['items'] = {'type': 'object'}
    record, shapes = stored.read(path, schema), set()
    for index, job in enumerate(record['jobs']):
        place, shape = f'$.jobs[{index}]', _shape_of(job)
        if shape not in shapes:
            stored.check(job, of_job, place)
            shapes.add(shape)
        if not all(map(_is_sample, job['samples'])):
            raise stored.damaged(f'{place}.samples', 'not all are a time and a size')
        if not all(map(_is_directive, job['directives'])):
            raise stored.damaged(f'{place}.directives', 'not all have a line and sources')
        if (job.get('elapsed') is None) != (job.get('elapsed_at_most') is None):
            raise stored.damaged(f'{place}.elapsed', 'it has only one of its two bounds')
    return record


def _shape_of(job: Json) -> str:
    """Two jobs have the same shape if they differ in nothing that the schema looks at."""
    unread = {name: type(job[name]).__name__ for name in ('test', *_BULKY) if name in job}
    return _DIGITS.sub('1', json.dumps(job | unread))


def _has(found: Any, *texts: str) -> bool:
    return isinstance(found, dict) and all(isinstance(found.get(key), str) for key in texts)


def _is_directive(found: Any) -> bool:
    def are_values(values: Any) -> bool:
        return isinstance(values, list) and all(_has(v, 'key', 'value', 'layer') for v in values)

    def are_lines(lines: Any) -> bool:
        return isinstance(lines, list) and all(
            _has(line, 'layer', 'text')
            and all(are_values(line.get(key, [])) for key in ('values', 'replaced_values'))
            for line in lines
        )

    return (
        _has(found, 'line', 'name')
        and all(are_lines(found.get(key)) for key in ('sources', 'overrides'))
        and isinstance(found.get('adjustments'), list)
    )


def _is_sample(sample: Any) -> bool:
    is_pair = isinstance(sample, list) and len(sample) == 2
    return is_pair and all(isinstance(part, int | float) and 0 <= part < 1e30 for part in sample)
