"""A job's claim on its quota, from its request until the scheduler says that it has ended."""

import math
import os
import shlex
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from reframe.core.exceptions import ConfigError
from reframe.core.logging import getlogger

from ..model.allocation import Amounts, Charge, describe_amounts
from ..model.layers import printable
from ..monitor.poller import Follower
from ..policy.pools import Quotas, exceeded, settled
from ..quota import summary
from ..quota.admission import Admission, Claim, SlotLimit
from ..quota.folder import Folder, FolderError
from ..quota.ledger import JobLocator, RunEntry, has_ended
from ..quota.lookup import JobFinder
from ..quota.shared import SharedAdmission
from ..schedulers import scheduler_named
from .jobs import TestJob
from .refusals import ResourceRequestError

FOLDER_PATIENCE = 60  # seconds, after which the jobs that wait for a failing folder fail
_FINAL_STATES = ('COMPLETED', 'FAILED', 'TIMEOUT', 'OUT_OF_MEMORY')
LONGEST_PAUSE = 30  # between two questions about a job that ReFrame is done with


@dataclass
class _Lingering:
    job: JobLocator
    since: float


class Claims:
    def __init__(
        self,
        quotas: Quotas,
        follower: Follower,
        warn: Callable[[str, str, str], None],
    ) -> None:
        self._quotas, self._follower, self._warn = quotas, follower, warn
        self._flying: set[TestJob] = set()
        self._sightings = JobFinder(follower.client)
        self._lingering: dict[Claim, _Lingering] = {}
        self._ended: set[tuple[str, str | None]] = set()  # though ReFrame has yet to notice
        self._ask_at, self._pause = 0.0, 0.0
        self._learnt: dict[object, Amounts] = {}  # what such a request has really held
        self._waits: dict[str, list[float]] = defaultdict(list)
        self.kept_by_slots: dict[tuple[str, int], set[int]] = defaultdict(set)
        self.held: set[TestJob] = set()
        self._told_dead: set[str] = set()
        self.shared = self._join(quotas.shared) if quotas.shared else None
        self.admission = self.shared or Admission(quotas)
        self._tell_of_folder()

    def _join(self, path: str) -> SharedAdmission:
        folder = Folder(path)
        try:
            shared = SharedAdmission(self._quotas, folder, self._sightings.observer())
            strays = folder.strays()
        except FolderError as error:
            folder.leave()
            raise ConfigError(f'quota-folder: {error}') from None
        if strays:
            names = ', '.join(map(repr, strays[:3]))
            message = f'{path} also holds {names}, which is ignored. Give the quota its own folder.'
            self._warn('quota-folder', 'strays', message)
        return shared

    def request(self, job: TestJob) -> None:
        assert job.resolution.charge
        share, amounts = job.resolution.charge
        learnt = self._learnt.get(_request_of(job), amounts)
        amounts = Amounts(*map(max, amounts, map(min, learnt, share.cap)))
        job.claim = Claim(Charge(share, amounts), self._gates(job), job.label)
        self.admission.request(job.claim)
        self._tell_of_folder()

    def _gates(self, job: TestJob) -> tuple[SlotLimit, ...]:
        test, slot_limits = job.test, []
        partition = test.current_partition
        if not test.local and not (job.job is test.build_job and test.build_locally):
            slot_limits.append(SlotLimit(f'max_jobs of {partition.fullname}', partition.max_jobs))
        if room := self._quotas.jobs_per_pinned_node:
            names = job.resolution.allocation.pinned_nodes
            slot_limits += [
                SlotLimit(f'the pinned node {name}', room, is_node=True) for name in names
            ]
        return tuple(slot_limits)

    def hold(self, job: TestJob) -> None:
        assert job.claim
        self.held.add(job)
        if not job.held_at:
            job.held_at, job.held_since = time.time(), time.monotonic()
            unsure = f'; {len(self._lingering)} count until the scheduler says that they have ended'
            job.held_because = self.admission.obstacle(job.claim)
            why = job.held_because + (unsure if self._lingering else '')
            getlogger().info(f'[ WAIT     ] {job.label}: {why}')

    def is_due(self, job: TestJob) -> bool:
        """Whether a held job may go, or has to fail."""
        return bool(job.claim and job.claim.admitted) or self._has_given_up

    @property
    def _has_given_up(self) -> bool:
        return bool(self.shared and self.shared.failing_for > FOLDER_PATIENCE)

    def renew(self, job: TestJob) -> None:
        """For a flexible test that has counted its nodes anew."""
        claim, charge = job.claim, job.resolution.charge
        assert claim and charge
        grown = exceeded(charge.amounts, claim.charge.amounts)
        if any(name in charge.share.bounded for name in grown):
            self.admission.release(claim)
            self.request(job)
        else:
            self.admission.recharge(claim, charge)

    def begin(self, job: TestJob) -> bool:
        """Just before its submission. False if it has to wait."""
        if self.shared and self._has_given_up:
            raise ResourceRequestError(f'quota-folder: {job.label}: {self.shared.problem}')
        assert job.claim
        if job.claim.admitted and self.shared:
            self.shared.begin(job.claim, self._whereabouts(job))
            self._tell_of_folder()
        if job.claim.admitted:
            self.held.discard(job)
        return job.claim.admitted

    def submitted(self, job: TestJob) -> None:
        self._flying.add(job)
        if self.shared and job.claim and job.id:
            self.shared.submitted(job.claim, job.id)

    def _whereabouts(self, job: TestJob) -> JobLocator:
        allocation, sightings = job.resolution.allocation, self._sightings
        # srun dies with its process, and the id of a job on another cluster is none of ours.
        scheduler = 'local' if job.job.scheduler.is_local else job.spec.scheduler
        naming = scheduler_named(scheduler).naming_options[:1]
        can_ask = self.shared and (allocation.can_query or scheduler == 'local')
        return JobLocator(
            scheduler=scheduler,
            cluster=sightings.cluster_of(scheduler) if can_ask else '',
            user=sightings.user,
            system=sightings.system,
            script=os.path.join(os.path.realpath(job.folder), job.job.script_filename),
            name=next((d.value or '' for d in job.resolution.directives if d.name in naming), ''),
            id=job.id,
            seconds=None
            if allocation.time == math.inf or allocation.has_parts
            else allocation.time,
        )

    def settle(self, job: TestJob) -> None:
        """Once a job runs, it is charged what the scheduler has given it."""
        if job.wait.granted == job.charged_for or job not in self._flying:
            return
        claim, held, job.charged_for = job.claim, job.held, job.wait.granted
        assert claim and held
        if self.shared:
            self.shared.runs(claim)
        before, (share, amounts) = claim.charge.amounts, settled(claim.charge, held)
        if amounts != before:
            self.admission.recharge(claim, Charge(share, amounts))
        if more := [name for name in exceeded(amounts, before) if name in share.bounded]:
            self._learn(job, amounts)
            if self.admission.is_overrun(share):
                self._warn('over-quota', share.name, _overrun(job, more, amounts, before))

    def _learn(self, job: TestJob, amounts: Amounts) -> None:
        """Or each of its like would exceed the quota again."""
        if self._learnt.get(_request_of(job)) == amounts:
            return
        self._learnt[_request_of(job)] = amounts
        alike = [other for other in self.held if _request_of(other) == _request_of(job)]
        alike.sort(key=lambda other: other.held_at or 0)
        for other in reversed(alike):
            assert other.claim
            self.admission.release(other.claim)
        for other in alike:
            self.request(other)

    def end(self, job: TestJob) -> None:
        """Those that this admits are submitted in their own next stage, so never after an abort."""
        if not (claim := job.claim):
            return
        self.held.discard(job)
        for other in self._flying:  # so that no room is given away that they have taken
            self.settle(other)
        self._flying.discard(job)
        if job.held_at:
            waited = job.held_for or time.monotonic() - job.held_since
            self._waits[claim.charge.share.name].append(waited)
        if self._has_surely_ended(job):
            self.admission.release(claim)
            return
        self._lingering[claim] = _Lingering(self._whereabouts(job), time.monotonic())
        if not self._pause:  # else the scheduler is failing
            self._ask()
        if claim in self._lingering:
            self.admission.leave_slot(claim)

    def _has_surely_ended(self, job: TestJob) -> bool:
        """ReFrame's word is all that there is for a scheduler that we can't ask."""
        scheduler = scheduler_named(job.spec.scheduler)
        if not job.may_be_submitted or job.wait.verdict or job.job.scheduler.is_local:
            return True
        if not job.resolution.allocation.can_query or not self._follower.client(scheduler.name):
            return True
        is_accounted = job.job.exitcode is not None and job.job.state in _FINAL_STATES
        return is_accounted or (scheduler.name, job.id) in self._ended

    def _ask(self) -> None:
        """One query also answers for the jobs that have ended at the same time."""
        started, is_answered = time.monotonic(), True
        for scheduler in {found.job['scheduler'] for found in self._lingering.values()}:
            own = [c for c, found in self._lingering.items() if found.job['scheduler'] == scheduler]
            others = [
                self._whereabouts(job)
                for job in self._flying
                if job.spec.scheduler == scheduler and job.resolution.allocation.can_query
            ]
            jobs = [*(self._lingering[claim].job for claim in own), *others]
            seen = self._sightings.of(scheduler, jobs, {job['id'] for job in jobs if job['id']})
            is_answered &= None not in seen
            for claim, sighting in zip(own, seen, strict=False):
                found = self._lingering[claim]
                if sighting and has_ended(found.job, sighting, started - found.since):
                    del self._lingering[claim]
                    self.admission.release(claim)
            for job, sighting in zip(others, seen[len(own) :], strict=True):
                if sighting and has_ended(job, sighting, 0):
                    self._ended.add((scheduler, job['id']))
        self._pause = 0 if is_answered else min(max(1, 2 * self._pause), LONGEST_PAUSE)
        youngest = min((started - found.since for found in self._lingering.values()), default=0)
        self._ask_at = time.monotonic() + max(self._pause, min(1 + youngest / 4, LONGEST_PAUSE))

    def look(self) -> None:
        """At what has changed without ReFrame. It costs nothing until there is cause."""
        if self._lingering and time.monotonic() >= self._ask_at:
            self._ask()
        if self.shared:
            self.shared.look()
            self._tell_of_folder()

    def close(self) -> None:
        if self.shared:
            self.shared.close()

    def summary(self) -> list[str]:
        title = f', with the runs that share {self._quotas.shared}' if self.shared else ''
        lines = summary.table(self.admission.accounts.values(), self._waits)
        lines += (
            f'{name} allows {slots} job(s) at once (max_jobs), which kept {len(tests)} back while '
            'the quota had room. Raise that to use the whole quota.'
            for (name, slots), tests in self.kept_by_slots.items()
        )
        return ['', f'Quotas of reframe-envres{title}:', *lines, '']

    def _tell_of_folder(self) -> None:
        if not self.shared:
            return
        if problem := self.shared.problem:
            self._warn('quota-folder', 'use', f'{problem} No job is submitted meanwhile.')
        for name in self.shared.dead_runs.keys() - self._told_dead if self.held else ():
            self._told_dead.add(name)
            getlogger().info(
                f'[ WAIT     ] {_dead_run(name, self.shared.dead_runs[name], self._quotas)}'
            )
        for difference in self.shared.disagreements:
            message = f'the policy differs from that of {difference}. The lower amounts hold.'
            self._warn('quotas-disagree', 'quotas', message)


def _dead_run(name: str, run: RunEntry, quotas: Quotas) -> str:
    ids = [job['id'] or 'with no id' for entry in run['claims'].values() if (job := entry['job'])]
    shown = ', '.join(ids[:5]) + (', ...' if ids[5:] else '')
    return printable(
        f'the run {name} of {run["user"]} on {run["host"]} is dead, and its {len(ids)} job(s) '
        f'({shown}) count against the quota until they end. Cancel them, or run: '
        f'reframe-envres quota {shlex.quote(quotas.shared or "")} --release {name}'
    )


def _request_of(job: TestJob) -> object:
    allocation = job.resolution.allocation
    return job.spec.scope.partition, allocation.least, allocation.most


def _overrun(job: TestJob, names: list[str], held: Amounts, charged: Amounts) -> str:
    got, due = (describe_amounts((n, getattr(a, n)) for n in names) for a in (held, charged))
    return (
        f'{job.label}: the scheduler gave it {got}, where it was charged {due}, so the quota is '
        'exceeded, and no more is admitted until it fits. With cluster: live in a rule of the '
        'policy, that is known beforehand.'
    )
