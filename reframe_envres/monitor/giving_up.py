"""End the waits that a policy's give_up names. No other code cancels a job that waits."""

from collections.abc import Mapping, Sequence

from ..model.findings import Finding
from ..model.units import describe_duration
from ..policy.rules import GiveUpTime, Policy
from .link import Link
from .run import JobRun

NEVER_STARTS, ANY = 'never_starts', 'any'  # These are the keys of give_up.
MOST_AT_ONCE = 200  # One command cancels this many jobs at most, so that it ends within its time.


def time_allowed(policy: Policy, run: JobRun, key: str) -> GiveUpTime | None:
    """Give the time after which the policy gives up on this job, if it does."""
    if key == ANY and run.submission.has_max_pending_time:
        return None
    # To cancel the rest of an array would leave its test with a part of its output.
    if run.wait.has_run and run.resolution.allocation.has_parts and run.reason:
        return None
    return policy.settings_for(run.job.scope).give_up.get(key)


def outlook(policy: Policy, run: JobRun, key: str, code: str, subject: str) -> str:
    """Tell the user what will end a wait, or how to make that happen."""
    own, anyhow = time_allowed(policy, run, key), time_allowed(policy, run, ANY)
    if own and key == NEVER_STARTS and policy.refuses(code, subject):
        return f'The wait ends if that lasts for {describe_time(own, key)}.'
    if anyhow and policy.refuses('waited-too-long', subject):
        return f'The wait ends after {describe_time(anyhow, ANY)}.'
    if own or anyhow:
        return (
            "It is left waiting, because the policy's diagnostics keep give_up from ending the "
            'wait.'
        )
    example = '{never_starts: 10m}' if key == NEVER_STARTS else '{any: 12h}'
    return f'It is left waiting. A policy rule with give_up: {example} would end the wait.'


def describe_time(allowed: GiveUpTime, key: str) -> str:
    return f'{describe_duration(allowed.seconds)} (give_up.{key} in {allowed.rule})'


def overdue(link: Link, runs: Sequence[JobRun]) -> dict[JobRun, Finding]:
    """Find the jobs that have waited for longer than give_up.any allows."""
    verdicts, policy, now = {}, link.policy, link.clock.now()
    for run in runs:
        reason, allowed = run.reason, time_allowed(policy, run, ANY)
        if reason and allowed and now - run.wait.since >= allowed.seconds:
            message = (
                f'job {run.id} has waited for {describe_time(allowed, ANY)}, and is cancelled. The '
                f'scheduler says that {reason}.'
            )
            found = policy.finding('waited-too-long', run.job.scope.test.class_name, message)
            if found.refuses:
                verdicts[run] = found
    return verdicts


def cancel_overdue(link: Link, runs: Sequence[JobRun]) -> None:
    """Our last listing may be old, and a job may have run and been requeued since."""
    link.refresh(runs[:MOST_AT_ONCE])
    cancel(link, overdue(link, runs[:MOST_AT_ONCE]))


def cancel(link: Link, verdicts: Mapping[JobRun, Finding]) -> None:
    """Cancel the jobs that still wait. One that has started meanwhile runs on, with no verdict."""
    runs = [run for run, verdict in verdicts.items() if run.begin_cancelling(verdict)]
    cancelled = None
    try:
        cancelled = link.control.cancel_pending([run.ref for run in runs]) if runs else set()
    finally:
        for run in runs:
            run.end_cancelling(None if cancelled is None else run.id in cancelled)
