"""Find the options that are in force for each component of a job. Most jobs have one component."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from ...model.resolution import Directive
from ..header import Option
from . import gres, table

Placed = TypeVar('Placed', Option, Directive)


def components_of(options: Sequence[Placed]) -> list[dict[str, Placed]]:
    """Give each component's options by name, with those that it takes over from the one before.

    An option on the submit command line counts for every component, and beats the script's.
    """
    arguments = {option.name: option for option in options if option.on_command_line}
    components: list[dict[str, Placed]] = []
    for index in range(1 + max((option.component for option in options), default=0)):
        before = components[-1] if components else {}
        inherited = {name: before[name] for name in table.INHERITED if name in before}
        own = {option.name: option for option in options if option.component == index}
        components.append(inherited | own | arguments)
    return components


def count_of(given: Mapping[str, Option], name: str) -> int:
    """Give the number in one of a component's options, or 0 if it lacks that option."""
    return gres.number(given[name].text) if name in given else 0
