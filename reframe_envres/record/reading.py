"""Open a record, or say what is wrong with it."""

import json
from pathlib import Path
from typing import Any

import jsonschema

from ..serial import Json
from ..tools.facts import ToolError
from . import FORMAT, VERSION

SCHEMA = Path(__file__).with_name('schema.json')


def _refuse(constant: str) -> None:
    raise ValueError(f'{constant} is no number')


def load_record(path: str) -> Json:
    try:
        record = json.loads(Path(path).read_bytes(), parse_constant=_refuse)
    except OSError as error:
        raise ToolError(f'cannot read {path}: {error.strerror}. Check its path.') from None
    except (ValueError, RecursionError) as error:
        raise ToolError(
            f'{path} is cut short, or is not JSON: {error}. If it is a copy, copy it again.'
        ) from None
    if not isinstance(record, dict) or record.get('format') != FORMAT:
        raise ToolError(f"{path} is not a run record. Name the file of the policy's record.path.")
    if record.get('version') != VERSION:
        raise ToolError(
            f'{path} is a record of version {record.get("version")!r}, and this release reads '
            f'version {VERSION}. Upgrade reframe-envres.'
        )
    _validate(record, path)
    return record


def _validate(record: Json, path: str) -> None:
    schema = json.loads(SCHEMA.read_bytes())
    # These two are most of a record, and jsonschema would take minutes over them.
    bulky = schema['$defs']['job']['properties']
    bulky['samples'] = bulky['directives'] = {'type': 'array'}
    for error in jsonschema.Draft202012Validator(schema).iter_errors(record):
        raise _damaged(path, error.json_path, error.message)
    for index, job in enumerate(record['jobs']):
        if not all(map(_is_sample, job['samples'])):
            raise _damaged(path, f'$.jobs[{index}].samples', 'not all are a time and a size')
        if not all(
            isinstance(d, dict) and isinstance(d.get('line'), str) for d in job['directives']
        ):
            raise _damaged(path, f'$.jobs[{index}].directives', 'not all have a line')


def _is_sample(sample: Any) -> bool:
    is_pair = isinstance(sample, list) and len(sample) == 2
    return is_pair and all(isinstance(part, int | float) and 0 <= part < 1e30 for part in sample)


def _damaged(path: str, place: str, problem: str) -> ToolError:
    return ToolError(
        f'{path} is damaged at {place}: {problem[:200]}. Use the file as the run wrote it.'
    )
