"""Run Slurm's commands. Only `sacct` and `sacctmgr` need accounting, and we can do without them."""

import math
import os
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..commands import ClusterError, Commands
from ..status import JobRef
from .queue import RUNNING_FORMAT, Listing, RunningPart, read_running_parts
from .reused_ids import IDENTITY, own_rows
from .settings import Settings, read_settings

EPOCH: dict[str, Any] = {'SLURM_TIME_FORMAT': '%s'}
# With these variables, a user makes Slurm's commands filter their output or ask questions.
_USERS_OWN = ('SACCT_', 'SCANCEL_', 'SINFO_', 'SQUEUE_', 'SLURM_TIME_FORMAT')
_ACCOUNTS_BACK_OFF = 300  # For this many seconds, a sacct that has failed is not asked again.


def plain(commands: Commands) -> Commands:
    """Take the user's own settings of Slurm's commands out of the environment."""
    given = commands.environment
    return commands.within({name: given[name] for name in given if not name.startswith(_USERS_OWN)})


def on_cluster(name: str) -> list[str]:
    return [f'--clusters={name}'] if name else []


def columns(names: Sequence[str]) -> str:
    return ','.join(f'{name}:|' for name in names)


class SlurmCommands:
    def __init__(self, commands: Commands) -> None:
        self.commands = plain(commands)
        self.run = self.commands.run
        self.own_routes: set[str] = set()  # Jobs of these routes have been seen to be this user's.
        self._accounts_again_at = 0.0
        self._made_at = time.time()  # No job of this run was submitted before that.
        self._config, self._reading = '', threading.Lock()
        self.known_settings: Settings | None = None

    def queue(self, jobs: Sequence[JobRef], *options: str, on: str = '') -> str:
        """Ask squeue about these jobs.

        For more than one id, the controller sends every job of the cluster, unless squeue names a
        user. A site may submit as another user, so we name ours only once we know better.
        """
        ids = ','.join(job.id for job in jobs)
        is_own = all(job.route in self.own_routes for job in jobs)
        options += (f'--user={os.getuid()}',) if is_own and len(jobs) > 1 else ()
        try:
            return self.run('squeue', *on_cluster(on), '-a', '-h', *options, '-j', ids, **EPOCH)
        except ClusterError as error:
            if 'Invalid job id' not in str(error):
                raise
            return ''

    def listing(self) -> Listing:
        """This asks the controller nothing."""
        accounted = (self.known_settings or {}).get('AccountingStorageTRES', '')
        return Listing(self._release, 'gres/gpu' in accounted.split(','))

    @cached_property
    def _release(self) -> tuple[int, ...]:
        with suppress(ClusterError):
            if found := re.search(r'(\d\d)\.(\d\d)\.', self.run('squeue', '--version')):
                return tuple(map(int, found.groups()))
        return ()

    def running_parts(self, jobs: Sequence[JobRef]) -> list[RunningPart]:
        return read_running_parts(self.queue(jobs, '-t', 'R', '-o', RUNNING_FORMAT))

    @property
    def may_have_accounts(self) -> bool:
        return time.monotonic() >= self._accounts_again_at

    def accounts(self, jobs: Sequence[JobRef], fields: str) -> str | None:
        """Ask sacct. Give None if there is no accounting, or if it has lately given no answer."""
        if self.may_have_accounts:
            ids = ','.join(job.id for job in jobs)
            options = ('-n', '-P', '--noconvert', '-o', f'{IDENTITY},{fields}', '-j', ids)
            try:
                return own_rows(self.run('sacct', *options, **EPOCH), jobs, self._made_at)
            except ClusterError as error:
                has_none = re.search('disabled|cannot run', str(error))
                pause = math.inf if has_none else _ACCOUNTS_BACK_OFF
                self._accounts_again_at = time.monotonic() + pause
        return None

    def read_config(self) -> str:
        """Read Slurm's settings, unless we have them already."""
        self._config = self._config or self.run('scontrol', 'show', 'config')
        self.known_settings = read_settings(self._config)
        return self._config

    def settings(self) -> Settings:
        """Give Slurm's settings. There are none if they could not be read at the first try."""
        with self._reading:
            if self.known_settings is None:
                try:
                    self.read_config()
                except ClusterError:
                    self.known_settings = {}
        return self.known_settings or {}
