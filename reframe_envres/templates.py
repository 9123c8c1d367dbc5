"""Resource templates: literal text with `{name}` and `<name>` placeholders."""

import re
import string
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from .diagnostics import Fault

_FORMATTER = string.Formatter()
_ANGLE = re.compile(r'<([^\W\d]\w*)>')
# Line and paragraph separators end a line for some readers; surrogates can't be written.
_CONTROL = re.compile('[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]')


class Value(str):
    """Bound text, as opposed to the template's own text: a dialect may have to quote it."""


@dataclass(frozen=True)
class Placeholder:
    key: str
    spec: str = ''
    conversion: str | None = None

    def format(self, values: Mapping[str, object]) -> Value:
        value = values[self.key]
        items = _items(value)
        if any(item is None or isinstance(item, Mapping) for item in items):
            raise Fault('invalid-value', f'{value!r} is not text, a number or a list of those.')
        try:
            spec = self.spec.format_map(values)
            text = ','.join(
                format(_FORMATTER.convert_field(item, self.conversion), spec) for item in items
            )
        except (ValueError, TypeError, OverflowError) as error:
            raise Fault(
                'invalid-value',
                f'{value!r} does not fit the format {self.spec!r} ({error}). '
                'Change the value or the template.',
            ) from None
        refuse_control_characters(text)
        return Value(text)


@dataclass(frozen=True)
class Template:
    text: str
    parts: tuple[str | Placeholder, ...]
    keys: tuple[str, ...]

    @property
    def is_one_placeholder(self) -> bool:
        return [type(part) for part in self.parts if str(part).strip()] == [Placeholder]


def _items(value: object) -> Iterable[object]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value if isinstance(value, list | tuple) else [value]


def refuse_control_characters(text: str) -> None:
    if found := _CONTROL.search(text):
        raise Fault(
            'control-character',
            f'it holds the control character {found[0]!r}, which cannot be part of a '
            'directive. Remove it.',
        )


def check_option_text(text: str) -> None:
    """Between the words of an option, as opposed to inside a value, a tab is just a space."""
    refuse_control_characters(text.replace('\t', ' '))


@lru_cache(maxsize=4096)
def parse_template(text: str) -> Template:
    check_option_text(text)
    parts: list[str | Placeholder] = []
    keys: list[str] = []
    for literal, field in _fields(text):
        for index, piece in enumerate(_ANGLE.split(literal)):
            if index % 2:
                parts.append(Placeholder(piece))
                keys.append(piece)
            elif piece:
                parts.append(piece)
        if field:
            parts.append(field)
            keys += [field.key, *(inner.key for _, inner in _fields(field.spec) if inner)]
    return Template(text, tuple(parts), tuple(dict.fromkeys(keys)))


def keys_of(texts: Iterable[str]) -> set[str]:
    """The placeholders of those templates that can be read."""
    keys: set[str] = set()
    for text in texts:
        with suppress(Fault):
            keys.update(parse_template(text).keys)
    return keys


def _fields(text: str) -> list[tuple[str, Placeholder | None]]:
    try:
        parsed = list(_FORMATTER.parse(text))
    except ValueError as error:
        raise Fault(
            'broken-template',
            f'{error}. Write a placeholder as {{name}} and a literal brace as {{{{ or }}}}.',
        ) from None
    for _, key, _, conversion in parsed:
        if key is not None and (not key or key.isdigit() or '.' in key or '[' in key):
            raise Fault(
                'broken-template',
                f'{{{key}}} is not a placeholder. Use a plain name, such as {{size}}.',
            )
        if conversion not in (None, 'r', 's', 'a'):
            raise Fault('broken-template', f'!{conversion} is not a conversion. Remove it.')
    return [
        (literal, None if key is None else Placeholder(key, spec or '', conversion))
        for literal, key, spec, conversion in parsed
    ]
