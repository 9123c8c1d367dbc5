"""Say why jobs wait, and cancel one that two witnesses show can never start."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from ..model.cluster import NodeSize, Outlook, Reason
from ..model.diagnostics import Diagnostic, Findings
from ..model.layers import Line
from ..model.resolution import Directive
from ..policy.rules import Policy
from ..resolve.outlook import describe
from ..schedulers import scheduler_named
from ..schedulers.clients import Client, Status
from ..schedulers.live import LiveClusters
from .job import FollowedJob

PREFIX = '[ PENDING  ]'
# In seconds.
FIRST_SUMMARY, SUMMARY_EVERY = 60, 180
ORDINARY_WAIT = 60  # after which a job is looked into, whatever its reason
PATIENCE = 10  # for the second witness
FRESH = 300  # a reading of the cluster on which a job may be cancelled
NAMED_PER_REASON = 3
MOST_REASONS = 12  # that the record keeps of one job: the first ones, and the last


class WaitingJobs:
    def __init__(
        self,
        policy: Policy,
        clusters: LiveClusters,
        tell: Callable[[str], object],
        on_cancel: Callable[[FollowedJob], None],
    ) -> None:
        self._policy, self._clusters = policy, clusters
        self._tell, self._on_cancel = tell, on_cancel
        self._named: Counter[tuple[str, str]] = Counter()
        self._summarised_at = -float(SUMMARY_EVERY)

    def take(self, job: FollowedJob, status: Status) -> None:
        wait, reason = job.wait, status.reason
        wait.status, wait.has_run = status, wait.has_run or status.has_run or not reason
        wait.was_held = wait.was_held or bool(reason and reason.is_hold)
        wait.granted = status.granted or wait.granted
        if reason:
            wait.last_seen_at = time.time()
            if not wait.reasons or _key(wait.reasons[-1][1]) != _key(reason):
                del wait.reasons[MOST_REASONS - 1 :]
                wait.reasons.append((wait.last_seen_at, reason))
        if not reason or reason.is_ordinary or (key := _key(reason)) in wait.told:
            return
        wait.told.add(key)
        self._named[key] += 1
        if self._named[key] <= NAMED_PER_REASON:
            self._tell(f'{PREFIX} {job.label}: job {job.id} waits, as {_words(reason)}')
        elif self._named[key] == NAMED_PER_REASON + 1:
            self._tell(f'{PREFIX} more jobs wait, as {_words(reason)}; they are only counted')

    def summarise(self, jobs: Sequence[FollowedJob]) -> None:
        now = time.monotonic()
        reasons = [job.wait.reason for job in jobs if job.wait.reason]
        longest = max((now - job.wait.since for job in jobs if job.wait.reason), default=0)
        if longest < FIRST_SUMMARY or now < self._summarised_at + SUMMARY_EVERY:
            return
        self._summarised_at = now
        examples = {_key(reason): reason for reason in reasons}
        counts = Counter(map(_key, reasons)).most_common()
        parts = [f'{count} as {_words(examples[key])}' for key, count in counts[:4]]
        rest = f'; {sum(count for _, count in counts[4:])} for other reasons' if counts[4:] else ''
        self._tell(f'{PREFIX} {len(reasons)} job(s) wait: {"; ".join(parts)}{rest}')

    def is_suspect(self, job: FollowedJob) -> bool:
        """Whether it is time for `judge`."""
        wait, reason = job.wait, job.wait.reason
        if not reason or reason.is_hold or wait.has_run or wait.verdict:
            return False
        is_long = time.monotonic() - wait.since > ORDINARY_WAIT
        is_new = wait.judged is not wait.status
        return is_new and bool(reason.never_clears or reason.topic or is_long)

    def judge(self, jobs: Sequence[FollowedJob], client: Client) -> None:
        for job in jobs:
            status = job.wait.status
            if status and status.reason and not job.ended_at:
                self._judge(job, status, status.reason, client)
                job.wait.judged = status

    def _judge(self, job: FollowedJob, status: Status, reason: Reason, client: Client) -> None:
        scheduler, wait = scheduler_named(job.spec.scheduler), job.wait
        directives = _as_queued(job.resolution.directives, status)

        def read(**age: float) -> Outlook:
            if not scheduler.cluster_kind:
                return Outlook()
            cluster = self._clusters.read(scheduler.cluster_kind, client, **age)
            return cluster.outlook(directives, job.spec._replace(is_queued=True), NodeSize())

        outlook = read()
        if any(map(reason.bears_out, outlook.obstacles)):
            outlook = read(max_age=FRESH)
        borne_out = [obstacle for obstacle in outlook.obstacles if reason.bears_out(obstacle)]
        obstacle = borne_out[0] if borne_out else outlook.proof
        said = f'The scheduler says that {_words(reason)}.'
        ours = describe(obstacle, directives, scheduler) if obstacle else ''
        subject = obstacle.subject if obstacle else reason.meaning
        if borne_out:
            message = f'job {job.id} can never start: {ours} {said}'
            found = self._policy.diagnostic('never-starts', subject, message)
            if found.refuses and not wait.was_held:  # someone is seeing to that one
                self._cancel(job, found._replace(message=f'{message} It is cancelled.'), client)
            else:
                self._doubt(job, subject, message)
        elif not obstacle and (not reason.never_clears or outlook.delay):
            wait.suspected_at = None
        elif time.monotonic() - (wait.suspected_at or time.monotonic()) >= PATIENCE:
            lacking = f'{ours} But the scheduler says only that {_words(reason)}.'
            if not obstacle:
                lacking = f'{_words(reason)}. Our own reading of the cluster does not prove it.'
            self._doubt(job, subject, f'job {job.id} may never start: {lacking}')
        else:
            wait.suspected_at = wait.suspected_at or time.monotonic()

    def _cancel(self, job: FollowedJob, verdict: Diagnostic, client: Client) -> None:
        assert job.id
        with job.wait.cancelling:
            client.withdraw(job.id)
            job.wait.verdict = verdict
            self._on_cancel(job)

    def _doubt(self, job: FollowedJob, subject: str, message: str) -> None:
        if job.wait.is_doubted:
            return
        findings = Findings(self._policy.levels)
        findings.warn('never-starts', subject, f'{message} It is left waiting.')
        job.wait.is_doubted = True
        job.wait.doubts += findings


def _key(reason: Reason) -> tuple[str, str]:
    """Less the amounts and the nodes that change from one look to the next."""
    return reason.meaning, reason.topic if ' ' in reason.text else reason.text


def _words(reason: Reason) -> str:
    text = ''.join(filter(str.isprintable, reason.text[:200]))
    return f'{reason.meaning} ({text})'


def _as_queued(directives: Sequence[Directive], status: Status) -> list[Directive]:
    """A site's filter or an admin may have changed the job."""
    ours: dict[str, tuple[Line, ...]] = {d.name: d.sources for d in directives}
    return [
        *(directive for directive in directives if directive.name not in status.options),
        *(
            Directive(name, value, value, ours.get(name, ()), on_command_line=True)
            for name, value in status.options.items()
        ),
    ]
