"""A shared quota has two files: a ledger that is replaced whole, and a file for locks.

Byte 0 of that file is locked by whoever changes the ledger, and one other byte by each living run.
The system takes a process's locks away when it dies, so no clock and no process id is needed.
"""

import errno
import fcntl
import json
import os
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from ..files import MAX_BYTES, drafted, read_at_most
from .ledger import Ledger, new_ledger
from .mounts import why_locks_are_private

FORMAT, VERSION = 'reframe-envres-quota', 1
LEDGER, DRAFT, LOCKS = 'ledger.jsonl', 'ledger.new', 'locks'
MAX_RUNS = 2**31 - 1  # An old NFS locks no byte beyond.
LOCK_TIMEOUT = 20
_FIXES = {
    errno.ENOSPC: 'Free some space there.',
    errno.EDQUOT: 'Free some space there.',
    errno.EACCES: 'Give the folder to a group of all its users, with chmod g+rwxs.',
    errno.EPERM: 'Give the folder to a group of all its users, with chmod g+rwxs,-t.',
    errno.ENOLCK: 'Choose a file system that has POSIX locks.',
    errno.ENOSYS: "Choose a file system that has POSIX locks, such as Lustre with its 'flock'.",
}


class FolderError(Exception):
    pass


class LockedError(FolderError):
    """Another process does not let go of the ledger."""


class Folder:
    """A process has only one for each path, because closing a file ends all of its locks on it."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self._locks: int | None = None
        self._run: int | None = None
        self._text = b''

    def create(self) -> None:
        with self._explained():
            if not self.path.is_dir():
                self.path.mkdir(parents=True, exist_ok=True)
                with suppress(PermissionError):  # Another user has just made it.
                    self.path.chmod(self.path.stat().st_mode | stat.S_IRWXG | stat.S_ISGID)
        if why := why_locks_are_private(self.path):
            raise FolderError(f'{self.path} {why}')

    def strays(self) -> list[str]:
        with self._explained():
            names = set(os.listdir(self.path)) - {LEDGER, DRAFT, LOCKS}
        return sorted(name for name in names if not name.startswith('.nfs'))

    @contextmanager
    def ledger(self) -> Iterator[Ledger]:
        """Lock the ledger for a block, and write it back unless the block fails."""
        with self._explained():
            deadline, pause = time.monotonic() + LOCK_TIMEOUT, 0.002
            while not _try_lock(locks := self._open_locks(), fcntl.LOCK_EX, 0):
                if time.monotonic() > deadline:
                    raise LockedError(
                        f'another process has kept {self.path} locked for {LOCK_TIMEOUT} s. Look '
                        'for a run that is suspended. If its host has vanished, end it with '
                        f'reframe-envres quota {self.path} --release RUN.'
                    )
                time.sleep(pause := min(pause * 1.5, 0.05))
            try:
                ledger = self._read()
                yield ledger
                self._write(ledger)
            finally:
                fcntl.lockf(locks, fcntl.LOCK_UN, 1, 0)

    def enter(self, run: int) -> bool:
        """Show that this run lives, if no other has its number."""
        self._run = run if _try_lock(self._open_locks(), fcntl.LOCK_EX, run) else None
        return self._run is not None

    def leave(self) -> None:
        if self._locks is not None:
            os.close(self._locks)
        self._locks = self._run = None

    def lock_again(self) -> None:
        """An NFS server forgets the locks of a host that it could not reach for a while."""
        assert self._locks is not None and self._run
        fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, self._run)
        _try_lock(self._locks, fcntl.LOCK_EX, self._run)

    def break_locks(self) -> None:
        """NFSv3 keeps the locks of a host that has vanished. The living runs take theirs again."""
        with self._explained():
            (self.path / LOCKS).unlink(missing_ok=True)

    def peek(self) -> Ledger:
        """Read the ledger with no lock. It is whole, but it may be changing."""
        with self._explained():
            return self._read()

    def is_alive(self, run: int) -> bool:
        return run == self._run or self._is_locked(run, 1)

    def has_other_runs(self, known: Iterable[int]) -> bool:
        ends = sorted({0, *known, self._run or 0, MAX_RUNS + 1})
        gaps = ((low + 1, high - low - 1) for low, high in pairwise(ends))
        return any(self._is_locked(start, length) for start, length in gaps if length)

    def _is_locked(self, start: int, length: int) -> bool:
        assert self._locks is not None
        if not _try_lock(self._locks, fcntl.LOCK_SH, start, length):
            return True
        fcntl.lockf(self._locks, fcntl.LOCK_UN, length, start)
        return False

    def _open_locks(self) -> int:
        """Give the open file of locks. If somebody has removed it, make it again."""
        path = self.path / LOCKS
        with suppress(FileNotFoundError):
            if self._locks is not None and os.path.samestat(os.fstat(self._locks), path.stat()):
                return self._locks
        run = self._run
        self.leave()
        self._run, self._locks = run, self._open(path, os.O_RDWR | os.O_CREAT)
        if run:
            _try_lock(self._locks, fcntl.LOCK_EX, run)
        return self._locks

    def _open(self, path: Path, flags: int) -> int:
        """Open a file for all who may write in the folder, whatever this user's umask and group."""
        folder = self.path.stat()
        file = os.open(path, flags | os.O_NOFOLLOW, folder.st_mode & 0o666)
        with suppress(PermissionError):  # It is another user's.
            os.fchmod(file, folder.st_mode & 0o666)
            os.fchown(file, -1, folder.st_gid)
        return file

    def _read(self) -> Ledger:
        path = self.path / LEDGER
        os.close(os.open(self.path, os.O_RDONLY))  # NFS then forgets which file had that name.
        try:
            self._text = bytes(read_at_most(path, MAX_BYTES) or b'')
        except FileNotFoundError:
            self._text = b''
            return new_ledger()
        first, _, body = self._text.partition(b'\n')
        head = {}
        with suppress(ValueError, TypeError, RecursionError):
            head = dict(json.loads(first))
        if head.get('format') == FORMAT and head.get('version') != VERSION:
            raise FolderError(
                f'{path} has the version {head.get("version")!r}, and this release reads '
                f'{VERSION}. Upgrade reframe-envres, or name another folder.'
            )
        if head.get('format') != FORMAT or head.get('crc32') != zlib.crc32(body):
            raise FolderError(
                f"{path} is damaged, or is another program's. Remove it once the jobs of dead "
                'runs have ended; the runs that are alive will list their jobs again.'
            )
        ledger: Ledger = json.loads(body)
        return ledger

    def _write(self, ledger: Ledger) -> None:
        body = json.dumps(ledger, separators=(',', ':')).encode() + b'\n'
        head = json.dumps({'format': FORMAT, 'version': VERSION, 'crc32': zlib.crc32(body)})
        if (text := head.encode() + b'\n' + body) == self._text:
            return
        draft = self.path / DRAFT
        draft.unlink(missing_ok=True)  # A run that was killed here may have left one.
        with drafted(draft, [text], lambda path, flags: self._open(Path(path), flags)):
            draft.replace(self.path / LEDGER)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            fix = _FIXES.get(error.errno or 0, 'Fix that, or name another in quotas.shared.')
            place = error.filename or self.path
            raise FolderError(f'cannot use {place}: {error.strerror}. {fix}') from None


def _try_lock(file: int, kind: int, start: int, length: int = 1) -> bool:
    try:
        fcntl.lockf(file, kind | fcntl.LOCK_NB, length, start)
    except (BlockingIOError, PermissionError):
        return False
    return True
