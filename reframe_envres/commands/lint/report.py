"""Collect the findings with their places, and sum up those that repeat."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...model import as_json
from ...model.as_json import Json
from ...model.codes import CODES, Grouped, Level
from ...model.findings import Finding
from ...policy.rules import Policy
from .baseline import Baseline
from .places import NOWHERE, Place, Where

VERSION = 1
MAX_EXAMPLES = 5
# A key that is left out may have supplied a resource or a value, or kept its rule from a job.
_DEPEND_ON_THE_POLICY = (
    *('unknown-resource', 'unbound-placeholder', 'unknown-amount', 'surplus-key'),
    *('unused-template', 'unused-gpu-request', 'unstated-memory', 'max-ignored'),
    *('over-limit', 'clamped', 'never-fits', 'cannot-run'),
)


@dataclass
class _Group:
    finding: Finding
    place: Place
    examples: list[str] = field(default_factory=list)
    count: int = 0


class Report:
    """One mistake in a site shows in many jobs, so findings are grouped as they come in.

    A group keeps its first finding and that finding's place, a count, and a few examples. The table
    of codes says whether one subject, one line or one message makes a group. Finding a place means
    parsing the user's files, so `take` gets a function for it, and calls that only if it must.
    """

    def __init__(
        self, policy: Policy, baseline: Baseline | None, is_quiet: bool, is_partial: bool
    ) -> None:
        """A policy `is_partial` if what was wrong in it has been left out."""
        self._policy, self._baseline = policy, baseline
        self._unsure = _DEPEND_ON_THE_POLICY if is_partial else ()
        self._unwanted = (Level.IGNORE, Level.NOTE) if is_quiet else (Level.IGNORE,)
        self._groups: dict[tuple[object, ...], _Group] = {}

    def add(
        self,
        code: str,
        subject: str,
        message: str,
        place: Place = NOWHERE,
        where: Where | None = None,
    ) -> None:
        found = self._policy.finding(code, subject, message)
        self.take(found, lambda: place, where)

    def take(self, found: Finding, locate: Callable[[], Place], where: Where | None = None) -> None:
        if found.level in self._unwanted or found.code in self._unsure:
            return
        partition = where.partition if where else ''
        if self._baseline and self._baseline.accepts(found, locate(), partition):
            return
        key = (found.code, found.subject, found.level, self._occasion(found, locate))
        if key not in self._groups:
            self._groups[key] = _Group(found, locate())
        group = self._groups[key]
        group.count += 1
        if where and where.label not in group.examples and len(group.examples) < MAX_EXAMPLES:
            group.examples.append(where.label)

    def _occasion(self, found: Finding, locate: Callable[[], Place]) -> object:
        """Give what tells two findings about one subject apart."""
        grouped = CODES[found.code].grouped
        if grouped is Grouped.BY_SUBJECT:
            return None
        file, line, *_ = locate()
        return (file, line) if line and grouped is Grouped.BY_LINE else (file, line, found.message)

    def document(self) -> Json:
        order = list(Level)
        groups = sorted(
            self._groups.values(),
            key=lambda g: (
                order.index(g.finding.level),
                g.place.file or '',
                g.place.line or 0,
            ),
        )
        findings = [
            {
                **as_json.finding(g.finding),
                'file': g.place.file,
                'line': g.place.line,
                'count': g.count,
                'where': g.examples,
            }
            for g in groups
        ]
        levels = [found['level'] for found in findings]
        accepted, gone = self._baseline.counts() if self._baseline else (0, 0)
        # A limit with over_limit: skip is meant to keep large tests away, and that is no fault.
        skips = [x for x in findings if x['level'] == 'skip' and x['code'] != 'over-limit']
        return {
            'version': VERSION,
            'errors': levels.count('error'),
            'warnings': levels.count('warning'),
            'skips': len(skips),
            'findings': findings,
            'accepted': accepted,
            'accepted_but_gone': gone,
        }
