"""The commands of PBS and of Torque."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ...model.findings import Fault
from ...model.units import KIB
from ..clients import (
    MEMORY_PROBE,
    AccountingMethod,
    Client,
    ClusterError,
    Commands,
    End,
    Ending,
    History,
    Inquiry,
    JobRef,
    Refusal,
    Status,
    Usage,
    View,
)
from ..cluster import KnownCluster
from .jobs import (
    ENDED,
    WAITING,
    chunks_by_host,
    read_ends,
    read_history,
    read_jobs,
    read_node_memory,
    read_statuses,
    read_usage,
)
from .table import PROBE_FILE

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)
_SIGKILL = (128 + 9, 256 + 9)
_RELEASE_ATTEMPTS = 3
_HELPER_SECONDS = 6
_HELPER = """
file=${0%.sh}.memory
while kill -0 "$1"; do
    read -r line <"$file" && [ "$line" = '?' ] && line=$(measure PBS_JOBID) && echo "$line" >"$file"
    sleep 1
done
"""

Found = TypeVar('Found')


@dataclass
class PbsClient(Client):
    commands: Commands
    is_torque: bool = False

    def prepare(self, job: JobRef) -> None:
        """PBS can't start a command in a running job, so the job starts a helper that waits."""
        with suppress(OSError):  # then `measure` gets no answer, and says so
            _probe_file(job, '.sh').write_text(MEMORY_PROBE.read_text() + _HELPER)
            _probe_file(job, '.memory').write_text('\n')

    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        return _by_own_id(read_statuses(self._qstat('-f', jobs, with_subjobs=False)), jobs)

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        option = '-f' if self.is_torque else '-xf'
        return _by_own_id(read_ends(self._qstat(option, jobs, with_subjobs=False)), jobs)

    def living(self, ids: Sequence[str]) -> set[str]:
        return set(_by_own_id(self._living_jobs(ids), list(map(JobRef, ids))))

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        ids = self.commands.run('qselect', *(('-N', name) if name else ('-u', user))).split()
        jobs, folder = self._living_jobs(ids) if ids else {}, f':{os.path.dirname(script)}/'
        return [job_id for job_id, job in jobs.items() if folder in job.get('Output_Path', '')]

    def _living_jobs(self, ids: Sequence[str]) -> dict[str, dict[str, str]]:
        jobs = read_jobs(self._qstat('-f', list(map(JobRef, ids)), with_subjobs=False))
        return {job_id: job for job_id, job in jobs.items() if job.get('job_state') not in ENDED}

    def view(self) -> View:
        server = self.commands.run('qstat', '-Bf')
        name = re.search(r'^Server: *(\S+)', server, re.MULTILINE)
        is_open = bool(re.search(r'query_other_jobs = True', server))
        return View(name[1] if name else '', is_open or not os.getuid())

    def gauge(self) -> AccountingMethod:
        return AccountingMethod('PBS may count a shared page once for each process')

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """On the job's first host, for each of the chunks that it has there."""
        found = read_jobs(self._qstat('-f', [job])).get(job.id, {})
        if found.get('job_state') not in ('R', 'B'):
            return None
        first, *others = chunks_by_host(found).values() or [1]
        used = self._ask_helper(_probe_file(job, '.memory')) * KIB // first
        if others and used <= limit < usage.now:
            raise ClusterError("only the first of a job's hosts can be read exactly.")
        return used

    def _ask_helper(self, file: Path) -> int:
        # In a file that exists, as NFS may hide a new one for a minute.
        try:
            file.write_text('?\n')
            for _ in range(_HELPER_SECONDS * 5):
                if (answer := file.read_text()).endswith('\n') and answer.strip().isdecimal():
                    return int(answer)
                if self.commands.closed.wait(0.2):
                    break
        except OSError as error:
            raise ClusterError(f'cannot use {file}: {error.strerror}.') from None
        raise ClusterError(f'our helper in the job gave no reading within {_HELPER_SECONDS} s.')

    def confirms_kill(self, job: JobRef, cause: str, ending: Ending) -> bool | None:
        status = ending.exit_code
        if status is None:
            with suppress(ClusterError, KeyError, ValueError):
                found = read_jobs(self._qstat('-f' if self.is_torque else '-xf', [job]))[job.id]
                status = int(found.get('Exit_status') or found['exit_status'])
        if 'PBS: job killed' not in ending.output:  # the cgroup hook notes any touch of a limit
            return None if status in _SIGKILL else False
        # PBS's own statuses are negative, and that of a signal is above 256.
        return None if status is None else not 0 <= status <= 256

    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        return read_usage(self._qstat('-f', jobs))

    def history(self, jobs: Sequence[JobRef]) -> dict[str, History]:
        # To Torque, -x means XML.
        return read_history(self._qstat('-f' if self.is_torque else '-xf', jobs))

    def _qstat(self, option: str, jobs: Sequence[JobRef], with_subjobs: bool = True) -> str:
        """As text, because some releases print only the first of several jobs as JSON."""
        ids = [job.id for job in jobs]
        subjobs = ['-t'] if with_subjobs and any('[]' in job_id for job_id in ids) else []
        return self.commands.run(
            'qstat', option, *subjobs, *ids, tolerate=SOME_ARE_GONE, LC_ALL='C'
        )

    def node_memory(self) -> dict[str, int]:
        return read_node_memory(self.commands.run('pbsnodes', '-av')) if not self.is_torque else {}

    def stop(self, job_id: str) -> None:
        self.commands.run('qdel', job_id, tolerate=SOME_ARE_GONE)

    def withdraw(self, jobs: Sequence[JobRef]) -> set[str]:
        """qdel also deletes a job that has just started, so we first keep the jobs from starting.

        That is done with qalter, because qhold would checkpoint and requeue a running job.
        """
        before = _by_own_id(self._living_jobs([job.id for job in jobs]), jobs)
        waiting = [job for job in jobs if before.get(job.id, {}).get('job_state') in WAITING]
        holds = {job.id: before[job.id].get('Hold_Types', 'n') for job in waiting}
        unheld = [job_id for job_id, kinds in holds.items() if kinds == 'n']
        deleted: set[str] = set()
        try:
            if unheld:
                with suppress(Refusal):  # a site may forbid it, and one job may have ended
                    self.commands.run('qalter', '-h', 'u', *unheld)
            statuses = self.statuses(waiting) if waiting else {}
            if ids := [job_id for job_id, status in statuses.items() if status.reason]:
                self.commands.run('qdel', *ids, tolerate=SOME_ARE_GONE)
                deleted = set(ids)
        finally:
            if left := [job_id for job_id in unheld if job_id not in deleted]:
                self._lift_holds(left)
        return deleted

    def _lift_holds(self, ids: Sequence[str]) -> None:
        """A hold that stayed would keep a job waiting for ever, so this is tried several times."""
        for _ in range(_RELEASE_ATTEMPTS):
            with suppress(ClusterError):
                self.commands.run('qrls', *ids, tolerate=SOME_ARE_GONE)
                return

    def cluster(self, name: str = '') -> KnownCluster | None:
        from .cluster import PbsCluster, reading  # most runs ask for none

        if self.is_torque:
            return None
        # A site may well keep qmgr from its users. It comes first, because it is the slowest,
        # and what may change at any moment should be read last.
        resources = Inquiry(self.commands).ask('resources', 'qmgr', '-c', 'list resource')
        # With no names, as some releases print only the first of several as JSON.
        server, queues = (self.commands.run('qstat', what, '-F', 'json') for what in ('-Bf', '-Qf'))
        inquiry = Inquiry(self.commands)
        vnodes = inquiry.ask('nodes', 'pbsnodes', '-av', '-F', 'json')
        try:
            return PbsCluster(*reading.read(server, queues, vnodes, resources), inquiry.gaps)
        except Fault as fault:
            raise ClusterError(str(fault)) from None


def _by_own_id(found: Mapping[str, Found], jobs: Sequence[JobRef]) -> dict[str, Found]:
    """qstat may spell the server's name in an id otherwise than qsub did."""
    by_number = {job_id.partition('.')[0]: entry for job_id, entry in found.items()}
    numbers = ((job.id, job.id.partition('.')[0]) for job in jobs)
    return {job_id: by_number[number] for job_id, number in numbers if number in by_number}


def _probe_file(job: JobRef, suffix: str) -> Path:
    return Path(job.folder, PROBE_FILE.format(job.phase) + suffix)
