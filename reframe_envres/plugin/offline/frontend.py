"""Borrow some parts of the `reframe` command, and keep others from acting."""

import functools
import io
import os
import re
import shlex
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr
from typing import Any

import reframe
from reframe.core.exceptions import JobError, ReframeError
from reframe.core.logging import getlogger
from reframe.frontend import cli
from reframe.utility import osext

from ...model.findings import CommandError
from .. import patches
from ..refusals import ResourceRequestError
from .outcomes import FileLine

# These folders hold Python's code, ReFrame's and our own.
_NOT_THE_USERS = ('<', *map(os.path.dirname, (os.__file__, reframe.__file__, patches.__file__)))
_SAYS_WHERE = (ReframeError, OSError, SyntaxError)  # Their own text is enough.
_NAMED_LINE = re.compile(r'([^\s(]+\.py)(?::|, line )(\d+)')  # As ReFrame and Python write one.


class _GotParser(Exception):
    pass


class CommandLine:
    """ReFrame builds its parser, which also knows every RFM_* variable, inside its main()."""

    def __init__(self, arguments: Sequence[str]) -> None:
        def hand_over(parser: Any) -> None:
            raise _GotParser(parser)

        parse = patches.original(patches.PARSE_ARGUMENTS)
        patches.replace(patches.PARSE_ARGUMENTS, hand_over)
        try:
            cli.main()
        except _GotParser as got:
            self._parser = got.args[0]
        finally:
            patches.replace(patches.PARSE_ARGUMENTS, parse)
        self._arguments = ['--dry-run', *arguments]
        self.options = self._parse('the command line', self._arguments)

    def in_mode(self, mode: Mapping[str, Any]) -> Any:
        words = [word for text in mode['options'] for word in shlex.split(osext.expandvars(text))]
        own = self._parse(f'the mode {mode["name"]!r}', words, suppress_required=True)
        return self._parse('the command line', self._arguments, namespace=own.cmd_options)

    def _parse(self, place: str, words: Sequence[str], **more: Any) -> Any:
        with redirect_stderr(io.StringIO()) as complaint:
            try:
                return self._parser.parse_args(words, **more)
            except SystemExit:
                problem = complaint.getvalue().rpartition('error: ')[2].strip()
                raise CommandError(
                    f'ReFrame does not take {place}: {problem or "it has nothing to explain"}. '
                    'See the --help of this command and of reframe.'
                ) from None


def describe(error: BaseException) -> str:
    """Describe an error of the user's code, with the line of theirs that raised it."""
    cause = _cause_of(error)
    if isinstance(cause, _SAYS_WHERE):
        return str(error)
    place = ''.join(f'{file}:{line}: ' for file, line in _last_own_line(cause))
    return f'{place}{type(cause).__name__}: {cause}'


def lines_of(error: BaseException | str) -> tuple[FileLine, ...]:
    """Give the lines that an error or a warning of ReFrame's may be about, the likeliest first."""
    named = tuple((file, int(line)) for file, line in _NAMED_LINE.findall(str(error)))
    if isinstance(error, str) or isinstance(cause := _cause_of(error), _SAYS_WHERE):
        return named
    return _last_own_line(cause) + named


def _cause_of(error: BaseException) -> BaseException:
    return error.__cause__ if isinstance(error.__cause__, ImportError) else error


def _last_own_line(error: BaseException) -> tuple[FileLine, ...]:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    return ((own[-1].filename, own[-1].lineno or 0),) if own else ()


def leave_no_trace() -> None:
    """Keep ReFrame from submitting, cloning or saving, and from work that affects no job."""
    patches.replace(patches.SUBMIT, _refuse_to_submit)
    patches.wrap(patches.GUESS_TASKS, _guess_tasks)
    warnings = filter(patches.exists, patches.DEPRECATION_WARNINGS)
    for patch in (patches.SAVE_TOPOLOGY, patches.GIT_CLONE, *warnings):
        patches.replace(patch, _do_nothing)
    once = functools.cache(patches.original(patches.RUN_COMMAND))

    def run_command(original: Callable[..., Any], *given: Any, **keywords: Any) -> Any:
        asks_version = len(given) == 1 and not keywords and str(given[0]).endswith(' --version')
        return (once if asks_version else original)(*given, **keywords)

    patches.wrap(patches.RUN_COMMAND, run_command)


def _do_nothing(*arguments: object, **keywords: object) -> None:
    pass


def _refuse_to_submit(job: Any) -> None:
    raise JobError('the test submits a job of its own, which reframe-envres never does')


def _guess_tasks(original: Callable[..., int], job: Any) -> int:
    try:
        return original(job)
    except ResourceRequestError:
        pass  # The job's resolution has the same findings.
    except (ReframeError, OSError):
        getlogger().warning('the nodes cannot be counted here, so flexible tests get their minimum')
    return _fewest_tasks(job)


def count_no_nodes() -> None:
    """Give a flexible test its minimum, unless --flex-alloc-nodes is a number."""

    def guess(original: Callable[..., int], job: Any) -> int:
        return original(job) if isinstance(job.sched_flex_alloc_nodes, int) else _fewest_tasks(job)

    patches.wrap(patches.GUESS_TASKS, guess)


def _fewest_tasks(job: Any) -> int:
    return int(-job.num_tasks or job.num_tasks_per_node or 1)
