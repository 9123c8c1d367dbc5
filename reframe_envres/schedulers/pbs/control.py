"""Ask PBS or Torque about submitted jobs, and cancel them."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from ...model.resolution import Resolution
from ...model.resources import MEMORY, TIME, Resource
from ...model.units import KIB
from ..commands import ClusterError, Commands, Refusal
from ..control import JobControl, JobSearch
from ..status import Accounting, End, Ending, JobRef, KillSign, Status, Usage, View
from .commands import SOME_ARE_GONE, PbsCommands
from .jobs import WAITING, read_accounting, read_ends, read_jobs, read_statuses, read_usage
from .probe import PbsProbe

_KILLED = re.compile(
    r'PBS: job killed: (?P<name>walltime|p?v?mem) (?:(?P<used>\d{1,20})kb )?[^\n]{0,80}?'
    r'exceeded limit(?: (?P<limit>\d{1,20}))?|Cgroup mem\w* limit exceeded'
)
_KILLED_WITH = {-26: MEMORY, -27: MEMORY, -29: TIME}  # The keys are exit statuses.
_SIGKILL = (128 + 9, 256 + 9)
_DELETED = (256 + 15, 256 + 9)  # qdel sends these two signals.
_RELEASE_ATTEMPTS = 3

Found = TypeVar('Found')


class PbsControl(JobControl):
    def __init__(self, commands: Commands, is_torque: bool = False) -> None:
        self._pbs = PbsCommands(commands, is_torque)
        self.probe, self.search = PbsProbe(self._pbs), PbsSearch(self._pbs)

    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        return _by_own_id(read_statuses(self._pbs.qstat(jobs)), jobs)

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        return _by_own_id(read_ends(self._pbs.qstat(jobs, ended_too=True)), jobs)

    def usage(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        return read_usage(self._pbs.qstat(jobs, subjobs=True))

    def accounting(self, jobs: Sequence[JobRef]) -> dict[str, Accounting]:
        return read_accounting(self._pbs.qstat(jobs, ended_too=True, subjobs=True))

    def find_kill(self, ending: Ending, resolution: Resolution) -> KillSign | None:
        if ending.exit_code in _KILLED_WITH:
            return KillSign(_KILLED_WITH[ending.exit_code], is_certain=True)
        # A job-wide memory limit leaves exit status 271, as qdel does. Only the message tells.
        if not (messages := list(_KILLED.finditer(ending.errors))):
            return None
        name, used, limit = messages[-1].group('name', 'used', 'limit')
        allocation = resolution.allocation
        if name == 'walltime':
            is_other = bool(limit and allocation.time and int(limit) != int(allocation.time))
            return KillSign(TIME, names_other_limit=is_other)
        if name != 'mem' or not limit:
            return KillSign(MEMORY)
        # PBS's figures are for all of the job's chunks together.
        whole, each = int(limit) * KIB, resolution.memory.size or 0
        is_other = bool(each) and not each <= whole <= allocation.most.memory
        held = int(int(used or 0) * KIB * min(1, each / (whole or 1)))
        return KillSign(MEMORY, used=held, names_other_limit=is_other)

    def was_cancelled(self, job: JobRef, ending: Ending) -> bool:
        return ending.exit_code in _DELETED and not _KILLED.search(ending.errors)

    def confirms_kill(self, job: JobRef, resource: Resource, ending: Ending) -> bool | None:
        status = ending.exit_code
        if status is None:
            with suppress(ClusterError, KeyError, ValueError):
                found = read_jobs(self._pbs.qstat([job], ended_too=True, subjobs=True))[job.id]
                status = int(found.get('Exit_status') or found['exit_status'])
        if 'PBS: job killed' not in ending.text:  # The cgroup hook notes any touch of a limit.
            return None if status in _SIGKILL else False
        # PBS's own statuses are negative, and that of a signal is above 256.
        return None if status is None else not 0 <= status <= 256

    def cancel(self, job: JobRef) -> None:
        self._pbs.commands.run('qdel', job.id, tolerate=SOME_ARE_GONE)

    def cancel_pending(self, jobs: Sequence[JobRef]) -> set[str]:
        """qdel also deletes a job that has just started, so we first keep the jobs from starting.

        That is done with qalter, because qhold would checkpoint and requeue a running job.
        """
        before = _by_own_id(self._pbs.living_jobs(jobs), jobs)
        waiting = [job for job in jobs if before.get(job.id, {}).get('job_state') in WAITING]
        holds = {job.id: before[job.id].get('Hold_Types', 'n') for job in waiting}
        unheld = [job_id for job_id, kinds in holds.items() if kinds == 'n']
        deleted: set[str] = set()
        try:
            if unheld:
                with suppress(Refusal):  # A site may forbid it, and one job may have ended.
                    self._pbs.commands.run('qalter', '-h', 'u', *unheld)
            statuses = self.statuses(waiting) if waiting else {}
            if ids := [job_id for job_id, status in statuses.items() if status.reason]:
                self._pbs.commands.run('qdel', *ids, tolerate=SOME_ARE_GONE)
                deleted = set(ids)
        finally:
            if left := [job_id for job_id in unheld if job_id not in deleted]:
                self._lift_holds(left)
        return deleted

    def _lift_holds(self, ids: Sequence[str]) -> None:
        """A hold that stayed would keep a job waiting for ever, so this is tried several times."""
        for _ in range(_RELEASE_ATTEMPTS):
            with suppress(ClusterError):
                self._pbs.commands.run('qrls', *ids, tolerate=SOME_ARE_GONE)
                return


class PbsSearch(JobSearch):
    def __init__(self, pbs: PbsCommands) -> None:
        self._pbs = pbs

    def view(self) -> View:
        server = self._pbs.commands.run('qstat', '-Bf')
        name = re.search(r'^Server: *(\S+)', server, re.MULTILINE)
        is_open = bool(re.search(r'query_other_jobs = True', server))
        return View(name[1] if name else '', is_open or not os.getuid())

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        ids = self._pbs.commands.run('qselect', *(('-N', name) if name else ('-u', user))).split()
        jobs, folder = (
            self._pbs.living_jobs([*map(JobRef, ids)]) if ids else {},
            f':{os.path.dirname(script)}/',
        )
        return [job_id for job_id, job in jobs.items() if folder in job.get('Output_Path', '')]


def _by_own_id(found: Mapping[str, Found], jobs: Sequence[JobRef]) -> dict[str, Found]:
    """qstat may spell the server's name in an id otherwise than qsub did."""
    by_number = {job_id.partition('.')[0]: entry for job_id, entry in found.items()}
    numbers = ((job.id, job.id.partition('.')[0]) for job in jobs)
    return {job_id: by_number[number] for job_id, number in numbers if number in by_number}
