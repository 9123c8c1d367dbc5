"""This is the `reframe-envres` command."""

import signal
import sys
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from ..model.findings import CommandError
from ..model.layers import printable
from . import discover, explain, lint, quota, report, suggest

COULD_NOT_RUN = 2

_PACKAGE = Path(__file__).resolve().parents[1]
_SCHEMAS = {
    'policy': 'policy/schema.json',
    'record': 'history/schema.json',
    'snapshot': 'schedulers/snapshot.schema.json',
}


@click.group(
    commands=[
        explain.explain,
        lint.lint,
        discover.discover,
        quota.quota,
        report.report,
        suggest.suggest,
    ],
    context_settings={'help_option_names': ['-h', '--help'], 'max_content_width': 100},
)
@click.version_option(package_name='reframe-envres', message='%(prog)s %(version)s')
def command() -> None:
    """See what ReFrame's jobs get, and why. No command submits a job.

    \b
    Examples:
      reframe-envres lint -C site.py
      reframe-envres explain -C site.py -c checks/ --diff
      reframe-envres discover -C site.py >envres.yaml
      reframe-envres report envres-run.json -o report.html
      reframe-envres suggest envres-run.json -o sizes.yaml

    Exit status: 0 clean or warnings only, 1 errors found, 2 it could not run.
    """


@command.command()
@click.argument('of', type=click.Choice(list(_SCHEMAS)), default='policy')
def schema(of: str) -> None:
    """Print the JSON Schema of the policy, of a run record or of a cluster's snapshot.

    \b
    For an editor's completion, save it, and start the policy with:
      # yaml-language-server: $schema=envres.schema.json
    """
    click.echo((_PACKAGE / _SCHEMAS[of]).read_text(), nl=False)


@command.command('config-path')
def config_path() -> None:
    """Print the path of the file that switches the plugin on.

    \b
    Example:
      reframe -C "$(reframe-envres config-path)" -C site.yaml -c checks/ -r
    """
    click.echo(_PACKAGE / 'activation' / 'envres_on.py')


@command.command()
@click.argument('shell', type=click.Choice(['bash', 'zsh', 'fish']))
def completion(shell: str) -> None:
    """Print the script for a shell's completion.

    \b
    Example:
      eval "$(reframe-envres completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(command, {}, 'reframe-envres', '_REFRAME_ENVRES_COMPLETE').source())


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # SIGTERM then removes our temporary folders, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(command.main(prog_name='reframe-envres', standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        return 128 + signal.SIGINT
    except CommandError as error:
        print('reframe-envres:', '\n'.join(map(printable, str(error).split('\n'))), file=sys.stderr)
    return COULD_NOT_RUN
