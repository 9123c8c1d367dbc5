"""Judge a job in the light of all runs of its case, and put it into the group for that verdict."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...history import trends, verdicts
from ...history.advice import Advice, Step
from ...history.record import FAILURES, DoubtsJson, NotPassedJson, RecordedJob
from ...history.verdicts import Verdict
from ...model.resources import MEMORY, Resource


class Group(NamedTuple):
    key: str  # The JSON and --fail-on have this word.
    name: str  # This follows a number of cases.
    verdicts: tuple[Verdict, ...] = ()  # Any of these on memory, time or CPUs puts a job here.
    is_urgent: bool = False
    wants_advice: bool = False  # If it has none, the user will ask why.


_CLOSE = (Verdict.ABOVE_LIMIT, Verdict.CLOSE_TO_LIMIT)
_TOO_MUCH = (Verdict.FAR_TOO_BIG, Verdict.FAR_TOO_LONG, Verdict.COULD_BE_LOWER)
_UNKNOWN = (Verdict.TOO_FEW_SAMPLES, Verdict.NOT_MEASURED, Verdict.SIZES_ITSELF)
# Each job is shown in the first group that it belongs to.
GROUPS = (
    KILLED := Group('killed', 'killed', (Verdict.OUT_OF_MEMORY, Verdict.OUT_OF_TIME), True, True),
    FAILED := Group('failed', 'failed', is_urgent=True),
    REFUSED := Group('refused', 'refused', is_urgent=True),
    UNFINISHED := Group('unfinished', 'unfinished', is_urgent=True),
    CHANGED := Group('changed', 'given less than asked for', is_urgent=True),
    SHRUNK := Group('shrunk', 'shrunk', is_urgent=True),
    MISSING := Group('missing', 'missing', is_urgent=True),
    SKIPPED := Group('skipped', 'skipped', is_urgent=True),
    GROWING := Group('growing', 'growing', (Verdict.GROWING,), True, True),
    Group('close', 'near or above a limit', _CLOSE, True, True),
    Group('short', 'in need of more', (Verdict.NEEDS_MORE,), True, True),
    RUNNING := Group('running', 'still running'),
    TOO_LARGE := Group('too-large', 'skipped as too large'),
    RETRIED := Group('retried', 'passed at a later attempt'),
    Group('bursting', 'above the reservation', (Verdict.ABOVE_RESERVATION,)),
    Group('wasteful', 'asking for too much', _TOO_MUCH, wants_advice=True),
    Group('idle', 'leaving CPUs idle', (Verdict.MOSTLY_IDLE,)),
    Group('unjudged', 'with unknown memory needs', _UNKNOWN),
    FINE := Group('fine', 'fine'),
)
FAIL_ON = (KILLED, FAILED, REFUSED, UNFINISHED, CHANGED, SHRUNK, MISSING, SKIPPED, GROWING)
# No later run of the same night makes up for these.
LASTING = (KILLED, FAILED, REFUSED, UNFINISHED, CHANGED, SHRUNK)
_HARMLESS = (
    Verdict.FITS,
    Verdict.FAR_TOO_BIG,
    Verdict.FAR_TOO_LONG,
    Verdict.NO_REQUEST,
    Verdict.NOT_MEASURED,
)


def verdict_on(
    resource: Resource, job: RecordedJob, advice: Advice, steps: Mapping[Resource, Step]
) -> Verdict:
    """One job may look fine or wasteful, where all runs of its case show something else."""
    verdict = verdicts.on_memory(job)[0] if resource is MEMORY else verdicts.on_time(job)
    # Advice also goes when a test fails. The job needs more only if it has nearly filled it.
    own = [
        step
        for key, step in steps.items()
        if key.counts_as is resource
        if key in advice.changes or verdicts.HEADROOM * trends.use_of(job, resource) >= step.before
    ]
    is_raised = any(step.after > step.before for step in own)
    if verdict is Verdict.ABOVE_RESERVATION and is_raised:
        return Verdict.NEEDS_MORE
    if verdict not in _HARMLESS:
        return verdict
    if resource is MEMORY and advice.collapse:
        return Verdict.SIZES_ITSELF
    if resource in advice.growing:
        return Verdict.GROWING
    if is_raised:
        return Verdict.NEEDS_MORE
    if own:
        return verdict if verdict in _TOO_MUCH else Verdict.COULD_BE_LOWER
    # Advice that stays as it is has its margin for a reason.
    is_as_advised = trends.advised(job['advised'], resource) and verdict in _TOO_MUCH
    return Verdict.FITS if is_as_advised else verdict


def as_shown(on_memory: Verdict, doubts: DoubtsJson) -> Verdict:
    """A peak that may have been missed doesn't show that the job fits."""
    return Verdict.TOO_FEW_SAMPLES if on_memory is Verdict.FITS and doubts['too_low'] else on_memory


def by_ending(ending: NotPassedJson, had_a_job: bool) -> Group:
    if ending['result'] in FAILURES:
        return REFUSED if not had_a_job and (ending['code'] or ending['is_refused']) else FAILED
    return TOO_LARGE if ending['is_intended'] else SKIPPED


def of_job(on_memory: Verdict, others: Iterable[Verdict], *known: Group | None) -> list[Group]:
    """Give the groups in which a job is counted. The first is the worst, and it is shown there.

    Only memory that was not measured keeps a job from being judged.
    """
    found = {on_memory, *(verdict for verdict in others if verdict not in _UNKNOWN)}
    first, *later = [x for x in GROUPS if x in known or found.intersection(x.verdicts)] or [FINE]
    # These tell more than the first group does, and not the same in other words.
    return [first, *(x for x in later if x in (CHANGED, SHRUNK, GROWING))]
