"""Slurm's commands. Only `sacct` and `sacctmgr` need accounting, and we do without them."""

import grp
import math
import os
import pwd
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from ...model.job import Job
from ...model.resolution import Resolution
from ...model.units import KIB, MIB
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
from .jobs import read_history, read_steps, read_verdict
from .queue import STATUS_FIELDS, job_of, read_ends, read_request, read_statuses

_STEP_FIELDS = 'JobID,Nodelist,MaxRSS,TRESUsageInTot'
_PAST_FIELDS = 'JobID,NodeList,Start,End,MaxRSS,TRESUsageInTot,AllocTRES,TotalCPU'
_PAST_COLUMNS = ('JobArrayID', 'NodeList', 'StartTime', 'EndTime', 'tres-alloc')
_EPOCH: dict[str, Any] = {'SLURM_TIME_FORMAT': '%s'}
_USUAL_INTERVAL = 30


# By these a user has Slurm's clients filter or ask.
_USERS_OWN = ('SACCT_', 'SCANCEL_', 'SINFO_', 'SQUEUE_', 'SLURM_TIME_FORMAT')
# Of the variables that srun reads, only these are not about a job or a step.
_TO_REACH_SLURM = ('SLURM_CONF', 'SLURM_CONF_SERVER', 'SLURM_JWT')
_PROBE_STEP = (
    *('--overlap', '--mem=0', '--gres=none', '--cpus-per-task=1', '--cpu-bind=none', '--mpi=none'),
    *('--ntasks-per-node=1', '--input=none', '--job-name=envres-memory'),
)
_ACCOUNTS_BACK_OFF = 300
_MOST_PARTS = 4  # that get an exact reading where no figure points to one


class _Running(NamedTuple):
    id: str
    job: str
    component: str  # of a heterogeneous job
    nodes: str


class SlurmClient(Client):
    def __init__(self, commands: Commands) -> None:
        given = commands.environment
        plain = {name: given[name] for name in given if not name.startswith(_USERS_OWN)}
        self.commands = commands.within(plain)
        self._accounts_again_at = 0.0
        self._config = cache(self._read_config)

    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        statuses: dict[str, Status] = {}
        for cluster, own in self._by_cluster(jobs):
            listed = read_statuses(self._queue(own, '-O', _columns(STATUS_FIELDS), on=cluster))
            statuses |= {job: status._replace(cluster=cluster) for job, status in listed.items()}
        return statuses

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        ends: dict[str, End] = {}
        for cluster, own in self._by_cluster(jobs):
            ends |= read_ends(self._queue(own, '-t', 'all', '-o', '%i|%T', on=cluster))
        return ends

    def request_of(self, job: JobRef, status: Status) -> Mapping[str, str]:
        show = ('-o', 'show', 'job', status.part or job.id)
        try:
            return read_request(self.commands.run('scontrol', *_on(status.cluster), *show))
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
                names = tuple(self.commands.run('sacctmgr', *listing).split())
            for name in names:
                rows = self._queue(own, '-t', 'all', '-o', '%i|%o', on=name).splitlines()
                found = {(job_of(i), os.path.dirname(script)) for i, _, script in map(_cells, rows)}
                if there := [job for job in own if (job.id, os.path.realpath(job.folder)) in found]:
                    yield name, there

    def living(self, ids: Sequence[str]) -> set[str]:
        listing = self._queue(list(map(JobRef, ids)), '-o', '%i')
        return set(re.findall(r'^\d+', listing, re.MULTILINE))

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        listing = self.commands.run('squeue', '-a', '-h', '-u', user, '-o', '%i|%Z|%o')
        folder, rows = (
            os.path.dirname(script),
            re.findall(r'^(\d+)[^|]*(\|.*)', listing, re.MULTILINE),
        )
        return [
            job
            for job, rest in rows
            if rest.startswith(f'|{folder}|') or rest.endswith(f'|{script}')
        ]

    def view(self) -> View:
        if not self._config():
            self._config.cache_clear()
            self.commands.run('scontrol', 'show', 'config')  # for its error
        name, host, port = map(
            self._setting, ('ClusterName', r'SlurmctldHost\[0\]', 'SlurmctldPort')
        )
        is_private = 'jobs' in self._setting('PrivateData').lower()
        return View(f'{name} at {host}:{port}', not is_private or not os.getuid())

    def _queue(self, jobs: Sequence[JobRef], *options: str, on: str = '') -> str:
        ids = ','.join(job.id for job in jobs)
        try:
            return self.commands.run('squeue', *_on(on), '-a', '-h', *options, '-j', ids, **_EPOCH)
        except ClusterError as error:
            if 'Invalid job id' not in str(error):
                raise
            return ''

    def _running_parts(self, jobs: Sequence[JobRef]) -> list[_Running]:
        listing = self._queue(jobs, '-t', 'R', '-o', '%A|%i|%D|%r')
        rows = re.findall(
            r'^(\d+)\|(\d+)(?:_\d+|\+(\d+))?\|(\d+)\|(?!Prolog)', listing, re.MULTILINE
        )
        return [_Running(*row) for row in rows]

    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        parents = {job.id: job.id for job in jobs if not job.has_parts}
        if compound := [job for job in jobs if job.has_parts]:
            # sstat knows each part by an id of its own.
            parents |= {part.id: part.job for part in self._running_parts(compound)}
        if not parents:
            return {}
        options = ('-a', '-n', '-P', '--noconvert', '-o', _STEP_FIELDS, '-j', ','.join(parents))
        return read_steps(self.commands.run('sstat', *options), parents)

    def gauge(self) -> AccountingMethod:
        kind, settings = self._setting('JobAcctGatherType'), self._setting('JobAcctGatherParams')
        if kind.endswith(('none', '(null)')):
            return AccountingMethod('Slurm has no JobAcctGatherType here', is_blind=True)
        frequency = re.match(r'(?:.*task=)?(\d+)', self._setting('JobAcctGatherFrequency'))
        gauge = partial(
            AccountingMethod, interval=int(frequency[1]) if frequency else _USUAL_INTERVAL
        )
        if kind.endswith('cgroup') and 'no_file_cache' not in settings.lower():
            return gauge('jobacct_gather/cgroup may count the page cache')
        if kind.endswith('linux') and 'usepss' not in settings.lower():
            return gauge('with no UsePss it counts a shared page once for each process')
        return gauge('that may take in mapped files', may_overcount=not kind)

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """In a step of our own, with one task on each node."""
        parts = self._running_parts([job])
        given = self.commands.environment
        own = (n for n in given if n in _TO_REACH_SLURM or not n.startswith(('SLURM', 'SRUN_')))
        srun = partial(self.commands.within({name: given[name] for name in own}).run, 'srun')
        script = f'{MEMORY_PROBE.read_text()}\nmeasure SLURM_JOB_ID SLURMD_NODENAME SLURM_CONF'
        sizes = []
        for part in [part for part in parts if part.id == usage.part] or parts[:_MOST_PARTS]:
            step = [f'--jobid={part.id}']
            if part.component:
                step = [f'--jobid={part.job}', f'--het-group={part.component}']
            step += [f'--nodes={part.nodes}', f'--ntasks={part.nodes}', *_PROBE_STEP]
            found = re.findall(r'^\d+$', srun(*step, '/bin/sh', '-c', script), re.MULTILINE)
            if len(found) < int(part.nodes):
                raise ClusterError('srun gave no reading for some of its nodes.')
            sizes += [int(size) * KIB for size in found]
        return max(sizes, default=None)

    def confirms_kill(self, job: JobRef, cause: str, ending: Ending) -> bool | None:
        rows = ''
        with suppress(ClusterError):
            rows = self.commands.run(
                'squeue', '-a', '-h', '-r', '-t', 'all', '-o', '%A|%T', '-j', job.id
            )
        if cause == 'memory' or not rows:
            rows += self._accounts('-o', 'JobIDRaw,State', '-j', job.id) or ''
        return read_verdict(rows, job.id, cause, ending)

    def history(self, jobs: Sequence[JobRef]) -> dict[str, History]:
        ids = ','.join(job.id for job in jobs)
        if (rows := self._accounts('--noconvert', '-o', _PAST_FIELDS, '-j', ids)) is not None:
            return read_history(rows, self.gauge().interval)
        # The controller remembers a job for some minutes.
        rows = self._queue(jobs, '-r', '-t', 'all', '-O', _columns(_PAST_COLUMNS))
        return read_history(re.sub(r'(\|[^|\n]*)\|$', r'||\1|', rows, flags=re.MULTILINE), 0)

    def _accounts(self, *options: str) -> str | None:
        """None where there are none, or they have lately given no answer."""
        if time.monotonic() >= self._accounts_again_at:
            try:
                return self.commands.run('sacct', '-n', '-P', *options, **_EPOCH)
            except ClusterError as error:
                has_none = re.search('disabled|cannot run', str(error))
                self._accounts_again_at = (
                    math.inf if has_none else time.monotonic() + _ACCOUNTS_BACK_OFF
                )
        return None

    def _setting(self, name: str) -> str:
        found = re.search(rf'^{name} += (.*)', self._config(), re.MULTILINE)
        return found[1].strip() if found else ''

    def _read_config(self) -> str:
        with suppress(ClusterError):
            return self.commands.run('scontrol', 'show', 'config')
        return ''

    def node_memory(self) -> dict[str, int]:
        listing = self.commands.run('sinfo', '-a', '-h', '-N', '-o', '%N|%m')
        sizes = re.findall(r'^(\S+)\|(\d{2,12})$', listing, re.MULTILINE)
        return {name: int(size) * MIB for name, size in sizes}

    def stop(self, job_id: str) -> None:
        self.commands.run('scancel', job_id)

    def withdraw(self, jobs: Sequence[JobRef]) -> set[str]:
        refusal = None
        for cluster, own in self._by_cluster(jobs):
            try:
                self.commands.run('scancel', *_on(cluster), '--state=PENDING', *(j.id for j in own))
            except Refusal as error:  # also if a job is no longer pending
                refusal = error
        left, ends = self.statuses(jobs), self.ends(jobs)
        if refusal and any(status.reason for status in left.values()):
            raise refusal
        finished = {job_id for job_id, end in ends.items() if end.has_finished}
        return {job.id for job in jobs} - left.keys() - finished

    def cluster(self, name: str = '') -> KnownCluster:
        from .cluster import SlurmCluster, reading  # most runs ask for none

        scontrol = ('scontrol', *_on(name))
        config, inquiry = self.commands.run(*scontrol, 'show', 'config'), Inquiry(self.commands)
        settings, (user, groups) = reading.settings_of(config), _user_and_groups()
        show, table = (*scontrol, '-a', '-o', 'show'), ('sacctmgr', '-n', '-P', 'show')
        answers = reading.Answers(
            config,
            inquiry.ask('partitions', *show, 'partition'),
            inquiry.ask('nodes', *scontrol, '--future', '-a', '-o', 'show', 'node'),
            inquiry.ask('licences', *show, 'licenses'),
            inquiry.ask('reservations', *show, 'reservation'),
        )
        if reading.has_accounts(settings):
            own = (f'cluster={settings.get("ClusterName", "")}', f'users={user}')
            qos, associations = map(','.join, (reading.QOS_FIELDS, reading.ASSOCIATION_FIELDS))
            answers = answers._replace(
                federation=inquiry.ask('federation', *scontrol, 'show', 'federation'),
                hierarchy=inquiry.ask('accounts', *show, 'assoc_mgr', 'flags=assoc,users', own[1]),
                qos=inquiry.ask('QOS', *table, 'qos', f'format={qos}'),
                associations=inquiry.ask(
                    'accounts', *table, 'assoc', *own, f'format={associations}'
                ),
            )
        facts, state = reading.read(answers, user, groups)
        gaps = inquiry.gaps
        hides_nodes = any(p.get('hides_nodes') for p in (facts['partitions'] or {}).values())
        is_partial = hides_nodes or None in (facts['nodes'], facts['partitions'], facts['accounts'])
        if not gaps and is_partial:
            gaps = ('it hides some of its nodes, partitions or accounts.',)
        return SlurmCluster(facts, state, gaps)

    def rehearse(self, job: Job, resolution: Resolution) -> str:
        given = self.commands.environment
        variables = {name: given[name] for name in given if not name.startswith('SBATCH_')}
        sbatch = self.commands.within(variables | dict(job.submit_variables))
        script = '\n'.join(['#!/bin/sh', *resolution.header, 'true', ''])
        arguments = shlex.split(' '.join(resolution.submit_arguments))
        try:
            sbatch.run('sbatch', '--test-only', *arguments, feed=script)
        except Refusal as refusal:
            if re.search('contact slurm controller|timed out', str(refusal)):
                raise
            return str(refusal).partition(': ')[2]
        return ''


def _on(cluster: str) -> list[str]:
    return [f'--clusters={cluster}'] if cluster else []


def _cells(row: str) -> tuple[str, str, str]:
    return row.partition('|')


def _columns(fields: Sequence[str]) -> str:
    return ','.join(f'{field}:|' for field in fields)


def _user_and_groups() -> tuple[str, list[str]]:
    """Those that Slurm goes by, whatever USER says."""
    try:
        user = pwd.getpwuid(os.getuid())
    except KeyError:
        raise ClusterError('your user id has no name on this host.') from None
    groups = []
    for number in {*os.getgrouplist(user.pw_name, user.pw_gid), *os.getgroups()}:
        with suppress(KeyError):
            groups.append(grp.getgrgid(number).gr_name)
    return user.pw_name, groups
