"""`reframe-envres suggest` turns records into a policy that resizes their tests."""

import math
from pathlib import Path

import click

from ..files import read_at_most
from ..history.advice import advise
from ..history.weighing import Wishes
from ..model.findings import CommandError
from ..model.resources import MEMORY, TIME, Resource
from ..model.units import describe_size
from ..policy import advice_file
from ..policy.advice_file import MAX_BYTES, AdviceFile
from . import advice_text, options, terminal

MOST_MARGIN = 1000


def _percent(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        percent = float(text.removesuffix('%')) if text is not None else None
    except ValueError:
        percent = math.nan
    if percent is not None and not 0 <= percent <= MOST_MARGIN:
        raise click.BadParameter(f'{text!r} is not a percentage from 0 to {MOST_MARGIN}, like 50.')
    return percent


@click.command()
@options.records_argument
@click.option(
    '-o',
    '--output',
    type=click.Path(readable=False),
    metavar='FILE.yaml',
    help='Write the policy to this file. It replaces only a file that suggest has written.',
)
@click.option(
    '--min-runs',
    type=click.IntRange(min=1),
    default=1,
    metavar='N',
    help='Lower a request only after its test has passed in N runs of ReFrame. The default is 1.',
)
@click.option(
    '--margin',
    callback=_percent,
    metavar='PERCENT',
    help='Add this much to the highest use. The default is 25, and time gets at least 100.',
)
@click.option(
    '--only', type=click.Choice([str(MEMORY), str(TIME)]), help='Resize only memory, or only time.'
)
@options.last_option
@options.format_option
def suggest(
    records: tuple[str, ...],
    output: str | None,
    min_runs: int,
    margin: float | None,
    only: str | None,
    last: int | None,
    wants_json: bool,
) -> int:
    """Advise how much memory and time each test should ask for.

    RECORDS are files, or folders of them. A run writes one if the policy has `record`. The result
    is a policy. Name it in the `include` of your own. No test has to be edited, and a test whose
    job this advice gets killed runs again at its own request.

    \b
    Examples:
      reframe-envres suggest records/ -o sizes.yaml
      reframe-envres suggest records/ --last 14 --min-runs 3 --only memory -o sizes.yaml
    """
    loaded = options.loaded_records(records)
    earlier = _file_to_replace(output) if output else None
    wishes = Wishes(min_runs, margin, Resource(only) if only else None, last)
    withdrawn = advice_text.withdrawn_in(earlier) if earlier else {}
    advice = advise(loaded, wishes, withdrawn)
    count = min(len(loaded), last or len(loaded))
    lines = list(advice_text.policy_lines(advice, count, withdrawn))
    text = ''.join(f'{line}\n' for line in lines)
    if output or not wants_json:
        _check_that_it_loads(text)
    if output:
        options.write_output(output, text, records)
    if wants_json:
        terminal.show_json(advice_text.document(advice, count))
    elif output:
        summary = advice_text.summary(advice, count)
        terminal.show((line, '') for line in (*summary, f'Wrote {output}.'))
    else:
        terminal.show((line, 'reason' if line.lstrip().startswith('#') else '') for line in lines)
    return 0


def _file_to_replace(name: str) -> AdviceFile | None:
    if not Path(name).is_file():
        return None
    try:
        content = read_at_most(Path(name), MAX_BYTES)
    except OSError as error:
        raise CommandError(f'cannot read {name}: {error.strerror}. Name another file.') from None
    found = advice_file.read(bytes(content)) if content is not None else None
    if not found or not found.is_only_advice:
        raise CommandError(
            f'{name} has content that suggest did not write, so it is left as it is. Name another '
            'file, or move your own rules to the policy that includes this one.'
        )
    return found


def _check_that_it_loads(text: str) -> None:
    if len(text) > MAX_BYTES:
        raise CommandError(
            f'the advice comes to {describe_size(len(text))}, and a policy file may have '
            f'{describe_size(MAX_BYTES)}. Keep the records of each system apart, and write one '
            'file for each.'
        )
    if not advice_file.read(text.encode()):
        raise CommandError(
            'a record has an empty name or an impossible amount, which no policy can hold. Use '
            'the records as the runs wrote them.'
        )
