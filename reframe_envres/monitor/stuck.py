"""Find the waiting jobs that cannot start, say so, and give up on them where the policy asks.

Our model of a cluster is no proof. So we give up on a job only if the scheduler's own reason
confirms what a new reading shows about the request that the scheduler holds.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..model.findings import Finding
from ..model.forecast import Diagnosis, Reason
from ..policy.rules import Policy
from ..resolve.forecast import sources_of
from ..schedulers import scheduler_named
from ..schedulers.clients import Client, ClusterError, Status
from ..schedulers.cluster import Cluster
from ..schedulers.live import LiveClusters
from . import giving_up
from .giving_up import ANY, NEVER_STARTS
from .pending import WaitingJobs, calls_for_a_reading, kind_of
from .run import FollowedJob, Stuck

# These are in seconds.
ORDINARY_WAIT = 60  # after which a job is examined, whatever its reason
# An older reading than this is never used. It can only show that nothing is wrong.
OLDEST_READING, OLDEST_WHEN_IN_DOUBT = 300, 60
# Slurm gives one job's whole request in a query, so only this many are asked for at a time.
MOST_REQUESTS = 20


class StuckJobs:
    def __init__(self, policy: Policy, clusters: LiveClusters, waiting: WaitingJobs) -> None:
        self._policy, self._clusters, self._waiting = policy, clusters, waiting
        self._requests: dict[object, Mapping[str, str]] = {}

    def is_suspect(self, job: FollowedJob) -> bool:
        """Whether it is time for `examine`."""
        wait, reason = job.wait, job.wait.reason
        if not reason or reason.is_hold or wait.examined is wait.status:
            return False
        is_long = time.monotonic() - wait.since > ORDINARY_WAIT
        return calls_for_a_reading(reason) or is_long or wait.spared_since is not None

    def examine(self, jobs: Sequence[FollowedJob], client: Client) -> None:
        groups: dict[tuple[str, str], dict[FollowedJob, Status]] = defaultdict(dict)
        for job in jobs:
            if (status := job.wait.status) and status.reason and not job.ended_at:
                kind = scheduler_named(job.spec.scheduler).cluster_kind
                groups[kind, status.cluster][job] = status
        try:
            for (kind, name), statuses in groups.items():
                self._examine(statuses, client, kind, name)
        except ClusterError:
            for job in jobs:  # the scheduler's reason is worth telling by itself
                if (reason := job.wait.reason) and job.wait.diagnosis == Diagnosis():
                    self._waiting.tell_reason(job, reason)
            raise

    def _examine(
        self, statuses: Mapping[FollowedJob, Status], client: Client, kind: str, name: str
    ) -> None:
        now, requests = time.monotonic(), self._requests_of(statuses, client)

        def read(age: float) -> tuple[Cluster, dict[FollowedJob, Diagnosis]]:
            cluster = self._clusters.read_since(now - age, kind, client, name)
            return cluster, {j: _diagnose(cluster, requests[j], statuses[j]) for j in requests}

        is_in_doubt = any(self._is_in_doubt(job, statuses[job]) for job in requests)
        cluster, found = read(OLDEST_WHEN_IN_DOUBT if is_in_doubt else OLDEST_READING)
        if any(self._needs_new_reading(job, statuses[job], found[job], now) for job in found):
            cluster, found = read(0)
        for job, diagnosis in found.items():
            self._note(job, statuses[job], diagnosis)
        if due := [job for job in found if self._verdict(job, found[job], now)][:MOST_REQUESTS]:
            self._give_up(due, cluster, client, now)

    def _requests_of(
        self, statuses: Mapping[FollowedJob, Status], client: Client
    ) -> dict[FollowedJob, Mapping[str, str]]:
        """Jobs with the same header that the listing shows alike share one query."""
        requests, room = {}, MOST_REQUESTS
        for job, status in statuses.items():
            key = _likeness(job, status)
            if not self._requests.get(key) and room:
                self._requests[key], room = client.request_of(job.ref, status), room - 1
            if key in self._requests:
                requests[job] = self._requests[key]
        return requests

    def _is_in_doubt(self, job: FollowedJob, status: Status) -> bool:
        """Where a cancellation depends on it, we follow a change of the cluster sooner."""
        if job.wait.spared_since is not None:
            return True
        is_unusual = job.wait.stuck or (status.reason and not status.reason.is_ordinary)
        return bool(is_unusual and giving_up.patience(self._policy, job, NEVER_STARTS))

    def _needs_new_reading(
        self, job: FollowedJob, status: Status, found: Diagnosis, now: float
    ) -> bool:
        """We say or do nothing about a job on the strength of an earlier reading."""
        wait, cause = job.wait, _cause(found)
        is_news = cause != _cause(wait.diagnosis) or (found.is_confirmed and not wait.stuck)
        reason = status.reason
        is_grave = reason and reason.never_clears and kind_of(reason) not in wait.told
        return bool(
            (cause and is_news) or (is_grave and not cause) or self._verdict(job, found, now)
        )

    def _note(self, job: FollowedJob, status: Status, found: Diagnosis) -> None:
        wait, cause, reason = job.wait, _cause(found), status.reason
        assert reason
        wait.examined, wait.diagnosis = status, found
        if wait.stuck and wait.stuck.cause != cause:
            wait.stuck = None
        if not wait.reason or job.ended_at:  # it has started while we read the cluster
            return
        if found.is_confirmed and not wait.stuck:
            wait.stuck = Stuck(cause, time.monotonic())
        if cause or reason.never_clears:
            self._tell(job, reason, found)
        else:
            self._waiting.tell_reason(job, reason)

    def _tell(self, job: FollowedJob, reason: Reason, found: Diagnosis) -> None:
        code, subject = _code_and_subject(job, found)
        is_for_good = found.is_confirmed and found.violation
        gives_up = is_for_good or (found.is_confirmed and self._refuses(code, subject))
        if is_for_good:
            ours = f'It cannot start on the cluster as it is now: {_words(job, found)}'
        elif found.violation:
            ours = (
                f'By our reading it cannot start on the cluster as it is now: {_words(job, found)} '
                "The scheduler's reason does not confirm that."
            )
        elif found.delay:
            ours = f'It cannot start for now: {_words(job, found)}'
        else:
            ours = 'Our reading of the cluster does not prove that it cannot start.'
        key, code = (NEVER_STARTS, code) if gives_up else (ANY, 'waited-too-long')
        outcome = giving_up.outcome(self._policy, job, key, code, subject)
        topic = (subject, key) if _cause(found) else kind_of(reason)
        job.wait.told.update([kind_of(reason)] if _cause(found) else [])
        news = f'waits, as {reason}. {ours} {outcome}'
        self._waiting.tell(job, topic, news, f'wait, as {reason}, and may be unable to start')

    def _refuses(self, code: str, subject: str) -> bool:
        return self._policy.finding(code, subject, '').refuses

    def _verdict(self, job: FollowedJob, found: Diagnosis, now: float) -> Finding | None:
        """Give the finding that ends a job's wait, if its time was up at that moment."""
        stuck, own = job.wait.stuck, giving_up.patience(self._policy, job, NEVER_STARTS)
        if not (stuck and own and found.is_confirmed and stuck.cause == _cause(found)):
            return None
        code, subject = _code_and_subject(job, found)
        if now - stuck.since < own.seconds or not self._refuses(code, subject):
            return None
        message = (
            f'job {job.id} could not start for {giving_up.describe(own, NEVER_STARTS)}, and is '
            f'cancelled: {_words(job, found)} The scheduler says that {job.wait.reason}.'
        )
        return self._policy.finding(code, subject, message)

    def _give_up(
        self, jobs: Sequence[FollowedJob], cluster: Cluster, client: Client, now: float
    ) -> None:
        """The reading took time, so the scheduler is asked again about each job."""
        statuses, verdicts = client.statuses([job.ref for job in jobs]), {}
        for job in jobs:
            self._waiting.take(job, status := statuses.get(job.id or ''))
            if status and status.reason:
                request = self._requests[_likeness(job, status)] = client.request_of(
                    job.ref, status
                )
                found = _diagnose(cluster, request, status)
                if verdict := self._verdict(job, found, now):
                    verdicts[job] = verdict
                job.wait.examined = status
        giving_up.cancel(verdicts, client)


def _likeness(job: FollowedJob, status: Status) -> object:
    naming = scheduler_named(job.spec.scheduler).naming_options
    header = (d.text for d in job.resolution.directives if d.name not in naming)
    return status.cluster, *status.request.items(), *header


def _diagnose(cluster: Cluster, request: Mapping[str, str], status: Status) -> Diagnosis:
    assert status.reason
    return cluster.diagnose(request, status.reason)


def _cause(found: Diagnosis) -> str:
    """Name what is in a job's way, without the amounts and names that may change."""
    return found.violation.subject if found.violation else 'unavailable' if found.delay else ''


def _code_and_subject(job: FollowedJob, found: Diagnosis) -> tuple[str, str]:
    if found.violation:
        return 'never-starts', found.violation.subject
    return 'nodes-unavailable', scheduler_named(job.spec.scheduler).cluster_kind


def _words(job: FollowedJob, found: Diagnosis) -> str:
    """A submit filter may have changed the job, so its header is only named beside the request."""
    if not (violation := found.violation):
        return f'{found.delay}.'
    sources = sources_of(violation, job.resolution.directives, scheduler_named(job.spec.scheduler))
    header = f' Its header has {sources}.' if sources else ''
    return f'it asks for {violation.asked}, but {violation.limit.rstrip("?")}.{header}'
