"""On this clock, an hour passes in milliseconds.

The threads are real, but only one of them runs at a time. It runs until it waits, and time moves
on only when all of them wait. A seed decides which goes next, so every run can be repeated.
"""

import math
import random
import threading

from reframe_envres.clock import Clock

START = 1_800_000_000  # The time of day is this when a test begins.


class _Closed(BaseException):
    """Ends a thread that is still waiting when its test is over."""


class _Turn:
    """This is one thread's place in the queue."""

    def __init__(self):
        self.gate = threading.Lock()
        self.gate.acquire()
        self.is_ready, self.until = lambda: True, math.inf


class SteppedClock(Clock):
    def __init__(self, seed=0):
        self._now, self._chance = 1000.0, random.Random(seed)
        self._running = self._test = _Turn()
        self._waiting, self._threads, self._errors = [], [], []
        self._is_closed = False

    def now(self):
        return self._now

    def wall(self):
        return START + self._now - 1000

    def event(self):
        return _Event(self)

    def lock(self):
        return _Lock(self)

    def start(self, work, name):
        turn = _Turn()

        def run():
            turn.gate.acquire()
            try:
                if not self._is_closed:
                    work()
            except _Closed:
                pass
            except BaseException as error:
                self._errors.append(error)
            if not self._is_closed:
                self._pass_on()

        self._waiting.append(turn)
        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()

    def sleep(self, seconds):
        self.wait(lambda: False, seconds)

    def wait(self, is_ready, timeout=None):
        """Let the other threads run until a condition holds or the time is up."""
        if self._is_closed:
            raise _Closed
        turn = self._running
        turn.is_ready, turn.until = is_ready, math.inf if timeout is None else self._now + timeout
        self._waiting.append(turn)
        self._pass_on()
        turn.gate.acquire()
        if self._is_closed:
            raise _Closed
        if self._errors and turn is self._test:
            raise self._errors.pop(0)
        return is_ready()

    def _pass_on(self):
        while not (due := [x for x in self._waiting if x.until <= self._now or x.is_ready()]):
            soonest = min(turn.until for turn in self._waiting)
            if soonest == math.inf and not self._errors:
                self._errors.append(AssertionError('all threads wait for each other'))
            if self._errors:  # The test's own thread raises them.
                self._test.until = self._now
            else:
                self._now = soonest
        self._running = self._chance.choice(due)
        self._waiting.remove(self._running)
        self._running.gate.release()

    def close(self):
        """End all threads, and raise what any of them has failed with."""
        self._is_closed = True
        for turn in self._waiting:
            turn.gate.release()
        for thread in self._threads:
            thread.join()
        if self._errors:
            raise self._errors[0]


class _Event:
    def __init__(self, clock):
        self._clock, self._is_set = clock, False

    def set(self):
        self._is_set = True

    def clear(self):
        self._is_set = False

    def is_set(self):
        return self._is_set

    def wait(self, timeout=None):
        return self._is_set or self._clock.wait(self.is_set, timeout)


class _Lock:
    def __init__(self, clock):
        self._clock, self._is_held = clock, False

    def __enter__(self):
        if self._is_held:
            self._clock.wait(lambda: not self._is_held)
        self._is_held = True

    def __exit__(self, *error):
        self._is_held = False
