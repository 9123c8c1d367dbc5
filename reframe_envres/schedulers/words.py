"""Read the syntax that Slurm and PBS share: words, lists and arrays."""

import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

from ..model.findings import Fault


class Word(NamedTuple):
    text: str  # The scheduler reads the word as this.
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
    """Give the non-empty items of a list in which quotes protect a separator."""
    return re.findall(rf"""(?:"[^"]*"|'[^']*'|[^{separators}])+""", text)


_SHELL_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^ \t"'\\])+""")


def split_as_shell(line: str) -> list[Word]:
    """ReFrame splits the submit command as a POSIX shell does, not as a directive is read."""
    return split_words(line, _SHELL_WORD, lambda typed: ''.join(shlex.split(typed)))


_RANGE = re.compile(r'(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?', re.ASCII)


def running_at_once(spec: str) -> int:
    """Count the tasks of an array that may run at once.

    All our schedulers write it like `0-15:4,20%2`.
    """
    indices, _, throttle = spec.partition('%')
    count = sum(
        len(range(int(first), int(last or first) + 1, int(step or 1)))
        for first, last, step in _RANGE.findall(indices)
    )
    at_once = _RANGE.fullmatch(throttle)
    return max(1, min(count, int(at_once[1]) or count) if at_once else count)
