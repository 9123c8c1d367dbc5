"""What a job gets, and why: the one value that the script and every tool read."""

from enum import Enum
from typing import NamedTuple

from .allocation import Allocation, Charge
from .diagnostics import Diagnostic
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


class Resolution(NamedTuple):
    header: tuple[str, ...]
    submit_arguments: tuple[str, ...]  # `access`, where it goes on the submit command line
    directives: tuple[Directive, ...]
    left_out: tuple[str, ...]  # templates that gave no line, and options that the policy removed
    allocation: Allocation
    memory: MemoryLimits
    charge: Charge | None  # None where the policy has no quotas
    diagnostics: tuple[Diagnostic, ...]
    prologue: tuple[str, ...] = ()  # our own commands, which follow the header
    yielded_attributes: tuple[str, ...] = ()  # the launcher must not repeat these
