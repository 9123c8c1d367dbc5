"""Write to the terminal."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from ..model.as_json import Json
from ..model.printing import printable, printable_in

Item = TypeVar('Item')
Styled = tuple[str, str]  # This is a line, and the name of its style.

_STYLES: dict[str, dict[str, Any]] = {
    'heading': {'bold': True},
    'directive': {'fg': 'cyan'},
    'reason': {'dim': True},
    'added': {'fg': 'green'},
    'removed': {'fg': 'red'},
    'error': {'fg': 'red'},
    'skip': {'fg': 'yellow'},
    'warning': {'fg': 'yellow'},
}
_LONG_WORK = 50


def show(lines: Iterable[Styled]) -> None:
    coloured = (
        sys.stdout.isatty() and not os.environ.get('NO_COLOR') and os.environ.get('TERM') != 'dumb'
    )
    for text, style in lines:
        plain = printable_in(text, sys.stdout.encoding)
        print(click.style(plain, **_STYLES[style]) if coloured and style in _STYLES else plain)


def show_json(document: Json) -> None:
    print(json.dumps(document, indent=2))


def warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        print('warning:', printable(' '.join(message.split())), file=sys.stderr)


def progress(items: list[Item], label: str) -> Iterator[Item]:
    if len(items) < _LONG_WORK or not sys.stderr.isatty():
        yield from items
        return
    with click.progressbar(items, label=label, file=sys.stderr, show_pos=True) as bar:
        yield from bar


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Keep other output out of ours.

    Site files, hooks and the programs that they start may print.
    """
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
