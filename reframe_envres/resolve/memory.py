"""Soft and hard memory: what is reserved, where the job is stopped, and by whom."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.allocation import HARD_MEMORY, MEMORY, Measurement
from ..model.findings import Fault, Findings, joined
from ..model.job import MAX, PER_CPU, SIZE, Key, MemoryRequest
from ..model.layers import Layer, Line
from ..model.relative import is_relative
from ..model.resolution import Enforcer, MemoryLimits
from ..model.templates import keys_of
from ..model.units import MIB, describe_size, is_bare_number, parse_size
from ..policy.rules import Settings
from ..schedulers.base import Scheduler
from .catalogue import Catalogue
from .job_values import JobValues
from .limits import Limiter
from .values import ResourceValues

_AS_THEY_ARE = {key: key for key in (SIZE, PER_CPU, MAX)}


@dataclass
class _BoundSize:
    resource: ResourceValues
    key: str
    amount: float
    source: str

    @property
    def layer(self) -> Layer:
        return self.resource.layers[self.key]

    def change(self, amount: float) -> None:
        if amount != self.amount:
            self.amount = amount
            self.resource.values[self.key] = f'{int(amount) // MIB}M'  # every scheduler reads it
            self.resource.by_policy = True


def read_memory_request(
    resources: Sequence[ResourceValues], offer: Catalogue, values: JobValues, limiter: Limiter
) -> MemoryRequest:
    """Settle the bound values before they fill templates."""
    findings, scheduler = limiter.findings, values.scheduler
    may_exceed = bool(limiter.settings.oversubscription)
    in_templates = {SIZE: offer.size, MAX: offer.max} if offer.has_size else {}
    bound: dict[Key, tuple[ResourceValues, str]] = {}
    for resource in resources:  # those in the scheduler's own spelling come last
        names = in_templates if resource.spelling is None else _AS_THEY_ARE
        for key, (name, own_key) in names.items():
            if resource.name == name and resource.has(own_key):
                bound[key] = resource, own_key
    if not bound:
        return MemoryRequest(oversubscription=offer.has_size and may_exceed)
    # A scheduler that reads its directives checks and adjusts the size there, in its final form.
    size = hard = None
    if SIZE in bound:
        is_ours = scheduler.is_local and limiter.settings.manages_memory
        shares = _shares_of(*bound[SIZE], offer, values) if is_ours else 1
        told = findings if is_ours else Findings()
        size = _read(*bound[SIZE], values, told, may_be_relative=not scheduler.knows_options)
        if size:
            size.amount *= shares
        if size and scheduler.is_local and not is_ours and size.layer is Layer.COMMAND_LINE:
            findings.add(
                'unenforced-limit',
                size.resource.name,
                f'nothing enforces {size.source} on this machine. Give a rule of the policy '
                'portable: true, to have the watchdog do that.',
            )
    elif PER_CPU in bound and scheduler.is_local:
        size = _read_per_cpu(*bound[PER_CPU], values)
    if MAX in bound:
        hard = _read(*bound[MAX], values, findings, may_be_relative=True)
    # A default never stands in the way of a request, nor a test's own max in that of an override.
    is_resized = any(r.layers[k] >= Layer.OVERRIDES for key, (r, k) in bound.items() if key != MAX)
    yields = hard is not None and hard.layer < (Layer.OVERRIDES if is_resized else Layer.DERIVED)
    if size and hard and hard.amount < size.amount < math.inf:
        if yields:
            hard.change(size.amount)
        else:
            _report_max_below(hard.amount, hard.source, size.amount, size.source, findings)
    if size and not scheduler.reads_directives:
        size.change(limiter.fit(MEMORY, size.amount, size.source))
    asked = MemoryRequest(
        size.amount if size else None,
        size.source if size else '',
        oversubscription=may_exceed,
        by_policy=bool(size and size.resource.by_policy),
    )
    if not hard:
        return asked
    asked = asked._replace(max=hard.amount, max_source=hard.source)
    if not asked.oversubscription:
        hard.resource.values[hard.key] = None
        hard.resource.by_policy = True
        findings.add(
            'max-ignored',
            hard.resource.name,
            f'{hard.source} is ignored, as memory_oversubscription is off: the size is the hard '
            "limit. Switch it on in the policy if the scheduler doesn't kill at the reservation.",
        )
        return asked
    hard.change(limiter.fit(HARD_MEMORY, hard.amount, hard.source))
    spelling = hard.resource.spelling
    has_line = offer.uses(offer.max) if spelling is None else bool(spelling)
    return asked._replace(hard=hard.amount, max_has_line=has_line, max_yields=yields)


def _shares_of(resource: ResourceValues, key: str, offer: Catalogue, values: JobValues) -> int:
    """A template such as `--mem-per-cpu={size}` gives the size to the job several times."""
    if resource.spelling is not None or is_relative(resource.text(key)):
        return 1
    lines = (text for text in offer.templates[resource.name] if key in keys_of((text,)))
    return max((values.scheduler.size_shares(text, values.job) for text in lines), default=1)


def _read_per_cpu(resource: ResourceValues, key: str, values: JobValues) -> _BoundSize | None:
    size = _read(resource, key, values, values.findings, may_be_relative=False)
    if size:
        size.amount *= (values.job.num_tasks or 1) * (values.job.num_cpus_per_task or 1)
    return size


def _read(
    resource: ResourceValues, key: str, values: JobValues, findings: Findings, may_be_relative: bool
) -> _BoundSize | None:
    text, source, scheduler = resource.text(key), resource.source(key), values.scheduler
    if may_be_relative and is_relative(text):
        with values.catching(resource, key):
            worked_out = values.work_out(text, MEMORY, source)
            size = _BoundSize(resource, key, 0, source)
            size.change(worked_out or MIB)  # any size will do until the node is known
            return size if worked_out else None
        return None
    if is_bare_number(text) and not scheduler.bare_memory_unit:
        findings.add(
            'unenforced-limit',
            resource.name,
            f'{source} has no unit, so nothing enforces it here. Write it like 512Mi or 4Gi.',
        )
        return None
    try:
        amount = parse_size(text, scheduler.bare_memory_unit)
    except Fault as fault:
        findings.add(fault.code, resource.name, f'{source}: {fault}')
        return None
    has_no_line = scheduler.is_local or resource.spelling == ()
    if has_no_line and resource.layers[key] >= Layer.OVERRIDES:
        values.sums.append(f'{source} resizes it')
    return _BoundSize(resource, key, amount or math.inf, source)


def _report_max_below(
    hard: float, source: str, size: float, other: str, findings: Findings
) -> None:
    findings.add(
        'max-below-size',
        'memory',
        f'the max of {describe_size(hard)}, from {source}, is below the {describe_size(size)} '
        f'reserved by {other}. Raise max, or reserve less.',
    )


def settle(
    asked: MemoryRequest,
    measured: Measurement,
    scheduler: Scheduler,
    settings: Settings,
    findings: Findings,
) -> MemoryLimits:
    """The limits in effect, now that every layer has had its say."""
    reserved = measured.largest(MEMORY)
    size = reserved.amount if reserved else None
    sources = reserved.sources if reserved else ()
    by_policy = asked.by_policy or any(isinstance(s, Line) and s.origin.by_policy for s in sources)
    held = size and measured.holds(MEMORY)  # a whole node's CPUs count, for one
    most = measured.most_memory if held and measured.most_memory > held else None
    is_ignored = asked.max is not None and asked.hard is None
    takes_all = bool(reserved and reserved.is_all) or size == math.inf
    limits = MemoryLimits(
        held, asked.max, is_ignored, by_policy=by_policy, most=most, takes_all=takes_all
    )

    hard = asked.hard
    written = measured.largest(HARD_MEMORY) if asked.max_has_line and hard else None
    if written:
        hard = written.amount  # a higher layer may have replaced the line
    if hard and size and reserved and not reserved.is_all and hard < size < math.inf:
        if not asked.max_yields:
            _report_max_below(hard, asked.max_source, size, joined(sources), findings)
        elif written and written.change:
            written.change(int(size), 'raised to the reservation')
        hard = size
    if hard is None:
        # With oversubscription the site says that its scheduler doesn't kill at the reservation.
        hard = held if scheduler.is_local or not asked.oversubscription else None
    elif not scheduler.is_local and not asked.max_has_line and not measured.can_query:
        findings.add(
            'unenforced-limit',
            'memory',
            f'nothing enforces {asked.max_source}: the watchdog cannot sample this job. '
            "Add a line with {max} to the partition's memory template.",
        )
        hard = None
    if hard is None or hard == math.inf or (scheduler.is_local and not settings.manages_memory):
        return limits
    by_watchdog = scheduler.is_local or (asked.hard and not asked.max_has_line)
    return limits._replace(
        hard=hard, enforced_by=Enforcer.WATCHDOG if by_watchdog else Enforcer.SCHEDULER
    )
