"""The parts of the `reframe` command that we borrow or stand in for."""

import os
import traceback
from collections.abc import Sequence
from typing import Any

import reframe
from reframe.core.exceptions import ReframeError
from reframe.core.logging import LoggerAdapter
from reframe.frontend import cli

from .. import seams

# Python's, ReFrame's and our own.
_NOT_THE_USERS = ('<', *map(os.path.dirname, (os.__file__, reframe.__file__, seams.__file__)))


class Listener(LoggerAdapter):  # type: ignore[misc]
    """Takes the place of ReFrame's logger, which writes files."""

    def __init__(self) -> None:
        super().__init__(None)
        self.warnings: list[str] = []

    def warning(self, message: object, *arguments: object, **keywords: object) -> None:
        self.warnings.append(str(message))


class _GotParser(Exception):
    pass


def parse_arguments(arguments: Sequence[str]) -> Any:
    """ReFrame builds its parser, which also knows every RFM_* variable, inside its main()."""

    def hand_over(parser: Any) -> None:
        raise _GotParser(parser)

    parse = seams.original(seams.PARSE_ARGUMENTS)
    seams.replace(seams.PARSE_ARGUMENTS, hand_over)
    try:
        cli.main()
    except _GotParser as got:
        return parse(got.args[0], ['--dry-run', *arguments])
    finally:
        seams.replace(seams.PARSE_ARGUMENTS, parse)


def describe(error: BaseException) -> str:
    """An error of the user's code, with the line of theirs that raised it."""
    cause = error.__cause__ if isinstance(error.__cause__, ImportError) else error
    if isinstance(cause, ReframeError | OSError | SyntaxError):
        return str(error)
    frames = traceback.extract_tb(cause.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    place = f'{own[-1].filename}:{own[-1].lineno}: ' if own else ''
    return f'{place}{type(cause).__name__}: {cause}'
