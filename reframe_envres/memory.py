"""Soft and hard memory: what is reserved, where the job is stopped, and by whom."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from .bindings import Resource
from .diagnostics import Fault, Findings
from .dialects import Dialect
from .footprint import MEMORY, MEMORY_MAX, Measurement
from .layers import Layer, Line
from .limits import Limiter
from .policy.model import Key
from .quantities import MIB, describe_size, is_bare_number, parse_size
from .request import MemoryWish
from .resolution import Enforcer, MemoryLimits

SIZE = ('memory', 'size')
MAX = ('memory', 'max')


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


def read_wish(
    resources: Mapping[str, Resource],
    size_key: Key,
    max_key: Key,
    has_line: bool,
    dialect: Dialect,
    limiter: Limiter,
) -> MemoryWish:
    """Settle the bound values before they fill templates. `has_line` if one of those takes max."""
    findings = limiter.findings
    # A dialect that reads its directives checks and adjusts the size there, in its final form.
    size = _read(resources, size_key, dialect, findings if dialect.is_local else Findings())
    hard = _read(resources, max_key, dialect, findings)
    if size and hard and hard.amount < size.amount < math.inf:
        if hard.layer is Layer.DEFAULTS:
            hard.change(size.amount)  # a default never stands in the way of a request
        else:
            _report_max_below(hard.amount, hard.source, size.amount, size.source, findings)
    if size and not dialect.reads_directives:
        size.change(limiter.fit(MEMORY, size.amount, size.source))
    wish = MemoryWish(
        size.amount if size else None,
        size.source if size else '',
        oversubscription=bool(limiter.settings.oversubscription),
        by_policy=bool(size and size.resource.by_policy),
    )
    if not hard:
        return wish
    wish = wish._replace(max=hard.amount, max_source=hard.source)
    if not wish.oversubscription:
        hard.resource.values[hard.key] = None
        hard.resource.by_policy = True
        findings.add(
            'max-ignored',
            max_key[0],
            f'{hard.source} is ignored, as memory_oversubscription is off: the size is the hard '
            "limit. Switch it on in the policy if the scheduler doesn't kill at the reservation.",
        )
        return wish
    hard.change(limiter.fit(MEMORY_MAX, hard.amount, hard.source))
    return wish._replace(
        hard=hard.amount, max_has_line=has_line, max_yields=hard.layer is Layer.DEFAULTS
    )


def _read(
    resources: Mapping[str, Resource], key: Key, dialect: Dialect, findings: Findings
) -> _BoundSize | None:
    resource = resources.get(key[0])
    if not resource or resource.values.get(key[1]) is None:
        return None
    text, source = resource.text(key[1]), resource.source(key[1])
    if is_bare_number(text) and not dialect.bare_memory_unit:
        findings.add(
            'unenforced-limit',
            key[0],
            f'{source} has no unit, so nothing enforces it here. Write it like 512Mi or 4Gi.',
        )
        return None
    try:
        amount = parse_size(text, dialect.bare_memory_unit)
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
    wish: MemoryWish, measured: Measurement, dialect: Dialect, findings: Findings
) -> MemoryLimits:
    """The limits in effect, now that every layer has had its say."""
    reserved = measured.largest(MEMORY)
    size = reserved.amount if reserved else None
    sources = reserved.sources if reserved else ()
    by_policy = wish.by_policy or any(isinstance(s, Line) and s.origin.by_policy for s in sources)
    limits = MemoryLimits(
        size, wish.max, wish.max is not None and wish.hard is None, by_policy=by_policy
    )

    hard = wish.hard
    written = measured.largest(MEMORY_MAX) if wish.max_has_line and hard else None
    if written:
        hard = written.amount  # a higher layer may have replaced the line
    if hard and size and hard < size < math.inf:
        if not wish.max_yields:
            _report_max_below(
                hard, wish.max_source, size, ' and '.join(map(str, sources)), findings
            )
        elif written and written.change:
            written.change(int(size), 'raised to the reservation')
        hard = size
    if hard is None:
        # With oversubscription the site says that its scheduler doesn't kill at the reservation.
        hard = size if dialect.is_local or not wish.oversubscription else None
    elif not dialect.is_local and not wish.max_has_line and not measured.watchable:
        findings.add(
            'unenforced-limit',
            'memory',
            f'nothing enforces {wish.max_source}: the watchdog cannot sample this job. '
            "Add a line with {max} to the partition's memory template.",
        )
        hard = None
    if hard is None or hard == math.inf:
        return limits
    by_watchdog = dialect.is_local or (wish.hard and not wish.max_has_line)
    return limits._replace(
        hard=hard, enforced_by=Enforcer.WATCHDOG if by_watchdog else Enforcer.SCHEDULER
    )
