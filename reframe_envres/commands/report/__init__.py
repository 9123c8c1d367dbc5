"""`reframe-envres report` shows what jobs asked for, were held to, and used."""

import time

import click

from ...model.findings import Fault, suggestion
from ...model.units import parse_duration
from .. import options, terminal
from . import brief, summary
from .groups import FAIL_ON, SKIPPED
from .runs import Runs

_KINDS = {group.key: group for group in FAIL_ON}
_ANY = 'any'
_DAMAGED = 2  # The commands exit with this whenever they cannot use what they were given.


def _kinds(_context: object, _option: object, given: tuple[str, ...]) -> list[str]:
    kinds = [word.strip().lower() for text in given for word in text.split(',')]
    known = [*_KINDS, _ANY]
    if wrong := [word for word in kinds if word not in known]:
        hint = suggestion(wrong[0], known) or f' Write any of {",".join(known)}.'
        raise click.BadParameter(f'{wrong[0]!r} is not a kind of case.{hint}')
    return [x.key for x in FAIL_ON if x.key in kinds or (_ANY in kinds and x is not SKIPPED)]


def _moment(_context: object, _option: object, given: str | None) -> float | None:
    try:
        return None if given is None else time.time() - parse_duration(given)
    except Fault as fault:
        raise click.BadParameter(str(fault)) from None


@click.command()
@options.records_argument
@click.option(
    '-o',
    '--output',
    'page',
    type=click.Path(readable=False),
    metavar='FILE.html',
    help='Write the report as one HTML page, which works offline.',
)
@click.option(
    '--fail-on',
    multiple=True,
    callback=_kinds,
    metavar='KIND,...',
    help=(
        f'Exit with 1 if the night has a case of one of these kinds: {", ".join(_KINDS)}. '
        f'{_ANY} stands for all but skipped.'
    ),
)
@click.option(
    '--since',
    callback=_moment,
    metavar='DURATION',
    help='Take the runs of this time before now as the night, such as 24h. If there is none, '
    '--fail-on exits with 1.',
)
@click.option('--brief', 'is_brief', is_flag=True, help='Print at most 25 plain lines, for mail.')
@options.last_option
@options.format_option
def report(
    records: tuple[str, ...],
    page: str | None,
    fail_on: list[str],
    since: float | None,
    is_brief: bool,
    last: int | None,
    wants_json: bool,
) -> int:
    """Show what went wrong last night, and what its jobs used.

    RECORDS are files, or folders of them. A run writes one if the policy has `record`. The night is
    every run that started within 20 hours before the newest did. The earlier records give each case
    its history. A damaged record is named and left out, and the exit status is then 2.

    \b
    Examples:
      reframe-envres report envres-run.json
      reframe-envres report records/ --last 7 -o report.html
      reframe-envres report records/ --since 24h --brief --fail-on any
    """
    if is_brief and wants_json:
        raise click.UsageError('--brief and --format json are two forms of the report. Choose one.')
    damaged: list[str] = []
    runs = Runs(options.loaded_records(records, damaged), last, since, damaged)
    if page:
        from .page import render

        options.write_output(page, render(runs), records)
    met = [kind for kind in fail_on if runs.has(_KINDS[kind])]
    if is_brief:
        terminal.show((line, '') for line in brief.lines(runs))
    else:
        _show(runs, page, wants_json)
        terminal.warn([f'the night has cases that are {", ".join(met)}.'] if met else [])
        terminal.warn(['no run has started in that time.'] if fail_on and not runs.night else [])
    return _DAMAGED if damaged else int(bool(met or (fail_on and not runs.night)))


def _show(runs: Runs, page: str | None, wants_json: bool) -> None:
    if wants_json:
        terminal.show_json(summary.document(runs))
    elif page:
        terminal.show([(f'Wrote {page}.', '')])
    else:
        terminal.show(summary.lines(runs))
    terminal.warn(f'this record is left out: {problem}' for problem in runs.damaged)
