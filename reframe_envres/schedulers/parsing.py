"""Read the options in the lines that a backend emitted, each with its layer.

We read the backend's output instead of writing our own, so that a site's subclass keeps
its say. A line that no layer gave is the backend's own.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from ..model.findings import Fault, Findings
from ..model.job import Request
from ..model.layers import DERIVED, ON_SUBMIT_COMMAND, Layer, Line, Priority
from ..model.secrets import MASK, exports, masked
from ..model.templates import refuse_too_long
from .header import Entry, Option
from .words import Splitter, Word, split_as_shell

_WORD = re.compile(r'^.*(?= is not an option)|(?<=Write a resource as ).*')


class Emitted(NamedTuple):
    """This is a physical line.

    `line` is its text less the prefix, or None if it is no directive.
    """

    text: str
    line: Line | None
    priority: Priority = Priority(Layer.DEFAULTS)


def as_emitted(line: Line, prefix: str) -> str:
    return line.text if line.text.startswith('#') else f'{prefix} {line.text}'


def attribute(request: Request, prefix: str) -> Iterator[Emitted]:
    texts = [text for emitted in request.preamble for text in emitted.split('\n')]
    # Schedulers stop reading directives at the first command.
    head = list(takewhile(lambda text: text.lstrip()[:1] in ('', '#', ':'), texts))
    given = defaultdict(list)
    for line in request.script_lines:
        given[as_emitted(line, prefix)].append(line.origin)
        if line.text.startswith('#'):  # Slurm's backend prefixes even these in access.
            given[f'{prefix} {line.text}'].append(line.origin)
    # Backends write their own lines first, so of two equal lines the later is a layer's.
    origins = [given[text].pop() if given.get(text) else DERIVED for text in reversed(head)]

    highest = Layer.DERIVED
    for text, origin in zip(head, reversed(origins), strict=True):
        highest = max(highest, origin.layer)
        # The backend's own line beats what precedes it, as it does without us: --hint beats access.
        priority = Priority(highest if origin is DERIVED else origin.layer)
        is_directive = text.startswith(prefix)
        yield Emitted(
            text, Line(text[len(prefix) :].strip(), origin) if is_directive else None, priority
        )
    yield from (Emitted(text, None) for text in texts[len(head) :])


def submit_arguments(request: Request) -> Iterator[Emitted]:
    return (Emitted(line.text, line, ON_SUBMIT_COMMAND) for line in request.argument_lines)


Parser = Callable[[list[Word], Line], Iterable[Option]]


def read_entries(
    request: Request,
    prefix: str,
    split: Splitter,
    parse: Parser,
    findings: Findings,
    is_value_of: Callable[[str, str], bool] = lambda text, before: False,
) -> Iterator[tuple[Entry, Emitted]]:
    """Read the script's lines, and then the arguments of the submit command."""
    for lines, on_command_line in (
        (attribute(request, prefix), False),
        (submit_arguments(request), True),
    ):
        for entry, emitted in join_values(lines, on_command_line, is_value_of):
            entry.options = read_options(emitted, on_command_line, split, parse, findings)
            yield entry, emitted


def read_options(
    emitted: Emitted, on_command_line: bool, split: Splitter, parse: Parser, findings: Findings
) -> list[Option]:
    """Give the options of a line. A line that we can't read has none, and stays as typed."""
    line = emitted.line
    if line is None:
        return []
    try:
        refuse_too_long(line.text)
        parsed = _parse(line.text, split_as_shell if on_command_line else split, parse)
    except Fault as fault:
        if line.origin.layer is not Layer.DERIVED:  # A site's backend knows its own scheduler.
            # A word that is no option may be the rest of a variable's value.
            problem = _WORD.sub(repr(MASK), str(fault)) if exports(line.text) else fault
            subject = line.origin.resource or masked(line.text)[:100]
            findings.add(fault.code, subject, f'{line}: {problem}', [line])
        return []
    return [
        type(found)(
            found.name,
            found.value,
            line if found.line.text == line.text else Line(found.line.text, line.origin),
            emitted.priority,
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
    """Give an entry for each line. An option and its value, as in `['-p', 'small']`, share one."""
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
