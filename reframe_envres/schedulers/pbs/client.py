"""Memory use from `qstat`, on PBS and on Torque."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ...model.cluster import QueueLimits
from ...model.diagnostics import Fault
from ..clients import Client, Commands, History, JobRef, Part, Usage
from . import chunks
from .cluster import PbsCluster
from .table import SELECT
from .values import size_of

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)


@dataclass
class PbsClient(Client):
    commands: Commands
    is_torque: bool = False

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
    return _usage(read_jobs(text))


def _usage(jobs: Mapping[str, Mapping[str, str]]) -> dict[str, Usage]:
    """PBS gives the peak so far, summed over the job. Per node means per chunk."""
    usage: dict[str, Usage] = {}
    for job_id, job in jobs.items():
        chunks = re.fullmatch(r'[1-9][0-9]{0,8}', job.get('Resource_List.nodect', ''))
        parent = re.sub(r'\[\d+\]', '[]', job_id)
        with suppress(Fault):
            used = size_of(job.get('resources_used.mem', '')) // int(chunks[0] if chunks else 1)
            if used > usage.get(parent, Usage(0, 0)).now:
                usage[parent] = Usage(used, used, _nodes(job))
    return usage


def read_history(text: str) -> dict[str, History]:
    jobs = read_jobs(text)
    found = {job_id: History(peak=used.peak) for job_id, used in _usage(jobs).items()}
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
