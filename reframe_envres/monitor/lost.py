"""Tell of a job that the scheduler no longer lists, while ReFrame still waits for it.

Slurm's accounts may keep a cancelled job as REQUEUED, and ReFrame's PBS backends wait for output
files that a job which never ran does not leave.
"""

import time
from collections.abc import Sequence

from ..policy.rules import Policy
from ..schedulers.clients import Client, End
from . import giving_up
from .giving_up import ANY, NEVER_STARTS
from .pending import LOST, WaitingJobs
from .run import FollowedJob

# Every job that ends is gone a moment before ReFrame notices, and ReFrame may be busy for long.
# So a job is lost only after ReFrame has asked about it this often, over this many seconds.
VAIN_POLLS, GRACE = 3, 15
_ALIVE = ('PENDING', 'QUEUED', 'RUNNING')  # in ReFrame's words
_FORGOTTEN = End('it has no record of how the job ended')


class LostJobs:
    def __init__(self, policy: Policy, waiting: WaitingJobs) -> None:
        self._policy, self._waiting = policy, waiting

    def needs_attention(self, job: FollowedJob) -> bool:
        wait = job.wait
        is_patient = wait.last_vain_poll_at - wait.first_vain_poll_at < GRACE
        if wait.missing_since is None or wait.vain_polls < VAIN_POLLS or is_patient:
            return False
        # A site's own backend may submit to a scheduler that our commands don't reach.
        if wait.is_abandoned or (not wait.was_listed and wait.reframe_state in _ALIVE):
            return False
        return not wait.end or bool(self._expired(job))

    def attend(self, jobs: Sequence[FollowedJob], client: Client) -> None:
        # The last listing may be old, if the later ones have failed.
        statuses = client.statuses([job.ref for job in jobs])
        gone = [job for job in jobs if job.id not in statuses]
        unknown = [job.ref for job in gone if not job.wait.end]
        ends = client.ends(unknown) if unknown else {}
        for job in jobs:
            self._waiting.take(job, statuses.get(job.id or ''))
        for job in gone:
            job.wait.end = job.wait.end or ends.get(job.id or '', _FORGOTTEN)
            outcome = giving_up.outcome(self._policy, job, NEVER_STARTS, 'never-starts', LOST)
            news = f'{_words(job, job.wait.end)} {outcome}'
            self._waiting.tell(job, LOST, news, 'are no longer known to the scheduler')
            self._give_up(job, job.wait.end)

    def _expired(self, job: FollowedJob) -> tuple[str, str] | None:
        """Give the code and the words of the key of give_up whose time is up."""
        gone_for = time.monotonic() - (job.wait.missing_since or time.monotonic())
        for key, code in ((NEVER_STARTS, 'never-starts'), (ANY, 'waited-too-long')):
            own = giving_up.patience(self._policy, job, key)
            if own and gone_for >= own.seconds and self._policy.finding(code, LOST, '').refuses:
                return code, giving_up.describe(own, key)
        return None

    def _give_up(self, job: FollowedJob, end: End) -> None:
        if not (expired := self._expired(job)):
            return
        code, after = expired
        if end.has_finished:
            self._waiting.say(f'{job.label}: job {job.id} has run, so its test is judged as usual.')
            job.wait.is_abandoned = True
        else:
            message = f'job {job.id} {_words(job, end)} The wait was ended after {after}.'
            job.wait.give_up(self._policy.finding(code, LOST, message))


def _words(job: FollowedJob, end: End) -> str:
    state = job.wait.reframe_state
    seen = f' (its state there is {state})' if state and state != 'COMPLETED' else ''
    words = (
        f"is no longer in the scheduler's queue, but ReFrame still waits for it{seen}. The "
        f'scheduler says that {end.words}.'
    )
    if job.resolution.allocation.clusters and not state:
        words += " ReFrame sees another cluster's jobs only with its slurm_multi_cluster_mode."
    return words
