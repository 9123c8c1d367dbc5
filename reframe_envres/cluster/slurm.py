"""Memory use from `sstat`, which needs no accounting database."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..diagnostics import Fault
from ..dialects.slurm import hosts
from ..quantities import parse_size
from .commands import Commands
from .probe import JobRef, Usage

_STEP_FIELDS = 'JobID,Nodelist,MaxRSS,TRESUsageInTot'


@dataclass
class SlurmProbe:
    commands: Commands = field(default_factory=Commands)

    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        parents = {job.id: job.id for job in jobs if not job.has_parts}
        if compound := [job.id for job in jobs if job.has_parts]:
            # sstat knows each part by an id of its own. Status 1 means that all have ended.
            listing = self.commands.run(
                'squeue', '-h', '-t', 'R', '-o', '%A|%i', '-j', ','.join(compound), tolerate=(1,)
            )
            parents |= dict(re.findall(r'^(\d+)\|(\d+)', listing, re.MULTILINE))
        if not parents:
            return {}
        options = ('-a', '-n', '-P', '--noconvert', '-o', _STEP_FIELDS, '-j', ','.join(parents))
        return read_steps(self.commands.run('sstat', *options), parents)

    def stop(self, job_id: str) -> None:
        self.commands.run('scancel', job_id)


def read_steps(text: str, parents: Mapping[str, str]) -> dict[str, Usage]:
    """A step's total is spread evenly over its nodes, and the steps on a node add up."""
    by_node: dict[str, Counter[str]] = defaultdict(Counter)
    largest_task: Counter[str] = Counter()
    # sstat prints the tasks of an array once more for the array's own id.
    rows = {line.partition('|')[0]: line.split('|') for line in text.splitlines()}
    for step, row in rows.items():
        part = step.partition('.')[0]
        total = re.search(r'(?<![\w/])mem=([^,]+)', row[-1])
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
            usage[job_id] = Usage(now, peak)
    return usage
