"""Findings with their places, and with repeats summarised."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...model import as_json
from ...model.as_json import Json
from ...model.findings import Finding, Level
from ...policy.rules import Policy
from .baseline import Entry, entries_of
from .places import NOWHERE, Place

VERSION = 1
MAX_EXAMPLES = 5

# One line for all that these say about a subject, as real sites have them by the hundred.
_BY_SUBJECT = (
    'changed-from-stock',
    'cluster-not-read',
    'layer-conflict',
    'surplus-key',
    'unknown-resource',
    'unstated-memory',
    'unused-gpu-request',
    'unused-template',
)
_BY_LINE = (
    'cannot-run',
    'clamped',
    'max-ignored',
    'multiplied-request',
    'never-fits',
    'over-limit',
    'unknown-key',
)


@dataclass
class _Group:
    finding: Finding
    place: Place
    examples: list[str] = field(default_factory=list)
    count: int = 0


class Report:
    def __init__(self, policy: Policy, accepted: set[Entry] | None, accepts_all: bool) -> None:
        self._policy, self._accepted, self._accepts_all = policy, accepted, accepts_all
        self.met: set[Entry] = set()  # of those that are accepted
        self._groups: dict[tuple[object, ...], _Group] = {}

    def add(
        self, code: str, subject: str, message: str, place: Place = NOWHERE, where: str = ''
    ) -> None:
        found = self._policy.finding(code, subject, message)
        self.take(found, lambda: place, [where] if where else [])

    def take(self, found: Finding, locate: Callable[[], Place], where: Sequence[str]) -> None:
        """`where` names the partitions or cases that have it."""
        if found.level is Level.IGNORE:
            return
        if self._accepted or self._accepts_all:
            entries = entries_of(found, locate())
            known = entries if self._accepts_all else entries & (self._accepted or set())
            self.met |= known
            if entries and known == entries:
                return
        key = (found.code, found.subject, found.level, self._occasion(found, locate))
        if key not in self._groups:
            self._groups[key] = _Group(found, locate())
        group = self._groups[key]
        group.count += len(where) or 1
        group.examples = list(dict.fromkeys([*group.examples, *where[:MAX_EXAMPLES]]))[
            :MAX_EXAMPLES
        ]

    def _occasion(self, found: Finding, locate: Callable[[], Place]) -> object:
        """What tells two findings about one subject apart."""
        if found.code in _BY_SUBJECT:
            return None
        place = locate()[:2]
        # One line may go wrong with many amounts, as for each of a test's parameters.
        by_line = place[1] and found.code in _BY_LINE
        return place if by_line else (place, found.message)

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
        return {
            'version': VERSION,
            'errors': levels.count('error'),
            'warnings': levels.count('warning'),
            'findings': findings,
            'accepted': len(self.met),
            'accepted_but_gone': len((self._accepted or set()) - self.met),
        }
