"""Check a document against the schema, in words that name the fix."""

import math
import re
import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jsonschema

from ..files import as_draft_7
from ..model import binding, layout, relative
from ..model.advice import UNBOUNDED
from ..model.findings import Fault, suggestion
from ..model.relative import PROPORTIONAL, is_relative
from ..model.resources import MEMORY
from ..model.templates import JOB_VALUE, check_option_text, parse_template
from ..model.units import MIB, parse_duration, parse_size
from .document import Document, KeyPath

_KINDS = {
    'array': 'a list',
    'boolean': 'true or false',
    'integer': 'a whole number',
    'null': 'null',
    'number': 'a number',
    'object': 'a mapping of keys to values',
    'string': 'text',
}
_BOUNDS = {'minimum': 'at least', 'maximum': 'at most', 'exclusiveMinimum': 'more than'}


def _refuse_bare(value: object, example: str) -> None:
    if str(value).strip().replace('.', '', 1).isdecimal():
        raise Fault('invalid-policy', f'{value} is ambiguous. Add a unit, as in {example}.')


def _check_size(value: object) -> None:
    _refuse_bare(value, '512Mi or 8Gi')
    if parse_size(str(value)) < MIB:
        raise Fault('invalid-policy', f'{value!r} is less than 1 MiB. Raise it, or leave it out.')


def _check_amount(value: object) -> None:
    if is_relative(str(value)):
        relative.check(str(value), MEMORY)
    elif not str(value)[:1].isdigit() and (hint := suggestion(str(value), ('all', PROPORTIONAL))):
        raise Fault('invalid-policy', f'{value!r} is not a size.{hint}')
    else:
        _check_size(value)


def _check_text(value: object) -> None:
    check_option_text(str(value))


def _check_template(value: object) -> None:
    parse_template(str(value))


def _check_duration(value: object) -> None:
    _refuse_bare(value, '90m, 4h or 12:00:00')
    if not parse_duration(str(value)):
        raise Fault('invalid-policy', f'{value!r} is no time at all. Raise it, or leave it out.')


def _check_key(value: object) -> None:
    resource, _, key = str(value).rpartition('.')
    if not resource or not key:
        raise Fault('invalid-policy', f'{value!r} is not resource.key. Write it like memory.size.')


def _unless_by_job(check: Callable[[object], None]) -> Callable[[object], None]:
    """A resource value that holds a job value is checked later, for each job."""
    return lambda value: None if JOB_VALUE.search(str(value)) else check(value)


def _or_unbounded(check: Callable[[object], None]) -> Callable[[object], None]:
    return lambda value: None if value == UNBOUNDED else check(value)


def _check_count(value: object) -> None:
    if not re.fullmatch('[1-9][0-9]{0,11}', str(value)):
        raise Fault('invalid-policy', f'{value!r} is not a count. Write a whole number from 1.')


def _as_format(check: Callable[[object], None]) -> Callable[[object], bool]:
    def conforms(value: object) -> bool:
        if isinstance(value, str | int | float):
            check(value)
        return True

    return conforms


_CHECKS: dict[str, Callable[[object], None]] = {
    'size': _check_size,
    'duration': _check_duration,
    'key': _check_key,
    'text': _check_text,
    'template': _check_template,
    **{f'layout-{key}': _unless_by_job(partial(layout.check, key)) for key in layout.LAYOUT_KEYS},
    **{
        f'binding-{key}': _unless_by_job(partial(binding.check, key))
        for key in binding.BINDING_KEYS
    },
    'bound-amount': _unless_by_job(_check_amount),
    'bound-size': _unless_by_job(_check_size),
    'bound-duration': _unless_by_job(_check_duration),
    'asked-size': _or_unbounded(_check_size),
    'asked-duration': _or_unbounded(_check_duration),
    'asked-count': _or_unbounded(_check_count),
}
_FORMATS = jsonschema.FormatChecker(formats=[])
for _name, _check in _CHECKS.items():
    _FORMATS.checks(f'envres-{_name}', raises=Fault)(_as_format(_check))

_Validator = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
    jsonschema.Draft7Validator,
    type_checker=jsonschema.Draft7Validator.TYPE_CHECKER.redefine(
        'number',
        lambda _, value: type(value) is int or (type(value) is float and math.isfinite(value)),
    ),
)


def valid_part(document: Document, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Give the data without what is wrong, so that later checks can report in the same pass."""
    data = {} if document.data is None else document.data
    wrong: dict[KeyPath, str] = {}
    for error in _Validator(as_draft_7(schema), format_checker=_FORMATS).iter_errors(data):
        path = tuple(error.absolute_path)
        if error.validator == 'additionalProperties':
            known = error.schema['properties']
            wrong |= {
                (*path, key): _unknown(key, known) for key in error.instance if key not in known
            }
        elif 'propertyNames' in error.schema_path:
            wrong[(*path, error.instance)] = _describe(error)
        elif error.validator == 'format' or path not in wrong:
            wrong[path] = _describe(error)
    if ('version',) in wrong:  # The rest may be right for that version.
        wrong = {('version',): wrong['version',]}
        data = {}
    for path, message in wrong.items():
        document.complain(path, message)
    return {} if () in wrong else dict(_without(data, (), wrong))


def _without(value: Any, path: KeyPath, wrong: Mapping[KeyPath, str]) -> Any:
    if isinstance(value, dict):
        kept = (key for key in value if (*path, key) not in wrong)
        return {key: _without(value[key], (*path, key), wrong) for key in kept}
    if isinstance(value, list):
        # A wrong item keeps its place, because messages count the items.
        blank = {} if path[-1] in ('rules', 'pools') else ''
        return [
            blank if (*path, index) in wrong else _without(item, (*path, index), wrong)
            for index, item in enumerate(value)
        ]
    return value


def _unknown(key: str, known: Mapping[str, object]) -> str:
    return 'unknown key.' + (suggestion(key, known) or f' The keys here are {", ".join(known)}.')


def _describe(error: Any) -> str:
    found, wanted = reprlib.repr(error.instance), error.validator_value
    if error.validator == 'format':
        return str(error.cause)
    if error.validator == 'const':
        return (
            f'{found} is not a version that this release reads. '
            f'Write the number {wanted}, or upgrade reframe-envres.'
        )
    if error.validator == 'enum':
        near = suggestion(str(error.instance), wanted)
        return f'{found} is not one of {", ".join(wanted)}.{near}'
    if error.validator in _BOUNDS:
        return f'{found} is out of range. Make it {_BOUNDS[error.validator]} {wanted:,}.'
    if error.validator == 'maxItems':
        return f'it has more than {wanted} items. Remove some.'
    if error.instance is None or error.validator in ('minLength', 'minItems', 'minProperties'):
        return 'it is empty. Fill it in, or leave it out.'
    kinds = [_KINDS[name] for name in ([wanted] if isinstance(wanted, str) else wanted)]
    is_unquoted = 'text' in kinds and isinstance(error.instance, int | float)
    quote = ' Put quotes around it.' if is_unquoted else ''
    return f'{found} is of the wrong kind: it must be {" or ".join(kinds)}.{quote}'
