"""Describe where a piece of a request comes from."""

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from .printing import brief
from .secrets import MASK, exports


class Layer(IntEnum):
    """A request comes from these layers. The lowest is first."""

    DEFAULTS = 0  # The policy's options are in this layer too.
    DERIVED = 1
    ACCESS = 2
    ENVIRONMENT = 3
    TEST = 4
    JOB_OPTIONS = 5
    OVERRIDES = 6
    COMMAND_LINE = 7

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
    Layer.OVERRIDES: 'policy overrides',
    Layer.COMMAND_LINE: '-J',
}


class Tier(IntEnum):
    """A few options rank just below or just above the others of their layer."""

    BELOW = -1
    USUAL = 0
    ABOVE = 1


class Priority(NamedTuple):
    """Of two options that collide, the one with the higher priority wins.

    The fields count in their order. If all are equal, the option that is written later wins.
    """

    layer: Layer
    tier: Tier = Tier.USUAL
    position: int = 0


# The submit command line beats everything in the script.
ON_SUBMIT_COMMAND = Priority(Layer.COMMAND_LINE, Tier.ABOVE)
# An override is meant to resize the job, so an argument of the same kind has to lose to it.
BELOW_OVERRIDES = Priority(Layer.OVERRIDES, Tier.BELOW)
# PBS keeps the first of two `-l` values. In stock ReFrame's header that is the test's own.
ABOVE_ACCESS = Priority(Layer.ACCESS, Tier.ABOVE)


class BoundValue(NamedTuple):
    """This is the value that one layer gives to one key of a resource."""

    key: str
    text: str
    layer: Layer


class Origin(NamedTuple):
    """This is a layer and, for a line that came from a template, how that was filled."""

    layer: Layer
    resource: str | None = None
    template: str | None = None
    values: tuple[BoundValue, ...] = ()
    replaced: tuple[BoundValue, ...] = ()  # These are the lower layers' values of the same keys.
    portable: bool = False
    by_policy: bool = False  # It is portable, or a default, an alias or a limit had a part in it.
    rule: str = ''  # This rule has the override, or the policy's option.
    job_values: tuple[tuple[str, str], ...] = ()
    is_alternative: bool = False  # It is one of a rule's first_fit.
    place: str = ''  # This names where the line comes from, if its layer does not.
    stated_in: Layer | None = None  # It comes from this layer, if it ranks in a higher one.

    @property
    def is_policy_option(self) -> bool:
        return self.layer is Layer.DEFAULTS and not self.resource

    @property
    def is_override(self) -> bool:
        """Tell whether a resource value from the policy or from -J resizes the test here."""
        return self.layer >= Layer.OVERRIDES and bool(self.resource)

    @property
    def label(self) -> str:
        if self.place:
            return self.place
        if self.is_policy_option:
            return 'policy first_fit' if self.is_alternative else 'policy options'
        return (self.layer if self.stated_in is None else self.stated_in).label

    def __str__(self) -> str:
        text = f'{self.label} {self.resource}' if self.resource else self.label
        if self.values:
            is_secret = exports(self.template or '')
            text = ', '.join(
                f'{layer.label} {self.resource}.{key}={brief(MASK if is_secret else typed)}'
                for key, typed, layer in self.values
            )
        return f'{text} in {self.rule}' if self.rule else text


DERIVED = Origin(Layer.DERIVED)  # ReFrame's backend writes such lines from a test's attributes.
BY_QUOTA = Origin(Layer.DEFAULTS, by_policy=True, place='policy quotas')


class Line(NamedTuple):
    """This is one entry of an option list, as ReFrame's backends take it, with no `#SBATCH`."""

    text: str
    origin: Origin

    def __str__(self) -> str:
        return f'{brief(self.text)} ({self.origin})'


class Mention(NamedTuple):
    """Something that a message names and that is no line, such as the value of a resource."""

    text: str
    origin: Origin

    def __str__(self) -> str:
        return self.text


Source = Line | Mention


class Binding(NamedTuple):
    """These are the values that one layer sets for one resource."""

    resource: str
    values: Mapping[str, object]
    layer: Layer
    implicit: bool = False  # ReFrame made it from num_gpus_per_node.
    renamed: bool = False
    rule: str = ''  # This rule has the override.
    is_advice: bool = False  # `suggest` has written its rule.
    position: int = 0  # This many of the scheduler's own options precede it in -J.


def without(bindings: Iterable[Binding], keys: Collection[tuple[str, str]]) -> tuple[Binding, ...]:
    """Take some values out. Each of `keys` is a resource, and one of its keys."""
    rests = (
        (b, {key: value for key, value in b.values.items() if (b.resource, key) not in keys})
        for b in bindings
    )
    return tuple(b._replace(values=rest) for b, rest in rests if rest or not b.values)
