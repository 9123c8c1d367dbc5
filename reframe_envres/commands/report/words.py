"""Put a job's row into words, for the terminal and the page."""

import math

from ...history.record import RunJson
from ...history.verdicts import rounded
from ...model.as_json import ALL
from ...model.units import describe_duration
from .runs import RowFields

_UNFINISHED = {
    'running': 'The run was still going, or was killed, when its record was written.',
    'interrupted': 'The run was stopped before its end.',
}


def caveat(run: RunJson) -> str:
    return _UNFINISHED.get(run['state'], '')


def duration(seconds: float | str) -> str:
    return describe_duration(math.inf if isinstance(seconds, str) else max(0, round(seconds)))


def test(row: RowFields) -> str:
    extras = [('build', row['phase'] == 'build'), (f'attempt {row["attempt"]}', row['attempt'] > 1)]
    return ', '.join([row['test'], *(text for text, applies in extras if applies)])


def where(row: RowFields) -> str:
    return f'{row["partition"]}+{row["environ"]}'


def result(row: RowFields) -> str:
    text = row['result'] or 'unfinished'
    return f'{text}, out of time' if row['died'] == 'out-of-time' else text


def too_tight(row: RowFields) -> str:
    if not (failure := row['too_tight']):
        return ''
    return f'It had failed under the advice of {failure["rule"]}, and passed at its own request.'


def reserved(row: RowFields) -> str:
    size, most = row['memory']['size'], row['memory'].get('size_at_most')
    if size == ALL:
        return "all of a node's"
    text = rounded(size) if size else 'none'
    return text if not most else f'{text} or more' if most == ALL else f'{text} to {rounded(most)}'


def hard_limit(row: RowFields) -> str:
    memory, text = row['memory'], 'none'
    if memory['hard']:
        how = 'watchdog' if memory['enforced_by'] == 'watchdog' else 'left to the scheduler'
        text = f'{rounded(memory["hard"])} ({how})'
    elif memory['max'] not in (None, ALL) and not memory['max_ignored']:
        text = f'{rounded(memory["max"])} (not enforced)'
    elif row['not_enforced']:
        text = 'not enforced'
    return f'{text}, max ignored' if memory['max_ignored'] else text


def peak(row: RowFields) -> str:
    """A job that was killed might have gone on to use more."""
    if row['died'] == 'out-of-memory' and (bound := row['needs_more_than']):
        return f'at least {rounded(bound)}'
    text = rounded(row['peak']) if row['peak'] else 'not measured'
    return f'at least {text}' if row['died'] and row['peak'] else text


def verdict(row: RowFields) -> str:
    """Give the verdict on memory. A peak that may have been missed doesn't show that it fits."""
    is_thin = row['verdict'] == 'fits' and row['peak_doubts']['too_low']
    return 'too few samples' if is_thin else str(row['verdict'])


def time(row: RowFields) -> str:
    least, most, limit = row['elapsed'], row['elapsed_at_most'], row['time_limit']
    if least is None:
        return f'not measured, with a limit of {duration(limit)}' if limit else 'not measured'
    text = duration(least)
    if row['died']:
        text = f'at least {text}'
    elif most is not None and most - least > max(2, least / 10):
        text += f' to {duration(most)}'
    return f'{text} of {duration(limit)}' if limit else text
