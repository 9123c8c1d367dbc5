"""The text of a record whose jobs keep changing."""

import json
from collections.abc import Callable, Iterator

from ..serial import Json

# A job's entry, and whether it will stay as it is.
Source = Callable[[], tuple[Json, bool]]


class Journal:
    def __init__(self) -> None:
        self._entries: list[Source | str] = []
        self.nodes: dict[tuple[str, str], None] = {}  # each with its scheduler

    def add(self, source: Source) -> None:
        self._entries.append(source)

    def jobs(self) -> list[str]:
        """A final entry is turned into text once, and its source is let go."""
        texts = []
        for index, entry in enumerate(self._entries[:]):
            if not isinstance(entry, str):
                job, is_final = entry()
                self.nodes.update(dict.fromkeys((job['scheduler'], name) for name in job['nodes']))
                entry = json.dumps(job, separators=(',', ':'))
                if is_final:
                    self._entries[index] = entry
            texts.append(entry)
        return texts


def pieces(head: Json, jobs: list[str]) -> Iterator[str]:
    """One job to a line."""
    yield json.dumps(head)[:-1] + ', "jobs": ['
    yield from (f'{"," * bool(index)}\n{job}' for index, job in enumerate(jobs))
    yield '\n]}\n'
