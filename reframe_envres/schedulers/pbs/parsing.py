"""Read qsub options from a header. Each item of a `-l` or `-W` list is an option."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model.findings import Fault, Findings
from ...model.job import Request
from ...model.layers import ABOVE_ACCESS, ON_SUBMIT_COMMAND, Layer, Line, Priority
from ..header import Entry, Header, Option
from ..parsing import Emitted, attribute, join_values, read_options, submit_arguments
from ..words import Word
from . import quoting

PREFIX = '#PBS'

_STATEMENT = re.compile(r'-l ?(select|nodes)=')
_RESOURCE = re.compile(r""" *(preempt_targets=.*|[^=,]*(?:= *(?:"[^"]*"|'[^']*'|[^, ])*)?),?""")


class Fragment(Option):
    """This is a bare option such as `mem=4gb`, which ReFrame appends to its own statement."""


def is_fragment(text: str) -> bool:
    return not text.startswith(('-', '#'))


@dataclass(frozen=True)
class Reader:
    flags: frozenset[str]
    with_value: frozenset[str]

    def read(self, request: Request, findings: Findings) -> Header:
        entries = []
        fragments = [line for line in request.script_lines if is_fragment(line.text)]
        for entry, emitted in join_values(attribute(request, PREFIX), False, lambda *_: False):
            appended: list[Line] = []
            line = emitted.line
            if line and line.origin.layer is Layer.DERIVED and _STATEMENT.match(line.text):
                line, appended = _detach(line, fragments)
                fragments = []
            entry.options = self._options(emitted._replace(line=line), False, findings)
            for option in entry.options:
                if option.layer is Layer.DERIVED and option.name.startswith('-l '):
                    option.priority = ABOVE_ACCESS
            for fragment in appended:
                entry.options += self._fragment(
                    fragment, Priority(fragment.origin.layer), False, findings
                )
                entry.edited |= not fragment.text.strip()  # It leaves a colon that PBS refuses.
            entries.append(entry)
        _rank_in_given_order(entries, request.script_lines)

        for entry, emitted in join_values(submit_arguments(request), True, self._is_value_of):
            if emitted.line and is_fragment(emitted.line.text):
                entry.options = self._fragment(emitted.line, ON_SUBMIT_COMMAND, True, findings)
            else:
                entry.options = self._options(emitted, True, findings)
            entries.append(entry)
        return Header(entries, PREFIX, _spell)

    def _is_value_of(self, text: str, before: str) -> bool:
        last = before.rpartition(' ')[2]
        return last.startswith('-') and last[1:] in self.with_value

    def _options(self, emitted: Emitted, on_command_line: bool, findings: Findings) -> list[Option]:
        return read_options(emitted, on_command_line, quoting.split, self.parse, findings)

    def _fragment(
        self, line: Line, priority: Priority, on_command_line: bool, findings: Findings
    ) -> list[Option]:
        emitted = Emitted(line.text, line, priority)
        return read_options(emitted, on_command_line, quoting.split, self.parse_fragment, findings)

    def parse_fragment(self, words: list[Word], line: Line) -> Iterator[Option]:
        if not words:
            return
        chunk, *items = _resources(f'select={words[0].text}')
        chunk = chunk.removeprefix('select=')
        if re.match('(select|nodes)=', chunk):
            items.insert(0, chunk)
        else:
            yield Fragment('-l select', chunk, line._replace(text=quoting.quote(chunk)))
        yield from _items('-l', items, line, typed=None)
        yield from self.parse(words[1:], line)

    def parse(self, words: list[Word], line: Line) -> Iterator[Option]:
        rest = list(words)
        while rest:
            word = rest.pop(0)
            if not re.match('-[A-Za-z]', word.text):
                raise _not_an_option(word)
            letters = word.text[1:]
            while letters[:1] in self.flags:
                yield Option(f'-{letters[0]}', None, line._replace(text=f'-{letters[0]}'))
                letters = letters[1:]
            if not letters:
                continue
            name, value, known = f'-{letters[0]}', letters[1:], letters[0] in self.with_value
            typed = word.typed if letters == word.text[1:] else f'-{quoting.quote(letters)}'
            if not value and rest and (known or not rest[0].text.startswith('-')):
                value, typed = rest[0].text, f'{typed} {rest.pop(0).typed}'
            elif not value and known:
                raise Fault('invalid-option', f'{name} has no value. Give it one, or remove it.')
            if name == '-l':
                yield from _items(name, _resources(value), line, typed)
            elif name == '-W':
                # Lists of files and of dependencies have commas of their own.
                yield from _items(name, re.split(r', *(?=\w+=)', value), line, typed)
            else:
                yield Option(name, value, line._replace(text=typed), known=known)


def _spell(option: Option) -> str:
    letter, _, key = option.name.partition(' ')
    word = f'{key}={option.text}' if key and option.value is not None else key or option.text
    return f'{letter} {(shlex.quote if option.on_command_line else quoting.quote)(word)}'


def _rank_in_given_order(entries: list[Entry], lines: Sequence[Line]) -> None:
    """Within a layer the later resource wins, though ReFrame writes its fragments first."""
    places = {id(line.origin): index for index, line in enumerate(lines)}
    for option in (option for entry in entries for option in entry.options):
        if option.name.startswith('-l ') and id(option.line.origin) in places:
            option.priority = option.priority._replace(position=places[id(option.line.origin)])


def _resources(text: str) -> list[str]:
    """Give the items of a `-l` list.

    A blank ends a value as a comma does, except in preempt_targets.
    """
    items = [item for item in _RESOURCE.findall(text) if item.strip()]
    if any(item.startswith('=') for item in items):
        raise Fault('invalid-option', "a resource has no name. Write it as '-l name=value'.")
    return items


def _not_an_option(word: Word) -> Fault:
    name, _, value = word.text.lstrip('-').partition('=')
    fix = (
        f"Write a resource as '-l {name}={value}'."
        if word.text.startswith('--') or value
        else 'Put quotes around a value that has spaces; PBS has no comments in a directive.'
    )
    return Fault('invalid-option', f'{word.typed!r} is not an option of qsub. {fix}')


def _items(option: str, items: list[str], line: Line, typed: str | None) -> Iterator[Option]:
    for item in map(str.strip, items):
        name, equals, value = item.partition('=')
        alone = typed and len(items) == 1 and not typed.endswith(',')
        yield Option(
            f'{option} {name.strip().lower() if option == "-l" else name}',
            value.lstrip() if equals else None,
            line._replace(text=typed if typed and alone else f'{option} {quoting.quote(item)}'),
            rewritten=bool(typed and typed.endswith(',')),
        )


def _detach(statement: Line, fragments: list[Line]) -> tuple[Line | None, list[Line]]:
    """Split the backend's statement into its own part and the fragments that it has appended."""
    text = statement.text
    found: list[Line] = []
    for fragment in reversed(fragments):
        wanted = re.escape(fragment.text.strip())
        places = list(re.finditer(rf'(?::|(?<=select=)) *{wanted} *(?=$|[:,])', text))
        if places:
            text = text[: places[-1].start()] + text[places[-1].end() :]
            found.insert(0, fragment)
    return None if text.endswith('select=') else statement._replace(text=text), found
