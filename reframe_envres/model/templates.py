"""Read resource templates, which are literal text with `{name}` and `<name>` placeholders."""

import re
import string
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from .findings import Fault, suggestion
from .printing import brief

MAX_LENGTH = 65_536
MAX_WIDTH = 1000
JOB_VALUES = (
    *('job.tasks', 'job.tasks_per_node', 'job.cpus_per_task', 'job.cpus', 'job.nodes'),
    *('job.stagedir', 'node.cpus', 'node.gpus'),
)
TEST_VALUE = re.compile(r'\{test\.([^\W\d]\w*)\}')  # This is a variable or parameter of the test.
_JOB_VALUE = re.compile('|'.join((*map(re.escape, JOB_VALUES), r'test\.[^\W\d]\w*')))
JOB_VALUE = re.compile(rf'\{{({_JOB_VALUE.pattern})\}}')

_FORMATTER = string.Formatter()
_ANGLE = re.compile(rf'<([^\W\d]\w*|{"|".join(map(re.escape, JOB_VALUES))})>')
LINE_END = '\r\n'
# What follows one of these is no command.
_HARMLESS_LINE_END = re.compile(r'\r?\n(?=#|[ \t]*(?:\r?\n|\Z))')
# Line and paragraph separators end a line for some readers; surrogates can't be written.
_CONTROL = re.compile('[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]')


class Value(str):
    """This text is a resource value, and not the template's own.

    A scheduler may have to quote it.
    """


@dataclass(frozen=True)
class Placeholder:
    key: str
    spec: str = ''
    conversion: str | None = None

    def format(self, values: Mapping[str, object]) -> Value:
        value = values[self.key]
        is_plain = type(value) is str and not (self.spec or self.conversion)
        if is_plain and str(value).isprintable() and len(str(value)) <= MAX_LENGTH:
            return Value(value)
        # The output of a command and a block of YAML end in a newline, which is not meant.
        items = [i.rstrip(LINE_END) if isinstance(i, str) else i for i in _items(value)]
        refuse_too_long(items)
        if any(item is None or isinstance(item, Mapping | list | tuple) for item in items):
            raise Fault(
                'invalid-value', f'{brief(value)} is not text, a number or a list of those.'
            )
        try:
            spec = self._spec(values)
            text = ''
            for index, item in enumerate(items):
                piece = format(_FORMATTER.convert_field(item, self.conversion), spec)
                text += f',{piece}' if index else piece
                refuse_too_long(text)
        except (ValueError, TypeError, OverflowError) as error:
            raise Fault(
                'invalid-value',
                f'{brief(value)} does not fit the format {self.spec!r} '
                f'({brief(str(error))[1:-1]}). '
                'Change the value or the template.',
            ) from None
        refuse_control_characters(text)
        return Value(text)

    def _spec(self, values: Mapping[str, object]) -> str:
        spec = ''.join(
            text + (inner.format(values) if inner else '') for text, inner in _fields(self.spec)
        )
        if any(len(digits) > 9 or int(digits) > MAX_WIDTH for digits in re.findall(r'\d+', spec)):
            raise Fault(
                'invalid-value',
                f'the format {brief(spec)} asks for more than {MAX_WIDTH:,} places. Ask for fewer.',
            )
        return spec


@dataclass(frozen=True, eq=False)
class Template:
    text: str
    parts: tuple[str | Placeholder, ...]
    keys: tuple[str, ...]  # These placeholders take a resource value.
    job_values: tuple[str, ...]

    @cached_property
    def is_one_placeholder(self) -> bool:
        return [type(part) for part in self.parts if str(part).strip()] == [Placeholder]


def _items(value: object) -> Sequence[object]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value if isinstance(value, list | tuple) else [value]


def texts_in(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else (value,)
    return [item for item in items if isinstance(item, str)]


def refuse_too_long(text: Sized) -> None:
    if len(text) > MAX_LENGTH:
        raise Fault('invalid-value', f'it is longer than {MAX_LENGTH:,} characters. Shorten it.')


def refuse_control_characters(text: str) -> None:
    if found := _CONTROL.search(text):
        raise Fault(
            'control-character',
            f'it holds the control character {found[0]!r}, which cannot be part of a '
            'directive. Remove it.',
        )


def check_option_text(text: str) -> None:
    """In an option, as opposed to a value, a tab is a space, and a directive may follow it."""
    refuse_control_characters(_HARMLESS_LINE_END.sub('', text).replace('\t', ' '))


@lru_cache(maxsize=4096)
def parse_template(text: str) -> Template:
    refuse_too_long(text)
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
    own = tuple(key for key in dict.fromkeys(keys) if not _JOB_VALUE.fullmatch(key))
    return Template(text, tuple(parts), own, tuple(x for x in dict.fromkeys(keys) if x not in own))


def keys_of(texts: tuple[str, ...]) -> frozenset[str]:
    """Give the placeholders of those templates that can be read."""
    keys: set[str] = set()
    for text in texts:
        with suppress(Fault):
            keys.update(parse_template(text).keys)
    return frozenset(keys)


def _fields(text: str, depth: int = 0) -> list[tuple[str, Placeholder | None]]:
    try:
        parsed = list(_FORMATTER.parse(text))
    except ValueError as error:
        raise Fault(
            'broken-template',
            f'{error}. Write a placeholder as {{name}} and a literal brace as {{{{ or }}}}.',
        ) from None
    for _, key, spec, conversion in parsed:
        is_named = key is None or _JOB_VALUE.fullmatch(key)
        if not is_named and (not key or key.isdigit() or '.' in key or '[' in key):
            hint = suggestion(str(key), JOB_VALUES) or ' Use a plain name, such as {size}.'
            raise Fault('broken-template', f'{{{key}}} is not a placeholder.{hint}')
        if key and depth > 1:
            raise Fault(
                'broken-template', 'its placeholders are nested too deep. Nest them once at most.'
            )
        if spec:
            _fields(spec, depth + 1)
        if conversion not in (None, 'r', 's', 'a'):
            raise Fault('broken-template', f'!{conversion} is not a conversion. Remove it.')
    return [
        (literal, None if key is None else Placeholder(key, spec or '', conversion))
        for literal, key, spec, conversion in parsed
    ]
