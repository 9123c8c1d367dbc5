"""Findings with their places, and with repeats summarised."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ... import serial
from ...diagnostics import Diagnostic, Findings, Severity
from ...serial import Json
from .places import NOWHERE, Place

VERSION = 1
MAX_EXAMPLES = 5

# One line for all that these say about a subject, as real sites have them by the hundred.
_BY_SUBJECT = (
    'changed-from-stock',
    'layer-conflict',
    'surplus-key',
    'unknown-resource',
    'unstated-memory',
    'unused-gpu-request',
    'unused-template',
)
_BY_LINE = (
    'clamped',
    'max-ignored',
    'multiplied-request',
    'never-fits',
    'over-limit',
    'unknown-key',
)


@dataclass
class _Group:
    diagnostic: Diagnostic
    place: Place
    examples: list[str] = field(default_factory=list)
    count: int = 0


class Collection:
    def __init__(self, levels: Mapping[str, Severity] | None) -> None:
        self._levels = Findings(levels)
        self._groups: dict[tuple[object, ...], _Group] = {}

    def level(self, code: str, subject: str, usual: Severity | None = None) -> Severity:
        return self._levels.level(code, subject, usual)

    def add(
        self, code: str, subject: str, message: str, place: Place = NOWHERE, where: str = ''
    ) -> None:
        found = Diagnostic(code, subject, message, self.level(code, subject))
        self.take(found, lambda: place, [where] if where else [])

    def take(
        self, found: Diagnostic, locate: Callable[[], Place], where: Iterable[str], count: int = 1
    ) -> None:
        """`where` names some of the `count` partitions or cases that have it."""
        if found.severity is Severity.IGNORE:
            return
        key = (found.code, found.subject, found.severity, self._occasion(found, locate))
        if key not in self._groups:
            self._groups[key] = _Group(found, locate())
        group = self._groups[key]
        group.count += count
        group.examples = list(dict.fromkeys([*group.examples, *where]))[:MAX_EXAMPLES]

    def _occasion(self, found: Diagnostic, locate: Callable[[], Place]) -> object:
        """What tells two findings about one subject apart."""
        if found.code in _BY_SUBJECT:
            return None
        place = locate()
        # One line may go wrong with many amounts, as for each of a test's parameters.
        by_line = place[1] and found.code in _BY_LINE
        return place if by_line else (place, found.message)

    def document(self) -> Json:
        order = list(Severity)
        groups = sorted(
            self._groups.values(),
            key=lambda g: (order.index(g.diagnostic.severity), g.place[0] or '', g.place[1] or 0),
        )
        findings = [
            {
                **serial.diagnostic(g.diagnostic),
                'file': g.place[0],
                'line': g.place[1],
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
        }
