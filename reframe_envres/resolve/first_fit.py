"""List the alternatives of first_fit, judge each, and say why the job gets the one it gets."""

import itertools
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from ..model.codes import Level
from ..model.findings import Findings, joined
from ..model.job import Choice, Job, Request
from ..model.layers import Layer, Line
from ..model.resolution import Directive, Resolution
from ..model.secrets import masked
from ..policy.rules import Policy
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster
from ..schedulers.parsing import as_emitted
from .forecast import describe_violation

MOST_TRIED = 256  # Several first_fit for different options multiply.
_UNTOLD = 'the cluster does not tell whether it can run.'


class Fit(IntEnum):
    """The best comes first."""

    SURE = auto()  # The cluster shows that the job can start.
    UNSURE = auto()
    FULL = auto()  # The scheduler has refused it for now.
    CLOSED = auto()  # By our reading alone, the user may not submit it.
    NEVER = auto()  # It breaks a limit, or the scheduler has refused it for good.


class Trial(NamedTuple):
    choice: Choice
    fit: Fit
    why_not: str  # The user reads this if the job gets another choice.
    is_ready: bool = False  # We know of nothing that would refuse the job or keep it waiting.


def choices(job: Job, policy: Policy, without: Sequence[Directive]) -> list[Choice]:
    """Give the choices in their order. `without` is the job's header with no alternative at all.

    A first_fit has no say if a higher layer or a later rule sets one of its options.
    """
    options = policy.settings_for(job.scope).options
    lines = (line for found in without for line in found.sources)
    higher = [line for line in lines if line.origin.layer > Layer.DEFAULTS]
    taken, groups = _names_in(job, higher), list[list[Line]]()
    for (_, is_alternative), own in itertools.groupby(reversed(options), _place):
        group = list(own)[::-1]
        names = _names_in(job, group)
        if is_alternative and taken.isdisjoint(names):
            groups.insert(0, group)
        taken |= names
    return list(itertools.islice(itertools.product(*groups), MOST_TRIED))


def first_choice(job: Job, policy: Policy) -> Choice:
    """A flexible test counts its nodes before a choice can be made, so it takes the likeliest."""
    options = (x for x in policy.settings_for(job.scope).options if x.origin.is_alternative)
    firsts = (next(own) for _, own in itertools.groupby(options, _place))
    return (job.shape and job.shape.planned_for) or tuple(firsts)


def _place(line: Line) -> tuple[str, bool]:
    return line.origin.rule, line.origin.is_alternative


def _names_in(job: Job, lines: Sequence[Line]) -> set[str]:
    """Name the options of these lines. On PBS, every job has a select, so its resources count."""
    scheduler, names = scheduler_named(job.scheduler), set[str]()
    for line in lines:
        if line.text[:1] not in '-#':
            names.update(item.partition('=')[0] for item in line.text.split(':') if '=' in item)
            continue
        request = Request(Job(), (line,), (as_emitted(line, scheduler.syntax.prefix),))
        names.update(x.name for x in scheduler.dialect.merge(request, Findings(), None).options)
    return names


def explained(
    policy: Policy, resolution: Resolution, best: Trial, trials: list[Trial]
) -> Resolution:
    reasons = [
        f'With {describe(x.choice)}, {x.why_not}'
        for x in trials
        if x is not best or x.fit >= Fit.CLOSED
    ]
    if best.fit >= Fit.CLOSED:
        return _refused(policy, resolution, best, reasons)
    how = 'the first that can run it'
    if best.fit is not Fit.SURE:
        how = 'the last, as the cluster does not tell'
    told = ' '.join((f'first_fit: {describe(best.choice)} is {how}.', *reasons))
    return resolution._replace(calculations=(*resolution.calculations, told))


def best_of(trials: Sequence[Trial]) -> Trial:
    """Where we cannot tell, the last is the least likely to leave the job waiting.

    A job leaves a full alternative only for a later one that is ready. Otherwise it waits for room.
    """
    onward = list(itertools.dropwhile(lambda trial: trial.fit is not Fit.FULL, trials))
    if onward:
        return next((trial for trial in reversed(onward) if trial.is_ready), onward[0])
    return min(reversed(trials), key=lambda trial: trial.fit)


def fits(resolution: Resolution) -> bool:
    forecast = resolution.allocation.forecast
    is_refused = any(found.code == 'cannot-run' for found in resolution.findings)
    return not (forecast.proof or forecast.delay or forecast.closed or is_refused)


def rejected(job: Job, choice: Choice) -> Trial | None:
    """An alternative that the scheduler has refused needs no trial."""
    if not (found := next((x for x in job.rejections if x.choice == choice), None)):
        return None
    return Trial(choice, Fit.FULL if found.is_full else Fit.NEVER, found.text)


def judged(resolution: Resolution, cluster: Cluster | None) -> Trial:
    job, forecast = resolution.job, resolution.allocation.forecast
    violations = [x for x in forecast.violations if not (x.is_minimum and job.may_grow)]
    if proven := [violation for violation in violations if violation.is_proven]:
        syntax = scheduler_named(job.scheduler).syntax
        reasons = (describe_violation(x, resolution.directives, syntax) for x in proven)
        return Trial(resolution.choice, Fit.NEVER, ' Also, '.join(dict.fromkeys(reasons)))
    if forecast.closed:
        return Trial(resolution.choice, Fit.CLOSED, f'{forecast.closed}.')
    if violations or forecast.delay:
        return Trial(
            resolution.choice, Fit.UNSURE, f'{forecast.delay}.' if forecast.delay else _UNTOLD
        )
    is_known = (forecast.bounds or forecast.violations) and cluster and not cluster.gaps
    fit = Fit.SURE if is_known else Fit.UNSURE
    return Trial(resolution.choice, fit, _UNTOLD, is_ready=not resolution.refuses)


def describe(choice: Choice) -> str:
    return joined(repr(masked(line.text)) for line in choice)


def _refused(policy: Policy, last: Resolution, best: Trial, reasons: list[str]) -> Resolution:
    rules = joined(dict.fromkeys(line.origin.rule for line in best.choice))
    said = (f'no alternative of first_fit in {rules} can run it.', *reasons)
    message = ' '.join((*said, last.allocation.forecast.caveat)).rstrip()
    own = [found for found in last.findings if found.code == 'cannot-run']
    usual = policy.finding('cannot-run', 'first_fit', message)
    found = min(own, key=lambda found: list(Level).index(found.level), default=usual)
    if best.fit is Fit.CLOSED:
        message += f' It goes ahead with {describe(best.choice)}, so that the scheduler decides.'
        found = found._replace(level=Level.WARNING) if found.refuses else found
    others = (found for found in last.findings if found not in own)
    return last._replace(findings=(*others, found._replace(message=message)))


def without_a_cluster(policy: Policy, last: Resolution) -> Resolution:
    choice = last.choice
    fix = 'Give a rule of the policy cluster: live, or a snapshot.'
    if not scheduler_named(last.job.scheduler).clusters:
        fix = "We cannot read this scheduler's, so keep the rule from it with schedulers."
    message = f'first_fit in {choice[0].origin.rule} needs the limits of the cluster. {fix}'
    found = policy.finding('unknown-amount', 'first_fit', message, about=choice)
    return last._replace(findings=(*last.findings, found))
