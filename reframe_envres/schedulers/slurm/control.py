"""Ask Slurm about submitted jobs, and cancel them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ...model.allocation import Granted
from ...model.resolution import Resolution
from ...model.resources import MEMORY, Resource
from ..commands import ClusterError, Commands, Refusal
from ..control import JobControl, JobSearch
from ..status import Accounting, Coverage, End, Ending, JobRef, KillSign, Status, Usage, View
from . import grants, kernel_peak, kills
from .commands import SlurmCommands, columns, on_cluster
from .jobs import read_accounting, read_coverage, read_steps
from .probe import SlurmProbe
from .queue import read_ends, read_owners, read_request
from .settings import submit_filters
from .values import job_of

_STEP_FIELDS = 'JobID,Nodelist,MaxRSS,TRESUsageInTot'
_PAST_FIELDS = 'JobID,NodeList,Start,End,MaxRSS,TRESUsageInTot,AllocTRES,TotalCPU,Elapsed'
_PAST_COLUMNS = ('JobArrayID', 'NodeList', 'StartTime', 'EndTime', 'tres-alloc', 'TimeUsed')
# The accounts may not yet have the end of a job's last step. We then ask again, after these pauses.
_PAUSES_FOR_ACCOUNTS = (0.5, 1, 0)
# A Slurm that samples at least every so many seconds sees all that our own samples would.
_CLOSE_SAMPLING = 3


class SlurmControl(JobControl):
    def __init__(self, commands: Commands) -> None:
        self._slurm = SlurmCommands(commands)
        self.probe, self.search = SlurmProbe(self._slurm), SlurmSearch(self._slurm)

    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        statuses: dict[str, Status] = {}
        for cluster, own in self._by_cluster(jobs):
            listing = self._slurm.listing()
            text = self._slurm.queue(own, '-O', columns(listing.fields), on=cluster)
            listed, owners = listing.statuses(text), read_owners(text)
            statuses |= {job: status._replace(cluster=cluster) for job, status in listed.items()}
            routes = (job.route for job in own if owners.get(job.id) == str(os.getuid()))
            self._slurm.own_routes.update(filter(None, routes))
        return statuses

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        ends: dict[str, End] = {}
        for cluster, own in self._by_cluster(jobs):
            ends |= read_ends(self._slurm.queue(own, '-t', 'all', '-o', '%i|%T', on=cluster))
        return ends

    def request_of(self, job: JobRef, status: Status) -> Mapping[str, str]:
        show = ('-o', 'show', 'job', status.part or job.id)
        try:
            return read_request(self._slurm.run('scontrol', *on_cluster(status.cluster), *show))
        except Refusal as refusal:
            if 'Invalid job id' not in str(refusal):
                raise
            return {}

    def _by_cluster(self, jobs: Sequence[JobRef]) -> Iterator[tuple[str, list[JobRef]]]:
        """Of several clusters sbatch takes one, and on the others that id is another job's."""
        groups = defaultdict(list)
        for job in jobs:
            groups[job.clusters or ('',)].append(job)
        for names, own in groups.items():
            if len(names) == 1 and names != ('all',):
                yield names[0], own
                continue
            if 'all' in names:
                listing = ('-n', '-P', 'show', 'cluster', 'format=Cluster')
                names = tuple(self._slurm.run('sacctmgr', *listing).split())
            for name in names:
                rows = self._slurm.queue(own, '-t', 'all', '-o', '%i|%o', on=name).splitlines()
                cells = (row.partition('|') for row in rows)
                found = {(job_of(part), os.path.dirname(script)) for part, _, script in cells}
                if there := [job for job in own if (job.id, os.path.realpath(job.folder)) in found]:
                    yield name, there

    def usage(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        parents = {job.id: job.id for job in jobs if not job.has_parts}
        if compound := [job for job in jobs if job.has_parts]:
            # sstat knows each part by an id of its own.
            parents |= {part.id: part.job for part in self._slurm.running_parts(compound)}
        if not parents:
            return {}
        options = ('-a', '-n', '-P', '--noconvert', '-o', _STEP_FIELDS, '-j', ','.join(parents))
        return read_steps(self._slurm.run('sstat', *options), parents)

    def may_be_covered(self, resolution: Resolution) -> bool:
        """A job may change how often Slurm samples it."""
        names = (d.name for d in resolution.directives)
        variables = (*dict(resolution.job.submit_variables), *self._slurm.commands.environment)
        words = ' '.join((*names, *resolution.submit_arguments, *variables))
        allocation = resolution.allocation
        return not (allocation.has_parts or allocation.clusters or 'acctg' in words.lower())

    def coverage(self, jobs: Sequence[JobRef]) -> dict[str, Coverage]:
        """sacct asks the accounting database, and not the controller."""
        settings = self._slurm.settings()
        has_accounts = settings.get('AccountingStorageType', '').endswith('slurmdbd')
        lacks_steps = re.search('no(jobs|steps)', settings.get('AccountingStorageEnforce', ''))
        if not has_accounts or lacks_steps:
            return {}
        reading = {job.id for job in jobs if kernel_peak.is_being_read(job)}
        is_close = 0 < self.probe.method().interval <= _CLOSE_SAMPLING
        covered = [job for job in jobs if is_close or job.id in reading]
        if not covered or (rows := self._slurm.accounts(covered, 'JobID,End')) is None:
            return {}
        found = read_coverage(rows)
        return {
            job.id: found.get(job.id, Coverage())._replace(reads_itself=job.id in reading)
            for job in covered
        }

    def find_kill(self, ending: Ending, resolution: Resolution) -> KillSign | None:
        return kills.find_kill(ending, resolution)

    def was_cancelled(self, job: JobRef, ending: Ending) -> bool:
        return kills.was_cancelled(job.id, ending)

    def has_refused_step(self, job: JobRef, ending: Ending) -> bool:
        return kills.has_refused_step(job, ending)

    def may_hide_kill(self, ending: Ending, resolution: Resolution) -> bool:
        known = self._slurm.known_settings
        return self._slurm.may_have_accounts and (
            known is None or kills.may_be_hidden(known, ending, resolution)
        )

    def killed_step(self, job: JobRef, ending: Ending, resolution: Resolution) -> KillSign | None:
        settings = self._slurm.settings()
        if not kills.may_be_hidden(settings, ending, resolution):
            return None
        for pause in _PAUSES_FOR_ACCOUNTS:
            rows = self._slurm.accounts([job], kills.STEP_FIELDS) or ''
            is_behind = re.search(r'^[^|]+\.\d+\|RUNNING', rows, re.MULTILINE)
            if not is_behind or self._slurm.commands.closed.wait(pause):
                break
        return kills.read_killed_step(rows, settings, resolution)

    def confirms_kill(self, job: JobRef, resource: Resource, ending: Ending) -> bool | None:
        rows = ''
        with suppress(ClusterError):
            rows = self._slurm.run(
                'squeue', '-a', '-h', '-r', '-t', 'all', '-o', '%A|%T', '-j', job.id
            )
        if resource is MEMORY or not rows:
            rows += self._slurm.accounts([job], 'JobIDRaw,State') or ''
        return kills.read_verdict(rows, job.id, resource, ending)

    def accounting(self, jobs: Sequence[JobRef]) -> dict[str, Accounting]:
        if (rows := self._slurm.accounts(jobs, _PAST_FIELDS)) is not None:
            return read_accounting(rows, self.probe.method().interval)
        # The controller remembers a job for some minutes.
        rows = self._slurm.queue(jobs, '-r', '-t', 'all', '-O', columns(_PAST_COLUMNS))
        as_sacct = re.sub(r'(\|[^|\n]*)(\|[^|\n]*)\|$', r'||\1|\2', rows, flags=re.MULTILINE)
        return read_accounting(as_sacct, 0)

    def grants(self, jobs: Sequence[JobRef]) -> dict[str, Granted]:
        """The controller knows more than the accounts, but forgets a job after some minutes."""
        listing = self._slurm.listing()
        text = self._slurm.queue(jobs, '-t', 'all', '-O', columns(listing.fields))
        known = read_owners(text)
        forgotten = [job for job in jobs if job.id not in known]
        rows = self._slurm.accounts(forgotten, grants.ACCOUNT_FIELDS) if forgotten else None
        accounted = grants.by_job(grants.read_accounted(rows or ''), listing.counts_gpus)
        return accounted | listing.grants(text)

    def submit_filter(self) -> str:
        return ', '.join(submit_filters(self._slurm.settings()))

    def cancel(self, job: JobRef) -> None:
        self._slurm.run('scancel', job.id)

    def cancel_pending(self, jobs: Sequence[JobRef]) -> set[str]:
        refusal = None
        for cluster, own in self._by_cluster(jobs):
            try:
                self._slurm.run(
                    'scancel', *on_cluster(cluster), '--state=PENDING', *(j.id for j in own)
                )
            except Refusal as error:  # scancel also fails if a job is no longer pending.
                refusal = error
        left, ends = self.statuses(jobs), self.ends(jobs)
        if refusal and any(status.reason for status in left.values()):
            raise refusal
        finished = {job_id for job_id, end in ends.items() if end.has_finished}
        return {job.id for job in jobs} - left.keys() - finished


class SlurmSearch(JobSearch):
    def __init__(self, slurm: SlurmCommands) -> None:
        self._slurm = slurm

    def view(self) -> View:
        found = re.search(r'^SlurmctldHost\[0\] += (.*)', self._slurm.read_config(), re.MULTILINE)
        host, settings = found[1].strip() if found else '', self._slurm.settings()
        name, port = settings.get('ClusterName', ''), settings.get('SlurmctldPort', '')
        is_private = 'jobs' in settings.get('PrivateData', '').lower()
        return View(f'{name} at {host}:{port}', not is_private or not os.getuid())

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        listing = self._slurm.run('squeue', '-a', '-h', '-u', user, '-o', '%i|%Z|%o')
        start, end = f'|{os.path.dirname(script)}|', f'|{script}'
        rows = re.findall(r'^(\d+)[^|]*(\|.*)', listing, re.MULTILINE)
        return [job for job, rest in rows if rest.startswith(start) or rest.endswith(end)]

    def strangers(self, jobs: Sequence[JobRef]) -> set[JobRef]:
        here = [job for job in jobs if not job.clusters]  # SlurmControl tells the others apart.
        listing = self._slurm.queue(here, '-o', '%i|%j|%Z|%o') if here else ''
        marks: dict[str, str] = defaultdict(str)
        for part, _, rest in (row.partition('|') for row in listing.splitlines()):
            marks[job_of(part)] += f'|{rest}|'

        def is_own(job: JobRef) -> bool:
            folder = os.path.realpath(job.folder)
            return any(x in marks[job.id] for x in (f'|{job.name}|', f'|{folder}|', f'|{folder}/'))

        return {job for job in here if job.id in marks and not is_own(job)}
