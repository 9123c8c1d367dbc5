"""Where a piece of a request comes from."""

from dataclasses import dataclass
from enum import IntEnum


class Layer(IntEnum):
    """Lowest first."""

    DEFAULTS = 0
    DERIVED = 1
    ACCESS = 2
    ENVIRONMENT = 3
    TEST = 4
    JOB_OPTIONS = 5
    COMMAND_LINE = 6

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Layer.DEFAULTS: 'policy defaults',
    Layer.DERIVED: 'test attributes',
    Layer.ACCESS: 'partition access',
    Layer.ENVIRONMENT: 'environment resources',
    Layer.TEST: 'extra_resources',
    Layer.JOB_OPTIONS: 'job.options',
    Layer.COMMAND_LINE: '-J',
}


@dataclass(frozen=True)
class BoundValue:
    key: str
    text: str
    layer: Layer


@dataclass(frozen=True)
class Origin:
    """A layer and, for a line that came from a template, how it was filled."""

    layer: Layer
    resource: str | None = None
    template: str | None = None
    values: tuple[BoundValue, ...] = ()
    replaced: tuple[BoundValue, ...] = ()  # the lower layers' values of the same keys
    portable: bool = False
    by_policy: bool = False  # portable, or a default, alias or limit had a part in it

    def __str__(self) -> str:
        if self.values:
            return ', '.join(
                f'{value.layer.label} {self.resource}.{value.key}={value.text!r}'
                for value in self.values
            )
        return f'{self.layer.label} {self.resource}' if self.resource else self.layer.label


@dataclass(frozen=True)
class Line:
    """One entry of an option list, as ReFrame's backends take it: no `#SBATCH` in front."""

    text: str
    origin: Origin

    def __str__(self) -> str:
        return f'{self.text!r} ({self.origin})'
