"""Read a header as qsub does. Each resource of a `-l` list becomes an option of its own."""

import re
from collections.abc import Iterator

from ...model.findings import Findings
from ...model.job import Request
from ...model.layers import Line
from ..header import Entry, Header, Option
from ..parsing import read_entries
from ..words import Word
from . import table

_WORD = re.compile(r"""(?:"[^"]*"?|'[^']*'?|[^\s"'])+""")
_STARTS_AN_OPTION = re.compile(r'-[-@A-Za-z]')  # `-p -1` and `-pe mpi -8` have values with a dash.
_NAME = re.compile(r'(?:-soft )?(?:-l \S+|-[@A-Za-z_]+)')


def read(request: Request, findings: Findings) -> Header:
    entries = [
        entry for entry, _ in read_entries(request, table.PREFIX, split, parse, findings, _goes_on)
    ]
    for entry in entries:
        # qsub needs an option and its value on one line.
        entry.edited = len(entry.lines) > 1 or swallows_options(entry)
    return Header(entries, table.PREFIX, lambda option: spell(option.name, option.value))


def swallows_options(entry: Entry) -> bool:
    """To qsub, a word with a quote lasts to the end of its line, so each option needs its own."""
    groups = _by_option(split(entry.lines[0].removeprefix(table.PREFIX))) if entry.options else []
    return any(word.text != word.typed for group in groups[:-1] for word in group)


def split(text: str) -> list[Word]:
    """A comment starts even between quotes, and a quote need not be closed."""
    typed = _WORD.findall(text.partition('#')[0])
    return [Word(re.sub('["\']', '', word), word) for word in typed]


def parse(words: list[Word], line: Line) -> list[Option]:
    options = list(_options_in(words, line))
    if len(options) == 1:
        options[0].line = line
    return options


def _options_in(words: list[Word], line: Line) -> Iterator[Option]:
    is_soft = False  # It lasts to the end of its line.
    for first, *values in _by_option(words):
        name, value = first.text, ' '.join(word.text for word in values)
        if name in ('-soft', '-hard') and not values:
            is_soft = name == '-soft'
            continue
        start = '-soft ' if is_soft and name in ('-l', table.QUEUE) else ''
        if name == '-l' and len(values) == 1:
            for item in re.findall(r'[^,\s]+', value):
                key, equals, amount = item.partition('=')
                own = line._replace(text=f'{start}-l {item}')
                long_name = table.LONG_NAMES.get(key, key)
                yield Option(f'{start}-l {long_name}', amount if equals else None, own)
        else:
            own = line._replace(text=start + ' '.join(word.typed for word in (first, *values)))
            yield Option(start + name, value or None, own, known=name in table.KNOWN)


def _by_option(words: list[Word]) -> list[list[Word]]:
    groups: list[list[Word]] = []
    for word in words:
        if not groups or _STARTS_AN_OPTION.match(word.text):
            groups.append([])
        groups[-1].append(word)
    return groups


def _words_of_value(name: str) -> tuple[int, ...]:
    return table.WORDS_OF_VALUE.get(name, (1,))


def _goes_on(text: str, before: str) -> bool:
    """Tell whether the line before still lacks a value, as in `['-pe', 'mpi', '4']`."""
    return any(
        first.text in table.KNOWN and len(values) < min(_words_of_value(first.text))
        for first, *values in _by_option(split(before))[-1:]
    )


def is_malformed(option: Option) -> bool:
    """Tell whether qsub is sure to refuse an option. One that we don't know may be another's."""
    return not _NAME.fullmatch(option.name) or any(
        first.text in table.KNOWN and len(values) not in _words_of_value(first.text)
        for first, *values in _by_option(split(option.line.text))
    )


def spell(name: str, value: str | None) -> str:
    return f'{name}={value}' if is_resource(name) else f'{name} {value}'


def is_resource(name: str) -> bool:
    return name.startswith(('-l ', '-soft -l '))


def in_force(header: Header) -> list[Option]:
    """Give the options that no later `-clear` takes back."""
    options = header.options
    clears = (index for index, option in enumerate(options) if option.name == table.CLEAR)
    return options[max(clears, default=0) :]
