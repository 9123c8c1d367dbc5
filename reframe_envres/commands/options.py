"""Define what several commands take: ReFrame's options, records, and a file to write."""

import gc
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..files import draft_beside, drafted
from ..history.record import Record
from ..model.findings import CommandError
from ..policy.document import PolicyError
from . import terminal

if TYPE_CHECKING:
    from ..plugin.offline.site import Site

_OTHER_SHORT_OPTIONS = {'M': 'map-module', 'P': 'parameterize', 'm': 'module', 'o': 'output'}
_OTHER_SHORT_OPTIONS |= {'s': 'stage', 'u': 'unload-module'}
# Each parameter's name is that of ReFrame's long option.
_OPTIONS = [
    click.option(
        '-C',
        '--config-file',
        multiple=True,
        metavar='FILE',
        type=click.Path(readable=False),
        help="Read this site file, which is ReFrame's configuration. It may be repeated.",
    ),
    click.option(
        '--system', metavar='NAME[:PARTITION]', help='Use this system, or one of its partitions.'
    ),
    click.option(
        '-c',
        '--checkpath',
        multiple=True,
        type=click.Path(readable=False),
        help='Load the tests in this file or folder. Their hooks run, as in a dry run.',
    ),
    click.option('-R', '--recursive', is_flag=True, help='Search the folders of -c recursively.'),
    click.option('-n', '--name', multiple=True, metavar='PATTERN', help='Select tests by name.'),
    click.option('-t', '--tag', multiple=True, metavar='PATTERN', help='Select tests by tag.'),
    click.option(
        '-p', '--prgenv', multiple=True, metavar='PATTERN', help='Select environments by name.'
    ),
    click.option(
        '-x', '--exclude', multiple=True, metavar='PATTERN', help='Leave out tests by name.'
    ),
    click.option(
        '-T', '--exclude-tag', multiple=True, metavar='PATTERN', help='Leave out tests by tag.'
    ),
    click.option(
        '-E',
        '--filter-expr',
        multiple=True,
        metavar='EXPR',
        help='Select the tests for which this is true.',
    ),
    click.option('--mode', metavar='NAME', help="Add the options of one of the site's modes."),
    click.option(
        '-S',
        '--setvar',
        multiple=True,
        metavar='[TEST.]VAR=VAL',
        help='Set a variable of the tests.',
    ),
    click.option(
        '-J',
        '--job-option',
        multiple=True,
        metavar='OPT',
        help='Pass an option to the scheduler, or set a resource value as in memory.size=8Gi.',
    ),
    click.option(
        '--policy',
        type=click.Path(readable=False),
        metavar='FILE',
        help="Use this policy in place of the site's own.",
    ),
    # Other options go to ReFrame's parser. We name these, because click would misread `-mfftw`.
    *(
        click.option(f'-{letter}', f'--{name}', multiple=True, hidden=True)
        for letter, name in _OTHER_SHORT_OPTIONS.items()
    ),
    click.option('-r', '--run', '--dry-run', '-l', '--list', 'acts', is_flag=True, hidden=True),
    click.argument('others', nargs=-1, type=click.UNPROCESSED, metavar="[REFRAME'S OPTIONS]"),
]
TAKES_REFRAMES_OPTIONS = {'ignore_unknown_options': True}
cluster_option = click.option(
    '--cluster',
    metavar='live|FILE',
    help='Check that the cluster can run each job. live asks the scheduler; FILE is a snapshot.',
)
format_option = click.option(
    '--format',
    'wants_json',
    type=click.Choice(['text', 'json']),
    default='text',
    callback=lambda _context, _option, value: value == 'json',
    help='With json, print one JSON document and nothing else.',
)
last_option = click.option(
    '--last', type=click.IntRange(min=1), metavar='N', help='Use only the last N records.'
)
records_argument = click.argument(
    'records', nargs=-1, required=True, type=click.Path(readable=False)
)


def reframe_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@contextmanager
def loaded_site(given: Mapping[str, Any]) -> Iterator['Site']:
    # This keeps --help and completion from waiting for ReFrame's import.
    from ..plugin.offline.site import Site

    arguments = []
    for name in given.keys() - {'acts', 'cluster', 'others', 'policy'}:
        flag, value = f'--{name.replace("_", "-")}', given[name]
        if value is True:
            arguments.append(flag)
        elif value:
            arguments += [
                f'{flag}={item}' for item in ([value] if isinstance(value, str) else value)
            ]
    with terminal.stdout_kept_clean():
        site = Site(
            [*given['others'], *arguments], given['policy'], given.get('cluster'), given['acts']
        )
        try:
            yield site
            if site.session.command.cannot_work:
                raise CommandError(site.session.command.cannot_work)
        finally:
            terminal.warn(site.warnings)


def require_sound_policy(site: 'Site') -> None:
    if site.policy_problems:
        raise CommandError(f'the policy is wrong:\n{PolicyError(site.policy_problems)}')


def loaded_records(paths: Iterable[str], damaged: list[str] | None = None) -> list[Record]:
    from ..history.loading import load_records  # Most commands read none.

    # The records stay until we exit. Searching them for garbage would take a third of the time.
    gc.disable()
    try:
        return load_records(paths, lambda message: terminal.warn([message]), damaged)
    finally:
        gc.freeze()
        gc.enable()


def write_output(name: str, text: str, records: Iterable[str]) -> None:
    """Write a file whole or not at all, because a run may be reading it."""
    path = Path(name)
    places = (file for given in map(Path, records) for file in (given, *given.glob('*.json')))
    if path.exists() and any(path.samefile(file) for file in places if file.is_file()):
        raise CommandError(f'{name} would replace a file that it reads. Name another file.')
    content, real = text.encode(errors='replace'), path.resolve()
    try:
        if path.exists() and not path.is_file():  # An example is /dev/stdout.
            path.write_bytes(content)
            return
        with drafted(draft := draft_beside(real), [content]):
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
    except OSError as error:
        raise CommandError(f'cannot write {name}: {error.strerror}. Name another file.') from None
