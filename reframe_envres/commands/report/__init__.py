"""`reframe-envres report`: what a run's jobs asked for, were held to, and used."""

from pathlib import Path

import click

from ...model.diagnostics import CommandError
from ...record.file import load_record
from .. import options, terminal
from . import summary


@click.command()
@click.argument('record', type=click.Path(readable=False))
@click.option(
    '-o',
    '--output',
    'page',
    type=click.Path(readable=False),
    metavar='FILE.html',
    help='Write a page that works offline.',
)
@options.format_option
def report(record: str, page: str | None, wants_json: bool) -> int:
    """Show what a run's jobs reserved and used.

    RECORD is the file that `record` in the policy had the run write. The worst cases come first,
    with a better request where there is one.

    \b
    Examples:
      reframe-envres report envres-run.json
      reframe-envres report envres-run.json -o report.html
    """
    loaded = load_record(record)
    if page:
        from .page import render

        if Path(page).exists() and Path(page).samefile(record):
            raise CommandError(f'-o {page} would replace the record. Name another file.')
        try:
            Path(page).write_text(render(loaded), encoding='utf-8', errors='replace')
        except OSError as error:
            raise CommandError(
                f'cannot write {page}: {error.strerror}. Name another file.'
            ) from None
    if wants_json:
        terminal.show_json(summary.document(loaded))
    elif page:
        terminal.show([(f'Wrote {page}.', '')])
    else:
        terminal.show(summary.lines(summary.document(loaded)))
    return 0
