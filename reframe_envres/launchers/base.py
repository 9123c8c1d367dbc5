"""Read a launcher's line, to see whether we may bind the tasks that it starts."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from ..model.binding import Plan, Tasks
from ..model.job import Launcher

Variables = dict[str, object]

_PINNING_TOOLS = re.compile(r'(?:.*/)?(?:taskset|numactl|hwloc-bind|likwid-pin)')
# Anything else before a launcher may give it another MPI, other nodes or other CPUs.
_HARMLESS_MODIFIERS = re.compile(r'(?:.*/)?(?:time|timeout|nice|nohup|stdbuf|strace|perf|ddt|map)')
_HARMLESS_VARIABLE = re.compile(r'env$|(?!\w*(?:PATH|MPI|MCA|HYDRA|SLURM|SRUN|OMP|KMP))\w+=')


class NotBound(Exception):
    """The tasks are left to the launcher. The text completes 'because ...'."""


class BoundByTheTest(NotBound):
    """The test or the site has chosen a binding of its own."""


class Family(ABC):
    """These are launchers that take the same options."""

    program: re.Pattern[str]
    own_binding: re.Pattern[str]  # Each of these options binds or places the tasks.

    def words_of(self, launcher: Launcher) -> list[str]:
        """Give the launcher's options. Raise NotBound if nothing may stand before its line."""
        words = split(str(launcher))
        start = next((i for i, word in enumerate(words) if self.program.fullmatch(word)), None)
        if start is None:
            raise NotBound(f'its launcher starts no {launcher.kind}')
        if any(is_operator(word) or word == 'exec' for word in words):
            raise NotBound("its launcher's line is more than one command")
        before = [word for word in words[:start] if not _HARMLESS_VARIABLE.match(word)]
        if before and not _HARMLESS_MODIFIERS.fullmatch(before[0]):
            raise NotBound(f'its launcher starts through {name_of(before[0])}')
        # Some tests put options for the launcher before their program.
        rest = launcher.executable.split()
        more = rest if rest and rest[0].startswith('-') else rest[:1]
        if ':' in rest:
            raise NotBound('its launcher starts several programs')
        return [*words[start + 1 :], *more]

    def check(self, words: Sequence[str], tasks: Tasks) -> None:
        """Raise NotBound if the launcher's options stand in the way."""
        for word in words:
            name = word.partition('=')[0]
            if self.own_binding.fullmatch(name) or _PINNING_TOOLS.fullmatch(word):
                raise BoundByTheTest(f'its launcher has {name}')

    @abstractmethod
    def variables(self, words: Sequence[str], plan: Plan) -> Variables:
        """Give what bind.sh needs to bind the tasks."""

    def for_threads(self, words: Sequence[str], has_declined: bool) -> Variables:
        """Give what bind.sh needs beside OpenMP's variables. We may have declined to bind."""
        return {}

    def gpu_variables(self, words: Sequence[str], tasks: Tasks) -> Variables:
        raise NotBound('only srun can give each task its own GPUs')


def split(line: str) -> list[str]:
    reader = shlex.shlex(line, posix=True, punctuation_chars=';&|')
    reader.whitespace_split, reader.commenters = True, ''
    try:
        return list(reader)
    except ValueError:
        raise NotBound("its launcher's line has an open quote") from None


def name_of(command: str) -> str:
    """Give its first word. If that sets a variable, leave out the value, which may be a secret."""
    return re.split(r'[\s=]', command.strip())[0]


def is_operator(word: str) -> bool:
    return bool(re.fullmatch('[;&|]+', word))


def values_of(words: Sequence[str], *names: str) -> Iterator[tuple[str, str]]:
    """Find these options, as `--name=value`, `--name value` or `-n4`, each with its value."""
    for word, following in zip(words, [*words[1:], ''], strict=False):
        name, equals, value = word.partition('=')
        if name in names:
            yield name, value if equals else following
        elif word[:2] in names and word[2:3].isdecimal():
            yield word[:2], word[2:]


def check_count(words: Sequence[str], expected: int | None, *names: str) -> None:
    for name, value in values_of(words, *names):
        if value != str(expected):
            raise NotBound(f"its launcher has {name} {value}, which is not the job's own figure")
