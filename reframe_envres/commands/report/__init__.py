"""`reframe-envres report` shows what jobs asked for, were held to, and used."""

import click

from .. import options, terminal
from . import summary
from .runs import Runs


@click.command()
@options.records_argument
@click.option(
    '-o',
    '--output',
    'page',
    type=click.Path(readable=False),
    metavar='FILE.html',
    help='Write a page that works offline.',
)
@options.last_option
@options.format_option
def report(records: tuple[str, ...], page: str | None, last: int | None, wants_json: bool) -> int:
    """Show what jobs reserved and used, and what to change.

    RECORDS are the files that `record` in the policy had runs write, or folders of them. Each case
    is shown as it last ran, worst first, and the page adds its history.

    \b
    Examples:
      reframe-envres report envres-run.json
      reframe-envres report records/ --last 7 -o report.html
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
    return 0
