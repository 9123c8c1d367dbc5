"""`reframe-envres code` says what the code of a message means."""

import textwrap
from collections.abc import Iterator

import click

from ..model.codes import CODES
from ..model.findings import CommandError, suggestion
from . import terminal

_WIDTH = 80


@click.command()
@click.argument('names', nargs=-1, metavar='[CODE]...')
def code(names: tuple[str, ...]) -> None:
    """Say what the code of a message means, and how to fix it.

    Each error and warning starts with a code, such as cannot-run. With no CODE, this shows all.

    \b
    Examples:
      reframe-envres code cannot-run
      reframe-envres code | less
    """
    chosen = [_code_in(name) for name in names] or CODES
    for name in chosen:
        terminal.show(_lines(name))
        terminal.show([('', '')] if len(chosen) > 1 else [])


def _code_in(text: str) -> str:
    """A code that is copied from a message or from a policy has a colon and more after it."""
    name = text.partition(':')[0].strip().lower().replace('_', '-')
    if name not in CODES:
        hint = suggestion(name, CODES) or ' `reframe-envres code` lists them all.'
        raise CommandError(f'there is no code {text!r}.{hint}')
    return name


def _lines(name: str) -> Iterator[terminal.Styled]:
    entry = CODES[name]
    yield f'{name} ({entry.level.value})', 'heading'
    levels = f'{entry.other_levels} {entry.narrowed(name)}'
    for paragraph in (entry.meaning, f'Fix: {entry.fix}', levels):
        lines = textwrap.wrap(paragraph, _WIDTH, break_on_hyphens=False)
        yield from ((f'  {line}', '') for line in lines)
