"""Make a command use the site's own ReFrame, which is the one that the command `reframe` runs.

pip may have put a second ReFrame beside us. The site's own often finds its packages only through
its start script. So we start that script's Python in our place, let the script set its paths, and
then run the command there.
"""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from ..model.findings import CommandError
from ..schedulers.commands import ClusterError, Commands, Refusal
from . import terminal

VARIABLE = 'REFRAME_ENVRES_REFRAME'
PYTHON_PATH = Path(__file__).resolve().parents[1] / 'activation' / 'path'
_FIX = f'Set {VARIABLE} to the path of the Python script that starts your ReFrame.'
_IS_PIPS = (
    'this uses the ReFrame that pip has installed with the plugin, because no other comes before '
    "it in the PATH. Load the module of your site's ReFrame, or put its bin folder first."
)
# With -c, the current folder is on the path. The script runs ReFrame only under the name __main__.
_START = """\
import sys
sys.path = list(filter(None, sys.path))
import runpy
script, folder = sys.argv[1:3]
sys.argv[:3] = ['reframe-envres']
sys.path.insert(0, folder)
import reframe_envres
sys.path.remove(folder)
try:
    problem = reframe_envres.why_not_this_python()
    problem or runpy.run_path(script)
except Exception as error:
    problem = 'reframe-envres: %s cannot be started: %r. Make it work first.' % (script, error)
if problem:
    print(problem, file=sys.stderr)
    sys.exit(2)
from reframe_envres.commands import run
sys.exit(run())
"""


def switch_to_it() -> None:
    """Return if the ReFrame that we would import is that one, or if the site has none."""
    named = os.environ.get(VARIABLE)
    if not (found := shutil.which(named or 'reframe')):
        if named:
            raise CommandError(f'{VARIABLE} is {named!r}, which is no program. {_FIX}')
        return
    script = Path(found).resolve()
    if script.parent == Path(sysconfig.get_path('scripts')).resolve():
        if not named and str(PYTHON_PATH) in os.environ.get('PYTHONPATH', '').split(os.pathsep):
            terminal.warn([_IS_PIPS])
        return
    try:
        if python := _python_of(script):
            paths = str(script), str(PYTHON_PATH)
            os.execvp(python[0], [*python, '-c', _START, *paths, *sys.argv[1:]])
        _check_wrapper(found)
    except (OSError, ValueError, ClusterError) as error:
        raise CommandError(f'{found} cannot be started: {error}. {_FIX}') from None


def _python_of(script: Path) -> list[str]:
    """Give the command that its first line names, if that is a Python."""
    with script.open(errors='replace') as file:
        first, second = file.readline(4096), file.readline(4096)
    # For a path that is long or has a space, pip and uv let a shell start Python.
    if second.startswith("'''exec'"):
        return shlex.split(second.removeprefix("'''exec'").partition(' "$0"')[0])
    words = first.removeprefix('#!').split() if first.startswith('#!') else []
    return words if any(Path(word).name.startswith('python') for word in words) else []


def _check_wrapper(program: str) -> None:
    """We cannot see into a shell script. It will do if it runs the release that we have."""
    from importlib import metadata  # It is slow to import.

    try:
        its = Commands(timeout=120).run(program, '--version').strip()
    except Refusal:  # pyenv has such a script also where there is no ReFrame behind it.
        terminal.warn([f'{program} does not work, so this uses the ReFrame beside the plugin.'])
        return
    if its.partition('+')[0] not in (x.version for x in metadata.distributions(name='reframe-hpc')):
        raise CommandError(
            f'{program} is a shell script, and we cannot see where its ReFrame {its} is. {_FIX}'
        )
