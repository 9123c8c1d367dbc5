import reframe as rfm

from .base import Base, python

SECONDS = 8
REST = f'time.sleep({SECONDS}); print("done")'


class Limited(Base):
    """None of these holds more than 200 MiB of its own, but a scheduler may count far more."""

    extra_resources = {'memory': {'size': '100Mi', 'max': '512Mi'}}


@rfm.simple_test
class Forks(Limited):
    executable = python(
        f'import os, time; b = bytes([1]) * (150 << 20); all(os.fork() for _ in range(5)); {REST}'
    )


@rfm.simple_test
class Threads(Limited):
    executable = python(
        'import threading, time; '
        f'[threading.Thread(target=time.sleep, args=[8]).start() for _ in range(64)]; {REST}'
    )


@rfm.simple_test
class MapsAFile(Limited):
    prerun_cmds = ['truncate -s 700M big']
    executable = python(
        'import mmap, time; f = open("big"); '
        f'm = mmap.mmap(f.fileno(), 0, prot=1); m[::4096]; {REST}'
    )
