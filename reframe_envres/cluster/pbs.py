"""Memory use from `qstat`, on PBS and on Torque."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..diagnostics import Fault
from ..dialects.pbs.values import size_of
from .commands import Commands
from .probe import JobRef, Usage

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)


@dataclass
class PbsProbe:
    commands: Commands = field(default_factory=Commands)

    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        # As text, because some releases print only the first of several jobs as JSON.
        ids = [job.id for job in jobs]
        subjobs = ['-t'] * any('[]' in job_id for job_id in ids)
        return read_usage(self.commands.run('qstat', '-f', *subjobs, *ids, tolerate=SOME_ARE_GONE))

    def stop(self, job_id: str) -> None:
        self.commands.run('qdel', job_id, tolerate=SOME_ARE_GONE)


def read_jobs(text: str) -> dict[str, dict[str, str]]:
    """The attributes of each job in the output of `qstat -f`."""
    unfolded = text.replace('\n\t', '')
    blocks = re.split(r'^Job Id: *(\S+)', unfolded, flags=re.MULTILINE)
    return {
        job_id: dict(re.findall(r'^ +(\S+) = (.*)', block, re.MULTILINE))
        for job_id, block in zip(blocks[1::2], blocks[2::2], strict=True)
    }


def read_usage(text: str) -> dict[str, Usage]:
    """PBS gives the peak so far, summed over the job. Per node means per chunk."""
    usage: dict[str, Usage] = {}
    for job_id, job in read_jobs(text).items():
        chunks = re.fullmatch(r'[1-9][0-9]{0,8}', job.get('Resource_List.nodect', ''))
        parent = re.sub(r'\[\d+\]', '[]', job_id)
        with suppress(Fault):
            used = size_of(job.get('resources_used.mem', '')) // int(chunks[0] if chunks else 1)
            if used > usage.get(parent, Usage(0, 0)).now:
                usage[parent] = Usage(used, used)
    return usage
