"""A resolution says what a job gets, and why. The script and every command read this one value."""

import math
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from .advice import TASKS, AdviceInForce, Asked
from .allocation import Allocation, Charge
from .findings import Finding
from .forecast import Forecast
from .job import Choice, Job, Request
from .layers import Line
from .resources import CPUS, GPUS, HARD_MEMORY, MEMORY, NODES, TIME, Amounts


class Directive(NamedTuple):
    """This is one option of the final header, with its history."""

    name: str  # The name is canonical, such as '--partition' or '-l select'.
    value: str | None
    text: str  # This is the option as it is written, without the prefix.
    sources: tuple[Line, ...]  # It was made from these lines.
    overridden: tuple[Line, ...] = ()  # These lines lost to it.
    component: int = 0  # A heterogeneous job has several components.
    on_command_line: bool = False
    prefix: str = ''  # An example is '#SBATCH'.
    adjustments: tuple[str, ...] = ()  # These say what the policy did to it.
    known: bool = True  # An option of a scheduler's plugin is not in our tables.


def has_alternative(directives: Iterable[Directive]) -> bool:
    return any(line.origin.is_alternative for found in directives for line in found.sources)


class Launch(NamedTuple):
    """What stands before a test's executable in the script."""

    variables: tuple[Line, ...] = ()  # Each is NAME=VALUE, and holds for this command alone.
    words: tuple[Line, ...] = ()  # One entry may have several words, if they have one origin.
    left_out: tuple[str, ...] = ()  # These say which of ReFrame's words are gone, and why.
    # This file beside the job's folder sets the variables where that is safe, and starts the words.
    helper: str = ''

    def __str__(self) -> str:
        variables, words = ([line.text for line in x] for x in (self.variables, self.words))
        return ' '.join(
            (self.helper, *variables, '--', *words) if self.helper else variables + words
        )


class Enforcer(Enum):
    NOTHING = 'nothing'
    SCHEDULER = 'scheduler'
    WATCHDOG = 'watchdog'


class MemoryLimits(NamedTuple):
    """All amounts are bytes per node."""

    size: float | None = None  # This much is reserved.
    max: float | None = None  # This is the configured value.
    max_ignored: bool = False
    hard: float | None = None  # The job is in fact stopped here.
    enforced_by: Enforcer = Enforcer.NOTHING
    by_policy: bool = False  # The policy had a part in the size.
    most: float | None = None  # This much may be reserved, where the scheduler has a choice.
    takes_all: bool = False  # The job takes whatever the node has.
    reserves_max: bool = False  # It does so because the scheduler kills at the reservation.

    @property
    def max_in_force(self) -> float | None:
        return self.hard if self.max is not None and not self.max_ignored else None

    def scaled(self, factor: float) -> 'MemoryLimits':
        """Give the limits of a job whose reservation the scheduler has changed by this factor."""
        assert self.size
        size = round(self.size * factor)
        is_at_size = self.enforced_by is Enforcer.SCHEDULER and self.hard == self.size
        return self._replace(size=size, most=None, hard=size if is_at_size else self.hard)

    def settled(self, held: Amounts | None) -> 'MemoryLimits':
        """Give the limits by the scheduler's figures, where it had a choice.

        Drop any that may be false.
        """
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
    request: Request  # ReFrame's backend was given this.
    choice: Choice
    header: tuple[str, ...]
    submit_arguments: tuple[str, ...]  # `access` is here if it goes on the submit command line.
    directives: tuple[Directive, ...]
    left_out: tuple[str, ...]  # These templates gave no line, or the policy removed these options.
    allocation: Allocation
    memory: MemoryLimits
    charge: Charge | None  # This is None if the policy has no quotas.
    findings: tuple[Finding, ...]
    prologue: tuple[Line, ...]  # Our own commands, which follow the header.
    launch: Launch
    forecast: Forecast | None  # This is None if the policy names no cluster.
    calculations: tuple[str, ...]  # These explain the amounts that no directive holds.
    time_by_policy: bool  # A default, an override or a limit gave the job its time limit.
    has_relative_gpus: bool = False
    is_part_of_a_node: bool = False  # Its own request is exclusive, or has a relative amount.
    advice: AdviceInForce | None = None

    @property
    def job(self) -> Job:
        """The policy may have changed its tasks or its time limit."""
        return self.request.job

    @property
    def asked(self) -> Asked:
        """Sum up the request, as a rule of advice names it."""
        amounts: dict[str, float | None] = {
            MEMORY: math.inf if self.memory.takes_all else self.allocation.amount(MEMORY),
            HARD_MEMORY: self.memory.max_in_force,
            TIME: self.allocation.time,
            NODES: self.allocation.amount(NODES),
            TASKS: self.job.num_tasks,
            CPUS: self.allocation.amount(CPUS),
            GPUS: self.allocation.amount(GPUS),
        }
        return {str(key): amount for key, amount in amounts.items() if amount}

    @property
    def refuses(self) -> bool:
        return any(found.refuses for found in self.findings)
