"""Give a job the first of a rule's alternatives under which the cluster can run it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..model.codes import Level
from ..model.findings import Finding, Findings, joined
from ..model.job import Job, Request
from ..model.layers import Layer, Line
from ..model.resolution import Resolution
from ..model.secrets import masked
from ..policy.rules import Policy
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster
from ..schedulers.parsing import as_emitted
from .forecast import describe_violation

Choice = tuple[Line, ...]  # This has one alternative of each first_fit that applies.
Resolve = Callable[[Job, Cluster | None], Resolution]

MOST_TRIED = 256  # Several first_fit for different options multiply.


class _Trial(NamedTuple):
    choice: Choice
    why_not: str  # This says why the job cannot run so.
    is_sure: bool  # The cluster shows that the job can start.


def choices(job: Job, policy: Policy, without: Callable[[], Resolution]) -> list[Choice]:
    """Give the choices in their order. `without` resolves the job with no alternative at all.

    A first_fit has no say if a higher layer or a later rule sets one of its options.
    """
    options = policy.settings_for(job.scope).options
    if not any(line.origin.is_alternative for line in options):
        return [()]
    lines = (line for found in without().directives for line in found.sources)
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
    """A flexible test counts its nodes before a choice can be made, so it takes the first."""
    options = (x for x in policy.settings_for(job.scope).options if x.origin.is_alternative)
    firsts = (next(own) for _, own in itertools.groupby(options, _place))
    return job.shape.planned_for if job.shape else tuple(firsts)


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


def choose(job: Job, policy: Policy, cluster: Cluster | None, resolve: Resolve) -> Resolution:
    """The last call of `resolve` is always the one that counts, as it changes ReFrame's job."""
    if job.is_local:  # Its options go nowhere.
        return resolve(job, cluster)
    known = cluster and cluster.as_known
    every = choices(job, policy, lambda: resolve(job, known))
    if every == [()]:
        return resolve(job, cluster)
    if not cluster:
        return _without_a_cluster(policy, every[-1], resolve(job._replace(chosen=every[-1]), None))
    if job.shape and job.shape.planned_for in every:  # Its tasks are for the nodes of that choice.
        every = every[every.index(job.shape.planned_for) :]

    # An alternative whose caps would shrink a relative amount counts only if no other will do.
    trials = list(_until_one_fits(job._replace(takes_caps=False), every, known, resolve))
    if all(trial.why_not for trial in trials):
        trials = list(_until_one_fits(job, every, cluster, resolve))
    possible = [trial for trial in trials if not trial.why_not]
    # Where we cannot tell, the last is the least likely to leave the job waiting.
    best = (possible or trials)[-1]
    resolution = resolve(job._replace(chosen=best.choice), cluster)
    reasons = [f'With {_texts(x.choice)}, {x.why_not}' for x in trials if x.why_not]
    if not possible:
        return _refused(resolution, best.choice, reasons)
    how = 'the first that can run it' if best.is_sure else 'the last, as the cluster does not tell'
    told = ' '.join((f'first_fit: {_texts(best.choice)} is {how}.', *reasons))
    return resolution._replace(calculations=(*resolution.calculations, told))


def fits(resolution: Resolution) -> bool:
    forecast = resolution.allocation.forecast
    return not (
        forecast.proof or forecast.delay or any(x.code == 'cannot-run' for x in resolution.findings)
    )


def _until_one_fits(
    job: Job, every: Sequence[Choice], cluster: Cluster | None, resolve: Resolve
) -> Iterator[_Trial]:
    syntax = scheduler_named(job.scheduler).syntax
    for choice in every:
        resolution = resolve(job._replace(chosen=choice), cluster)
        forecast = resolution.allocation.forecast
        proven = (violation for violation in forecast.violations if violation.is_proven)
        reasons = (describe_violation(x, resolution.directives, syntax) for x in proven)
        is_known = bool(forecast.bounds and cluster and not cluster.gaps)
        is_sure = is_known and not forecast.violations and not forecast.delay
        yield _Trial(choice, ' Also, '.join(dict.fromkeys(reasons)), is_sure)
        if is_sure:
            return


def _texts(choice: Choice) -> str:
    return joined(repr(masked(line.text)) for line in choice)


def _refused(last: Resolution, choice: Choice, reasons: list[str]) -> Resolution:
    def with_reasons(found: Finding) -> Finding:
        rules = joined(dict.fromkeys(line.origin.rule for line in choice))
        message = ' '.join((f'no alternative of first_fit in {rules} can run it.', *reasons))
        caveat = last.allocation.forecast.caveat
        return found._replace(message=f'{message} {caveat}'.rstrip())

    own = [found for found in last.findings if found.code == 'cannot-run']
    strictest = sorted(own, key=lambda found: list(Level).index(found.level))[:1]
    others = (found for found in last.findings if found not in own)
    return last._replace(findings=(*others, *map(with_reasons, strictest)))


def _without_a_cluster(policy: Policy, choice: Choice, last: Resolution) -> Resolution:
    fix = 'Give a rule of the policy cluster: live, or a snapshot.'
    if not scheduler_named(last.job.scheduler).clusters:
        fix = "We cannot read this scheduler's, so keep the rule from it with schedulers."
    message = f'first_fit in {choice[0].origin.rule} needs the limits of the cluster. {fix}'
    found = policy.finding('unknown-amount', 'first_fit', message, about=choice)
    return last._replace(findings=(*last.findings, found))
