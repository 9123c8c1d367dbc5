"""Turn emitted lines and submit arguments into a draft's entries."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from ..diagnostics import Fault, Findings
from ..layers import Layer, Line
from ..templates import refuse_too_long
from . import shell
from .attribution import DERIVED, Emitted
from .draft import Entry, Option
from .words import Splitter, Word

Parser = Callable[[list[Word], Line], Iterable[Option]]


def read_options(
    emitted: Emitted, on_command_line: bool, split: Splitter, parse: Parser, findings: Findings
) -> list[Option]:
    """The options of a line. A line that we can't read has none, and stays as typed."""
    line = emitted.line
    if line is None:
        return []
    try:
        refuse_too_long(line.text)
        parsed = _parse(line.text, shell.split if on_command_line else split, parse)
    except Fault as fault:
        if line.origin.layer is not Layer.DERIVED:  # a site's backend knows its own scheduler
            findings.add(fault.code, line.origin.resource or line.text[:100], f'{line}: {fault}')
        return []
    return [
        type(found)(
            found.name,
            found.value,
            line if found.line.text == line.text else Line(found.line.text, line.origin),
            emitted.rank,
            found.known,
            on_command_line=on_command_line,
            rewritten=found.rewritten,
        )
        for found in parsed
    ]


@lru_cache(maxsize=1024)
def _parse(text: str, split: Splitter, parse: Parser) -> tuple[Option, ...]:
    """Most lines come again in every job. The result is shared, so it is copied before use."""
    return tuple(parse(split(text), Line(text, DERIVED)))


def join_values(
    lines: Iterable[Emitted], on_command_line: bool, is_value_of: Callable[[str, str], bool]
) -> list[tuple[Entry, Emitted]]:
    """An entry per line, but one for an option and its value given as `['-p', 'small']`."""
    joined: list[tuple[Entry, Emitted]] = []
    for emitted in lines:
        before = joined[-1][1].line if joined else None
        line = emitted.line
        if (
            before
            and line
            and line.origin.layer is before.origin.layer
            and line.text[:1] not in ('', '-', '#')
            and is_value_of(line.text, before.text)
        ):
            entry, first = joined.pop()
            entry.lines.append(emitted.text)
            both = before._replace(text=f'{before.text} {line.text}')
            joined.append((entry, first._replace(line=both)))
        else:
            joined.append((Entry([emitted.text], on_command_line=on_command_line), emitted))
    return joined
