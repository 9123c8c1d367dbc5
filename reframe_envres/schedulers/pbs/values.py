"""Check each resource's value, and convert one that PBS would refuse."""

import re

from ...model.bounds import is_call
from ...model.findings import Fault, Findings, suggestion
from ...model.relative import check, is_relative
from ...model.units import KIB, MIB, parse_duration, parse_size, spell_clock, spell_size
from ..collisions import refuse_bare_default
from ..header import Option
from . import table
from .quoting import undeliverable, unquote_item
from .table import PLACE_FACETS

_FLAGS = re.ASCII | re.IGNORECASE
_SIZE = re.compile(r'(\d{1,20})([kmgtp]?)([bw]?)', _FLAGS)
_DURATION = re.compile(r'\d{1,20}(?::\d{0,20}){0,2}(?:\.\d{0,20})?', _FLAGS)
_COUNT = re.compile(r'\+?\d{1,20}', _FLAGS)
# qsub takes one more pair of quotes off a variable, and doubles a backslash except before a comma.
_DELIVERED = re.compile(r"""(?:\\,|[^"'\\])*|"[^"'\\]*"|(?:'[^"'\\]*')""")
_UNITS = {f'{letter}b': KIB**power for power, letter in enumerate('kmgtp', start=1)}
_WORD_BYTES = 8


def spell_memory(size: int) -> str:
    return spell_size(size, _UNITS)


def size_of(value: str) -> int:
    """Give the bytes in a size that PBS accepts, or in one as people type it."""
    match = _SIZE.fullmatch(value)
    if match and match[3].lower() == 'w':
        return parse_size(match[1] + match[2], bare_unit=1) * _WORD_BYTES
    return parse_size(value, bare_unit=1)


def seconds(value: str) -> int:
    filled = (part or '0' for part in unquote_item(value).removesuffix('.').split(':'))
    return parse_duration(':'.join(filled), bare_unit=1)


def amount_of(key: str, value: str) -> int | None:
    text = unquote_item(value)
    if key in table.SIZES:
        return size_of(text)
    return int(text) if _COUNT.fullmatch(text) else None


def is_accepted(key: str, value: str | None) -> bool:
    grammar = _SIZE if key in table.SIZES else _COUNT if key in table.COUNTS else None
    return value is None or grammar is None or bool(grammar.fullmatch(unquote_item(value)))


def depends_on_node(key: str, value: str | None) -> bool:
    text = unquote_item(value or '')
    return key in table.RELATIVE and (is_relative(text) or text.endswith(table.PER_CPU))


def normalise(key: str, value: str, source: Option, findings: Findings) -> str:
    text = unquote_item(value)
    if key in table.RELATIVE and is_relative(text):
        if is_call(text):
            check(text, table.RELATIVE[key])
        return value
    if key == 'mem' and source.line.origin.portable and text.endswith(table.PER_CPU):
        each = text.removesuffix(table.PER_CPU)
        size_of(each)
        return normalise(key, each, source, findings) + table.PER_CPU
    if key in table.SIZES | table.DURATIONS:
        refuse_bare_default(text, source)
    if key in table.SIZES:
        size = size_of(text)
        if key in table.MEMORY_KEYS and 0 < size < MIB:
            findings.add(
                'tiny-memory',
                key,
                f'{source}: PBS reads {key}={text} as {size} bytes. Give it a unit such as mb.',
                [source],
            )
        return value if _SIZE.fullmatch(text) else spell_memory(size)
    if key in table.DURATIONS and not _DURATION.fullmatch(text):
        return spell_clock(parse_duration(text, bare_unit=1))
    if key in table.COUNTS and not _COUNT.fullmatch(text):
        raise Fault('invalid-value', f'{key}={text!r} is not a count. Write a whole number.')
    if not value:
        raise Fault('invalid-value', f'{key} is empty. Set it to None to leave the line out.')
    return value


def split_variables(text: str) -> list[str]:
    return re.findall(r"""(?:\\.|"[^"]*"|'[^']*'|[^,])+""", text)


def variable_value(text: str) -> str:
    """Give what a job gets for the value of an item of `-v`."""
    return unquote_item(text).replace('\\,', ',')


def check_variables(text: str) -> None:
    for item in split_variables(text):
        name, _, value = item.partition('=')
        if not _DELIVERED.fullmatch(value) or unquote_item(value).endswith((' ', '\t')):
            raise undeliverable(name.strip())


def place_facet(item: str) -> str:
    name = item.partition('=')[0].lower()
    return PLACE_FACETS.get(name, name)


def check_place(value: str) -> None:
    items = value.split(':')
    for item in items:
        if item.partition('=')[0].lower() not in PLACE_FACETS:
            hint = suggestion(item, PLACE_FACETS) or f' Use one of {", ".join(PLACE_FACETS)}.'
            raise Fault('invalid-value', f'{item!r} is not a placement.{hint}')
    if len(set(map(place_facet, items))) < len(items):
        raise Fault('invalid-value', f'the parts of {value!r} contradict each other. Keep one.')
