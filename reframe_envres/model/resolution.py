"""What a job gets, and why: the one value that the script and every tool read."""

import math
from enum import Enum
from typing import NamedTuple

from .allocation import Allocation, Amounts, Charge
from .findings import Finding
from .forecast import Forecast
from .layers import Line


class Directive(NamedTuple):
    name: str  # canonical, such as '--partition' or '-l select'
    value: str | None
    text: str  # as it is written, less the prefix
    sources: tuple[Line, ...]  # what it was made from, as typed
    overridden: tuple[Line, ...] = ()  # what lost to it
    component: int = 0  # of a heterogeneous job
    on_command_line: bool = False
    prefix: str = ''  # such as '#SBATCH'
    adjustments: tuple[str, ...] = ()  # what the policy did to it


class Enforcer(Enum):
    NOTHING = 'nothing'
    SCHEDULER = 'scheduler'
    WATCHDOG = 'watchdog'


class MemoryLimits(NamedTuple):
    """In bytes per node."""

    size: float | None = None  # what is reserved
    max: float | None = None  # as configured
    max_ignored: bool = False
    hard: float | None = None  # where the job is in fact stopped
    enforced_by: Enforcer = Enforcer.NOTHING
    by_policy: bool = False  # the policy had a part in the size
    most: float | None = None  # what may be reserved, where the scheduler has a choice
    takes_all: bool = False  # whatever the node has

    def settled(self, held: Amounts | None) -> 'MemoryLimits':
        """Where the scheduler had a choice: by its figures, and with no limit that may be false."""
        if self.size is None or (self.size < math.inf and not self.most):
            return self
        size, most = self.size, self.most
        if held and 0 < held.memory < math.inf:
            size = max(held.memory / held.nodes, size if size < math.inf else 0)
            # Tasks may be spread unevenly, but whole nodes are alike.
            most = min(most, held.memory) if most and most < math.inf else size
        hard = self.hard
        if self.enforced_by is Enforcer.SCHEDULER and hard == self.size:
            hard = None if most == math.inf else most
        return self._replace(size=size, most=most if most != size else None, hard=hard)


class Resolution(NamedTuple):
    header: tuple[str, ...]
    submit_arguments: tuple[str, ...]  # `access`, where it goes on the submit command line
    directives: tuple[Directive, ...]
    left_out: tuple[str, ...]  # templates that gave no line, and options that the policy removed
    allocation: Allocation
    memory: MemoryLimits
    charge: Charge | None  # None where the policy has no quotas
    findings: tuple[Finding, ...]
    prologue: tuple[str, ...] = ()  # our own commands, which follow the header
    dropped_attributes: tuple[str, ...] = ()  # the launcher must not repeat these
    forecast: Forecast | None = None  # None without a cluster
    sums: tuple[str, ...] = ()  # how the amounts came about that no directive holds
    time_by_policy: bool = False  # a default, an override or a clamp gave it its time limit
