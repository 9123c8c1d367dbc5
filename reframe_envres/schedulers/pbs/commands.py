"""Run the commands of PBS and of Torque."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..commands import Commands
from ..status import JobRef
from .jobs import ENDED, read_jobs

# qstat still lists the other jobs when one has finished, or is unknown.
SOME_ARE_GONE = (35, 153)

Found = TypeVar('Found')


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

    def select(self, jobs: Sequence[JobRef], states: Sequence[str]) -> list[JobRef]:
        """Give those of the jobs that are in one of these states, without asking qstat."""
        by_server = defaultdict(list)
        for job in jobs:
            by_server[job.id.partition('.')[2]].append(job)
        selected = []
        for server, own in by_server.items():
            where = ('-q', f'@{server}') if server else ()
            ids = self.commands.run('qselect', '-s', ''.join(states), *where).split()
            found = by_own_id(dict.fromkeys(ids), own)
            selected += [job for job in own if job.id in found]
        return selected


def by_own_id(found: Mapping[str, Found], jobs: Sequence[JobRef]) -> dict[str, Found]:
    """qstat may spell the server's name in an id otherwise than qsub did.

    Each server counts its own jobs, so a number alone will do only if no other job has that id.
    """
    asked = {job.id for job in jobs}
    respelt = {key.partition('.')[0]: key for key in found if key not in asked}
    keys = {own: own if own in found else respelt.get(own.partition('.')[0]) for own in asked}
    return {job.id: found[key] for job in jobs if (key := keys[job.id])}
