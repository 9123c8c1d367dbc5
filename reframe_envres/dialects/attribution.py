"""Tell which layer each line that a backend emitted came from.

We read the backend's output instead of writing our own, so that a site's subclass keeps
its say. A line that no layer gave is the backend's own.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ..layers import Layer, Line, Origin
from ..request import Request

DERIVED = Origin(Layer.DERIVED)
# The submit command line beats everything in the script.
SUBMIT_RANK = max(Layer) + 1


class Emitted(NamedTuple):
    """A physical line. `line` is its text less the prefix, or None if it is no directive."""

    text: str
    line: Line | None
    rank: float = 0


def as_emitted(line: Line, prefix: str) -> str:
    return line.text if line.text.startswith('#') else f'{prefix} {line.text}'


def attribute(request: Request, prefix: str) -> Iterator[Emitted]:
    texts = [text for emitted in request.preamble for text in emitted.split('\n')]
    # Schedulers stop reading directives at the first command.
    head = list(takewhile(lambda text: text.lstrip()[:1] in ('', '#', ':'), texts))
    given = defaultdict(list)
    for line in request.script_lines:
        given[as_emitted(line, prefix)].append(line.origin)
        if line.text.startswith('#'):  # Slurm's backend prefixes even these in access
            given[f'{prefix} {line.text}'].append(line.origin)
    # Backends write their own lines first, so of two equal lines the later is a layer's.
    origins = [given[text].pop() if given.get(text) else DERIVED for text in reversed(head)]

    highest = Layer.DERIVED
    for text, origin in zip(head, reversed(origins), strict=True):
        highest = max(highest, origin.layer)
        # The backend's own line beats what precedes it, as in stock: --hint beats access.
        rank = highest if origin is DERIVED else origin.layer
        is_directive = text.startswith(prefix)
        yield Emitted(
            text, Line(text[len(prefix) :].strip(), origin) if is_directive else None, rank
        )
    yield from (Emitted(text, None) for text in texts[len(head) :])


def submit_arguments(request: Request) -> Iterator[Emitted]:
    return (Emitted(line.text, line, SUBMIT_RANK) for line in request.argument_lines)
