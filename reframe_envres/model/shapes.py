"""Marks for the types of a stored file, which `checking.py` reads.

    peak: Annotated[Amount | None, 'It is that of the busiest node.', Later(default=None)]

A string is the field's description in the JSON Schema. The marks are our own and not msgspec's, so
that a run which reads no such file does not import that library.
"""

from collections.abc import Iterable
from typing import Annotated, get_args


class Within:
    """The bounds of a number, or of a list's length."""

    def __init__(self, least: float, most: float) -> None:
        self.least, self.most = least, most


class OneOf:
    def __init__(self, *words: str) -> None:
        self.words = words


class WithKeys:
    """A dict has each of these keys."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = tuple(keys)


class Later:
    """An older file may lack this field, unless it has the key that the field `came_with`.

    A record that lacks it is loaded with the `default`, if there is one.
    """

    def __init__(self, came_with: str = '', default: object = ...) -> None:
        self.came_with, self.default = came_with, default


LARGEST = 2**63 - 1  # msgspec takes no higher bound for a whole number.
Whole = Annotated[int, Within(0, LARGEST)]
Count = Annotated[int, Within(1, LARGEST)]


def later_fields(kind: type) -> dict[str, Later]:
    hints = kind.__annotations__.items()
    return {name: x for name, hint in hints for x in get_args(hint) if isinstance(x, Later)}
