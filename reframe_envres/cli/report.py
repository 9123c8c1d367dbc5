"""`reframe-envres report`."""

from pathlib import Path

import click

from ..report import summary
from ..tools.facts import ToolError
from . import options, output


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
@options.as_json
def report(record: str, page: str | None, as_json: bool) -> int:
    """Show what a run's jobs reserved and used.

    RECORD is the file that `record` in the policy had the run write. The worst cases come first,
    with a better request where there is one.

    \b
    Examples:
      reframe-envres report envres-run.json
      reframe-envres report envres-run.json -o report.html
    """
    from ..record.reading import load_record

    loaded = load_record(record)
    if page:
        from ..report.page import render

        if Path(page).exists() and Path(page).samefile(record):
            raise ToolError(f'-o {page} would replace the record. Name another file.')
        try:
            Path(page).write_text(render(loaded), encoding='utf-8', errors='replace')
        except OSError as error:
            raise ToolError(f'cannot write {page}: {error.strerror}. Name another file.') from None
    if as_json:
        output.show_json(summary.document(loaded))
    elif page:
        output.show([(f'Wrote {page}.', '')])
    else:
        output.show(summary.lines(summary.document(loaded)))
    return 0
