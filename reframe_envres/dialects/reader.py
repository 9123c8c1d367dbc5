"""Turn emitted lines and submit arguments into a draft's entries."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..diagnostics import Fault, Findings
from ..layers import Layer, Line
from . import shell
from .attribution import Emitted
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
        options = list(parse((shell.split if on_command_line else split)(line.text), line))
    except Fault as fault:
        if line.origin.layer is not Layer.DERIVED:  # a site's backend knows its own scheduler
            findings.add(fault.code, line.origin.resource or line.text, f'{line}: {fault}')
        return []
    for option in options:
        option.rank, option.on_command_line = emitted.rank, on_command_line
    return options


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
            both = replace(before, text=f'{before.text} {line.text}')
            joined.append((entry, replace(first, line=both)))
        else:
            joined.append((Entry([emitted.text], on_command_line=on_command_line), emitted))
    return joined
