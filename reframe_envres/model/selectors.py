"""Decide which jobs a rule or a pool is for."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

_GENERATED = re.compile(r' %[.$](?:part|nid|repeat_no)=\S*')


def without_generated(name: str) -> str:
    """Take away the parameters that --distribute and --repeat add to a test's name."""
    return _GENERATED.sub('', name)


class TestName(NamedTuple):
    class_name: str = ''
    # ReFrame shows this name, and that of the test from which it has generated this one.
    shown: tuple[str, ...] = ()
    classes: frozenset[str] = frozenset()  # These are its own class, and all of its bases.


class Scope(NamedTuple):
    """This is what selectors can tell about a job."""

    partition: str  # This has the form system:partition.
    environ: str
    tags: frozenset[str] = frozenset()
    phase: str = 'run'
    features: frozenset[str] = frozenset()  # These are the partition's.
    test: TestName = TestName()
    # These name the partition's backend, and the scheduler that it is for, as squeue and slurm do.
    schedulers: frozenset[str] = frozenset()

    def label(self, test: str) -> str:
        """Name the job for a message. A job of no test goes by its tags."""
        place = f'{self.partition}+{self.environ}' if self.partition else ''
        label = ' on '.join(filter(None, (test, place)))
        if self.tags and not test:
            label += f' (tagged {", ".join(sorted(self.tags))})'
        return f'{label} (build job)' if self.phase == 'build' else label


class Selector(NamedTuple):
    partitions: frozenset[str] = frozenset()
    environs: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    phase: str | None = None
    features: frozenset[str] = frozenset()
    test_globs: frozenset[str] = frozenset()
    exact_tests: frozenset[str] = frozenset()
    schedulers: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> 'Selector':
        def items(key: str) -> list[Any]:
            given = entry.get(key, [])
            return given if isinstance(given, list) else [given]

        return cls(
            frozenset(items('partitions')),
            frozenset(items('environs')),
            frozenset(items('tags')),
            entry.get('phase'),
            frozenset(items('features')),
            frozenset(item for item in items('tests') if isinstance(item, str)),
            frozenset(item.get('exact', '') for item in items('tests') if isinstance(item, dict)),
            frozenset(name.lower() for name in items('schedulers')),
            frozenset(items('classes')),
        )

    @property
    def tests(self) -> frozenset[str]:
        return self.test_globs | self.exact_tests

    @property
    def is_one_case(self) -> bool:
        parts = (self.exact_tests, self.partitions, self.environs)
        is_wide = self.test_globs or self.classes
        return bool(self.phase) and not is_wide and all(len(part) == 1 for part in parts)

    def matches(self, scope: Scope) -> bool:
        return (
            self.phase in (None, scope.phase)
            and (not self.tags or not self.tags.isdisjoint(scope.tags))
            and (not self.classes or not self.classes.isdisjoint(scope.test.classes))
            and self.matches_test(scope.test)
            and self.matches_environ(scope.environ)
            and self.matches_partition(scope)
        )

    def matches_environ(self, name: str) -> bool:
        return not self.environs or any(fnmatchcase(name, glob) for glob in self.environs)

    def matches_partition(self, scope: Scope) -> bool:
        if self.features and self.features.isdisjoint(scope.features):
            return False
        if self.schedulers and self.schedulers.isdisjoint(scope.schedulers):
            return False
        name = scope.partition
        return not self.partitions or any(
            fnmatchcase(name, glob) or fnmatchcase(name, f'{glob}:*') for glob in self.partitions
        )

    def matches_test(self, test: TestName) -> bool:
        if not (self.test_globs or self.exact_tests) or self.exact_tests.intersection(test.shown):
            return True
        names = (test.class_name, *test.shown) if test.shown else ()
        # A name that was pasted matches itself, though it may have brackets.
        return any(n == glob or fnmatchcase(n, glob) for n in names for glob in self.test_globs)


class Case(NamedTuple):
    """A rule of advice is for one case. All copies that --repeat and --distribute make are one."""

    test: str
    partition: str
    environ: str
    phase: str

    def __str__(self) -> str:
        return Scope(self.partition, self.environ, phase=self.phase).label(self.test)
