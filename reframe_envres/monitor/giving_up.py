"""End the waits that a policy's give_up names. No other code cancels a job that waits."""

import time
from collections.abc import Mapping, Sequence

from ..model.findings import Finding
from ..model.units import describe_duration
from ..policy.rules import GiveUpTime, Policy
from ..schedulers.clients import Client
from .run import FollowedJob

NEVER_STARTS, ANY = 'never_starts', 'any'  # the keys of give_up
MOST_AT_ONCE = 200  # jobs in one cancellation, so that the command ends within its time


def patience(policy: Policy, job: FollowedJob, key: str) -> GiveUpTime | None:
    """Give the time after which the policy gives up on this job, if it does."""
    if key == ANY and job.has_max_pending_time:
        return None
    # To cancel the rest of an array would leave its test with a part of its output.
    if job.wait.has_run and job.resolution.allocation.has_parts and job.wait.reason:
        return None
    return policy.settings_for(job.spec.scope).give_up.get(key)


def outcome(policy: Policy, job: FollowedJob, key: str, code: str, subject: str) -> str:
    """Tell the user what will end a wait, or how to make that happen."""
    own, anyhow = patience(policy, job, key), patience(policy, job, ANY)
    if own and key == NEVER_STARTS and policy.finding(code, subject, '').refuses:
        return f'The wait ends if that lasts for {describe(own, key)}.'
    if anyhow and policy.finding('waited-too-long', subject, '').refuses:
        return f'The wait ends after {describe(anyhow, ANY)}.'
    if own or anyhow:
        return "It is left waiting, as the policy's diagnostics keep give_up from ending the wait."
    example = '{never_starts: 10m}' if key == NEVER_STARTS else '{any: 12h}'
    return f'It is left waiting. A policy rule with give_up: {example} would end the wait.'


def describe(own: GiveUpTime, key: str) -> str:
    return f'{describe_duration(own.seconds)} (give_up.{key} in {own.rule})'


def overdue(policy: Policy, jobs: Sequence[FollowedJob]) -> dict[FollowedJob, Finding]:
    """Find the jobs that have waited for longer than give_up.any allows."""
    verdicts, now = {}, time.monotonic()
    for job in jobs:
        reason, own = job.wait.reason, patience(policy, job, ANY)
        if reason and own and now - job.wait.since >= own.seconds:
            message = (
                f'job {job.id} has waited for {describe(own, ANY)}, and is cancelled. The '
                f'scheduler says that {reason}.'
            )
            found = policy.finding('waited-too-long', job.spec.scope.test.class_name, message)
            if found.refuses:
                verdicts[job] = found
    return verdicts


def cancel(verdicts: Mapping[FollowedJob, Finding], client: Client) -> None:
    """A job that has started meanwhile runs on, and gets no verdict."""
    jobs = [job for job in verdicts if job.wait.reason and not job.ended_at][:MOST_AT_ONCE]
    if not jobs:
        return
    for job in jobs:
        job.wait.is_being_cancelled, job.wait.verdict_if_gone = True, verdicts[job]
    try:
        cancelled = client.withdraw([job.ref for job in jobs])
        for job in jobs:
            job.wait.verdict_if_gone = None
            if job.id in cancelled:
                job.wait.give_up(verdicts[job])
            else:  # nothing is tried again until a listing shows it waiting
                job.wait.status = None
    finally:
        for job in jobs:
            job.wait.is_being_cancelled = False
