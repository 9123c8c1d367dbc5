"""What the tools know about a site."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..bindings import Binding
from ..diagnostics import Diagnostic
from ..dialects import Dialect
from ..policy.selectors import Scope
from ..resolution import Resolution


class ToolError(Exception):
    """A command cannot run."""


@dataclass(frozen=True, eq=False)
class Partition:
    name: str  # system:partition
    backend: str  # the scheduler's name and its options, as text
    dialect: Dialect
    access: tuple[str, ...]
    resources: tuple[tuple[str, tuple[str, ...]], ...]  # as declared, with any repeats
    environs: Mapping[str, Mapping[str, Mapping[str, object]]]  # each one's bindings
    time_limit: str | None
    node_cpus: int | None

    @cached_property
    def templates(self) -> dict[str, tuple[str, ...]]:
        return dict(self.resources)


@dataclass(frozen=True)
class Stock:
    """What ReFrame writes without the plugin."""

    header: tuple[str, ...] = ()
    submit_arguments: tuple[str, ...] = ()
    error: str = ''


@dataclass(frozen=True)
class TestSource:
    name: str
    class_name: str = ''
    file: str = ''


@dataclass(frozen=True)
class Outcome:
    """Of one job: a test's, or a plain one that binds nothing of its own."""

    scope: Scope
    test: TestSource | None
    diagnostics: tuple[Diagnostic, ...]
    resolution: Resolution | None = None
    bindings: tuple[Binding, ...] = ()
    stock: Stock | None = None

    @property
    def label(self) -> str:
        place = f'{self.scope.partition}+{self.scope.environ}' if self.scope.partition else ''
        who = ' on '.join(filter(None, (self.test.name if self.test else '', place)))
        tags = '' if self.test else ', '.join(sorted(self.scope.tags))
        return (
            who + f' (tagged {tags})' * bool(tags) + ' (build job)' * (self.scope.phase == 'build')
        )
