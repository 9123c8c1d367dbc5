"""Run the commands of PBS and of Torque."""

from collections.abc import Sequence
from typing import NamedTuple

from ..commands import Commands
from ..status import JobRef
from .jobs import ENDED, read_jobs

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)


class PbsCommands(NamedTuple):
    commands: Commands
    is_torque: bool

    def qstat(self, jobs: Sequence[JobRef], ended_too: bool = False, subjobs: bool = False) -> str:
        """Ask for text, because some releases print only the first of several jobs as JSON."""
        ids = [job.id for job in jobs]
        # To Torque -x means XML, and it lists ended jobs unasked.
        options = ['-xf' if ended_too and not self.is_torque else '-f']
        options += ['-t'] if subjobs and any('[]' in job_id for job_id in ids) else []
        return self.commands.run('qstat', *options, *ids, tolerate=SOME_ARE_GONE, LC_ALL='C')

    def living_jobs(self, jobs: Sequence[JobRef]) -> dict[str, dict[str, str]]:
        """Give the attributes of those jobs that have not ended."""
        found = read_jobs(self.qstat(jobs))
        return {job_id: job for job_id, job in found.items() if job.get('job_state') not in ENDED}
