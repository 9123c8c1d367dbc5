"""Read sbatch options from a header."""

import shlex
from collections.abc import Iterator

from ...model.findings import Fault, Findings
from ...model.job import Request
from ...model.layers import Line
from ...model.secrets import masked
from ..header import Header, Option
from ..parsing import read_entries
from ..words import Word
from . import quoting, table

SEPARATOR = 'hetjob'


def read(request: Request, findings: Findings) -> Header:
    entries, component, prefix = [], 0, table.PREFIX
    for entry, emitted in read_entries(
        request, prefix, quoting.split, parse, findings, _is_value_of
    ):
        for option in entry.options:
            component += option.name == SEPARATOR
            option.component = 0 if entry.on_command_line else component
        if emitted.line and emitted.line.text.startswith(prefix):
            findings.add(
                'dropped-request',
                masked(emitted.line.text),
                f'{emitted.line} is written as a comment, because ReFrame adds {prefix} to '
                f'every access option. Remove {prefix} from it.',
                [emitted.line],
            )
        entries.append(entry)
    return Header(entries, prefix, _spell)


def _spell(option: Option) -> str:
    if option.value is None:
        return option.name
    quote = shlex.quote if option.on_command_line else quoting.quote
    return f'{option.name}={quote(option.value) if option.value else ""}'


def _is_value_of(text: str, before: str) -> bool:
    last = before.rpartition(' ')[2]
    if not last.startswith('-') or '=' in last or text.split()[0].lower() in table.SEPARATORS:
        return False
    if last.startswith('--'):
        return table.canonical(last) not in table.FLAGS | table.OPTIONAL_VALUE
    return table.SHORT.get(last[1:]) in table.WITH_VALUE


def parse(words: list[Word], line: Line) -> Iterator[Option]:
    rest = list(words)
    if rest and rest[0].typed.lower() in table.SEPARATORS:
        yield Option(SEPARATOR, None, line._replace(text=rest.pop(0).typed))
    if any(word.typed.lower() in table.SEPARATORS for word in rest):
        raise Fault(
            'invalid-option', 'sbatch overlooks a hetjob after an option. Start a new one with it.'
        )
    while rest:
        word = rest.pop(0)
        if len(word.text) < 2 or not word.text.startswith('-'):
            raise Fault(
                'invalid-option',
                f'{word.typed!r} is not an option. Start an option with - or --, and put '
                'quotes around a value that has spaces.',
            )
        *flags, (name, value) = _options_in(word.text)
        typed = word.typed
        if flags:
            letters = word.text[1 : len(flags) + 1]
            for letter, (flag, _) in zip(letters, flags, strict=True):
                yield Option(flag, None, line._replace(text=f'-{letter}'))
            typed = '-' + quoting.quote(word.text[len(flags) + 1 :])
        known = name in table.KNOWN
        follows = name in table.WITH_VALUE or not (known or not rest or rest[0].text[:1] == '-')
        if value is None and follows:
            value = rest[0].text if rest else ''
            typed += f' {rest.pop(0).typed}' if rest else ''
            if not value and name != '--constraint':
                raise Fault('invalid-option', f'{name} has no value. Give it one, or remove it.')
            if not value:
                # sbatch takes an empty value only in the form `--constraint=`.
                yield Option(name, '', line._replace(text=typed), rewritten=True)
                continue
        # Slurm 22.05 ends a word at an escaped space, and later ones know more options.
        respell = known and ('\\ ' in typed or table.has_become_ambiguous(word.text.split('=')[0]))
        yield Option(name, value, line._replace(text=typed), known=known, rewritten=respell)


def _options_in(word: str) -> list[tuple[str, str | None]]:
    """Give the name and attached value of each option in a word. `-Hpsmall` has two."""
    if word.startswith('--'):
        name, equals, value = word.partition('=')
        return [(table.canonical(name), value if equals else None)]
    found: list[tuple[str, str | None]] = []
    for index, letter in enumerate(word[1:], start=2):
        name = table.SHORT.get(letter, f'-{letter}')
        if name not in table.FLAGS:
            return [*found, (name, word[index:] or None)]
        found.append((name, None))
    return found
