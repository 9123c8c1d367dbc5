"""Run a scheduler's commands, and never wait for long. No other module starts a program."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

TIMEOUT = 20


class ClusterError(Exception):
    pass


class NoAnswer(ClusterError):
    pass


class NotInstalled(ClusterError):
    pass


class Refusal(ClusterError):
    """The command ran, and failed."""


@dataclass
class Commands:
    # This is a copy, because ReFrame changes os.environ while our threads run.
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    timeout: float = TIMEOUT
    closed: threading.Event = field(default_factory=threading.Event)
    children: set['subprocess.Popen[str]'] = field(default_factory=set)
    starting: threading.Lock = field(default_factory=threading.Lock)

    def within(self, environment: Mapping[str, str]) -> 'Commands':
        """Give commands with another environment. They close together with these."""
        return replace(self, environment=environment)

    def close(self) -> None:
        """Stop the commands that still run, and start no other."""
        with self.starting:
            self.closed.set()
        for child in list(self.children):
            _kill(child)
            with suppress(subprocess.TimeoutExpired):
                child.wait(1)

    def run(
        self, *command: str, tolerate: tuple[int, ...] = (), feed: str = '', **variables: str
    ) -> str:
        """Give the command's output. `tolerate` lists the exit statuses that are no failure."""
        with self._start(command, variables) as process:
            try:
                output, complaint = process.communicate(feed, self.timeout)
            except subprocess.TimeoutExpired:
                raise NoAnswer(f'{command[0]} gave no answer within {self.timeout:g} s.') from None
            finally:
                _kill(process)
                self.children.discard(process)
        if process.returncode not in (0, *tolerate):
            reason = ' '.join(complaint.split())[-300:].rstrip('.') or 'no message'
            raise Refusal(f'{command[0]} failed with status {process.returncode}: {reason}.')
        return output

    def _start(
        self, command: Sequence[str], variables: Mapping[str, str]
    ) -> 'subprocess.Popen[str]':
        with self.starting:
            if self.closed.is_set():
                raise ClusterError('the run has ended.')
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd='/',
                    env={**self.environment, **variables},
                    encoding='utf-8',
                    errors='replace',
                    # ReFrame's local scheduler reaps every child in its own process group.
                    start_new_session=True,
                )
            except OSError as error:
                kind = NotInstalled if isinstance(error, FileNotFoundError) else ClusterError
                raise kind(f'cannot run {command[0]}: {error.strerror}.') from None
            self.children.add(process)
            return process


def _kill(process: 'subprocess.Popen[str]') -> None:
    if process.returncode is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


class Inquiry:
    """This asks several queries, any of which may fail.

    A program that has hung is not asked again.
    """

    def __init__(self, commands: Commands) -> None:
        self._commands, self._hung = commands, dict[str, str]()
        self._failures: dict[str, list[str]] = {}

    def ask(self, about: str, *command: str) -> str | None:
        problem = self._hung.get(command[0], '')
        try:
            if not problem:
                return self._commands.run(*command)
        except ClusterError as error:
            problem = str(error)
            if isinstance(error, NoAnswer):
                self._hung[command[0]] = problem
        self._failures.setdefault(problem, []).append(about)
        return None

    @property
    def gaps(self) -> tuple[str, ...]:
        return tuple(
            f'its {", ".join(dict.fromkeys(topics))} cannot be read: {problem}'
            for problem, topics in self._failures.items()
        )
