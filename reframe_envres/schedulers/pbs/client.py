"""The commands of PBS and of Torque."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...model.diagnostics import Fault
from ...model.quantities import KIB
from ..clients import (
    MEMORY_PROBE,
    Client,
    ClusterError,
    Commands,
    Ending,
    Gauge,
    History,
    Inquiry,
    JobRef,
    Status,
    Usage,
    View,
)
from ..cluster import KnownCluster
from .jobs import (
    chunks_by_host,
    read_history,
    read_jobs,
    read_node_memory,
    read_statuses,
    read_usage,
)
from .table import PROBE_FILE

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)
_ENDED = ('C', 'F', 'X')
_SIGKILL = (128 + 9, 256 + 9)
_HELPER_SECONDS = 6
_HELPER = """
file=${0%.sh}.memory
while kill -0 "$1"; do
    read -r line <"$file" && [ "$line" = '?' ] && line=$(measure PBS_JOBID) && echo "$line" >"$file"
    sleep 1
done
"""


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
        return read_statuses(self._qstat('-f', jobs, with_subjobs=False))

    def living(self, ids: Sequence[str]) -> set[str]:
        # qstat may spell the server's name otherwise than qsub.
        numbers = {job.partition('.')[0] for job in self._living_jobs(ids)}
        return {job for job in ids if job.partition('.')[0] in numbers}

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        ids = self.commands.run('qselect', *(('-N', name) if name else ('-u', user))).split()
        jobs, folder = self._living_jobs(ids) if ids else {}, f':{os.path.dirname(script)}/'
        return [job_id for job_id, job in jobs.items() if folder in job.get('Output_Path', '')]

    def _living_jobs(self, ids: Sequence[str]) -> dict[str, dict[str, str]]:
        jobs = read_jobs(self._qstat('-f', list(map(JobRef, ids)), with_subjobs=False))
        return {job_id: job for job_id, job in jobs.items() if job.get('job_state') not in _ENDED}

    def view(self) -> View:
        server = self.commands.run('qstat', '-Bf')
        name = re.search(r'^Server: *(\S+)', server, re.MULTILINE)
        is_open = bool(re.search(r'query_other_jobs = True', server))
        return View(name[1] if name else '', is_open or not os.getuid())

    def gauge(self) -> Gauge:
        return Gauge('PBS may count a shared page once for each process')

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

    def cluster(self, name: str = '') -> KnownCluster | None:
        from .cluster import PbsCluster, reading  # most runs ask for none

        if self.is_torque:
            return None
        # With no names, as some releases print only the first of several as JSON.
        server, queues = (self.commands.run('qstat', what, '-F', 'json') for what in ('-Bf', '-Qf'))
        inquiry = Inquiry(self.commands)
        vnodes = inquiry.ask('nodes', 'pbsnodes', '-av', '-F', 'json')
        gaps = inquiry.gaps  # a site may well keep qmgr from its users
        resources = inquiry.ask('resources', 'qmgr', '-c', 'list resource')
        try:
            return PbsCluster(*reading.read(server, queues, vnodes, resources), gaps)
        except Fault as fault:
            raise ClusterError(str(fault)) from None


def _probe_file(job: JobRef, suffix: str) -> Path:
    return Path(job.folder, PROBE_FILE.format(job.phase) + suffix)
