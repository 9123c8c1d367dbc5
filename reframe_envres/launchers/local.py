"""ReFrame's `local` launcher is none at all: the script starts one process itself."""

import re
from collections.abc import Sequence

from ..model.binding import Plan, Tasks
from ..model.job import Launcher
from .base import Family, NotBound, Variables, name_of
from .mpirun import Mpirun, shape_of
from .srun import Srun

_PROGRAM = re.compile(r'[\w./+@~${}-]+')
# These work only in the job's own shell.
_OF_THE_SHELL = re.compile(
    r'[.{]|case|cd|declare|eval|exec|exit|export|for|if|ml|module|popd|pushd|set|source|spack|trap'
    r'|ulimit|umask|unset|until|wait|while'
)


class Local(Family):
    own_binding = re.compile('(?!)')

    def words_of(self, launcher: Launcher) -> list[str]:
        program = next(iter(launcher.executable.split()), '')
        if str(launcher):
            raise NotBound(f'its launcher starts through {name_of(str(launcher))}')
        if not _PROGRAM.fullmatch(program) or _OF_THE_SHELL.fullmatch(program):
            raise NotBound('its executable is a command of the shell')
        return [program]

    def check(self, words: Sequence[str], tasks: Tasks) -> None:
        super().check(words, tasks)
        if any(family.program.fullmatch(words[0]) for family in (Srun, Mpirun)):
            raise NotBound(f'its executable is {words[0]}')
        if tasks.total != 1:
            raise NotBound('its launcher is local, which does not start its tasks')

    def variables(self, words: Sequence[str], plan: Plan) -> Variables:
        """One process has all the job's CPUs already, so only its threads are left to pin."""
        return shape_of(plan)

    def for_threads(self, words: Sequence[str], has_declined: bool) -> Variables:
        return {'BIND_LAUNCHER': 'none'}
