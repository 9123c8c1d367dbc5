"""Settle GPUs and time for a job whose header we don't parse, as on `local` or LSF.

For other jobs the limits are applied to the merged header. Here a template may wrap a value in
any text, so they have to be applied to the values, before those fill the templates.
"""

from collections.abc import Sequence

from ..model.findings import Fault
from ..model.job import GPU_COUNT, GPU_RESOURCE, TIME_LIMIT, Job
from ..model.layers import Layer, Source
from ..model.relative import ComputedAmount, is_relative
from ..model.resources import GPUS, TIME
from ..model.units import describe_duration, parse_duration, spell_clock
from . import relative, unused
from .context import Context
from .limits import Limiter
from .values import ResourceValues


def settle_values(
    context: Context, resources: Sequence[ResourceValues], limiter: Limiter
) -> tuple[Job, int]:
    """Give the job with its final time limit, and the GPUs that it asks for on each node."""
    gpus = 0 if context.syntax.parses_options else _count_gpus(context, resources)
    unused.check_portable_defaults(context, resources)
    syntax = context.syntax
    if syntax.portable.time and (syntax.parses_header or syntax.parses_time):
        return context.job, gpus
    return _with_time_limit(context, resources, limiter), gpus


def _count_gpus(context: Context, resources: Sequence[ResourceValues]) -> int:
    offered = context.catalogue.templates.keys() & {'gpu', GPU_RESOURCE}
    ranked = sorted((r for r in resources if r.name in offered), key=lambda r: r.top.layer)
    for resource in (resource for resource in ranked if is_relative(resource.text(GPU_COUNT))):
        if (count := relative.compute(context, resource, GPU_COUNT, GPUS)) is not None:
            resource.values[GPU_COUNT], resource.by_policy = count or None, True
    counts = [resource.text(GPU_COUNT) for resource in reversed(ranked)]
    return next((int(count) for count in counts if count.isdecimal() and len(count) < 10), 0)


def _with_time_limit(
    context: Context, resources: Sequence[ResourceValues], limiter: Limiter
) -> Job:
    """ReFrame writes the job's time limit itself, and on `local` it enforces it."""
    job, (name, key) = context.job, TIME_LIMIT
    seconds = job.time_limit
    source: Source | str = 'time_limit'
    given = next((r for r in resources if r.name == name and r.spelling is not None), None)
    if given and given.has(key) and (given.top.layer > Layer.DERIVED or not seconds):
        with context.findings.catching(name, given.mention(key)):
            seconds, source = parse_duration(given.text(key), bare_unit=1), given.mention(key)
            if not seconds:
                raise Fault('invalid-value', 'it is no time at all. Raise it.')
    else:
        given = None
    if not seconds:
        return job
    seconds = limiter.fit_value(TIME, seconds, source)
    if given and given.spelling:  # The launcher gets the option, so ReFrame needs no limit.
        given.values[key] = spell_clock(int(seconds))
        return job._replace(time_limit=seconds) if job.time_limit else job
    if given:
        told = f'{source} gives it a time limit of {describe_duration(seconds)}'
        context.computed.append(ComputedAmount(int(seconds), told))
    return job if seconds == job.time_limit else job._replace(time_limit=seconds)
