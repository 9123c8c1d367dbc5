"""Keep all that the plugin knows in a ReFrame process, and tell the user its findings."""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from reframe.core.logging import getlogger

from ..clock import Clock
from ..model.codes import CODES, Level, Told
from ..model.findings import Finding
from ..model.job import Enforcement, Job, Replacement
from ..model.printing import printable_in
from ..model.resources import Resource
from ..model.selectors import Scope
from ..policy.document import Problem
from ..policy.rules import Policy
from .refusals import raise_if_refused

if TYPE_CHECKING:  # `reframe -l` needs none of these, so they are imported later.
    from ..history.what_if import WhatIf
    from ..model.resolution import Directive, Resolution
    from ..resolve.layout import Placed
    from ..schedulers.base import Scheduler
    from ..schedulers.live import LiveClusters
    from .jobs import Script

# A command takes each test with its job, its findings and, unless that failed, its resolution.
Collect = Callable[[Any, Job, tuple[Finding, ...], 'Resolution | None'], None]
# A run takes each test with ReFrame's job, once that has its script.
Take = Callable[[Any, Any, 'Resolution', 'WhatIf | None', 'Script | None'], None]

CaseKey = tuple[str, str, str]

ADVICE_SWITCH = 'REFRAME_ENVRES_ADVICE'


def case_key(test: Any) -> CaseKey:
    return test.unique_name, test.current_partition.fullname, test.current_environ.name


@dataclass
class Command:
    """How `explain`, `lint` and `discover` differ from a run."""

    has_own_policy: bool = False
    policy_problems: list[Problem] | None = None  # They go on after a wrong policy.
    collect: Collect | None = None
    cannot_work: str = ''  # A job has needed a name that ReFrame lacks, which is no test's fault.
    # For each partition of another cluster than this host's, why `cluster: live` cannot be asked.
    out_of_reach: dict[str, str] = field(default_factory=dict)


@dataclass
class Lessons:
    """What the jobs that have ended mean for the later ones of the run."""

    # The earlier attempts of each test were killed for lack of these.
    kill_reasons: dict[tuple[str, Scope], list[Resource]] = field(default_factory=dict)
    not_lowered: set[CaseKey] = field(default_factory=set)  # These have failed under advice.
    # We have seen these partitions kill a job at its reservation.
    enforcing: dict[str, Enforcement] = field(default_factory=dict)


class BeingSized(NamedTuple):
    """A flexible job, while ReFrame counts the nodes that its header allows."""

    label: str
    directives: tuple['Directive', ...]
    findings: tuple[Finding, ...]


@dataclass
class Session:
    policy: Policy = field(default_factory=Policy)
    policies_to_load: list[str] = field(default_factory=list)
    enabling_files: set[str] = field(default_factory=set)
    clock: Clock = field(default_factory=Clock)
    replacements: dict[type, Replacement] | None = None  # -S has made these in each test class.
    # This is set under --warn-as-error. ReFrame gives each test a logger that ignores that flag.
    strict_logger: Any = None
    variables: Collection[str] = ()  # -S sets these.
    counts_every_pass: bool = False  # ReFrame has --reruns or --duration.
    command: Command = field(default_factory=Command)
    take: Take | None = None
    lessons: Lessons = field(default_factory=Lessons)
    _warned: set[tuple[str, ...]] = field(default_factory=set)

    # ReFrame's jobs go by their identity, because all that have not been submitted compare equal.
    being_sized: dict[int, BeingSized] = field(default_factory=dict)
    placed: dict[int, 'Placed'] = field(default_factory=dict)
    allowed_nodes: dict[tuple[str, ...], set[str]] = field(default_factory=dict)  # --distribute
    distributed_on: 'Scheduler | None' = None
    explains_layouts: bool = False  # We have begun to name a faulty layout in a test's failure.

    @cached_property
    def clusters(self) -> 'LiveClusters':
        from ..schedulers.live import LiveClusters

        return LiveClusters(self.clock)

    @property
    def has_setvar(self) -> bool:
        """Tell whether -S sets something that we have to see being set."""
        return any(name.endswith(('num_tasks', 'extra_resources')) for name in self.variables)

    def report(self, findings: Collection[Finding], label: str, partition: str) -> None:
        """Fail or skip the test, or else log each warning once per subject and partition."""
        raise_if_refused(findings, label)
        for found in findings:
            if found.level is Level.WARNING and self._is_news(found, partition):
                # We log first. Under --warn-as-error that raises, and must then fail every such
                # case.
                (self.strict_logger or getlogger()).warning(found.about(label))
                self._warned.add(_occasion(found, partition))

    def warn(self, code: str, subject: str, message: str) -> None:
        """Warn of something that is no test's fault. It fails none, even under --warn-as-error."""
        found = self.policy.finding(code, subject, message)
        if found.level is not Level.IGNORE and self._is_news(found, ''):
            self._warned.add(_occasion(found, ''))
            self.say([f'WARNING: {code}: {message}'])

    def say(self, lines: Iterable[str]) -> None:
        encoding = sys.stdout.encoding or 'ascii'
        getlogger().info('\n'.join(printable_in(line, encoding) for line in lines))

    def _is_news(self, found: Finding, partition: str) -> bool:
        is_always_news = CODES[found.code].told is Told.FOR_EACH_CASE
        return is_always_news or _occasion(found, partition) not in self._warned


def _occasion(found: Finding, partition: str) -> tuple[str, ...]:
    told = CODES[found.code].told
    place = '' if told is Told.ONCE else partition
    return found.code, found.subject, place, found.message if told is Told.FOR_EACH_MESSAGE else ''
