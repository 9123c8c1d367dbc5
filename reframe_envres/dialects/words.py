"""Words of an option line, and the quoting of the submit command line."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..diagnostics import Fault


class Word(NamedTuple):
    text: str  # as the scheduler reads it
    typed: str


Splitter = Callable[[str], list[Word]]


def unmatched_quote() -> Fault:
    return Fault('invalid-option', 'a quote is not closed. Close it, or put it inside quotes.')


def split_words(
    line: str, word: re.Pattern[str], unquote: Callable[[str], str], comment: str = ''
) -> list[Word]:
    words = []
    rest = line.lstrip(' \t')
    while rest and rest[0] != comment:
        match = word.match(rest)
        if not match:
            raise unmatched_quote()
        words.append(Word(unquote(match[0]), match[0]))
        rest = rest[match.end() :].lstrip(' \t')
    return words


def split_list(text: str, separators: str = ',') -> list[str]:
    """The non-empty items of a list in which quotes protect a separator."""
    return re.findall(rf"""(?:"[^"]*"|'[^']*'|[^{separators}])+""", text)
