"""Memory use from `sstat`, which needs no accounting, and from `sacct` where there is one."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from ...model.cluster import QueueLimits
from ...model.diagnostics import Fault
from ...model.quantities import MIB, parse_size
from ..clients import Client, ClusterError, Commands, History, JobRef, Part, Usage
from . import hosts
from .cluster import SlurmCluster

_STEP_FIELDS = 'JobID,Nodelist,MaxRSS,TRESUsageInTot'
_PAST_FIELDS = 'JobID,NodeList,Start,End,MaxRSS,TRESUsageInTot'
_EPOCH: dict[str, Any] = {'SLURM_TIME_FORMAT': '%s'}
_USUAL_GATHERING_INTERVAL = 30
_TOTAL_MEMORY = re.compile(r'(?<![\w/])mem=([^,]+)')


# By these a user has Slurm's clients filter or ask.
_USERS_OWN = ('SACCT_', 'SCANCEL_', 'SINFO_', 'SQUEUE_', 'SLURM_TIME_FORMAT')


class SlurmClient(Client):
    def __init__(self, commands: Commands) -> None:
        given = commands.environment
        plain = {name: given[name] for name in given if not name.startswith(_USERS_OWN)}
        self.commands = replace(commands, environment=plain)
        self._has_accounting = True
        self._cluster = cache(self._read_cluster)

    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        parents = {job.id: job.id for job in jobs if not job.has_parts}
        if compound := [job.id for job in jobs if job.has_parts]:
            # sstat knows each part by an id of its own. Status 1 means that all have ended.
            running = ('-a', '-h', '-t', 'R', '-o', '%A|%i', '-j', ','.join(compound))
            listing = self.commands.run('squeue', *running, tolerate=(1,))
            parents |= dict(re.findall(r'^(\d+)\|(\d+)', listing, re.MULTILINE))
        if not parents:
            return {}
        options = ('-a', '-n', '-P', '--noconvert', '-o', _STEP_FIELDS, '-j', ','.join(parents))
        return read_steps(self.commands.run('sstat', *options), parents)

    def history(self, jobs: Sequence[JobRef]) -> dict[str, History]:
        ids, run = ','.join(job.id for job in jobs), self.commands.run
        if self._has_accounting:
            try:
                rows = run(
                    'sacct', '-n', '-P', '--noconvert', '-o', _PAST_FIELDS, '-j', ids, **_EPOCH
                )
                return read_history(rows, self._gathering_interval)
            except ClusterError as error:
                self._has_accounting = not re.search('disabled|cannot run', str(error))
        # The controller remembers a job for some minutes.
        rows = run(
            'squeue', '-a', '-h', '-r', '-t', 'all', '-o', '%i|%N|%S|%e||', '-j', ids, **_EPOCH
        )
        return read_history(rows, 0)

    @cached_property
    def _gathering_interval(self) -> int:
        with suppress(ClusterError):
            config = self.commands.run('scontrol', 'show', 'config')
            if found := re.search(
                r'^JobAcctGatherFrequency += (?:.*task=)?(\d+)', config, re.MULTILINE
            ):
                return int(found[1])
        return _USUAL_GATHERING_INTERVAL

    def node_memory(self) -> dict[str, int]:
        listing = self.commands.run('sinfo', '-a', '-h', '-N', '-o', '%N|%m')
        sizes = re.findall(r'^(\S+)\|(\d{2,12})$', listing, re.MULTILINE)
        return {name: int(size) * MIB for name, size in sizes}

    def stop(self, job_id: str) -> None:
        self.commands.run('scancel', job_id)

    def queue_limits(self, access: Mapping[str, str]) -> QueueLimits:
        return self._cluster(access.get('--clusters', '').partition(',')[0]).survey(access)

    def _read_cluster(self, name: str) -> SlurmCluster:
        scontrol = partial(self.commands.run, 'scontrol', *([f'--clusters={name}'] if name else []))
        return SlurmCluster.read(
            scontrol('-a', '-o', 'show', 'partition'),
            scontrol('-a', '-o', 'show', 'node'),
            scontrol('show', 'config'),
        )


def read_steps(text: str, parents: Mapping[str, str]) -> dict[str, Usage]:
    """A step's total is spread evenly over its nodes, and the steps on a node add up."""
    by_node: dict[str, Counter[str]] = defaultdict(Counter)
    largest_task: Counter[str] = Counter()
    # sstat prints the tasks of an array once more for the array's own id.
    rows = {line.partition('|')[0]: line.split('|') for line in text.splitlines()}
    for step, row in rows.items():
        part = step.partition('.')[0]
        total = _TOTAL_MEMORY.search(row[-1])
        if len(row) != 4 or not total or re.split('[_+]', part)[0] not in parents:
            continue
        with suppress(Fault):
            nodes = hosts.expand(row[1]) or (row[1],)
            share = parse_size(total[1], bare_unit=1) // len(nodes)
            by_node[part].update(dict.fromkeys(nodes, share))
            largest_task[part] = max(largest_task[part], parse_size(row[2], bare_unit=1))
    usage: dict[str, Usage] = {}
    for part, shares in by_node.items():
        job_id = parents[re.split('[_+]', part)[0]]
        other = usage.get(job_id, Usage(0, 0))
        now = max(other.now, *shares.values())
        if peak := max(other.peak, now, largest_task[part]):  # with no accounting plugin, all is 0
            usage[job_id] = Usage(now, peak, (*other.nodes, *shares))
    return usage


def read_history(text: str, gathering_interval: int) -> dict[str, History]:
    """Steps may have run one after the other, so the peak is that of the largest."""
    found: dict[str, History] = defaultdict(History)
    for row in (line.split('|') for line in text.splitlines()):
        if len(row) != 6 or row[1].startswith(('None', '(')):
            continue
        history, nodes = found[re.split('[_+.]', row[0])[0]], hosts.expand(row[1])
        started, ended = (
            int(when) if re.fullmatch('[0-9]{1,12}', when) else None for when in row[2:4]
        )
        if '.' not in row[0] and nodes:
            history.parts.append(Part(nodes, started, ended))
        total = _TOTAL_MEMORY.search(row[5])
        # Of a shorter step, Slurm has seen only the start.
        if total and nodes and started and ended and ended - started > gathering_interval:
            with suppress(Fault):
                peaks = (
                    parse_size(total[1], bare_unit=1) // len(nodes),
                    parse_size(row[4], bare_unit=1),
                )
                history.peak = max(history.peak or 0, *peaks) or None
    return dict(found)
