"""`reframe-envres report` shows what jobs asked for, were held to, and used."""

import click

from ...model.findings import suggestion
from .. import options, terminal
from . import summary
from .groups import FAILED, GROWING, KILLED, REFUSED, SKIPPED
from .runs import Runs

_FAIL_ON = {x.key: x for x in (KILLED, FAILED, REFUSED, SKIPPED, GROWING)}


def _kinds(_context: object, _option: object, given: tuple[str, ...]) -> list[str]:
    kinds = [word.strip().lower() for text in given for word in text.split(',')]
    if wrong := [word for word in kinds if word not in _FAIL_ON]:
        hint = suggestion(wrong[0], _FAIL_ON) or f' Write any of {",".join(_FAIL_ON)}.'
        raise click.BadParameter(f'{wrong[0]!r} is not a kind of case.{hint}')
    return kinds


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
    help=f'Exit with 1 if the last run has a case of one of these kinds: {", ".join(_FAIL_ON)}.',
)
@options.last_option
@options.format_option
def report(
    records: tuple[str, ...],
    page: str | None,
    fail_on: list[str],
    last: int | None,
    wants_json: bool,
) -> int:
    """Show what went wrong in a run, and what its jobs used.

    RECORDS are files, or folders of them. A run writes one if the policy has `record`. Each case
    is shown as it last ran, worst first, and the HTML page adds its history.

    \b
    Examples:
      reframe-envres report envres-run.json
      reframe-envres report records/ --last 7 -o report.html
      reframe-envres report records/ --fail-on killed,failed,growing
    """
    runs = Runs(options.loaded_records(records), last)
    if page:
        from .page import render

        options.write_output(page, render(runs), records)
    if wants_json:
        terminal.show_json(summary.document(runs))
    elif page:
        terminal.show([(f'Wrote {page}.', '')])
    else:
        terminal.show(summary.lines(runs))
    met = [kind for kind in fail_on if runs.last_run_has(_FAIL_ON[kind])]
    terminal.warn([f'the last run has cases that are {", ".join(met)}.'] if met else [])
    return int(bool(met))
