"""Find defaults and quotas that contradict the rest of the policy."""

from collections.abc import Mapping, Sequence

from ..model.findings import Fault
from ..model.job import GPU_COUNT, GPU_RESOURCE, MAX, SIZE, Key
from ..model.resources import GPUS, MEMORY, describe_amount
from ..model.units import describe_size
from .document import Document, KeyPath
from .pools import Pool, Quotas
from .rules import Rule, Settings, combined

_LIMITED = {SIZE: MEMORY, MAX: MEMORY, ('gpu', GPU_COUNT): GPUS, (GPU_RESOURCE, GPU_COUNT): GPUS}


def check_scope(rules: Mapping[int, Rule], document: Document) -> None:
    """`rules` have the same selectors, and come by their index."""
    settings = combined(rules.values())
    amounts = {}
    for key, resource in _LIMITED.items():
        if found := _default(key, settings, rules):
            amount, path = amounts[key] = found
            limit = settings.limits.get(resource)
            if limit and amount > limit.amount:
                document.complain(
                    path,
                    f'the default of {resource.figure(amount)} is above the limit '
                    f'{resource.limit_key} of {resource.figure(limit.amount)} ({limit.set_by}). '
                    'Lower the default, or raise the limit.',
                )
    if SIZE in amounts and MAX in amounts and amounts[MAX][0] < amounts[SIZE][0]:
        document.complain(
            amounts[MAX][1],
            f'the default max of {describe_size(amounts[MAX][0])} is below the default size of '
            f'{describe_size(amounts[SIZE][0])}. Raise max, or lower size.',
        )


def _default(key: Key, settings: Settings, rules: Mapping[int, Rule]) -> tuple[int, KeyPath] | None:
    for resource, name in (settings.aliases.get(key, key), key):
        text = str(settings.defaults.get(resource, {}).get(name))
        try:
            amount = _LIMITED[key].parse(text)
        except (Fault, ValueError):
            continue  # It is unset, or is left for the job's own checks.
        index = max(
            i for i, rule in rules.items() if name in rule.settings.defaults.get(resource, {})
        )
        return amount, ('rules', index, 'defaults', resource, name)
    return None


def check_quotas(quotas: Quotas, document: Document) -> None:
    for index, pool in enumerate(quotas.pools):
        for key, message in _faults(pool, quotas.pools[:index], quotas.capacity).items():
            document.complain(('quotas', 'pools', index, *key.split('.')), message)
    for name, amount in quotas.capacity.items():
        promised = sum(pool.deserved.get(name, 0) for pool in quotas.pools)
        if promised > amount:
            document.complain(
                ('quotas', 'capacity', name),
                f'the pools are guaranteed {describe_amount(name, promised)} in all, more than '
                f'this capacity of {describe_amount(name, amount)}. Raise it, or lower their '
                'amounts.',
            )


def _faults(pool: Pool, earlier: Sequence[Pool], capacity: Mapping[str, float]) -> dict[str, str]:
    faults = {}
    if any(other.name == pool.name for other in earlier):
        faults['name'] = f'an earlier pool is called {pool.name!r} too. Rename one.'
    if pool.weight and pool.deserved:
        faults['weight'] = 'a pool has deserved or weight, never both. Remove one.'
    elif pool.weight and not capacity:
        faults['weight'] = (
            'a weight is a share of the capacity. Add quotas.capacity, or use deserved.'
        )
    for name, amount in pool.deserved.items():
        if amount > pool.max.get(name, amount):
            faults[f'deserved.{name}'] = (
                f"{describe_amount(name, amount)} is more than the pool's max of "
                f'{describe_amount(name, pool.max[name])}. Lower it, or raise the max.'
            )
    return faults
