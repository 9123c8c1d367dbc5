"""Ask PBS or Torque about submitted jobs, and cancel them."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...model.allocation import Granted
from ...model.resolution import Resolution
from ...model.resources import MEMORY, TIME, Resource
from ...model.units import KIB
from ..commands import ClusterError, Commands, Refusal
from ..control import JobControl, JobSearch
from ..status import Accounting, End, Ending, JobRef, KillSign, Status, Usage, View
from .commands import SOME_ARE_GONE, PbsCommands, by_own_id
from .jobs import (
    ENDED,
    LIVING,
    WAITING,
    read_accounting,
    read_ends,
    read_grants,
    read_jobs,
    read_statuses,
    read_usage,
)
from .probe import PbsProbe

_KILLED = re.compile(
    r'PBS: job killed: (?P<name>walltime|p?v?mem) (?:(?P<used>\d{1,20})kb )?[^\n]{0,80}?'
    r'exceeded limit(?: (?P<limit>\d{1,20}))?|Cgroup mem\w* limit exceeded'
)
_KILLED_WITH = {-26: MEMORY, -27: MEMORY, -29: TIME}  # The keys are exit statuses.
_SIGKILL = (128 + 9, 256 + 9)
_DELETED = (256 + 15, 256 + 9)  # qdel sends these two signals.
_RELEASE_ATTEMPTS = 3


class PbsControl(JobControl):
    def __init__(self, commands: Commands, is_torque: bool = False) -> None:
        self._pbs = PbsCommands(commands, is_torque)
        self.probe, self.search = PbsProbe(self._pbs), PbsSearch(self._pbs)

    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        return by_own_id(read_statuses(self._pbs.qstat(jobs)), jobs)

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        return by_own_id(read_ends(self._pbs.qstat(jobs, ended_too=True)), jobs)

    def usage(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        return by_own_id(read_usage(self._pbs.qstat(jobs, subjobs=True)), jobs)

    def accounting(self, jobs: Sequence[JobRef]) -> dict[str, Accounting]:
        listing = self._pbs.qstat(jobs, ended_too=True, subjobs=True)
        return by_own_id(read_accounting(listing), jobs)

    def grants(self, jobs: Sequence[JobRef]) -> dict[str, Granted]:
        return by_own_id(read_grants(self._pbs.qstat(jobs, ended_too=True, subjobs=True)), jobs)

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

        That is done with qalter, because qhold would checkpoint and requeue a running job. Then
        qselect tells which of them still wait, because a site's qstat may answer from a cache.
        """
        before = by_own_id(self._pbs.living_jobs(jobs), jobs)
        waiting = [job for job in jobs if before.get(job.id, {}).get('job_state') in WAITING]
        holds = {job.id: before[job.id].get('Hold_Types', 'n') for job in waiting}
        unheld = [job_id for job_id, kinds in holds.items() if kinds == 'n']
        deleted: set[str] = set()
        try:
            if unheld:
                with suppress(Refusal):  # A site may forbid it, and one job may have ended.
                    self._pbs.commands.run('qalter', '-h', 'u', *unheld)
            if ids := [job.id for job in self._pbs.select(waiting, WAITING)]:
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
        listed = read_jobs(self._pbs.qstat([*map(JobRef, ids)])) if ids else {}
        folder = os.path.dirname(script)
        own = (key for key, job in listed.items() if _writes_to(job, folder))
        # A qstat that answers from a cache lacks a job that has only just been submitted.
        unseen = {*ids} - by_own_id(listed, [*map(JobRef, ids)]).keys()
        return [key for key in own if listed[key].get('job_state') not in ENDED] + sorted(unseen)

    def strangers(self, jobs: Sequence[JobRef]) -> set[JobRef]:
        listed = by_own_id(self._pbs.living_jobs(jobs), jobs)
        return {
            job
            for job in jobs
            if (found := listed.get(job.id))
            and found.get('Job_Name') != job.name
            and not _writes_to(found, os.path.realpath(job.folder))
        }

    def overlooked(self, jobs: Sequence[JobRef]) -> set[JobRef]:
        """A site's qstat may answer from a cache that is older than the job."""
        selected = self._pbs.select(jobs, LIVING)
        # If qstat has the job by now, it is ours only if its id has not been used again.
        return set(selected) - self.strangers(selected) if selected else set()


def _writes_to(job: Mapping[str, str], folder: str) -> bool:
    return f':{folder}/' in job.get('Output_Path', '')
