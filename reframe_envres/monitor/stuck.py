"""Find the waiting jobs that cannot start, say so, and give up on them where the policy asks.

Our model of a cluster is no proof. So we give up on a job only if the scheduler's own reason
confirms what a new reading shows about the request that the scheduler holds.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..model.findings import Finding, joined
from ..model.forecast import Diagnosis, Reason
from ..resolve.forecast import sources_of
from ..schedulers.cluster import Cluster, UnknownCluster
from ..schedulers.commands import ClusterError
from ..schedulers.status import Status
from . import giving_up
from .giving_up import ANY, NEVER_STARTS
from .link import Link
from .run import JobRun

ORDINARY_WAIT = 60  # After this many seconds a job is examined, whatever its reason.
# A reading is never used once it is this many seconds old. An earlier one can only show that all is
# well.
OLDEST_READING, OLDEST_WHEN_IN_DOUBT = 300, 60
# Slurm gives one job's whole request in a query, so only this many are asked for at a time.
MOST_REQUESTS = 20


class _Listed(NamedTuple):
    """This is a job that waits, as one listing has shown it."""

    run: JobRun
    status: Status
    reason: Reason


class StuckJobs:
    def __init__(self, link: Link) -> None:
        self._link, self._policy, self._lines = link, link.policy, link.lines
        self._requests: dict[object, Mapping[str, str]] = {}

    def is_suspect(self, run: JobRun) -> bool:
        """Tell whether it is time to examine a job."""
        wait, reason = run.wait, run.reason
        if not reason or reason.is_hold or run.examination.status is wait.status:
            return False
        is_long = self._link.clock.now() - wait.since > ORDINARY_WAIT
        return reason.calls_for_a_reading or is_long or wait.spared_since is not None

    def examine(self, runs: Sequence[JobRun]) -> None:
        by_cluster = defaultdict(list)
        for job in _waiting(runs):
            by_cluster[job.status.cluster].append(job)
        try:
            for name, jobs in by_cluster.items():
                self._examine(jobs, name)
        except ClusterError:
            for run, _, reason in _waiting(runs):  # The reason is worth telling by itself.
                if run.examination.diagnosis == Diagnosis():
                    self._lines.tell_reason(run, reason)
            raise

    def _examine(self, jobs: list[_Listed], cluster_name: str) -> None:
        now = self._link.clock.now()
        jobs = self._those_with_requests(jobs)

        def read(age: float) -> tuple[Cluster, list[tuple[_Listed, Diagnosis]]]:
            cluster = self._read(cluster_name, now - age)
            return cluster, [(job, self._diagnose(cluster, job)) for job in jobs]

        is_in_doubt = any(map(self._is_in_doubt, jobs))
        cluster, found = read(OLDEST_WHEN_IN_DOUBT if is_in_doubt else OLDEST_READING)
        if any(self._needs_new_reading(job, diagnosis, now) for job, diagnosis in found):
            cluster, found = read(0)
        for job, diagnosis in found:
            job.run.note_examination(job.status, diagnosis)
            if job.run.reason:  # Otherwise it has started while we read the cluster.
                self._tell(job, diagnosis)
        if due := [job.run for job, diagnosis in found if self._verdict(job, diagnosis, now)]:
            self._give_up(due[:MOST_REQUESTS], cluster, now)

    def _read(self, name: str, since: float) -> Cluster:
        link = self._link
        if not link.scheduler.clusters:
            return UnknownCluster('it cannot be read.')
        return link.clusters.of(link.scheduler.clusters, name).read_since(since, link.commands)

    def _those_with_requests(self, jobs: list[_Listed]) -> list[_Listed]:
        """Jobs with the same header that the listing shows alike share one query."""
        unknown = {key: job for job in jobs if not self._requests.get(key := _likeness(job))}
        for job in islice(unknown.values(), MOST_REQUESTS):
            self._ask_for_request(job)
        return [job for job in jobs if _likeness(job) in self._requests]

    def _ask_for_request(self, job: _Listed) -> None:
        self._requests[_likeness(job)] = self._link.control.request_of(job.run.ref, job.status)

    def _diagnose(self, cluster: Cluster, job: _Listed) -> Diagnosis:
        return cluster.diagnose(self._requests[_likeness(job)], job.reason)

    def _is_in_doubt(self, job: _Listed) -> bool:
        """Where a cancellation depends on it, we follow a change of the cluster sooner."""
        if job.run.wait.spared_since is not None:
            return True
        is_unusual = job.run.examination.stuck or not job.reason.is_ordinary
        return bool(is_unusual and giving_up.time_allowed(self._policy, job.run, NEVER_STARTS))

    def _needs_new_reading(self, job: _Listed, found: Diagnosis, now: float) -> bool:
        """We say or do nothing about a job on the strength of an earlier reading."""
        before = job.run.examination
        if not found.cause:
            return job.reason.never_clears and job.reason.kind not in self._lines.topics_of(job.run)
        is_news = found.cause != before.diagnosis.cause or (found.is_confirmed and not before.stuck)
        return is_news or bool(self._verdict(job, found, now))

    def _tell(self, job: _Listed, found: Diagnosis) -> None:
        run, _, reason = job
        if not found.cause and not reason.never_clears:
            self._lines.tell_reason(run, reason)
            return
        code, subject = _code_and_subject(run, found)
        gives_up = found.is_confirmed and (found.violation or self._policy.refuses(code, subject))
        key, code = (NEVER_STARTS, code) if gives_up else (ANY, 'waited-too-long')
        outlook = giving_up.outlook(self._policy, run, key, code, subject)
        if reason.text.partition(',')[0] in run.submission.cancelled_for and not found.has_nodes:
            outlook = 'ReFrame cancels a job that waits for this reason.'
        news = f'waits, because {reason}. {_our_view(run, found)} {outlook}'
        topic = (subject, key) if found.cause else reason.kind
        self._lines.tell(run, topic, news, f'wait, because {reason}, and may be unable to start')
        self._lines.topics_of(run).add(reason.kind)

    def _verdict(self, job: _Listed, found: Diagnosis, now: float) -> Finding | None:
        """Give the finding that ends a job's wait, if its time was up at that moment."""
        run, stuck = job.run, job.run.examination.stuck
        allowed = giving_up.time_allowed(self._policy, run, NEVER_STARTS)
        if not (stuck and allowed and found.is_confirmed and stuck.cause == found.cause):
            return None
        code, subject = _code_and_subject(run, found)
        if now - stuck.since < allowed.seconds or not self._policy.refuses(code, subject):
            return None
        message = (
            f'job {run.id} could not start for {giving_up.describe_time(allowed, NEVER_STARTS)}, '
            f'and is cancelled: {_words(run, found)} The scheduler says that {job.reason}.'
        )
        return self._policy.finding(code, subject, message)

    def _give_up(self, runs: Sequence[JobRun], cluster: Cluster, now: float) -> None:
        """The reading took time, so the scheduler is asked again about each job."""
        self._link.refresh(runs)
        verdicts = {}
        for job in _waiting(runs):
            self._ask_for_request(job)
            if verdict := self._verdict(job, self._diagnose(cluster, job), now):
                verdicts[job.run] = verdict
        giving_up.cancel(self._link, verdicts)


def _waiting(runs: Iterable[JobRun]) -> Iterator[_Listed]:
    for run in runs:
        if run.reason and (status := run.wait.status) and status.reason:
            yield _Listed(run, status, status.reason)


def _likeness(job: _Listed) -> object:
    naming = job.run.scheduler.syntax.naming_options
    header = (d.text for d in job.run.resolution.directives if d.name not in naming)
    return job.status.cluster, *job.status.request.items(), *header


def _code_and_subject(run: JobRun, found: Diagnosis) -> tuple[str, str]:
    if found.violation:
        return 'never-starts', found.violation.subject
    return 'nodes-unavailable', run.scheduler.cluster_kind


def _our_view(run: JobRun, found: Diagnosis) -> str:
    if found.violation and found.is_confirmed:
        return f'It cannot start on the cluster as it is now: {_words(run, found)}'
    if found.violation:
        return (
            f'As far as we can see, it cannot start on the cluster as it is now: '
            f'{_words(run, found)} '
            "The scheduler's reason does not confirm that."
        )
    if found.delay:
        return f'It cannot start for now: {_words(run, found)}'
    return "The cluster's nodes and limits do not prove that it cannot start."


def why_not_started(run: JobRun) -> str:
    """Say what we know of a job that has ended in the queue. That may be nothing."""
    found, reasons = run.examination.diagnosis, run.wait.reasons
    seen = f': {_words(run, found)}' if found.cause else '.'
    said = [f' The scheduler said that {reason}.' for _, reason in reasons[-1:]]
    return f'Its job never started{seen}{"".join(said)}' if said else ''


def _words(run: JobRun, found: Diagnosis) -> str:
    """A submit filter may have changed the job, so its header is only named beside the request."""
    if not (violation := found.violation):
        return f'{found.delay}.'
    sources = sources_of(violation, run.resolution.directives, run.scheduler.syntax)
    header = f' Its header has {joined(sources)}.' if sources else ''
    return f'it asks for {violation.asked}, but {violation.limit.rstrip("?")}.{header}'
