"""GPUs and time on a scheduler whose directives we can't read: the bindings have to tell."""

from collections.abc import Sequence

from ..model.allocation import GPUS, TIME
from ..model.findings import Fault
from ..model.job import GPU_COUNT, GPU_RESOURCE, TIME_LIMIT, Job
from ..model.layers import Layer
from ..model.relative import is_relative
from ..model.units import describe_duration, parse_duration, spell_clock
from .catalogue import Catalogue
from .job_values import JobValues
from .limits import Limiter
from .values import ResourceValues


def count_gpus(resources: Sequence[ResourceValues], offer: Catalogue, values: JobValues) -> int:
    """Per node. A relative count is replaced by its number."""
    asking = (r for r in resources if r.name in ('gpu', GPU_RESOURCE) and r.name in offer.templates)
    ranked = sorted(asking, key=lambda resource: resource.top.layer)
    for resource in ranked:
        if is_relative(text := resource.text(GPU_COUNT)):
            with values.catching(resource, GPU_COUNT):
                count = values.work_out(text, GPUS, resource.source(GPU_COUNT))
                resource.values[GPU_COUNT], resource.by_policy = count or None, True
    counts = [resource.text(GPU_COUNT) for resource in reversed(ranked)]
    return next((int(count) for count in counts if count.isdecimal() and len(count) < 10), 0)


def with_time_limit(
    resources: Sequence[ResourceValues], values: JobValues, limiter: Limiter
) -> Job:
    """ReFrame writes the job's time limit, or on `local` enforces it."""
    job, (name, key) = values.job, TIME_LIMIT
    seconds, source = job.time_limit, 'time_limit'
    bound = next((r for r in resources if r.name == name and r.spelling is not None), None)
    if bound and bound.has(key) and (bound.top.layer > Layer.DERIVED or not seconds):
        with limiter.findings.catching(name, bound.source(key)):
            seconds, source = parse_duration(bound.text(key), bare_unit=1), bound.source(key)
            if not seconds:
                raise Fault('invalid-value', 'it is no time at all. Raise it.')
    else:
        bound = None
    if not seconds:
        return job
    seconds = limiter.fit(TIME, seconds, source)
    if bound and bound.spelling:  # for a launcher, beside which ReFrame needs none of its own
        bound.values[key] = spell_clock(int(seconds))
        return job._replace(time_limit=seconds) if job.time_limit else job
    if bound:
        values.sums.append(f'{source} gives it a time limit of {describe_duration(seconds)}')
    return job if seconds == job.time_limit else job._replace(time_limit=seconds)
