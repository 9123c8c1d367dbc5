"""Soft and hard memory: what is reserved, where the job is stopped, and by whom."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ..model.allocation import MEMORY, MEMORY_MAX, Measurement
from ..model.diagnostics import Fault, Findings, joined
from ..model.job import Key, MemoryRequest
from ..model.layers import Layer, Line
from ..model.quantities import MIB, describe_size, is_bare_number, parse_size
from ..model.resolution import Enforcer, MemoryLimits
from ..schedulers.base import Scheduler
from .bind import Resource
from .limit import Limiter


@dataclass
class _BoundSize:
    resource: Resource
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
    resources: Mapping[str, Resource],
    size_key: Key,
    max_key: Key,
    has_line: bool,
    scheduler: Scheduler,
    limiter: Limiter,
) -> MemoryRequest:
    """Settle the bound values before they fill templates. `has_line` if one of those takes max."""
    findings = limiter.findings
    # A scheduler that reads its directives checks and adjusts the size there, in its final form.
    size = _read(resources, size_key, scheduler, findings if scheduler.is_local else Findings())
    hard = _read(resources, max_key, scheduler, findings)
    if size and hard and hard.amount < size.amount < math.inf:
        if hard.layer is Layer.DEFAULTS:
            hard.change(size.amount)  # a default never stands in the way of a request
        else:
            _report_max_below(hard.amount, hard.source, size.amount, size.source, findings)
    if size and not scheduler.reads_directives:
        size.change(limiter.fit(MEMORY, size.amount, size.source))
    asked = MemoryRequest(
        size.amount if size else None,
        size.source if size else '',
        oversubscription=bool(limiter.settings.oversubscription),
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
            max_key[0],
            f'{hard.source} is ignored, as memory_oversubscription is off: the size is the hard '
            "limit. Switch it on in the policy if the scheduler doesn't kill at the reservation.",
        )
        return asked
    hard.change(limiter.fit(MEMORY_MAX, hard.amount, hard.source))
    return asked._replace(
        hard=hard.amount, max_has_line=has_line, max_yields=hard.layer is Layer.DEFAULTS
    )


def _read(
    resources: Mapping[str, Resource], key: Key, scheduler: Scheduler, findings: Findings
) -> _BoundSize | None:
    resource = resources.get(key[0])
    if not resource or resource.values.get(key[1]) is None:
        return None
    text, source = resource.text(key[1]), resource.source(key[1])
    if is_bare_number(text) and not scheduler.bare_memory_unit:
        findings.add(
            'unenforced-limit',
            key[0],
            f'{source} has no unit, so nothing enforces it here. Write it like 512Mi or 4Gi.',
        )
        return None
    try:
        amount = parse_size(text, scheduler.bare_memory_unit)
    except Fault as fault:
        findings.add(fault.code, key[0], f'{source}: {fault}')
        return None
    return _BoundSize(resource, key[1], amount or math.inf, source)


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
    asked: MemoryRequest, measured: Measurement, scheduler: Scheduler, findings: Findings
) -> MemoryLimits:
    """The limits in effect, now that every layer has had its say."""
    reserved = measured.largest(MEMORY)
    size = reserved.amount if reserved else None
    sources = reserved.sources if reserved else ()
    by_policy = asked.by_policy or any(isinstance(s, Line) and s.origin.by_policy for s in sources)
    held = size and measured.holds(MEMORY)  # a whole node's CPUs count, for one
    most = measured.most_memory if held and measured.most_memory > held else None
    is_ignored = asked.max is not None and asked.hard is None
    limits = MemoryLimits(held, asked.max, is_ignored, by_policy=by_policy, most=most)

    hard = asked.hard
    written = measured.largest(MEMORY_MAX) if asked.max_has_line and hard else None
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
    elif not scheduler.is_local and not asked.max_has_line and not measured.watchable:
        findings.add(
            'unenforced-limit',
            'memory',
            f'nothing enforces {asked.max_source}: the watchdog cannot sample this job. '
            "Add a line with {max} to the partition's memory template.",
        )
        hard = None
    if hard is None or hard == math.inf:
        return limits
    by_watchdog = scheduler.is_local or (asked.hard and not asked.max_has_line)
    return limits._replace(
        hard=hard, enforced_by=Enforcer.WATCHDOG if by_watchdog else Enforcer.SCHEDULER
    )
