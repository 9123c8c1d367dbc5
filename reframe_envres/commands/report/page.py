"""The report as one page that needs nothing else."""

import time
from collections import Counter, defaultdict

import jinja2
from plotly.offline import get_plotlyjs

from ...model.allocation import describe_amount
from ...model.as_json import Json
from ...model.quantities import MIB, describe_duration, divide_up
from ...record import advice
from ...schedulers import scheduler_named
from . import summary, totals

# Shared by all jobs, which keeps a large run's page small.
SAMPLE_BUDGET = 100_000
FEWEST_SAMPLES = 8
_LAST_SECOND = 253402214400  # of the year 9999, less a day


def render(record: Json) -> str:
    rows, nodes, run = advice.rows(record), totals.nodes(record), record['run']
    each = max(FEWEST_SAMPLES, SAMPLE_BUDGET // max(1, len(rows)))
    lines: dict[str, int] = {}
    partitions = defaultdict(list)
    for node in nodes:
        for name in node['partitions']:
            partitions[name].append(node)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or '', 'assets'),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters['size'] = advice.rounded
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    shown = [_job(row, job, each, lines) for row, job in rows]
    pools = totals.pools(record)
    return environment.get_template('page.html').render(
        started=time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(min(run['started'], _LAST_SECOND))),
        length=describe_duration(max(0, run['updated'] - run['started'])),
        caveat=summary.caveat(run),
        sums=totals.sums(record),
        verdicts=Counter(row['verdict'] for row, _ in rows),
        partitions=sorted(partitions.items()),
        pools=pools,
        describe_amount=describe_amount,
        data={'jobs': shown, 'lines': list(lines), 'nodes': nodes[:20], 'pools': pools},
        plotly=get_plotlyjs(),
    )


def _job(row: Json, job: Json, most: int, lines: dict[str, int]) -> Json:
    """Sizes are MiB. `lines` numbers the directives, which many jobs share."""
    memory, samples, times = job['memory'], job['samples'], job['times']
    start = times['started'] or (samples[0][0] if samples else 0)
    stride = max(1, divide_up(len(samples), most))
    kept = [
        max(samples[i : i + stride], key=lambda sample: sample[1])
        for i in range(0, len(samples), stride)
    ]
    naming = scheduler_named(job['scheduler']).naming_options
    named = (d['line'] for d in job['directives'] if d.get('name') not in naming)
    return {
        'labels': list(advice.labels(row).values()),
        'sizes': [
            size and round(size / MIB, 1)
            for size in (advice.reserved(memory), memory['hard'], job['peak'])
        ],
        'max': advice.has_max(memory),
        't': [round(when - start, 1) for when, _ in kept],
        'mib': [round(size / MIB) for _, size in kept],
        'lines': [lines.setdefault(line, len(lines)) for line in named],
    }
