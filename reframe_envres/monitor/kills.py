"""Find out whether a job was killed for its memory or its time, or missed its deadline.

A kill needs the scheduler's word. A job's output only tells us to ask for that.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..model.advice import ADVISED_KEYS
from ..model.codes import Level
from ..model.findings import Finding, Findings, joined
from ..model.resolution import Enforcer, MemoryLimits
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.units import describe_duration, describe_size
from ..policy.rules import Policy
from ..schedulers.control import JobControl
from ..schedulers.status import Ending, KillSign
from .run import Cause, JobRun


class Explanation(NamedTuple):
    """What the job's test has to learn about the job's end."""

    kill: Finding | None = None
    mishap: Finding | None = None  # This may explain a failure of the test, but doesn't cause one.
    doubt: Finding | None = None  # The job may have been killed, but the scheduler can't tell.
    lacked: Resource | None = None  # A retry should get more of this.


def plain_cause(run: JobRun, ending: Ending, control: JobControl | None) -> Cause:
    """Give what can be told without asking the scheduler."""
    as_granted = run.resolution._replace(memory=run.memory)
    sign = control.find_kill(ending, as_granted) if control else None
    if (memory := run.memory_monitor) and memory.has_stopped(ending):
        return Cause(KillSign(MEMORY, True), is_confirmed=True, stopped_at=memory.stopped_at)
    if run.submission.is_process and ending.state == 'TIMEOUT':
        sign = KillSign(TIME, is_certain=True)
    return Cause(
        sign,
        is_confirmed=bool(sign and sign.is_certain),
        has_missed_deadline=not sign and 'DEADLINE' in ending.state,
        is_cancelled=bool(control and control.was_cancelled(run.ref, ending)),
        has_refused_step=bool(control and control.has_refused_step(run.ref, ending)),
    )


def needs_a_query(run: JobRun, cause: Cause, ending: Ending, control: JobControl) -> bool:
    if _may_have_killed_step(run, cause, ending, control):
        return True
    if cause.sign:
        return not cause.is_confirmed and run.resolution.allocation.can_query
    return _may_have_missed_deadline(run, cause, ending)


def _may_have_killed_step(run: JobRun, cause: Cause, ending: Ending, control: JobControl) -> bool:
    is_known = cause.stopped_at or (cause.sign and cause.sign.resource is TIME)
    can_ask = run.resolution.allocation.can_query
    return can_ask and not is_known and control.may_hide_kill(ending, run.resolution)


def _may_have_missed_deadline(run: JobRun, cause: Cause, ending: Ending) -> bool:
    """ReFrame's squeue backend knows no final state, and a job that is removed leaves no output."""
    return bool(_deadline_of(run)) and not cause.has_missed_deadline and ending.exit_code is None


def ask_for_cause(run: JobRun, cause: Cause, ending: Ending, control: JobControl) -> None:
    try:
        is_worth_asking = _may_have_killed_step(run, cause, ending, control)
        if is_worth_asking and (sign := control.killed_step(run.ref, ending, run.resolution)):
            if seen := cause.sign:
                sign = sign._replace(used=seen.used, has_other_failure=seen.has_other_failure)
            cause = cause._replace(sign=sign, is_confirmed=True)
        elif cause.sign and not cause.is_confirmed:
            is_confirmed = control.confirms_kill(run.ref, cause.sign.resource, ending)
            # A scheduler that keeps no accounts has only its message. That will do for a second
            # attempt, as it names this job, or else the very limit that we have given it.
            if is_confirmed is None and not cause.sign.names_other_limit:
                is_confirmed = bool(_lacked(run, cause._replace(is_confirmed=True))) or None
            cause = cause._replace(is_confirmed=is_confirmed)
        elif not cause.sign and _may_have_missed_deadline(run, cause, ending):
            end = control.ends([run.ref]).get(run.id or '')
            cause = cause._replace(has_missed_deadline=bool(end and end.has_missed_deadline))
    finally:
        run.note_cause(cause)


def explain_end(run: JobRun, policy: Policy, blame: Callable[[Resource], str]) -> Explanation:
    """`blame` gives a sentence that names the override by which a job had too little, if any."""
    cause, test = run.cause or Cause(), run.job.scope.test.class_name
    if cause.has_missed_deadline:
        return Explanation(mishap=policy.finding('deadline-missed', test, _missed_deadline(run)))
    if not cause.sign or cause.is_confirmed is False:
        return Explanation()
    lacked, findings = cause.sign.resource, Findings(policy.levels)
    code = f'out-of-{lacked}'
    if step := cause.sign.step_limit:
        what = f'a step of job {run.id} ran out of memory at {step}. Give that step more.'
        return Explanation(mishap=findings.warn(code, test, what) if cause.is_confirmed else None)
    advice = run.resolution.advice
    is_advised = advice and any(advice.changes(x) for x in ADVISED_KEYS if x.counts_as is lacked)
    override = '' if is_advised else blame(lacked)
    if not cause.is_confirmed:
        message = (
            f'the output of job {run.id} says that it ran out of {lacked}, but the scheduler does '
            f'not confirm that, so its sanity check decides.{override}'
        )
        # It needs no proof to give a test its own request back.
        return Explanation(
            doubt=findings.warn(code, test, message), lacked=lacked if override else None
        )
    what, by_policy = _memory_kill(run, policy) if lacked is MEMORY else _time_kill(run)
    fix = f"Ask for more {lacked}, or set the policy's grow_on_retry and use --max-retries."
    if lacked is MEMORY and run.resolution.memory.takes_all:
        fix = "It asked for all of a node's memory. If the node has more, ask the administrators."
    if override:
        fix = 'Raise or remove that rule. With --max-retries, a retry gets what its test asks for.'
    if advice and is_advised:
        fix = f'That is the advice of {advice.rule}.'
    cut = next((x for x in run.shortfalls if x.subject == lacked and not cause.stopped_at), None)
    if cut:  # To ask for more would not help, and the limit was not the policy's.
        fix = f"The job {cut}. Ask the cluster's administrators why."
        return Explanation(policy.finding(code, test, f'{what} {fix}', Level.WARNING))
    # Some tests provoke a kill at their own request, so there the test decides.
    usual = Level.ERROR if by_policy else Level.WARNING
    return Explanation(policy.finding(code, test, f'{what}{override} {fix}', usual), lacked=lacked)


def lacked_through_us(run: JobRun) -> Resource | None:
    """Give the resource for whose lack the job has died, if we have given it less than it asked.

    Either advice has lowered the very limit that has killed it, or it was killed below its max.
    """
    return _lacked(run, run.cause) if run.cause else None


def _lacked(run: JobRun, cause: Cause) -> Resource | None:
    advice, sign = run.resolution.advice, cause.sign
    if cause.is_cancelled or (sign and sign.has_other_failure):
        return None
    if not cause.stopped_at and _was_cut(run, sign.resource if sign else MEMORY):
        return None
    if _is_below_max(run, cause):
        return MEMORY
    if not advice:
        return None
    is_at_jobs_limit = sign and (sign.may_be_jobs_limit or not sign.step_limit)
    lacked = sign.resource if sign and cause.is_confirmed and is_at_jobs_limit else None
    if lacked is TIME and advice.lowers(TIME):
        return TIME
    if cause.stopped_at and HARD_MEMORY in advice.own:  # The watchdog goes by the max alone.
        return MEMORY if advice.lowers(HARD_MEMORY) else None
    is_lowered = advice.lowers(MEMORY) or advice.lowers(HARD_MEMORY)
    return MEMORY if is_lowered and (lacked is MEMORY or cause.has_refused_step) else None


def _was_cut(run: JobRun, resource: Resource) -> bool:
    """Tell whether the job has had less than we asked for. Its kill is then none of our doing."""
    if resource is TIME:
        return (run.time_limit or 0) < (run.resolution.allocation.time or 0)
    return (run.memory.size or 0) < (run.memory_by_header.size or 0)


def was_killed_below_max(run: JobRun) -> bool:
    """Tell whether the scheduler has killed a job that memory_oversubscription lets use more."""
    return bool(run.cause and _is_below_max(run, run.cause))


def _is_below_max(run: JobRun, cause: Cause) -> bool:
    memory = run.memory
    if cause.killed_for is not MEMORY or cause.stopped_at or run.job.is_local:
        return False
    if _was_cut(run, MEMORY):
        return False
    return memory.enforced_by is Enforcer.WATCHDOG and 0 < (memory.size or 0) < (memory.hard or 0)


def _deadline_of(run: JobRun) -> str:
    name = run.scheduler.syntax.deadline_option
    return joined(line for d in run.resolution.directives if d.name == name for line in d.sources)


def _missed_deadline(run: JobRun) -> str:
    source = f', from {deadline}' if (deadline := _deadline_of(run)) else ''
    return (
        f'the scheduler removed job {run.id}, because it could no longer end before its deadline'
        f'{source}. Give it a later deadline, or a shorter time limit.'
    )


def _memory_kill(run: JobRun, policy: Policy) -> tuple[str, bool]:
    """Describe the kill, and tell whether the limit was the policy's."""
    memory = run.memory
    if used := run.cause and run.cause.stopped_at:
        return (
            f'the watchdog stopped job {run.id} at {describe_size(used)} of memory per node, '
            f'above its hard limit of {describe_size(memory.hard or 0)}.'
        ), True
    what = f'the scheduler killed job {run.id}, which ran out of memory at {_limit(memory)}.'
    return what, memory.by_policy and policy.settings_for(run.job.scope).manages_memory


def _time_kill(run: JobRun) -> tuple[str, bool]:
    """Describe the kill, and tell whether the limit was the policy's."""
    seconds, limit = run.time_limit, "the scheduler's default time limit"
    if seconds is not None:
        limit = f'its time limit of {describe_duration(seconds)}'
    if deadline := _deadline_of(run):
        limit = f'its deadline, from {deadline}' + ('' if seconds is None else f', or at {limit}')
    return (
        f'job {run.id} ran out of time, and was killed at {limit}.',
        run.resolution.time_by_policy,
    )


def _limit(memory: MemoryLimits) -> str:
    if memory.size is None:
        return "the scheduler's default limit"
    if memory.most and memory.enforced_by is not Enforcer.WATCHDOG:
        return f'its limit of {describe_size(memory.size)} or more per node'
    if memory.hard in (None, memory.size):
        return f'its limit of {describe_size(memory.size)} per node'
    size, hard = describe_size(memory.size), describe_size(memory.hard or 0)
    if memory.enforced_by is Enforcer.WATCHDOG:
        return f'its reservation of {size} per node, in spite of memory_oversubscription'
    return f'its reservation of {size} or its hard limit of {hard} per node'
