"""Count each job of this run in its quota, until the scheduler says that it has ended."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ..model.allocation import Charge, Granted, Share
from ..model.job import LOCAL
from ..model.resources import Amounts, describe_amounts
from ..monitor.following import Monitor
from ..monitor.link import named_ref
from ..monitor.pacing import Pace
from ..monitor.poller import LONGEST_CONFIRMING_PAUSE
from ..monitor.run import JobRun, State
from ..policy.pools import Quotas, exceeded, settled
from ..schedulers import scheduler_named
from . import summary
from .admission import Admission, Claim, SlotLimit
from .ledger import JobLocator, has_ended
from .lookup import JobFinder
from .shared import SharedAdmission


class Notify(NamedTuple):
    """These are the two ways of telling the user. `warn` takes a code, a subject and a message."""

    show: Callable[[str], object]
    warn: Callable[[str, str, str], object]


@dataclass
class _Entry:
    claim: Claim
    slots: SlotLimit | None  # This is its partition's max_jobs.
    charged_for: Granted | None = None
    unconfirmed_since: float | None = None


class Claims:
    """Only ReFrame's thread calls the methods. The scheduler is asked through the monitor."""

    def __init__(self, quotas: Quotas, monitor: Monitor, notify: Notify) -> None:
        self.quotas, self._monitor, self._notify = quotas, monitor, notify
        self._finder = JobFinder(lambda name: monitor.control(scheduler_named(name)))
        self._searching = Pace(monitor.clock)
        self._entries: dict[JobRun, _Entry] = {}
        self._submitted: set[JobRun] = set()
        self._unconfirmed: set[JobRun] = set()
        self._learnt: dict[object, Amounts] = {}  # Jobs with such a request have really held this.
        self._waits: dict[str, list[float]] = defaultdict(list)
        self._kept_by_slots: dict[tuple[str, int], set[object]] = defaultdict(set)
        self.admission = self._open_admission()

    def _open_admission(self) -> Admission | SharedAdmission:
        return Admission(self.quotas)

    def request(self, run: JobRun, slots: SlotLimit | None) -> None:
        assert run.resolution.charge
        share, amounts = run.resolution.charge
        learnt = self._learnt.get(_request_of(run), amounts)
        amounts = Amounts(*map(max, amounts, map(min, learnt, share.cap)))
        limits = [slots] if slots else []
        if room := self.quotas.jobs_per_pinned_node:
            names = run.resolution.allocation.pinned_nodes
            limits += [SlotLimit(f'the pinned node {name}', room, is_node=True) for name in names]
        claim = Claim(Charge(share, amounts), tuple(limits), run.label)
        claim.goes_first = run.submission.is_second_attempt
        self._entries[run] = _Entry(claim, slots)
        self.admission.request(claim)

    def is_due(self, run: JobRun) -> bool:
        """Tell whether a held job has to go on now."""
        return self._entries[run].claim.admitted

    @property
    def is_waiting(self) -> bool:
        """Tell whether a job is held, or whether another run may wait for a job's room."""
        return bool(self._monitor.held or self._unconfirmed)

    def due_jobs(self) -> set[JobRun]:
        return set(filter(self.is_due, self._monitor.held))

    def renew(self, run: JobRun) -> None:
        """Take the new size of a flexible test that has counted its nodes again."""
        entry, charge = self._entries[run], run.resolution.charge
        assert charge
        grown = exceeded(charge.amounts, entry.claim.charge.amounts)
        if any(name in charge.share.bounded for name in grown):
            self.admission.release(entry.claim)
            self.request(run, entry.slots)
        else:
            self.admission.recharge(entry.claim, charge)

    def begin(self, run: JobRun) -> bool:
        """Return True if the job may be submitted now. Otherwise it is held."""
        claim = self._entries[run].claim
        if claim.admitted:
            return True
        because = run.hold.because if run.hold else self.admission.obstacle(claim)
        if not run.hold:
            unsure = len(self._unconfirmed)
            more = (
                f'; {unsure} count until the scheduler says that they have ended' if unsure else ''
            )
            self._notify.show(f'[ WAIT     ] {run.label}: {because}{more}')
        self._monitor.hold(run, because)
        return False

    def withdraw(self, run: JobRun) -> None:
        """Give back the room of a job that the scheduler has refused. It may `request` again."""
        self.admission.release(self._entries.pop(run).claim)

    def note_submission(self, run: JobRun) -> None:
        self._submitted.add(run)

    def settle(self, run: JobRun) -> None:
        """Once a job runs, count it as what the scheduler has given it."""
        entry, size = self._entries.get(run), run.real_size
        if not entry or not size or run not in self._submitted or run.granted == entry.charged_for:
            return
        entry.charged_for = run.granted
        self._note_start(entry.claim)
        before, (share, amounts) = entry.claim.charge.amounts, settled(entry.claim.charge, size)
        if amounts != before:
            self.admission.recharge(entry.claim, Charge(share, amounts))
        if more := [name for name in exceeded(amounts, before) if name in share.bounded]:
            self._learn(run, amounts)
            if self.admission.is_overrun(share):
                self._notify.warn('over-quota', share.name, _overrun(run, more, amounts, before))

    def _note_start(self, claim: Claim) -> None:
        """A shared quota has to know when a job's time limit begins."""

    def _learn(self, run: JobRun, amounts: Amounts) -> None:
        """Count the held jobs that have the same request at the size that this one really got.

        Otherwise each of them would overrun the quota in turn.
        """
        request = _request_of(run)
        if self._learnt.get(request) == amounts:
            return
        self._learnt[request] = amounts
        alike = [other for other in self._entries if other in self._monitor.held]
        alike = [other for other in alike if _request_of(other) == request]
        for other in reversed(alike):
            self.admission.release(self._entries[other].claim)
        for other in alike:
            self.request(other, self._entries[other].slots)

    def end(self, run: JobRun) -> None:
        """Give back the room of a job that ReFrame is done with, once its end is certain.

        The jobs that this admits are submitted in their own next stage, so never after an abort.
        """
        if not (entry := self._entries.get(run)):
            return
        for other in self._submitted:  # No room must be given away that these have taken.
            self.settle(other)
        self._submitted.discard(run)
        if run.hold and run.hold.is_for_quota:
            self._waits[entry.claim.charge.share.name].append(run.hold.seconds)
        if run.state is State.ENDED:
            self.admission.release(self._entries.pop(run).claim)
        else:
            entry.unconfirmed_since = self._monitor.clock.now()
            self._unconfirmed.add(run)
            self.admission.leave_slot(entry.claim)
        self.look()

    def look(self) -> None:
        """Take in what has changed without ReFrame. This costs nothing until there is cause."""
        if unknown := [
            run for run in self._unconfirmed if not run.id and run.state is not State.ENDED
        ]:
            known = {run.id for run in self._entries if run.id}
            since = {run: self._entries[run].unconfirmed_since or 0 for run in unknown}
            self._monitor.ask(self._searching, partial(self._search, since, known))
        for run in [run for run in self._unconfirmed if run.state is State.ENDED]:
            self._unconfirmed.remove(run)
            self.admission.release(self._entries.pop(run).claim)

    def _search(self, since: Mapping[JobRun, float], known: set[str]) -> None:
        """Look for the jobs whose submission has timed out. It may have worked all the same."""
        now = self._monitor.clock.now()
        for run, moment in since.items():
            job = self._locator(run)
            (found,) = self._finder.of(job['scheduler'], [job], known)
            if found and has_ended(job, found, now - moment):
                run.confirm_end()
        self._searching.rest(min(1 + (now - max(since.values())) / 4, LONGEST_CONFIRMING_PAUSE))

    def _locator(self, run: JobRun, cluster: str = '') -> JobLocator:
        allocation = run.resolution.allocation
        has_one_limit = allocation.time != math.inf and not allocation.has_parts
        return JobLocator(
            # An allocation of srun ends with its process.
            scheduler=LOCAL if run.submission.is_process else run.scheduler.name,
            cluster=cluster,
            user=self._finder.user,
            system=self._finder.system,
            script=os.path.join(os.path.realpath(run.submission.folder), run.submission.script),
            name=named_ref(run).name,
            id=run.id,
            seconds=allocation.time if has_one_limit else None,
        )

    def has_room_for_another(self, share: Share) -> bool:
        """Tell whether one more job like those that are queued or running would fit."""
        accounts = self.admission.accounts
        used = accounts[share].in_use
        if not used.jobs:
            used = max((account.in_use for account in accounts.values()), key=lambda a: a.jobs)
        return not used.jobs or not self.admission.lack(share, used.times(1 / used.jobs))

    def lacks_only_a_slot(self, run: JobRun) -> bool:
        claim = self._entries[run].claim
        return bool(claim.slot_limits) and not self.admission.lack(*claim.charge)

    def is_owed_a_turn(self, share: Share) -> bool:
        """Tell whether a pool needs a job in line, though no slot is free.

        With the quota full too, the pool whose tests come first would otherwise keep it all.
        """
        accounts = self.admission.accounts
        if not share.deserved or accounts[share].dominant_share >= 1:
            return False
        is_lent = any(account.dominant_share > 1 for account in accounts.values())
        waiting = (self._entries[run].claim.charge.share for run in self._monitor.held)
        return is_lent and share not in waiting

    def note_kept_by_slots(self, partition: str, slots: int, case: object) -> None:
        self._kept_by_slots[partition, slots].add(case)

    def close(self) -> None:
        self.look()

    def summary(self) -> list[str]:
        title = f', with the runs that share {self.quotas.shared}' if self.quotas.shared else ''
        lines = summary.table(self.admission.accounts.values(), self._waits)
        lines += (
            f'{name} allows {slots} job(s) at once (max_jobs), which kept {len(cases)} back while '
            'the quota had room. Raise that to use the whole quota.'
            for (name, slots), cases in self._kept_by_slots.items()
        )
        return ['', f'Quotas of reframe-envres{title}:', *lines, '']


def _request_of(run: JobRun) -> object:
    allocation = run.resolution.allocation
    return run.job.scope.partition, allocation.least, allocation.most


def _overrun(run: JobRun, names: list[str], held: Amounts, charged: Amounts) -> str:
    got, due = (describe_amounts((n, getattr(a, n)) for n in names) for a in (held, charged))
    return (
        f'{run.label}: the scheduler gave it {got}, where it counted as {due}, so the quota is '
        'exceeded, and no more is admitted until it fits. With cluster: live in a rule of the '
        'policy, that is known beforehand.'
    )
