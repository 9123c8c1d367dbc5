"""Give the report as one document, and as text for the terminal."""

from collections.abc import Iterator

from tabulate import tabulate

from ...history.verdicts import rounded
from ...model.as_json import Json
from ...model.layers import printable
from .. import advice_text
from . import totals, words
from .runs import RowFields, Runs

VERSION = 1

_STYLES = {
    'out of memory': 'error',
    'out of time': 'error',
    'above its limit': 'error',
    'close to its limit': 'warning',
    'growing': 'warning',
}


def document(runs: Runs) -> Json:
    return {
        'version': VERSION,
        'run': runs.records[-1]['run'],
        'runs': [record['run'] for record in runs.records],
        'totals': totals.sums([row.job for row in runs.rows]),
        'jobs': [row.fields for row in runs.rows],
        'nodes': [node.fields for node in totals.nodes(runs.latest)],
        'pools': totals.pools(runs.latest),
    }


def _judged(verdict: str, bindings: Json) -> str:
    advice = ' '.join(f'{name}={value}' for name, value in bindings.items() if value)
    said = '' if verdict in ('fits', 'not measured') else verdict
    return ': '.join(filter(None, (said, advice and f'try {advice}')))


def _cells(row: RowFields) -> list[str]:
    memory = {f'memory.{key}': value for key, value in (row['suggested'] or {}).items()}
    on_time = row['time_verdict'] if row['time_verdict'] != 'no request' else ''
    notes = (
        words.time(row),
        _judged(on_time, {'time.limit': row['time_suggested']}),
        # A worse verdict may have taken the place of this one.
        'keeps growing' if row['growing'] and 'growing' not in (row['verdict'], on_time) else '',
        'CPUs mostly idle' if row['cpu_verdict'] == 'mostly idle' else '',
    )
    columns = (words.test, words.where, words.result, words.reserved, words.hard_limit, words.peak)
    return [
        *(column(row) for column in columns),
        _judged(words.verdict(row), memory),
        ', '.join(filter(None, notes)),
    ]


def lines(runs: Runs) -> Iterator[tuple[str, str]]:
    report = document(runs)
    heads = ['test', 'where', 'result', 'reserved', 'hard limit', 'peak', 'verdict', 'time']
    styles = (
        _STYLES.get(row['verdict']) or _STYLES.get(row['time_verdict'], '')
        for row in report['jobs']
    )
    # Each row has to stay one line.
    cells = [heads, *(map(printable, _cells(row)) for row in report['jobs'])]
    table = tabulate(cells, tablefmt='plain', disable_numparse=True)
    yield from zip(table.splitlines(), ['heading', *styles], strict=True)
    whole = report['totals'][0]
    hard = f', with hard limits of {rounded(whole["hard"])}' if whole['hard'] else ''
    yield '', ''
    if len(runs.records) > 1:
        yield f'Each case is shown as it last ran, in {len(runs.records)} records.', ''
    reserved = rounded(whole['reserved'])
    yield f'Sizes are per node. {whole["jobs"]} job(s) reserved {reserved} in all{hard}.', ''
    if any(row.advice.news_for(row.job) for row in runs.rows):
        saving = advice_text.summary(runs.advice, len(runs.records))[0]
        yield f'reframe-envres suggest prints the policy that resizes them. {saving}', ''
    for row in (row for row in report['jobs'] if row['too_tight']):
        yield printable(f'{row["test"]} on {words.where(row)}: {words.too_tight(row)}'), 'warning'
    if over := [node['name'] for node in report['nodes'] if node['oversubscribed']]:
        yield f'{len(over)} node(s) were oversubscribed, and {over[0]} most of all.', 'warning'
    if note := words.caveat(report['run']):
        yield note, 'warning'
