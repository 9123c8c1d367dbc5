"""The code of every finding, and how each is treated. docs/diagnostics.md explains them."""

from enum import Enum, auto
from typing import NamedTuple


class Level(Enum):
    ERROR = 'error'
    SKIP = 'skip'
    WARNING = 'warning'
    NOTE = 'note'  # Only `lint` and `explain` show a note.
    IGNORE = 'ignore'


class Told(Enum):
    """How often a run prints a warning that has the same code and subject."""

    ONCE = auto()
    FOR_EACH_PARTITION = auto()
    FOR_EACH_MESSAGE = auto()  # The warning is about one request, so another request is news.
    FOR_EACH_CASE = auto()


class Grouped(Enum):
    """This says which of the findings with the same code and subject `lint` shows as one."""

    BY_SUBJECT = auto()  # Real sites have hundreds of these, so they all become one.
    BY_LINE = auto()  # One line may go wrong with many amounts, as for a test's parameters.
    BY_MESSAGE = auto()


class Code(NamedTuple):
    level: Level  # A policy's `diagnostics` may change this.
    can_lower: bool = True
    can_skip: bool = False  # The finding is about a job that has not run, so a policy may skip it.
    can_accept: bool = True  # A baseline may accept it. Otherwise `lint` has checked too little.
    told: Told = Told.FOR_EACH_PARTITION
    grouped: Grouped = Grouped.BY_MESSAGE


CODES = {
    'advice-lapsed': Code(Level.NOTE, grouped=Grouped.BY_SUBJECT),
    'advice-too-tight': Code(Level.WARNING, told=Told.FOR_EACH_CASE),
    'broken-system': Code(Level.ERROR),
    'broken-template': Code(Level.ERROR, can_skip=True),
    'cannot-merge': Code(Level.ERROR, can_skip=True),
    'cannot-run': Code(Level.ERROR, can_skip=True, grouped=Grouped.BY_LINE),
    'changed-from-stock': Code(Level.WARNING, grouped=Grouped.BY_SUBJECT),
    'clamped': Code(Level.WARNING, told=Told.FOR_EACH_MESSAGE, grouped=Grouped.BY_LINE),
    'clock-as-number': Code(Level.ERROR),
    'cluster-not-read': Code(Level.WARNING, told=Told.ONCE, grouped=Grouped.BY_SUBJECT),
    'contradictory-shape': Code(Level.WARNING),
    'control-character': Code(Level.ERROR, can_lower=False),
    'deadline-missed': Code(Level.WARNING),
    'dropped-request': Code(Level.WARNING),
    'duplicate-template': Code(Level.ERROR),
    'empty-value': Code(Level.WARNING),
    'foreign-option': Code(Level.WARNING),
    'grown-on-retry': Code(Level.WARNING, told=Told.FOR_EACH_CASE),
    'inherited-variable': Code(Level.WARNING, told=Told.ONCE),
    'invalid-option': Code(Level.ERROR, can_skip=True),
    'invalid-policy': Code(Level.ERROR, can_lower=False, can_accept=False),
    'invalid-value': Code(Level.ERROR, can_skip=True),
    'layer-conflict': Code(Level.NOTE, grouped=Grouped.BY_SUBJECT),
    'lost-binding': Code(Level.WARNING),
    'lowered-by-access': Code(Level.WARNING),
    'lowered-by-template': Code(Level.WARNING),
    'matches-nothing': Code(Level.WARNING),
    'max-below-size': Code(Level.ERROR, can_skip=True),
    'max-ignored': Code(Level.WARNING, grouped=Grouped.BY_LINE),
    'max-reserved': Code(Level.WARNING, told=Told.ONCE, grouped=Grouped.BY_SUBJECT),
    'misspelt-option': Code(Level.WARNING),
    'multiplied-request': Code(Level.ERROR, can_skip=True, grouped=Grouped.BY_LINE),
    'never-fits': Code(Level.ERROR, can_skip=True, grouped=Grouped.BY_LINE),
    'never-starts': Code(Level.ERROR, can_skip=True),
    'no-effect': Code(Level.WARNING),
    'no-tests': Code(Level.ERROR, can_accept=False),
    'nodes-bounded': Code(Level.WARNING),
    'nodes-unavailable': Code(Level.WARNING, can_skip=True, told=Told.FOR_EACH_MESSAGE),
    'not-measured': Code(Level.WARNING),
    'out-of-memory': Code(Level.ERROR, told=Told.FOR_EACH_CASE),
    'out-of-time': Code(Level.ERROR, told=Told.FOR_EACH_CASE),
    'over-limit': Code(Level.ERROR, can_skip=True, grouped=Grouped.BY_LINE),
    'over-quota': Code(Level.WARNING),
    'overriding-variable': Code(Level.WARNING),
    'pinned-node-excluded': Code(Level.SKIP, can_skip=True),
    'quota-folder': Code(Level.ERROR, can_lower=False),
    'quotas-disagree': Code(Level.WARNING),
    'record-not-written': Code(Level.WARNING),
    'remote-detect': Code(Level.WARNING),
    'stale-snapshot': Code(Level.WARNING, told=Told.ONCE),
    'stray-directive': Code(Level.WARNING),
    'surplus-key': Code(Level.NOTE, grouped=Grouped.BY_SUBJECT),
    'test-failed': Code(Level.ERROR),
    'test-skipped': Code(Level.NOTE),
    'tiny-memory': Code(Level.WARNING),
    'too-few-slots': Code(Level.ERROR, can_skip=True),
    'unbound-line': Code(Level.WARNING),
    'unbound-placeholder': Code(Level.ERROR, can_skip=True),
    'unconfirmed-excess': Code(Level.WARNING, told=Told.FOR_EACH_CASE),
    'unenforced-limit': Code(Level.WARNING),
    'unexpanded-variable': Code(Level.WARNING),
    'unknown-amount': Code(Level.ERROR, can_skip=True),
    'unknown-key': Code(Level.WARNING, grouped=Grouped.BY_LINE),
    'unknown-resource': Code(Level.WARNING, grouped=Grouped.BY_SUBJECT),
    'unrecognised-job': Code(Level.WARNING),
    'unstated-memory': Code(Level.WARNING, told=Told.ONCE, grouped=Grouped.BY_SUBJECT),
    'unused-gpu-request': Code(Level.NOTE, grouped=Grouped.BY_SUBJECT),
    'unused-template': Code(Level.WARNING, grouped=Grouped.BY_SUBJECT),
    'waited-too-long': Code(Level.ERROR, can_skip=True),
    'zero-walltime': Code(Level.WARNING),
}
