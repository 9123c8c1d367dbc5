"""Write a record's file, so that it is whole at every moment."""

import errno
import itertools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..files import draft_beside, drafted

# A larger record is rewritten less often, so the bytes written grow with the run's length only.
BYTES_PER_SECOND = 250_000
SHORTEST_PAUSE = 3.0


class RecordFile:
    def __init__(self, wanted: Path) -> None:
        self.wanted = wanted
        self.path: Path | None = None
        self.size = 0

    @property
    def pause(self) -> float:
        """Give the seconds until the next write."""
        return max(SHORTEST_PAUSE, self.size / BYTES_PER_SECOND)

    def write(self, pieces: Iterable[str]) -> None:
        if self.wanted.exists() and not self.wanted.is_file():
            raise OSError(errno.EINVAL, 'It is not a plain file')
        self.wanted.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_beside(self.wanted)
        with drafted(draft, (piece.encode('ascii') for piece in pieces)):
            self.size, self.path = draft.stat().st_size, self.path or self._claim()
            draft.replace(self.path)

    def _claim(self) -> Path:
        """Take a name that no other run has, or can get."""
        for number in itertools.count(1):
            path = (
                self.wanted.with_stem(f'{self.wanted.stem}-{number}') if number > 1 else self.wanted
            )
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        return path
