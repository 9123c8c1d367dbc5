"""Coded findings about a request. docs/diagnostics.md explains each code."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import NamedTuple


class Level(Enum):
    ERROR = 'error'
    SKIP = 'skip'
    WARNING = 'warning'
    NOTE = 'note'  # only `lint` and `explain` show it
    IGNORE = 'ignore'


SEVERITIES = {
    'broken-system': Level.ERROR,
    'broken-template': Level.ERROR,
    'cannot-merge': Level.ERROR,
    'cannot-run': Level.ERROR,
    'changed-from-stock': Level.WARNING,
    'clamped': Level.WARNING,
    'clock-as-number': Level.ERROR,
    'cluster-not-read': Level.WARNING,
    'contradictory-shape': Level.WARNING,
    'control-character': Level.ERROR,
    'deadline-missed': Level.WARNING,
    'dropped-request': Level.WARNING,
    'duplicate-template': Level.ERROR,
    'empty-value': Level.WARNING,
    'foreign-option': Level.WARNING,
    'grown-on-retry': Level.WARNING,
    'inherited-variable': Level.WARNING,
    'invalid-option': Level.ERROR,
    'invalid-policy': Level.ERROR,
    'invalid-value': Level.ERROR,
    'layer-conflict': Level.NOTE,
    'lost-binding': Level.WARNING,
    'lowered-by-access': Level.WARNING,
    'lowered-by-template': Level.WARNING,
    'matches-nothing': Level.WARNING,
    'max-below-size': Level.ERROR,
    'max-ignored': Level.WARNING,
    'misspelt-option': Level.WARNING,
    'multiplied-request': Level.ERROR,
    'never-fits': Level.ERROR,
    'never-starts': Level.ERROR,
    'no-effect': Level.WARNING,
    'no-tests': Level.ERROR,
    'nodes-bounded': Level.WARNING,
    'nodes-unavailable': Level.WARNING,
    'not-measured': Level.WARNING,
    'out-of-memory': Level.ERROR,
    'out-of-time': Level.ERROR,
    'over-limit': Level.ERROR,
    'over-quota': Level.WARNING,
    'overriding-variable': Level.WARNING,
    'pinned-node-excluded': Level.SKIP,
    'quota-folder': Level.ERROR,
    'quotas-disagree': Level.WARNING,
    'record-not-written': Level.WARNING,
    'remote-detect': Level.WARNING,
    'stale-snapshot': Level.WARNING,
    'stray-directive': Level.WARNING,
    'surplus-key': Level.NOTE,
    'test-failed': Level.ERROR,
    'test-skipped': Level.NOTE,
    'tiny-memory': Level.WARNING,
    'too-few-slots': Level.ERROR,
    'unbound-line': Level.WARNING,
    'unbound-placeholder': Level.ERROR,
    'unconfirmed-excess': Level.WARNING,
    'unenforced-limit': Level.WARNING,
    'unexpanded-variable': Level.WARNING,
    'unknown-amount': Level.ERROR,
    'unknown-key': Level.WARNING,
    'unknown-resource': Level.WARNING,
    'unrecognised-job': Level.WARNING,
    'unstated-memory': Level.WARNING,
    'unused-gpu-request': Level.NOTE,
    'unused-template': Level.WARNING,
    'waited-too-long': Level.ERROR,
    'zero-walltime': Level.WARNING,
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
    if level in (Level.ERROR, Level.SKIP) and code not in _CANNOT_SKIP
) | {'nodes-unavailable'}


class Finding(NamedTuple):
    code: str
    subject: str  # the resource or option concerned
    message: str
    level: Level

    @property
    def refuses(self) -> bool:
        return self.level in (Level.ERROR, Level.SKIP)

    def about(self, job: str) -> str:
        return f'{self.code}: {job}: {self.message}'


class Fault(Exception):
    """Bad text, raised by code that doesn't know where the text came from."""

    def __init__(self, code: str, problem: str) -> None:
        super().__init__(problem)
        self.code = code


class Findings:
    """Collects diagnostics, so that one pass reports every fault of a request."""

    def __init__(self, levels: Mapping[str, Level] | None = None) -> None:
        self._levels = levels or {}
        self._found: dict[Finding, None] = {}

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def level_of(self, code: str, subject: str, usual: Level | None = None) -> Level:
        chosen = self._levels.get(f'{code}:{subject}') or self._levels.get(code)
        return chosen or usual or SEVERITIES[code]

    def add(self, code: str, subject: str, message: str, level: Level | None = None) -> None:
        found = Finding(code, subject, message, level or self.level_of(code, subject))
        self._found[found] = None

    def warn(self, code: str, subject: str, message: str) -> None:
        """Of a suspicion, which no level makes an error."""
        is_ignored = self.level_of(code, subject) is Level.IGNORE
        self.add(code, subject, message, Level.IGNORE if is_ignored else Level.WARNING)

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
