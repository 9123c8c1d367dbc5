"""Read and write the chunks of a `select` or `nodes` statement, such as `2:ncpus=4+1:ncpus=1`."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from ...model.findings import Fault
from ...model.job import Job
from ...model.layers import Layer, Line
from ..header import Header, Option
from .table import SELECT, TORQUE_NODES

_NUMBER = re.compile(r'\d{1,20}', re.ASCII)
# These job-wide values have colons of their own, and may turn up inside a chunk.
_WITH_COLONS = (
    r'\w*(?:walltime|cput)=[^:]*(?::[\d.]+(?=:|$))*|place=[^:]*(?::(?:[a-z]+(?=:|$)|group=[^:]*))*'
)
_SEGMENT = re.compile(rf'(?:^|:)({_WITH_COLONS}|[^:]*)')


@dataclass
class Chunk:
    count: str | None = None  # On Torque it may be a host's name.
    # None is the value of one of Torque's node properties.
    keys: dict[str, str | None] = field(default_factory=dict)
    suffix: str = ''  # An example is '#excl', which ends a `nodes` statement.

    def __str__(self) -> str:
        items = (key if value is None else f'{key}={value}' for key, value in self.keys.items())
        return (':'.join([self.count, *items] if self.count else items) or '1') + self.suffix

    @property
    def copies(self) -> int:
        return int(self.count) if self.count and _NUMBER.fullmatch(self.count) else 1

    def number(self, *keys: str) -> int:
        """Give the value of the first of `keys` that the chunk has, or else 1."""
        values = (self.keys.get(key) or '' for key in keys)
        return next((int(value) for value in values if _NUMBER.fullmatch(value)), 1)


def parse(text: str, torque: bool, fragment: bool = False) -> list[Chunk]:
    """A `fragment` continues another statement, so it starts with no host name."""
    text, mark, suffix = text.partition('#') if torque else (text, '', '')
    chunks = [
        _parse_chunk(part, torque, may_name_host=torque and not (fragment and index == 0))
        for index, part in enumerate(text.split('+'))
    ]
    chunks[-1].suffix = mark + suffix
    return chunks


def _parse_chunk(text: str, torque: bool, may_name_host: bool) -> Chunk:
    segments = [segment for segment in _SEGMENT.findall(text) if segment]
    if not segments:
        raise Fault('invalid-value', 'a chunk is empty. Remove the + or fill the chunk.')
    chunk = Chunk()
    if _NUMBER.fullmatch(segments[0]) or (may_name_host and '=' not in segments[0]):
        chunk.count = segments.pop(0)
    for segment in segments:
        key, equals, value = segment.partition('=')
        if not key or not (equals or torque):
            raise Fault(
                'invalid-value',
                f'{segment!r} is neither a chunk count nor a resource. Write name=value, with '
                'no : or + in the value.',
            )
        chunk.keys[key] = value if equals else None
    return chunk


def spell(chunks: list[Chunk]) -> str:
    return '+'.join(map(str, chunks))


@dataclass
class Statement:
    """This is the merged statement of a header."""

    homes: list[Option]  # These options hold it, in the script and on the submit command line.
    chunks: list[Chunk]

    @classmethod
    def of(cls, header: Header) -> 'Statement':
        if homes := header.ranked(SELECT, TORQUE_NODES):
            with suppress(Fault):  # The merge has reported that already.
                return cls(homes, parse(homes[-1].text, homes[-1].name == TORQUE_NODES))
        return cls([], [])

    @property
    def sources(self) -> tuple[Line, ...]:
        """Give the lines that it was made from, the lowest first."""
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
        """Give the line that gave `key` its value."""
        gives = re.compile(rf'(?:^|[ :+=]|-l){key}=', re.IGNORECASE)
        sources = self.sources
        return next((line for line in reversed(sources) if gives.search(line.text)), sources[-1])

    def is_one_chunk_per_task(self, job: Job) -> bool:
        """ReFrame gives this shape to several tasks with no num_tasks_per_node."""
        shapes = re.compile(r'(?:select|nodes)=\d|^\d')
        own = [line for line in self.sources if shapes.search(line.text)]
        return (
            not job.num_tasks_per_node
            and 1 < self.nodes == job.num_tasks
            and all(line.origin.layer <= Layer.DERIVED for line in own)
        )

    def set(self, index: int, key: str, value: str | None, why: str) -> bool:
        """Change or, with None, remove a key of one chunk."""
        if value is None:
            del self.chunks[index].keys[key]
        else:
            self.chunks[index].keys[key] = value
        return any([home.adjust(spell(self.chunks), why) for home in self.homes])  # noqa: C419
