"""A record's file, which is whole at every moment."""

import errno
import itertools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# A larger record is rewritten less often, so the bytes written grow with the run's length only.
BYTES_PER_SECOND = 250_000
SHORTEST_PAUSE = 1.0


class RecordFile:
    def __init__(self, wanted: Path) -> None:
        self.wanted = wanted
        self.path: Path | None = None
        self.size = 0

    @property
    def pause(self) -> float:
        """The seconds until the next write."""
        return max(SHORTEST_PAUSE, self.size / BYTES_PER_SECOND)

    def write(self, pieces: Iterable[str]) -> None:
        if self.wanted.exists() and not self.wanted.is_file():
            raise OSError(errno.EINVAL, 'It is not a plain file')
        self.wanted.parent.mkdir(parents=True, exist_ok=True)
        draft = self.wanted.with_name(f'.{self.wanted.name}.{os.urandom(6).hex()}')
        try:
            with draft.open('x', encoding='ascii') as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
                self.size = file.tell()
            self.path = self.path or self._claim()
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _claim(self) -> Path:
        """A name that no other run has, or can get."""
        for number in itertools.count(1):
            path = (
                self.wanted.with_stem(f'{self.wanted.stem}-{number}') if number > 1 else self.wanted
            )
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                break
        return path
