"""The code that follows jobs gets its time and its threads here, so that tests can set them."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol


class Event(Protocol):
    def set(self) -> None: ...

    def clear(self) -> None: ...

    def is_set(self) -> bool: ...

    def wait(self, timeout: float | None = None) -> bool: ...


class Clock:
    """This is the real clock.

    Its users block in no other way than through the objects that it makes.
    """

    def now(self) -> float:
        """Give the seconds of a clock that never goes back. Its zero has no meaning."""
        return time.monotonic()

    def wall(self) -> float:
        """Give the seconds since 1970."""
        return time.time()

    def event(self) -> Event:
        return threading.Event()

    def lock(self) -> AbstractContextManager[object]:
        """Make a lock that may be held for long, as during a query."""
        return threading.Lock()

    def start(self, work: Callable[[], object], name: str) -> None:
        """Do some work in a thread of its own, which doesn't keep the process alive."""
        threading.Thread(target=work, name=name, daemon=True).start()
