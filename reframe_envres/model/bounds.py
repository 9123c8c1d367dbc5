"""Read `max(a, b, ...)` and `min(a, b, ...)`, which put a floor or a ceiling on an amount."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from .findings import Fault
from .printing import brief
from .secrets import exports

OPENING = r'(?i:max|min)[ \xa0]*\('
MOST_NESTED = 10
# In an option, a comma would end a list's item and a space its word. There we write this instead.
_SEPARATOR = ';'
_OPENING = re.compile(OPENING)
_EXAMPLE = 'Write it like max(proportional, 5Gi).'

Result = TypeVar('Result')


class Call(NamedTuple):
    name: str  # This is 'max' or 'min'.
    arguments: tuple['Call | str', ...]


def is_call(text: str) -> bool:
    return bool(_OPENING.match(text.strip()))


def parse(text: str) -> Call | str:
    """Text that is no call stands for itself."""
    if not is_call(text):
        return text.strip()
    pieces = [piece.strip() for piece in re.split(f'([(),{_SEPARATOR}])', text)]
    call = _take_call(pieces, text, 1)
    if any(pieces):
        raise Fault('invalid-value', f'{_shown(text)} goes on after its last ). {_EXAMPLE}')
    return call


def _take_call(pieces: list[str], text: str, depth: int) -> Call:
    """`pieces` are words and the marks between them, in turns. This takes the first call's."""
    name, arguments, mark = pieces.pop(0).lower(), list[Call | str](), pieces.pop(0)
    if name not in ('max', 'min') or depth > MOST_NESTED:
        problem = (
            f'is nested over {MOST_NESTED} deep' if depth > MOST_NESTED else 'has a ( of its own'
        )
        raise Fault('invalid-value', f'{_shown(text)} {problem}. {_EXAMPLE}')
    while mark != ')':
        is_nested = pieces[1:2] == ['(']
        arguments.append(_take_call(pieces, text, depth + 1) if is_nested else pieces.pop(0))
        if is_nested and pieces.pop(0):
            raise Fault('invalid-value', f'{_shown(text)} lacks a comma. {_EXAMPLE}')
        if not pieces or (mark := pieces.pop(0)) == '(':
            raise Fault('invalid-value', f'{_shown(text)} is not closed. {_EXAMPLE}')
    if len(arguments) < 2 or '' in arguments:
        raise Fault('invalid-value', f'{_shown(text)} lacks an argument. {_EXAMPLE}')
    return Call(name, tuple(arguments))


def _shown(text: str) -> str:
    return brief(text.strip().replace(_SEPARATOR, ', '))


def arguments_of(call: Call | str) -> Iterator[str]:
    """Give the arguments, with those of the calls among them."""
    if isinstance(call, str):
        yield call
        return
    for argument in call.arguments:
        yield from arguments_of(argument)


def evaluate(
    call: Call | str, value_of: Callable[[str], Result], size: Callable[[Result], Any]
) -> Result:
    if isinstance(call, str):
        return value_of(call)
    values = [evaluate(argument, value_of, size) for argument in call.arguments]
    return max(values, key=size) if call.name == 'max' else min(values, key=size)


def as_one_word(text: str, places: re.Pattern[str] | None) -> str:
    """Take the commas and spaces out of each call that follows one of `places` in an option."""
    if not places or '(' not in text or exports(text):
        return text
    for found in reversed(list(places.finditer(text))):
        start, depth = found.end(), 0
        for mark in re.finditer('[()]|$', text[start:]) if _OPENING.match(text, start) else ():
            depth += 1 if mark[0] == '(' else -1
            if not depth or not mark[0]:
                end = start + mark.end()
                word = re.sub(r'[ \xa0]', '', text[start:end]).replace(',', _SEPARATOR)
                text = text[:start] + word + text[end:]
                break
    return text


def spell(call: Call | str) -> str:
    return (
        call if isinstance(call, str) else f'{call.name}({", ".join(map(spell, call.arguments))})'
    )
