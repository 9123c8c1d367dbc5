"""Tell whether a job's advice still holds, and what it makes of the job's request."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain

from ..model.advice import ADVISED_KEYS, AdviceInForce, first_change
from ..model.findings import Fault
from ..model.layers import without
from ..model.resolution import Resolution
from ..policy.rules import Policy, Settings


def why_lapsed(settings: Settings, own: Resolution) -> str:
    if settings.resize is False:
        return 'a rule has resize: false'
    changes = (first_change(x.written_for, own.asked) for x in settings.advice if x.written_for)
    return next((f'its {change}' for change in changes if change), '')


def why_refused(own: Resolution, advised: Resolution) -> str:
    refusal = next((found for found in advised.findings if found.refuses), None)
    return f'the job would be refused with {refusal.code}' if refusal and not own.refuses else ''


def lapsed(policy: Policy, own: Resolution, why: str) -> Resolution:
    rule = policy.settings_for(own.job.scope).advice[-1].name
    message = f'the job gets its own request and not the advice of {rule}, because {why}.'
    note = policy.finding('advice-lapsed', 'advice', message)
    return own._replace(findings=(*own.findings, note))


def only_raises(settings: Settings, advised: Resolution) -> Settings | None:
    """Take out of the advice what it lowers. Give None if it lowers nothing."""
    advice = advised.advice
    names = [name for x in ADVISED_KEYS if advice and advice.lowers(x) for name in ADVISED_KEYS[x]]
    if not names:
        return None
    keys = [(resource, key) for resource, key in (name.split('.') for name in names)]
    kept = (without([x], keys) if x.is_advice else (x,) for x in settings.overrides)
    return replace(settings, overrides=tuple(chain.from_iterable(kept)))


def noted(settings: Settings, own: Resolution, advised: Resolution) -> Resolution:
    """Note what the advice has changed. A later rule or -J may have beaten any of it."""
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
    in_force = advice if changed else None
    return advised._replace(advice=in_force, is_part_of_a_node=own.is_part_of_a_node)
