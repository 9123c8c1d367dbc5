"""Settle a job's memory: what is reserved, where the job is stopped, and by whom."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..model.allocation import Allocation, RequestedAmount
from ..model.findings import Findings, joined
from ..model.job import MAX, PER_CPU, SIZE, Job, Key, MemoryRequest
from ..model.layers import Layer, Line, Mention
from ..model.relative import ComputedAmount, is_relative
from ..model.resolution import Enforcer, MemoryLimits
from ..model.resources import HARD_MEMORY, MEMORY
from ..model.templates import keys_of
from ..model.units import MIB, describe_size, divide_up, is_bare_number, parse_size
from ..schedulers.header import Header
from . import relative
from .catalogue import Catalogue
from .context import Context
from .limits import Limiter
from .values import ResourceValues


class MaxFate(Enum):
    """What becomes of a job's max where the scheduler may kill it at its reservation."""

    STANDS = auto()
    RESERVED = auto()
    IGNORED = auto()


@dataclass
class _Size:
    """This is the value of memory.size, memory.per_cpu or memory.max, in bytes per node."""

    resource: ResourceValues
    key: str
    amount: float
    source: Mention

    @property
    def layer(self) -> Layer:
        return self.resource.layers[self.key]

    def change(self, amount: float) -> None:
        if amount != self.amount:
            self.amount = amount
            self.resource.values[self.key] = f'{int(amount) // MIB}M'  # Every scheduler reads this.
            self.resource.by_policy = True


# This tells for each of the three keys which resource has its value, and under which name.
_Given = dict[Key, tuple[ResourceValues, str]]


def read_request(
    context: Context, resources: Sequence[ResourceValues], limiter: Limiter
) -> MemoryRequest:
    """Settle the values for memory, before they fill the templates."""
    given, may_exceed = (
        _given(context.catalogue, resources),
        bool(context.settings.oversubscription),
    )
    if not given:
        return MemoryRequest(oversubscription=context.catalogue.has_size and may_exceed)
    size = _read_size(context, given)
    hard = _read(context, *given[MAX], context.findings, True) if MAX in given else None

    # A default never stands in the way of a request, nor a test's own max in that of an override.
    is_resized = any(r.layers[k] >= Layer.OVERRIDES for key, (r, k) in given.items() if key != MAX)
    yields = hard is not None and hard.layer < (Layer.OVERRIDES if is_resized else Layer.DERIVED)
    if size and hard and hard.amount < size.amount < math.inf:
        if yields:
            hard.change(size.amount)
        else:
            _report_max_below(context, hard.amount, hard.source, size.amount, [size.source])

    asked = MemoryRequest(oversubscription=may_exceed)
    if size:
        if not context.syntax.parses_header:  # Otherwise the merged header is limited, later.
            size.change(limiter.fit_value(MEMORY, size.amount, size.source))
        by_policy = size.resource.by_policy
        asked = asked._replace(size=size.amount, size_source=size.source, by_policy=by_policy)
    return _with_max(context, asked._replace(max_yields=yields), hard, limiter) if hard else asked


def _given(catalogue: Catalogue, resources: Sequence[ResourceValues]) -> _Given:
    in_templates = {SIZE: catalogue.size, MAX: catalogue.max} if catalogue.has_size else {}
    as_they_are = {key: key for key in (SIZE, PER_CPU, MAX)}
    given: _Given = {}
    for resource in resources:  # Those in the scheduler's own spelling come last, and so win.
        names = in_templates if resource.spelling is None else as_they_are
        for key, (name, own_key) in names.items():
            if resource.name == name and resource.has(own_key):
                given[key] = resource, own_key
    return given


def _read_size(context: Context, given: _Given) -> _Size | None:
    """Read the reservation. Faults in it are the dialect's to report, unless we enforce it."""
    job, may_be_relative = context.job, not context.syntax.parses_options
    if job.is_local and SIZE not in given and PER_CPU in given:
        return _for_each_cpu(job, _read(context, *given[PER_CPU], context.findings, False))
    if SIZE not in given:
        return None
    resource, key = given[SIZE]
    if job.is_local and context.settings.manages_memory:
        is_per_cpu = _fills_a_template_per_cpu(context, resource, key)
        size = _read(context, resource, key, context.findings, may_be_relative)
        return _for_each_cpu(job, size) if is_per_cpu else size
    size = _read(context, resource, key, Findings(), may_be_relative)
    if size and job.is_local and size.layer is Layer.COMMAND_LINE:
        context.findings.add(
            'unenforced-limit',
            resource.name,
            f'nothing enforces {size.source} on this machine. Give a rule of the policy '
            'portable: true, to have the watchdog do that.',
            [size.source],
        )
    return size


def _fills_a_template_per_cpu(context: Context, resource: ResourceValues, key: str) -> bool:
    """A template such as `--mem-per-cpu={size}` gives the size to the job several times."""
    pattern = context.syntax.per_cpu_templates
    if not pattern or resource.spelling is not None or is_relative(resource.text(key)):
        return False
    texts = context.catalogue.templates[resource.name]
    return any(key in keys_of((text,)) and pattern.search(text) for text in texts)


def _for_each_cpu(job: Job, size: _Size | None) -> _Size | None:
    if size:
        size.amount *= (job.num_tasks or 1) * (job.num_cpus_per_task or 1)
    return size


def _read(
    context: Context, resource: ResourceValues, key: str, findings: Findings, may_be_relative: bool
) -> _Size | None:
    text, source = resource.text(key), resource.mention(key)
    if may_be_relative and is_relative(text):
        computed, size = (
            relative.compute(context, resource, key, MEMORY),
            _Size(resource, key, 0, source),
        )
        if computed is not None:
            size.change(computed or MIB)  # Any size will do until the job's nodes are known.
        return size if computed else None
    if is_bare_number(text) and not context.syntax.bare_memory_unit:
        message = f'{source} has no unit, so nothing enforces it here. Write it like 512Mi or 4Gi.'
        findings.add('unenforced-limit', resource.name, message, [source])
        return None
    with findings.catching(resource.name, source):
        amount = parse_size(text, context.syntax.bare_memory_unit)
        has_no_line = context.job.is_local or resource.spelling == ()
        if has_no_line and resource.layers[key] >= Layer.OVERRIDES:
            context.computed.append(ComputedAmount(amount, f'{source} resizes it'))
        return _Size(resource, key, amount or math.inf, source)
    return None


def _with_max(
    context: Context, asked: MemoryRequest, hard: _Size, limiter: Limiter
) -> MemoryRequest:
    asked = asked._replace(max=hard.amount, max_source=hard.source)
    if not asked.oversubscription:
        hard.resource.values[hard.key] = None
        hard.resource.by_policy = True
        context.findings.add(
            'max-ignored',
            hard.resource.name,
            f'{hard.source} is ignored, because memory_oversubscription is off: the size is the '
            "hard limit. Switch it on in the policy if the scheduler doesn't kill at the "
            'reservation.',
            [hard.source],
        )
        return asked
    hard.change(limiter.fit_value(HARD_MEMORY, hard.amount, hard.source))
    catalogue, spelling = context.catalogue, hard.resource.spelling
    has_line = catalogue.uses(catalogue.max) if spelling is None else bool(spelling)
    return asked._replace(hard=hard.amount, max_has_line=has_line)


def _report_max_below(
    context: Context, hard: float, source: object, size: float, others: Sequence[object]
) -> None:
    context.findings.add(
        'max-below-size',
        'memory',
        f'the max of {describe_size(hard)}, from {source}, is below the {describe_size(size)} '
        f'reserved by {joined(others)}. Raise max, or reserve less.',
        [source, *others],
    )


def reserve_max(
    context: Context, header: Header, asked: MemoryRequest, allocation: Allocation
) -> MaxFate:
    """Raise each reservation at which the job would be killed below its max."""
    enforcement, hard = context.job.enforcement, asked.hard
    if not enforcement or not hard or allocation.clusters:
        return MaxFate.STANDS
    cause = f'the scheduler kills a job at its reservation ({enforcement.sign})'
    reservations = [x for x in allocation.requested if x.resource is MEMORY]
    too_small = [x for x in reservations if not x.is_all and x.amount * enforcement.factor < hard]

    def is_raised(reserved: RequestedAmount) -> bool:
        if not reserved.target or hard == math.inf:
            return False
        step = MIB * int(reserved.target.times)
        amount = divide_up(int(hard), step) * step
        return context.dialect.set(header, reserved, amount, f'raised to its max, because {cause}')

    if list(filter(is_raised, too_small)):
        context.findings.add(
            'max-reserved',
            'memory',
            f'memory_oversubscription cannot be honoured, because {cause}. So each job reserves '
            f'its max, here {describe_size(hard)}. To reserve the size and have jobs stopped '
            'there, take memory_oversubscription out of the policy.',
        )
        return MaxFate.RESERVED
    if too_small or not reservations:
        message = f'{asked.max_source} is ignored, because {cause}. Give the job a larger size.'
        context.findings.add('max-ignored', 'memory', message, [asked.max_source])
        return MaxFate.IGNORED
    return MaxFate.STANDS


def settle(
    context: Context, header: Header, asked: MemoryRequest, allocation: Allocation, fate: MaxFate
) -> MemoryLimits:
    """Give the limits that are in effect, now that the header is final."""
    limits = _reservation(asked, allocation)
    if fate is MaxFate.IGNORED:
        asked, limits = asked._replace(hard=None), limits._replace(max_ignored=True)
    if fate is MaxFate.RESERVED:
        limits = limits._replace(reserves_max=True, by_policy=True)
        return limits._replace(hard=limits.size, enforced_by=Enforcer.SCHEDULER)
    hard, is_local = _max_in_force(context, header, asked, allocation), context.job.is_local
    if hard is None:
        # With oversubscription the site says that its scheduler doesn't kill at the reservation.
        is_stopped = is_local or not asked.oversubscription or context.job.enforcement
        hard = limits.size if is_stopped else None
    elif not is_local and not asked.max_has_line and not allocation.can_query:
        context.findings.add(
            'unenforced-limit',
            'memory',
            f'nothing enforces {asked.max_source}: the watchdog cannot sample this job. '
            "Add a line with {max} to the partition's memory template.",
            [asked.max_source],
        )
        hard = None
    if hard is None or hard == math.inf or (is_local and not context.settings.manages_memory):
        return limits
    by_watchdog = is_local or (asked.hard and not asked.max_has_line)
    enforcer = Enforcer.WATCHDOG if by_watchdog else Enforcer.SCHEDULER
    return limits._replace(hard=hard, enforced_by=enforcer)


def _reservation(asked: MemoryRequest, allocation: Allocation) -> MemoryLimits:
    reserved = allocation.largest(MEMORY)
    lines = [s for s in reserved.sources if isinstance(s, Line)] if reserved else []
    # A job may hold more than it asks for, as when all the CPUs of a whole node count.
    size = reserved and reserved.amount and allocation.holds(MEMORY)
    return MemoryLimits(
        size=size,
        max=asked.max,
        max_ignored=asked.max is not None and asked.hard is None,
        by_policy=asked.by_policy or any(line.origin.by_policy for line in lines),
        most=allocation.most_memory if size and allocation.most_memory > size else None,
        takes_all=bool(reserved and (reserved.is_all or reserved.amount == math.inf)),
    )


def _max_in_force(
    context: Context, header: Header, asked: MemoryRequest, allocation: Allocation
) -> float | None:
    """A higher layer may have replaced the line of the max, or reserved more than the max."""
    written = allocation.largest(HARD_MEMORY) if asked.max_has_line and asked.hard else None
    hard, reserved = written.amount if written else asked.hard, allocation.largest(MEMORY)
    if not (hard and reserved and not reserved.is_all and hard < reserved.amount < math.inf):
        return hard
    if not asked.max_yields:
        _report_max_below(context, hard, asked.max_source, reserved.amount, reserved.sources)
    elif written and written.target:
        context.dialect.set(header, written, int(reserved.amount), 'raised to the reservation')
    return reserved.amount
