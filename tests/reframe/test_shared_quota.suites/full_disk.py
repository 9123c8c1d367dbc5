import errno
import os

from reframe_envres.quota import folder


def write(self, ledger, write=folder.Folder._write):
    if os.path.exists(os.path.expanduser('~/full')):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    write(self, ledger)


folder.Folder._write = write
