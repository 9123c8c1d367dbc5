"""The report as one document, and for the terminal."""

from collections.abc import Iterator

from tabulate import tabulate

from ...model.as_json import Json
from ...model.layers import printable
from ...record import advice
from . import totals

VERSION = 1

_UNFINISHED = {
    'running': 'The run was still going, or was killed, when this record was written.',
    'interrupted': 'The run was stopped before its end.',
}
_STYLES = {'out of memory': 'error', 'above its limit': 'error', 'close to its limit': 'warning'}


def document(record: Json) -> Json:
    return {
        'version': VERSION,
        'run': record['run'],
        'totals': totals.sums(record),
        'jobs': [row for row, _ in advice.rows(record)],
        'nodes': totals.nodes(record),
        'pools': totals.pools(record),
    }


def caveat(run: Json) -> str:
    return _UNFINISHED.get(run['state'], '')


def lines(report: Json) -> Iterator[tuple[str, str]]:
    rows: list[tuple[str, ...]] = [
        ('test', 'where', 'result', 'reserved', 'hard limit', 'peak', 'verdict')
    ]
    for row in map(advice.labels, report['jobs']):
        verdict = '' if row['verdict'] in ('fits', 'not measured') else row['verdict']
        columns = (row[name] for name in ('test', 'where', 'result', 'reserved', 'hard', 'peak'))
        rows.append((*columns, ': '.join(filter(None, (verdict, row['advice'])))))
    styles = ['heading', *(_STYLES.get(row['verdict'], '') for row in report['jobs'])]
    cells = [map(printable, row) for row in rows]  # so that each row is one line
    table = tabulate(cells, tablefmt='plain', disable_numparse=True)
    yield from zip(table.splitlines(), styles, strict=True)
    whole = report['totals'][0]
    hard = f', with hard limits of {advice.rounded(whole["hard"])}' if whole['hard'] else ''
    yield '', ''
    yield (
        f'Sizes are per node. {whole["jobs"]} job(s) reserved {advice.rounded(whole["reserved"])} '
        f'in all{hard}.',
        '',
    )
    if over := [node['name'] for node in report['nodes'] if node['oversubscribed']]:
        yield f'{len(over)} node(s) were oversubscribed, the most {over[0]}.', 'warning'
    if note := caveat(report['run']):
        yield note, 'warning'
