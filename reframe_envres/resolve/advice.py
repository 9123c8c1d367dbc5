"""Decide whether a job gets its advice, or its own request."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from ..model.advice import ADVISED_KEYS, AdviceInForce, first_change
from ..model.findings import Fault
from ..model.job import Job
from ..model.layers import without
from ..model.resolution import Resolution
from ..policy.rules import Policy, Settings


def apply(job: Job, policy: Policy, resolve: Callable[[Job, Policy], Resolution]) -> Resolution:
    """The last call of `resolve` is always the one that counts, as it changes ReFrame's job."""
    settings, unadvised = policy.settings_for(job.scope), policy.without_advice()
    own = resolve(job._replace(kill_reasons=()), unadvised)
    why = _why_lapsed(settings, own)
    if not why:
        advised = resolve(job, policy)
        advice = _in_force(settings, own, advised)
        if advice and not job.may_be_lowered and any(map(advice.lowers, ADVISED_KEYS)):
            settings = _only_raises(settings, advice)
            advised = resolve(job, policy.with_only(settings, job.scope.phase))
            advice = _in_force(settings, own, advised)
        refusal = next((found for found in advised.findings if found.refuses), None)
        if not refusal or own.refuses:
            return advised._replace(advice=advice, is_part_of_a_node=own.is_part_of_a_node)
        why = f'the job would be refused with {refusal.code}'
    message = f'the job gets its own request and not the advice of {settings.advice[-1].name}'
    note = policy.finding('advice-lapsed', 'advice', f'{message}, because {why}.')
    resolution = resolve(job, unadvised)
    return resolution._replace(findings=(*resolution.findings, note))


def _why_lapsed(settings: Settings, own: Resolution) -> str:
    if settings.resize is False:
        return 'a rule has resize: false'
    changes = (first_change(x.written_for, own.asked) for x in settings.advice if x.written_for)
    return next((f'its {change}' for change in changes if change), '')


def _only_raises(settings: Settings, advice: AdviceInForce) -> Settings:
    names = (name for x in filter(advice.lowers, ADVISED_KEYS) for name in ADVISED_KEYS[x])
    keys = [(resource, key) for resource, key in (name.split('.') for name in names)]
    kept = (without([x], keys) if x.is_advice else (x,) for x in settings.overrides)
    return replace(settings, overrides=tuple(chain.from_iterable(kept)))


def _in_force(settings: Settings, own: Resolution, advised: Resolution) -> AdviceInForce | None:
    """A later rule or -J may have beaten the advice, in part or in whole."""
    amounts: dict[str, float] = {}
    advice = AdviceInForce(settings.advice[-1].name, amounts, own.asked, advised.asked)
    values = {
        f'{binding.resource}.{key}': value
        for binding in settings.overrides
        for key, value in binding.values.items()
        if binding.is_advice
    }
    changed = list(filter(advice.changes, ADVISED_KEYS))
    for resource in changed:
        for key in values.keys() & ADVISED_KEYS[resource]:
            with suppress(Fault):
                amounts[key] = resource.parse(str(values[key]))
    return advice if changed else None
