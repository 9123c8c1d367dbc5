"""Follow what the scheduler says about the jobs that wait, and tell the user."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from ..model.forecast import Reason
from ..model.layers import printable
from ..schedulers.clients import Status
from .run import FollowedJob

PREFIX = '[ PENDING  ]'
FIRST_SUMMARY, SUMMARY_EVERY = 60, 180  # seconds
NAMED_PER_REASON = 3
MOST_REASONS = 12  # that the record keeps of one job: the first ones, and the last
LOST = 'lost'  # the topic of the line about a job that the scheduler no longer knows


class WaitingJobs:
    def __init__(self, tell: Callable[[str], object]) -> None:
        self._tell = tell
        self._named: Counter[object] = Counter()
        self._summarised_at = -float(SUMMARY_EVERY)

    def take(self, job: FollowedJob, status: Status | None) -> None:
        """Note what a listing says about a job. None means that it did not have the job."""
        wait, now, before = job.wait, time.monotonic(), job.wait.reason
        has_been_running = wait.is_running
        wait.is_doubted = False
        if not status:
            wait.status, wait.missing_since = None, wait.missing_since or now
            return
        reason = status.reason
        wait.was_listed, wait.missing_since, wait.vain_polls = True, None, 0
        wait.has_run = wait.has_run or status.has_run or status.is_running
        wait.granted = status.granted or wait.granted
        if not wait.is_being_cancelled:
            wait.verdict_if_gone = None
        if not reason or reason.is_hold:
            wait.stuck = None
        if reason and (has_been_running or (wait.has_run and not before)):  # it was requeued
            wait.since = now
        wait.status = status
        if not reason:
            return
        wait.last_seen_at = time.time()
        if not wait.reasons or kind_of(wait.reasons[-1][1]) != kind_of(reason):
            del wait.reasons[MOST_REASONS - 1 :]
            wait.reasons.append((wait.last_seen_at, reason))
        if not calls_for_a_reading(reason):  # else it is told together with what that shows
            self.tell_reason(job, reason)

    def tell_reason(self, job: FollowedJob, reason: Reason) -> None:
        if not reason.is_ordinary:
            self.tell(job, kind_of(reason), f'waits, as {reason}', f'wait, as {reason}')

    def tell(self, job: FollowedJob, topic: object, news: str, of_many: str) -> None:
        """Say something once about a job. After a few jobs, the same topic is only counted."""
        if topic in job.wait.told:
            return
        job.wait.told.add(topic)
        self._named[topic] += 1
        if self._named[topic] <= NAMED_PER_REASON:
            self.say(f'{job.label}: job {job.id} {news}')
        elif self._named[topic] == NAMED_PER_REASON + 1:
            self.say(f'more jobs {of_many}; they are only counted')

    def say(self, text: str) -> None:
        self._tell(f'{PREFIX} {printable(text)}')

    def summarise(self, jobs: Sequence[FollowedJob]) -> None:
        now, waits = time.monotonic(), [job.wait for job in jobs]
        reasons = [reason for wait in waits if (reason := wait.reason)]
        lost = sum(LOST in wait.told and not wait.is_abandoned for wait in waits)
        ages = (now - wait.since for wait in waits if wait.reason or LOST in wait.told)
        if max(ages, default=0) < FIRST_SUMMARY or now < self._summarised_at + SUMMARY_EVERY:
            return
        self._summarised_at = now
        examples = {kind_of(reason): reason for reason in reasons}
        counts = Counter(map(kind_of, reasons)).most_common()
        parts = [f'{count} as {examples[kind]}' for kind, count in counts[:4]]
        if others := sum(count for _, count in counts[4:]):
            parts.append(f'{others} for other reasons')
        if lost:
            parts.append(f'{lost} that the scheduler no longer knows')
        if stuck := sum(bool(wait.reason and wait.stuck) for wait in waits):
            parts.append(f'{stuck} of them cannot start on the cluster as it is now (see give_up)')
        self.say(f'{len(reasons) + lost} job(s) wait: {"; ".join(parts)}')


def calls_for_a_reading(reason: Reason) -> bool:
    """Whether a job with this reason may be one that cannot start."""
    return bool(reason.never_clears or reason.limit or reason.may_need_admin)


def kind_of(reason: Reason) -> tuple[str, str]:
    """Identify a reason without the amounts and the nodes that change from one look to the next."""
    return reason.meaning, reason.limit if ' ' in reason.text else reason.text
