"""Tell whether a second attempt confirms that its first was killed for having too little.

A job that hangs or leaks once dies at its limit too, and then passes with far less.
"""

from ..model.resources import TIME, Resource
from ..monitor.following import SECOND_LOCAL_INTERVAL
from ..monitor.run import JobRun
from .evidence import Evidence
from .rounding import say
from .verdicts import CLOSE


def doubt(lacked: Resource, first: JobRun, second: JobRun) -> str:
    """Say how little the second attempt has used. That is empty if it confirms the cause."""
    limit, used = (_time if lacked is TIME else _memory)(first, second)
    if used is None or used >= CLOSE * limit:
        return ''
    shown = 'very little' if used < 1 else f'only {say(lacked, round(used))}'
    return f'it has needed {shown}, and was killed at {say(lacked, limit)} before'


def _time(first: JobRun, second: JobRun) -> tuple[float, float | None]:
    figures = Evidence(second, None).figures()
    least, most = figures['elapsed'] or 0, figures['elapsed_at_most'] or 0
    if second.local_nodes:  # ReFrame may have been too busy to notice the end, but our samples not.
        most = min(most, least + 2 * SECOND_LOCAL_INTERVAL)
    return first.resolution.allocation.time or 0, most


def _memory(first: JobRun, second: JobRun) -> tuple[float, float | None]:
    """A scheduler's samples may miss the spike that has killed the first, so they show nothing."""
    before, after = (Evidence(run, None).figures() for run in (first, second))
    cause = first.cause
    # On this machine, we sample it more closely than the watchdog did the first.
    is_exact = second.local_nodes or (
        after['peak_is_kernels'] and not after['peak_doubts']['too_low']
    )
    if not is_exact or not cause or cause.has_refused_step:
        return 0, None
    limit = (first.memory.hard if cause.stopped_at else first.memory.size) or 0
    # With memory for each CPU, a step is killed at its own CPUs' part of the job's.
    is_marked = before['peak_is_kernels'] and not before['peak_doubts']['too_low']
    return min(limit, before['peak'] or limit) if is_marked else limit, after['peak_at_most'] or 0
