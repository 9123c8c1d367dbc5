"""This is the `reframe-envres` command."""

import atexit
import gc
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from ..model.findings import CommandError
from ..model.printing import printable
from . import code, discover, example, explain, lint, quota, report, site_reframe, suggest, terminal

COULD_NOT_RUN = 2
_NEED_REFRAME = ('explain', 'lint', 'discover', '--version')

_PACKAGE = Path(__file__).resolve().parents[1]


def _show_versions(context: click.Context, _option: object, is_given: bool) -> None:
    if not is_given or context.resilient_parsing:
        return
    from importlib import metadata

    from ..plugin.features import reframe_in_use

    click.echo(f'reframe-envres {metadata.version("reframe-envres")}')
    click.echo(f'{reframe_in_use()}, on Python {sys.version.split()[0]}')
    context.exit()


@click.group(
    commands=[
        explain.explain,
        lint.lint,
        discover.discover,
        quota.quota,
        report.report,
        suggest.suggest,
        code.code,
        example.example,
    ],
    context_settings={'help_option_names': ['-h', '--help'], 'max_content_width': 100},
)
@click.option(
    '--version',
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_versions,
    help='Show the version, and which ReFrame the commands use.',
)
def command() -> None:
    """See what ReFrame's jobs get, and why. No command submits a job.

    The exit status is 0 if there is nothing worse than a warning, 1 if the command has found an
    error, and 2 if it could not run.

    \b
    Examples:
      reframe-envres lint -C site.py -c checks/ --cluster live
      reframe-envres explain -C site.py -c checks/ --diff
      reframe-envres code cannot-run
      reframe-envres report --help
    """


@command.command()
@click.argument('of', type=click.Choice(['policy', 'record', 'snapshot']), default='policy')
def schema(of: str) -> None:
    """Print the JSON Schema of a policy, a record or a snapshot.

    An editor can use the schema to complete and check the keys of a policy. For that, start the
    policy with the line `# yaml-language-server: $schema=envres.schema.json`.

    \b
    Examples:
      reframe-envres schema >envres.schema.json
      reframe-envres schema record
    """
    if of == 'policy':
        click.echo((_PACKAGE / 'policy/schema.json').read_text(), nl=False)
        return
    from ..history import loading
    from ..schedulers import snapshot

    terminal.show_json(loading.schema() if of == 'record' else snapshot.schema())


@command.command('config-path')
def config_path() -> None:
    """Print the path of the file that switches the plugin on.

    Give that file to ReFrame if your site file is YAML, or if you cannot edit it. The variable
    REFRAME_ENVRES_POLICY then names the policy.

    \b
    Example:
      reframe -C "$(reframe-envres config-path)" -C site.yaml -c checks/ -r
    """
    click.echo(_PACKAGE / 'activation' / 'envres_on.py')


@command.command('python-path')
def python_path() -> None:
    """Print the folder that lets any ReFrame import the plugin.

    Put it into PYTHONPATH if your ReFrame is a module, or was installed by bootstrap.sh. The folder
    has nothing else, so ReFrame and your tests keep their own packages.

    \b
    Example:
      export PYTHONPATH=$(reframe-envres python-path)${PYTHONPATH:+:$PYTHONPATH}
    """
    click.echo(site_reframe.PYTHON_PATH)


@command.command()
@click.argument('shell', type=click.Choice(['bash', 'zsh', 'fish']))
def completion(shell: str) -> None:
    """Print the script with which a shell completes these commands.

    \b
    Example:
      eval "$(reframe-envres completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(command, {}, 'reframe-envres', '_REFRAME_ENVRES_COMPLETE').source())


def main() -> int:
    arguments = sys.argv[1:]
    needs_reframe = arguments and arguments[0] in _NEED_REFRAME and '--help' not in arguments
    return run(site_reframe.switch_to_it if needs_reframe else lambda: None)


def run(at_first: Callable[[], None] = lambda: None) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # SIGTERM then removes our temporary folders, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A command keeps nearly all that it reads. So a search of all objects for garbage finds little,
    # and at Python's usual rate it would take a third of the time on a large input.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    # At the exit, taking a thousand test classes apart would take seconds.
    atexit.register(gc.freeze)
    try:
        at_first()
        return int(command.main(prog_name='reframe-envres', standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        return 128 + signal.SIGINT
    except CommandError as error:
        print('reframe-envres:', '\n'.join(map(printable, str(error).split('\n'))), file=sys.stderr)
    return COULD_NOT_RUN
