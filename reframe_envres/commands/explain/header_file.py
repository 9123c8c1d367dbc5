"""Read and write the file of `explain --write`. It is text, so that `git diff` shows it well."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...files import MAX_BYTES, read_at_most
from ...model.findings import CommandError
from ...model.printing import brief
from ...model.units import describe_size, spell_clock

VERSION = 2
# A line that is no directive of the script begins with a mark. These are part of the format.
SUBMIT, COMMAND, VARIABLE, LAUNCHER = '(submit)', '(command)', '(variable)', '(launcher)'
_OF_COMMANDS = (COMMAND, VARIABLE, LAUNCHER)  # Version 1 has none of these.
_OF_VERDICTS = ('(refused)', '(skipped)', '(not explained)')
# Version 1 has masked only this much of a variable's value.
VALUE_IN_VERSION_1 = re.compile(r"""(?<==)(?:"[^"]*"|'[^']*'|[^,])+""")

_TITLE = '# reframe-envres header file, version '
_NOTICE = '# `reframe-envres explain --write` has written this. Write it again, and do not edit it.'
_SELECTED = '# Selected with: '
_END = '# This is the end of the file.'
_INDENT = '    '
_ASKS = re.compile(r'\(asks for (\d{1,9}) node\(s\) for (\d{1,15}):(\d\d):(\d\d)\)')


class Header(NamedTuple):
    lines: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    verdict: str = ''  # A case that is not submitted has this line, and no other.
    nodes: int = 0  # It needs at least this many.
    seconds: int = 0  # This is its time limit, or 0 if it has none.
    scheduler: str = ''  # The file does not have this.

    @property
    def node_hours(self) -> float:
        return self.nodes * self.seconds / 3600


class Headers(NamedTuple):
    cases: Mapping[str, Header]
    selection: str = ''  # These options have chosen the cases.
    version: int = VERSION


def as_text(headers: Headers) -> str:
    return ''.join(f'{line}\n' for line in _lines(headers))


def _lines(headers: Headers) -> Iterator[str]:
    yield from (f'{_TITLE}{VERSION}', _NOTICE)
    if headers.selection:
        yield _SELECTED + headers.selection
    for label, header in sorted(headers.cases.items()):
        own = filter(None, (header.verdict, *header.lines, *header.commands))
        yield from ('', f'[{label}]', *(_INDENT + line for line in own))
        if header.node_hours:
            yield f'{_INDENT}(asks for {header.nodes} node(s) for {spell_clock(header.seconds)})'
    yield from ('', _END)


def require_replaceable(name: str) -> None:
    """A damaged header file may be replaced, but no other file, and no newer one."""
    if Path(name).is_file() and (lines := _read(name)) != ['']:
        _version_of(name, lines[0], 'Name another file, or remove it first.')


def load(name: str) -> Headers:
    fix = f'Write it with explain --write {name}.'
    lines = _read(name, fix)
    version = _version_of(name, lines[0], fix)
    if lines[-1] != _END:
        raise CommandError(f'{name} is cut short, because it does not end in {_END!r}. {fix}')
    cases: dict[str, list[str]] = {}
    selection = label = ''
    for number, line in enumerate(lines[1:-1], 2):
        if line.startswith(_SELECTED):
            selection = line.removeprefix(_SELECTED)
        elif line[:1] == '[' and line[-1] == ']' and line[1:-1] not in cases:
            label = line[1:-1]
            cases[label] = []
        elif label and line[:1].isspace():
            cases[label].append(line.strip())
        elif line[:1] not in ('', '#'):
            cause = 'is left from a merge' if line.startswith('<<<<<<<') else 'is out of place'
            raise CommandError(f'{name}:{number}: the line {brief(line)} {cause}. {fix}')
    return Headers({label: _header(own) for label, own in cases.items()}, selection, version)


def _header(lines: list[str]) -> Header:
    if verdict := next((line for line in lines if line.startswith(_OF_VERDICTS)), ''):
        return Header(verdict=verdict)
    asks = _ASKS.fullmatch(lines[-1]) if lines else None
    nodes, hours, minutes, seconds = map(int, asks.groups()) if asks else (0, 0, 0, 0)
    own = lines[:-1] if asks else lines
    return Header(
        tuple(line for line in own if not line.startswith(_OF_COMMANDS)),
        tuple(line for line in own if line.startswith(_OF_COMMANDS)),
        nodes=nodes,
        seconds=hours * 3600 + minutes * 60 + seconds,
    )


def _read(name: str, fix: str = '') -> list[str]:
    try:
        content = read_at_most(Path(name), MAX_BYTES)
        if content is None:
            most = describe_size(MAX_BYTES)
            raise CommandError(f'{name} is larger than the {most} that a header file may be. {fix}')
        text = content.decode('utf-8-sig')
    except OSError as error:
        raise CommandError(f'cannot read {name}: {error.strerror}. {fix}') from None
    except UnicodeDecodeError:
        raise CommandError(f'{name} is not UTF-8 text. Save it as that, or remove it.') from None
    return [line.rstrip() for line in text.rstrip().splitlines()] or ['']


def _version_of(name: str, line: str, fix: str) -> int:
    version = line.removeprefix(_TITLE)
    if not line.startswith(_TITLE) or not re.fullmatch('[1-9][0-9]{0,8}', version):
        raise CommandError(f'{name} is not a header file. {fix}')
    if int(version) > VERSION:
        raise CommandError(
            f'{name} is of version {version}, and this release reads version {VERSION}. '
            'Upgrade reframe-envres.'
        )
    return int(version)
