"""Run `reframe` or `reframe-envres` in a fork of a process that has imported them already.

Most of a short command's time goes into its imports, and the tests run hundreds of them.
"""

import atexit
import multiprocessing
import os
import re
import resource
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

PROGRAMS = {
    'reframe': 'reframe.frontend.cli:main',
    'reframe-envres': 'reframe_envres.commands:main',
}
TIMEOUT = 240
_READ_AT_START = re.compile('PYTHON|LC_|LANG')
_CONTEXT = multiprocessing.get_context('forkserver')
_CONTEXT.set_forkserver_preload(['support.preloaded'])


def can_fork(command, variables):
    """Python reads some variables only when it starts."""
    changed = (name for name, value in variables.items() if os.environ.get(name) != value)
    return command[0] in PROGRAMS and not any(map(_READ_AT_START.match, changed))


def run(command, folder, variables, umask=-1, keeps_errors_apart=False, limits=()):
    """Give the command's exit status, its output, and its standard error if that is kept apart."""
    with tempfile.TemporaryDirectory() as own:
        output, errors = Path(own, 'output'), Path(own, 'errors')
        errors.touch()
        files = output, errors if keeps_errors_apart else output
        arguments = [*map(str, command)], folder, dict(variables), umask, files, dict(limits)
        child = _CONTEXT.Process(target=_become, args=arguments)
        # The server starts with the first child, and has to find the module that it preloads.
        with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
            child.start()
        child.join(TIMEOUT)
        child.kill()
        child.join()
        return child.exitcode, output.read_text(), errors.read_text()


def output_of(command, folder, variables):
    return run(command, folder, variables)[1]


def _become(command, folder, variables, umask, files, limits):
    os.chdir(folder)
    for kind, amount in limits.items():
        resource.setrlimit(kind, (amount, amount))
    os.environ.clear()
    os.environ.update(variables)
    if umask >= 0:
        os.umask(umask)
    for number, path in enumerate(files, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv, tempfile.tempdir = command, None
    try:
        sys.exit(resolve_name(PROGRAMS[command[0]])())
    finally:
        atexit._run_exitfuncs()  # A fork leaves without them.
