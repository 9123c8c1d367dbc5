"""Coded findings about a request. docs/diagnostics.md explains each code."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import NamedTuple


class Severity(Enum):
    ERROR = 'error'
    SKIP = 'skip'
    WARNING = 'warning'
    NOTE = 'note'  # only `lint` and `explain` show it
    IGNORE = 'ignore'


SEVERITIES = {
    'broken-system': Severity.ERROR,
    'broken-template': Severity.ERROR,
    'cannot-merge': Severity.ERROR,
    'cannot-run': Severity.ERROR,
    'changed-from-stock': Severity.WARNING,
    'clamped': Severity.WARNING,
    'clock-as-number': Severity.ERROR,
    'cluster-not-read': Severity.WARNING,
    'contradictory-shape': Severity.WARNING,
    'control-character': Severity.ERROR,
    'deadline-missed': Severity.WARNING,
    'dropped-request': Severity.WARNING,
    'duplicate-template': Severity.ERROR,
    'empty-value': Severity.WARNING,
    'foreign-option': Severity.WARNING,
    'grown-on-retry': Severity.WARNING,
    'inherited-variable': Severity.WARNING,
    'invalid-option': Severity.ERROR,
    'invalid-policy': Severity.ERROR,
    'invalid-value': Severity.ERROR,
    'layer-conflict': Severity.NOTE,
    'lost-binding': Severity.WARNING,
    'lowered-by-access': Severity.WARNING,
    'lowered-by-template': Severity.WARNING,
    'matches-nothing': Severity.WARNING,
    'max-below-size': Severity.ERROR,
    'max-ignored': Severity.WARNING,
    'misspelt-option': Severity.WARNING,
    'multiplied-request': Severity.ERROR,
    'never-fits': Severity.ERROR,
    'never-starts': Severity.ERROR,
    'no-effect': Severity.WARNING,
    'no-tests': Severity.ERROR,
    'nodes-bounded': Severity.WARNING,
    'nodes-unavailable': Severity.WARNING,
    'not-measured': Severity.WARNING,
    'out-of-memory': Severity.ERROR,
    'out-of-time': Severity.ERROR,
    'over-limit': Severity.ERROR,
    'over-quota': Severity.WARNING,
    'overriding-variable': Severity.WARNING,
    'pinned-node-excluded': Severity.SKIP,
    'quota-folder': Severity.ERROR,
    'quotas-disagree': Severity.WARNING,
    'record-not-written': Severity.WARNING,
    'remote-detect': Severity.WARNING,
    'stale-snapshot': Severity.WARNING,
    'stray-directive': Severity.WARNING,
    'surplus-key': Severity.NOTE,
    'test-failed': Severity.ERROR,
    'test-skipped': Severity.NOTE,
    'tiny-memory': Severity.WARNING,
    'too-few-slots': Severity.ERROR,
    'unbound-line': Severity.WARNING,
    'unbound-placeholder': Severity.ERROR,
    'unconfirmed-excess': Severity.WARNING,
    'unenforced-limit': Severity.WARNING,
    'unexpanded-variable': Severity.WARNING,
    'unknown-amount': Severity.ERROR,
    'unknown-key': Severity.WARNING,
    'unknown-resource': Severity.WARNING,
    'unrecognised-job': Severity.WARNING,
    'unstated-memory': Severity.WARNING,
    'unused-gpu-request': Severity.NOTE,
    'unused-template': Severity.WARNING,
    'waited-too-long': Severity.ERROR,
    'zero-walltime': Severity.WARNING,
}

# Errors that are about no job, or about one that has run, so there is none to skip.
_CANNOT_SKIP = (
    'broken-system',
    'clock-as-number',
    'duplicate-template',
    'no-tests',
    'out-of-memory',
    'out-of-time',
    'test-failed',
)
CAN_SKIP = frozenset(
    code
    for code, level in SEVERITIES.items()
    if level in (Severity.ERROR, Severity.SKIP) and code not in _CANNOT_SKIP
) | {'nodes-unavailable'}


class Diagnostic(NamedTuple):
    code: str
    subject: str  # the resource or option concerned
    message: str
    severity: Severity

    @property
    def refuses(self) -> bool:
        return self.severity in (Severity.ERROR, Severity.SKIP)

    def about(self, job: str) -> str:
        return f'{self.code}: {job}: {self.message}'


class Fault(Exception):
    """Bad text, raised by code that doesn't know where the text came from."""

    def __init__(self, code: str, problem: str) -> None:
        super().__init__(problem)
        self.code = code


class Findings:
    """Collects diagnostics, so that one pass reports every fault of a request."""

    def __init__(self, levels: Mapping[str, Severity] | None = None) -> None:
        self._levels = levels or {}
        self._found: dict[Diagnostic, None] = {}

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def level(self, code: str, subject: str, usual: Severity | None = None) -> Severity:
        chosen = self._levels.get(f'{code}:{subject}') or self._levels.get(code)
        return chosen or usual or SEVERITIES[code]

    def add(self, code: str, subject: str, message: str, severity: Severity | None = None) -> None:
        found = Diagnostic(code, subject, message, severity or self.level(code, subject))
        self._found[found] = None

    def warn(self, code: str, subject: str, message: str) -> None:
        """Of a suspicion, which no level makes an error."""
        is_ignored = self.level(code, subject) is Severity.IGNORE
        self.add(code, subject, message, Severity.IGNORE if is_ignored else Severity.WARNING)

    @property
    def refuses(self) -> bool:
        return any(found.refuses for found in self._found)

    def catching(self, subject: str, *places: object) -> '_Catcher':
        """Record a Fault of the block as found at `places`, and carry on after the block."""
        return _Catcher(self, subject, places)


class _Catcher(NamedTuple):
    findings: Findings
    subject: str
    places: Iterable[object]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Fault):
            self.findings.add(error.code, self.subject, f'{joined(self.places)}: {error}')
        return isinstance(error, Fault)


def joined(sources: Iterable[object]) -> str:
    return ' and '.join(map(str, sources))


def suggestion(name: str, candidates: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence that offers the nearest of `candidates`, or nothing if none is near."""
    import difflib  # most runs have nothing to suggest

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, 1, likeness)
    return f' Did you mean {by_folded[nearest[0]]!r}?' if nearest else ''


class CommandError(Exception):
    """A command cannot run."""
