"""Judge each job's request by what it used."""

import math

from ..model.as_json import ALL, Json
from ..model.quantities import KIB, MIB, spell_size

HEADROOM = 1.25
CLOSE = 0.9
# Far too big is this many times the peak, and by an amount that matters.
TOO_BIG, WORTH_FREEING = 3, 256 * MIB
# A single sample may have caught only a job's start.
ENOUGH_SAMPLES = 2

# Worst first.
VERDICTS = (
    'out of memory',
    'above its limit',
    'close to its limit',
    'above its reservation',
    'far too big',
    'fits',
    'no request',
    'not measured',
)
_UNITS = {'Mi': MIB, 'Gi': MIB * KIB}


def rounded(size: float) -> str:
    return (
        f'{size / MIB / KIB:.1f} GiB'.replace('.0 ', ' ')
        if size >= MIB * KIB
        else f'{math.ceil(size / MIB)} MiB'
    )


def _request(size: float) -> str:
    step = 32 * MIB if size < 2 * KIB * MIB else 256 * MIB
    return spell_size(math.ceil(size / step) * step, _UNITS)


def has_max(memory: Json) -> bool:
    """Whether a max is in effect."""
    return memory['max'] is not None and not memory['max_ignored'] and memory['hard'] is not None


def reserved(memory: Json) -> float | None:
    return None if memory['size'] == ALL else memory['size']


def _judge(job: Json) -> tuple[str, float, Json | None]:
    """The verdict, how bad it is among its kind, and a better binding for memory."""
    memory, peak = job['memory'], job['peak']
    size, key = reserved(memory), 'max' if has_max(memory) else 'size'
    limit = memory['hard'] or size
    if job['outcome']['died'] == 'out-of-memory':
        if memory['enforced_by'] == 'watchdog' and size and limit and (peak or 0) <= limit:
            key, limit = 'size', size  # the scheduler came first, so it does kill at the size
        # What it would have needed is unknown.
        known = max(limit or 0, peak or 0)
        return 'out of memory', known, {key: _request(2 * known)} if known else None
    if not peak:
        return 'not measured', size or 0, None
    if memory['hard'] and peak >= CLOSE * memory['hard']:
        verdict = 'above its limit' if peak > memory['hard'] else 'close to its limit'
        return verdict, peak / memory['hard'], {key: _request(peak * HEADROOM)}
    if not size:
        return 'no request', peak, None
    if peak > size:
        return (
            'above its reservation',
            peak / size,
            None if has_max(memory) else {'size': _request(peak * HEADROOM)},
        )
    is_whole = job['outcome']['result'] == 'pass' and (
        len(job['samples']) >= ENOUGH_SAMPLES or job['peak_is_accounted']
    )
    if is_whole and size > TOO_BIG * peak and size - peak >= WORTH_FREEING:
        return 'far too big', size - peak, {'size': _request(peak * HEADROOM)}
    return 'fits', peak / size, None


def rows(record: Json) -> list[tuple[Json, Json]]:
    """Each job's row of the report and its entry in the record, worst first."""
    judged = sorted(
        ((_judge(job), job) for job in record['jobs']),
        key=lambda pair: (VERDICTS.index(pair[0][0]), -pair[0][1]),
    )
    names = ('test', 'partition', 'environ', 'phase', 'attempt', 'id', 'nodes', 'memory', 'peak')
    return [
        (
            {
                **{name: job[name] for name in names},
                **job['outcome'],
                'not_enforced': job.get('not_enforced'),
                'allocation': job.get('allocation'),
                'verdict': verdict,
                'suggested': better,
            },
            job,
        )
        for (verdict, _, better), job in judged
    ]


def labels(row: Json) -> Json:
    """A row in words."""
    memory = row['memory']
    size = (
        "all of a node's"
        if memory['size'] == ALL
        else rounded(memory['size'])
        if memory['size']
        else 'none'
    )
    if (most := memory.get('size_at_most')) and memory['size'] != ALL:
        size += ' or more' if most == ALL else f' to {rounded(most)}'
    hard = 'none'
    if memory['hard']:
        how = 'watchdog' if memory['enforced_by'] == 'watchdog' else 'left to the scheduler'
        hard = f'{rounded(memory["hard"])} ({how})'
    elif memory['max'] not in (None, ALL) and not memory['max_ignored']:
        hard = f'{rounded(memory["max"])} (not enforced)'
    elif row['not_enforced']:
        hard = 'not enforced'
    extras = [('build', row['phase'] == 'build'), (f'attempt {row["attempt"]}', row['attempt'] > 1)]
    result = row['result'] or 'unfinished'
    return {
        'test': ', '.join([row['test'], *(text for text, applies in extras if applies)]),
        'where': f'{row["partition"]}+{row["environ"]}',
        'result': f'{result}, out of time' if row['died'] == 'out-of-time' else result,
        'reserved': size,
        'hard': f'{hard}, max ignored' if memory['max_ignored'] else hard,
        'peak': rounded(row['peak']) if row['peak'] else 'not measured',
        'verdict': row['verdict'],
        'advice': ''.join(
            f'try memory.{key}={value}' for key, value in (row['suggested'] or {}).items()
        ),
    }
