"""Find the best way to resolve a job, where the policy leaves several.

A job may run with its advice or without, on any alternative of first_fit, and with fewer nodes for
the sake of its quota. Each such attempt is resolved by itself and changes nothing, so the results
can be compared and kept. Most jobs have only one attempt.
"""

from collections.abc import Callable

from ..model.findings import Findings
from ..model.job import Choice, Job
from ..model.layout import IF_TOO_LARGE, SKIP, OwnAttributes, Shape
from ..model.resolution import Resolution
from ..model.resources import CPUS, GPUS, NODES
from ..policy.rules import Policy
from ..schedulers.cluster import Cluster
from . import advice, first_fit, fitting, layout, quota
from .context import Attempt, Backend
from .first_fit import Fit, Trial
from .layout import Layout, with_shape
from .steps import context_of, take_steps, trial_header

_MOST_ROUNDS = 3


def resolve(
    job: Job,
    policy: Policy,
    backend: Backend,
    cluster: Cluster | None = None,
    read_cluster: Callable[[], Cluster] | None = None,
) -> Resolution:
    return _best(Attempt(job, policy, cluster=cluster, read_cluster=read_cluster), backend)


def _best(attempt: Attempt, backend: Backend) -> Resolution:
    """Advice holds only for the request that it was measured against, so that comes first."""
    job, policy = attempt.job, attempt.policy
    settings = policy.settings_for(job.scope)
    if not settings.advice:
        return _placed(attempt, backend)
    unadvised = attempt._replace(policy=policy.without_advice())
    own = _placed(unadvised._replace(job=job._replace(kill_reasons=())), backend)
    if not (why_not := advice.why_lapsed(settings, own)):
        advised = advice.noted(settings, own, _placed(attempt, backend))
        if not job.may_be_lowered and (raises := advice.only_raises(settings, advised)):
            raised = attempt._replace(policy=policy.with_only(raises, job.scope.phase))
            advised = advice.noted(raises, own, _placed(raised, backend))
        if not (why_not := advice.why_refused(own, advised)):
            return advised
    grown = _placed(unadvised, backend) if job.kill_reasons else own
    return advice.lapsed(policy, grown, why_not)


def _placed(attempt: Attempt, backend: Backend) -> Resolution:
    """Give the job the first alternative of first_fit under which the cluster can run it."""
    job, policy, cluster = attempt.job, attempt.policy, attempt.cluster
    choices = _choices(attempt, backend)
    if attempt.choice is not None or choices == [()]:
        return _within_quota(attempt, backend)
    if not cluster:
        last = _within_quota(attempt._replace(choice=choices[-1]), backend)
        return first_fit.without_a_cluster(policy, last)
    if job.shape and job.shape.planned_for in choices:  # Its tasks are for that choice's nodes.
        choices = choices[choices.index(job.shape.planned_for) :]

    # An alternative whose caps would shrink a relative amount counts only if no other will do.
    # The first round asks the scheduler nothing, and the second has it confirm each refusal.
    for start in (attempt._replace(takes_caps=False, cluster=cluster.as_known), attempt):
        trials: list[Trial] = []
        for choice in choices:
            if not (trial := first_fit.rejected(job, choice)):
                tried = _within_quota(start._replace(choice=choice), backend)
                trial = first_fit.judged(tried, start.cluster)
            trials.append(trial)
            if trial.fit is Fit.SURE:
                break
        if any(trial.fit < Fit.CLOSED for trial in trials):
            break
    best = first_fit.best_of(trials)
    winner = _within_quota(attempt._replace(choice=best.choice), backend)
    return first_fit.explained(policy, winner, best, trials)


def _choices(attempt: Attempt, backend: Backend) -> list[Choice]:
    job, cluster = attempt.job, attempt.cluster
    if attempt.choice is not None:
        return [attempt.choice]
    if job.is_local or not first_fit.first_choice(job, attempt.policy):
        return [()]
    context = context_of(attempt._replace(cluster=cluster and cluster.as_known))
    return first_fit.choices(job, attempt.policy, trial_header(context, backend).directives())


def _within_quota(attempt: Attempt, backend: Backend) -> Resolution:
    """A flexible test may have found more nodes than its quota allows. It then takes fewer."""
    resolution, shrinking = take_steps(attempt, backend), Findings(attempt.policy.levels)
    while tasks := quota.fewer_tasks(resolution, shrinking):
        attempt = attempt._replace(job=attempt.job._replace(num_tasks=tasks))
        resolution = take_steps(attempt, backend)
    return resolution._replace(findings=(*shrinking, *resolution.findings))


def lay_out(
    job: Job,
    policy: Policy,
    backend: Backend,
    cluster: Cluster | None,
    own: OwnAttributes,
    choice: Choice | None = None,
) -> Shape | None:
    """Work out the tasks of a job that has a layout. This comes before `resolve`.

    With first_fit, each alternative may have other nodes. The first whose shape can run counts.
    """
    reading = context_of(Attempt(job, policy))
    given = layout.read(reading)
    if reading.findings.refuses or not given:
        findings = tuple(reading.findings)
        return Shape(None, own.before, findings=findings) if findings else None
    start = Attempt(with_shape(job, layout.smallest(given, own)), policy, choice, cluster=cluster)
    *_, last = choices = _choices(start, backend)
    attempts = [
        start._replace(choice=x, takes_caps=False) for x in choices if choices[1:] and cluster
    ]
    for attempt in (*attempts, start._replace(choice=last)):
        shape = _shape(attempt, backend, given, own)
        shape = shape._replace(findings=(*reading.findings, *shape.findings))
        shaped = attempt._replace(job=with_shape(attempt.job, shape))
        if attempt.takes_caps or (shape.attributes and first_fit.fits(_best(shaped, backend))):
            break
    if shape.attributes and not shape.too_large and layout.text_of(given, IF_TOO_LARGE) == SKIP:
        shape = shape._replace(too_large=_why_too_large(_best(shaped, backend)))
    return shape


def _shape(attempt: Attempt, backend: Backend, given: Layout, own: OwnAttributes) -> Shape:
    """Work a layout out from the header, so that the two give one answer."""
    job = attempt.job
    trial = context_of(attempt._replace(job=job._replace(may_grow=True)))
    header = trial_header(trial, backend)
    options = layout.stated_in(trial, header)
    if yielded := layout.yielded(given, own, options, Findings(attempt.policy.levels)):
        return yielded
    eligible = trial.dialect.eligible_nodes(header, trial.nodes)
    fixed = stated = options.only(lambda count: not count.is_computed)
    # An option such as --cpus-per-task=all has its number only once the tasks are known, and those
    # may in turn follow from one such as --gres=gpu:proportional.
    for _ in range(_MOST_ROUNDS):
        context = context_of(attempt)
        shape = fitting.fit(context, given, eligible, own, stated)
        if fixed == options or not shape.attributes:
            break
        shaped = context_of(attempt._replace(job=with_shape(job, shape)))
        found = layout.stated_in(shaped, trial_header(shaped, backend))
        if not found.at_odds_with(shape.attributes):
            break
        stated = fixed.filled_from(found)
    return shape._replace(findings=tuple(context.findings), planned_for=context.choice)


def _why_too_large(resolution: Resolution) -> str:
    """Only a proven lack counts, or a limit of the policy's."""
    is_too_small = any(x.is_minimum for x in resolution.allocation.forecast.violations)
    found = (
        x.message
        for x in resolution.findings
        if x.refuses and x.code in ('cannot-run', 'over-limit') and x.subject in (NODES, CPUS, GPUS)
    )
    return '' if is_too_small else next(found, '')
