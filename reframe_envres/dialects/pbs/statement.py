"""The merged `select` or `nodes` statement of a draft."""

import re
from contextlib import suppress
from dataclasses import dataclass

from ...diagnostics import Fault
from ...layers import Layer, Line
from ...request import Request
from ..draft import Draft, Option
from . import chunks
from .chunks import Chunk
from .shape import NODES, SELECT


@dataclass
class Statement:
    homes: list[Option]  # the script's, and that of the submit command line
    chunks: list[Chunk]

    @classmethod
    def of(cls, draft: Draft) -> 'Statement':
        if homes := draft.ranked(SELECT, NODES):
            with suppress(Fault):  # reported already
                return cls(homes, chunks.parse(homes[-1].text, homes[-1].name == NODES))
        return cls([], [])

    @property
    def sources(self) -> tuple[Line, ...]:
        """Lowest first."""
        return self.homes[-1].sources if self.homes else ()

    @property
    def nodes(self) -> int:
        return sum(chunk.copies for chunk in self.chunks)

    @property
    def hosts(self) -> list[str]:
        named = (
            chunk.keys.get('host') or chunk.keys.get('vnode') or chunk.count
            for chunk in self.chunks
        )
        return [name for name in named if name and not name.isdecimal()]

    def owner(self, key: str) -> Line:
        """The line that gave `key` its value."""
        gives = re.compile(rf'(?:^|[ :+=]|-l){key}=', re.IGNORECASE)
        sources = self.sources
        return next((line for line in reversed(sources) if gives.search(line.text)), sources[-1])

    def is_one_chunk_per_task(self, request: Request) -> bool:
        """ReFrame's shape for several tasks with no num_tasks_per_node."""
        shapes = re.compile(r'(?:select|nodes)=\d|^\d')
        own = [line for line in self.sources if shapes.search(line.text)]
        return (
            not request.num_tasks_per_node
            and 1 < self.nodes == request.num_tasks
            and all(line.origin.layer <= Layer.DERIVED for line in own)
        )

    def set(self, index: int, key: str, value: str | None, why: str) -> bool:
        """Change or, with None, remove a key of one chunk."""
        if value is None:
            del self.chunks[index].keys[key]
        else:
            self.chunks[index].keys[key] = value
        return any([home.adjust(chunks.spell(self.chunks), why) for home in self.homes])  # noqa: C419
