"""All that the plugin knows in a ReFrame process, and how it tells the user."""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from reframe.core.logging import getlogger

from ..history.writer import Recorder
from ..model.findings import Finding, Level
from ..model.job import Job, Replacement
from ..model.layers import printable_in
from ..model.resolution import Resolution
from ..model.selectors import Scope
from ..monitor.poller import Follower
from ..policy.document import Problem
from ..policy.rules import Policy
from .refusals import raise_if_refused

if TYPE_CHECKING:
    from ..schedulers.live import LiveClusters
    from .claims import Claims
    from .jobs import TestJob

# These report what happened to one request, so another request is news.
_PER_MESSAGE = ('clamped', 'nodes-unavailable')
_PER_CASE = ('grown-on-retry', 'out-of-memory', 'out-of-time', 'unconfirmed-excess')
_PER_RUN = ('cluster-not-read', 'inherited-variable', 'stale-snapshot', 'unstated-memory')


@dataclass
class Session:
    policy: Policy = field(default_factory=Policy)
    policies_to_load: list[str] = field(default_factory=list)
    enabling_files: set[str] = field(default_factory=set)
    _warned: set[tuple[str, ...]] = field(default_factory=set)

    replacements: dict[type, Replacement] | None = None  # by -S, for each test class

    # A command may bring its own policy, goes on after a wrong one, and collects the jobs.
    policy_is_final: bool = False
    policy_problems: list[Problem] | None = None
    collect: Callable[[Any, Job, tuple[Finding, ...], Resolution | None], None] | None = None

    # Under --warn-as-error. ReFrame gives each test a logger of its own, which ignores that flag.
    strict_logger: Any = None

    # Jobs go by their identity, since unsubmitted ones all compare equal.
    being_sized: dict[int, tuple[Job, str]] = field(default_factory=dict)  # and its label
    allowed_nodes: dict[tuple[str, ...], set[str]] = field(default_factory=dict)

    # Only a run that submits jobs has these.
    jobs: dict[int, 'TestJob'] = field(default_factory=dict)
    retries: bool = False  # --max-retries
    skips_sanity: bool = False
    kill_reasons: dict[tuple[str, Scope], list[str]] = field(default_factory=dict)  # by test
    resizing_bounds: dict[object, int] = field(default_factory=dict)
    follower: 'Follower | None' = None
    claims: 'Claims | None' = None
    is_serial: bool = False
    recorder: 'Recorder | None' = None

    @cached_property
    def clusters(self) -> 'LiveClusters':
        from ..schedulers.live import LiveClusters  # most dry runs ask no scheduler

        return LiveClusters()

    def jobs_of(self, test: Any) -> list['TestJob']:
        return [self.jobs[id(job)] for job in (test.build_job, test.job) if id(job) in self.jobs]

    def report(self, findings: Collection[Finding], label: str, partition: str) -> None:
        """Fail or skip the test, or else log each warning once per subject and partition."""
        raise_if_refused(findings, label)
        for found in findings:
            if found.level is Level.WARNING and self.is_news(found, partition):
                # First, as under --warn-as-error it raises, and must then fail every such case.
                (self.strict_logger or getlogger()).warning(found.about(label))
                self.note_as_told(found, partition)

    def warn(self, code: str, subject: str, message: str) -> None:
        """Of what is no test's fault, so it fails none, also under --warn-as-error."""
        found = self.policy.finding(code, subject, message)
        if found.level is not Level.IGNORE and self.is_news(found, ''):
            self.note_as_told(found, '')
            self.say([f'WARNING: {code}: {message}'])

    def say(self, lines: Iterable[str]) -> None:
        encoding = sys.stdout.encoding or 'ascii'
        getlogger().info('\n'.join(printable_in(line, encoding) for line in lines))

    def is_news(self, found: Finding, partition: str) -> bool:
        return found.code in _PER_CASE or _occasion(found, partition) not in self._warned

    def note_as_told(self, found: Finding, partition: str) -> None:
        self._warned.add(_occasion(found, partition))


def _occasion(found: Finding, partition: str) -> tuple[str, ...]:
    place = '' if found.code in _PER_RUN else partition
    return found.code, found.subject, place, found.message if found.code in _PER_MESSAGE else ''
