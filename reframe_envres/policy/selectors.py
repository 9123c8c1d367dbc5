"""Which jobs a rule or a pool is for."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple


class Scope(NamedTuple):
    """What selectors can tell about a job."""

    partition: str  # system:partition
    environ: str
    tags: frozenset[str] = frozenset()
    phase: str = 'run'


class Selector(NamedTuple):
    partitions: frozenset[str] = frozenset()
    environs: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    phase: str | None = None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> 'Selector':
        def names(key: str) -> frozenset[str]:
            given = entry.get(key, [])
            return frozenset([given] if isinstance(given, str) else given)

        return cls(names('partitions'), names('environs'), names('tags'), entry.get('phase'))

    def matches(self, scope: Scope) -> bool:
        return (
            self.phase in (None, scope.phase)
            and (not self.tags or not self.tags.isdisjoint(scope.tags))
            and self.matches_environ(scope.environ)
            and self.matches_partition(scope.partition)
        )

    def matches_environ(self, name: str) -> bool:
        return not self.environs or any(fnmatchcase(name, glob) for glob in self.environs)

    def matches_partition(self, name: str) -> bool:
        return not self.partitions or any(
            fnmatchcase(name, glob) or fnmatchcase(name, f'{glob}:*') for glob in self.partitions
        )
