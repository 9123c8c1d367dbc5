"""Run a scheduler's client, and never wait for it for long."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

TIMEOUT = 20


class ClusterError(Exception):
    pass


def _plain_environment() -> dict[str, str]:
    """Less the variables by which a user has Slurm's clients filter or ask."""
    own = ('SACCT_', 'SCANCEL_', 'SINFO_', 'SQUEUE_', 'SLURM_TIME_FORMAT')
    return {name: value for name, value in os.environ.items() if not name.startswith(own)}


@dataclass
class Commands:
    # A copy, as ReFrame changes os.environ and the working folder while our threads run.
    environment: Mapping[str, str] = field(default_factory=_plain_environment)
    timeout: float = TIMEOUT

    def run(self, *command: str, tolerate: tuple[int, ...] = (), **variables: str) -> str:
        """The command's output. `tolerate` lists exit statuses that are no failure."""
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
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
            raise ClusterError(f'cannot run {command[0]}: {error.strerror}.') from None
        with process:
            try:
                output, complaint = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                raise ClusterError(
                    f'{command[0]} gave no answer within {self.timeout:g} s.'
                ) from None
            finally:
                if process.returncode is None:
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)
        if process.returncode not in (0, *tolerate):
            reason = ' '.join(complaint.split())[:300] or 'no message'
            raise ClusterError(f'{command[0]} failed with status {process.returncode}: {reason}')
        return output
