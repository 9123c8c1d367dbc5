"""Memory use from `qstat`, on PBS and on Torque."""

import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...model.cluster import QueueLimits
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
    JobRef,
    Part,
    Usage,
)
from . import chunks
from .cluster import PbsCluster
from .table import PROBE_FILE, SELECT
from .values import size_of

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)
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

    def running(self, jobs: Sequence[JobRef]) -> set[str]:
        listed = self.commands.run('qselect', '-s', 'R' if self.is_torque else 'RB').split()
        numbers = {job_id.partition('.')[0] for job_id in listed}
        return {job.id for job in jobs if job.id.partition('.')[0] in numbers}

    def gauge(self) -> Gauge:
        return Gauge('PBS may count a shared page once for each process')

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """On the job's first host, for each of the chunks that it has there."""
        found = read_jobs(self._qstat('-f', [job])).get(job.id, {})
        if found.get('job_state') not in ('R', 'B'):
            return None
        first, *others = _chunks_by_host(found).values() or [1]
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

    def _qstat(self, option: str, jobs: Sequence[JobRef]) -> str:
        """As text, because some releases print only the first of several jobs as JSON."""
        ids = [job.id for job in jobs]
        subjobs = ['-t'] if any('[]' in job_id for job_id in ids) else []
        return self.commands.run(
            'qstat', option, *subjobs, *ids, tolerate=SOME_ARE_GONE, LC_ALL='C'
        )

    def node_memory(self) -> dict[str, int]:
        return read_node_memory(self.commands.run('pbsnodes', '-av')) if not self.is_torque else {}

    def stop(self, job_id: str) -> None:
        self.commands.run('qdel', job_id, tolerate=SOME_ARE_GONE)

    def queue_limits(self, access: Mapping[str, str]) -> QueueLimits | None:
        if self.is_torque:  # it prints no JSON
            return None
        chunk = chunks.parse(access.get(SELECT, '1'), torque=False)[0]
        return self._cluster.survey(access.get('-q', ''), chunk.keys)

    @cached_property
    def _cluster(self) -> PbsCluster:
        # With no names, as some releases print only the first of several as JSON.
        queries = (('qstat', '-Bf'), ('qstat', '-Qf'), ('pbsnodes', '-av'))
        return PbsCluster.read(*(self.commands.run(*query, '-F', 'json') for query in queries))


def read_jobs(text: str) -> dict[str, dict[str, str]]:
    """The attributes of each job in the output of `qstat -f`."""
    unfolded = text.replace('\n\t', '')
    blocks = re.split(r'^Job Id: *(\S+)', unfolded, flags=re.MULTILINE)
    return {
        job_id: dict(re.findall(r'^ +(\S+) = (.*)', block, re.MULTILINE))
        for job_id, block in zip(blocks[1::2], blocks[2::2], strict=True)
    }


def read_usage(text: str) -> dict[str, Usage]:
    return _usage({key: job for key, job in read_jobs(text).items() if job.get('job_state') != 'Q'})


def _usage(jobs: Mapping[str, Mapping[str, str]]) -> dict[str, Usage]:
    """PBS gives the peak so far, summed over the job. Per node means per chunk."""
    usage: dict[str, Usage] = {}
    for job_id, job in jobs.items():
        parent = re.sub(r'\[\d+\]', '[]', job_id)
        with suppress(Fault):
            total = size_of(job.get('resources_used.mem', '0'))
            used, fewest = total // _chunks(job), min(_chunks_by_host(job).values(), default=1)
            if used >= usage.get(parent, Usage(0, 0)).now:
                usage[parent] = Usage(used, used, total // fewest, _nodes(job))
    return usage


def _chunks(job: Mapping[str, str]) -> int:
    count = re.fullmatch(r'[1-9][0-9]{0,8}', job.get('Resource_List.nodect', ''))
    return int(count[0]) if count else 1


def _chunks_by_host(job: Mapping[str, str]) -> Counter[str]:
    hosts = re.findall(r'([^/+]+)/', job.get('exec_host', ''))
    return Counter(
        hosts if len(hosts) == _chunks(job) else dict.fromkeys(hosts, 1)
    )  # Torque lists CPUs


def _probe_file(job: JobRef, suffix: str) -> Path:
    return Path(job.folder, PROBE_FILE.format(job.phase) + suffix)


def read_history(text: str) -> dict[str, History]:
    jobs = read_jobs(text)
    found = {job_id: History(peak=used.peak or None) for job_id, used in _usage(jobs).items()}
    for job_id, job in jobs.items():
        if nodes := _nodes(job):
            part = Part(
                nodes, _time(job, 'stime', 'start_time'), _time(job, 'obittime', 'comp_time')
            )
            found.setdefault(re.sub(r'\[\d+\]', '[]', job_id), History()).parts.append(part)
    return found


def _nodes(job: Mapping[str, str]) -> tuple[str, ...]:
    """The first vnode of each chunk; on Torque, the hosts."""
    vnodes = re.findall(r'\(([^:+()]+)', job.get('exec_vnode', ''))
    return tuple(vnodes or dict.fromkeys(re.findall(r'([^/+]+)/', job.get('exec_host', ''))))


def _time(job: Mapping[str, str], *names: str) -> float | None:
    for name in names:
        with suppress(KeyError, ValueError, OverflowError):
            return time.mktime(time.strptime(job[name].strip()))
    return None


def read_node_memory(text: str) -> dict[str, int]:
    sizes = {}
    for block in text.strip().split('\n\n'):
        if found := re.search(r'resources_available\.mem = (\S+)', block):
            with suppress(Fault):
                sizes[block.split()[0]] = size_of(found[1])
    return {name: size for name, size in sizes.items() if size}
