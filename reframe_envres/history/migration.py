"""The fields that a record of an earlier release lacks, as far as its other fields tell them."""

from itertools import pairwise

from ..model.as_json import Json
from .verdicts import ENOUGH_SAMPLES, NO_FIGURE, gap_in_sampling

_SLOWEST_POLL = 120  # PBS's default, in seconds


def fill_in(job: Json, interval: float) -> None:
    """All but `resizing`, by whose absence such a job is known."""
    if 'resizing' in job:
        return
    times, peak = job['times'], job['peak']
    submitted, started, ended = times['submitted'], times['started'], times['ended']
    elapsed = max(0, ended - started) if started and ended else None
    # With no account of it, its start was that of its first sample.
    is_exact = job['scheduler'] == 'local' or (started and started == int(started))
    at_most = max(0, ended - submitted) if submitted and ended and not is_exact else elapsed
    nodes = max((len(part['nodes']) for part in job['parts']), default=1)
    job.update(
        held_because=None,
        peak_at_most=peak and peak * max(nodes, job['request']['nodes']),
        peak_doubts={
            'too_high': peak and 'its record does not tell how it was measured',
            'too_low': _why_too_low(job, elapsed, interval) if peak else NO_FIGURE,
        },
        elapsed=elapsed and round(elapsed, 1),
        elapsed_at_most=at_most and round(at_most, 1),
        cpu_seconds=None,
        cpu_is_accounted=False,
        queue={
            'seconds': round(max(0, started - submitted), 1) if started and submitted else None,
            'reasons': [],
        },
        advised={},
    )


def _why_too_low(job: Json, elapsed: float | None, interval: float) -> str | None:
    if elapsed is None:
        return 'the job had not ended'
    if len(job['samples']) < ENOUGH_SAMPLES:
        return 'the job had too few samples'
    if job['scheduler'] not in ('slurm', 'local'):
        unknown = gap_in_sampling(_SLOWEST_POLL, elapsed, interval)
        if unknown or elapsed < _SLOWEST_POLL:
            return 'its record does not tell how often the scheduler polled'
    moments = job['times']['started'], *(when for when, _ in job['samples']), job['times']['ended']
    return gap_in_sampling(max(b - a for a, b in pairwise(moments)), elapsed, interval)
