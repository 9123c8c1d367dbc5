"""Read and check the policy's quotas."""

from collections.abc import Mapping
from typing import Any

from ..quantities import parse_size
from ..quota.shares import Pool, Quotas, describe_amount
from .document import Document
from .selectors import Selector


def read_quotas(entry: Mapping[str, Any], document: Document) -> Quotas:
    capacity = _amounts(entry.get('capacity', {}))
    pools: list[Pool] = []
    for index, given in enumerate(entry.get('pools', [])):
        pool = Pool(
            given.get('name', f'pool {index + 1}'),
            Selector.of(given),
            _amounts(given.get('deserved', {})),
            given.get('weight', 0),
            _amounts(given.get('max', {})),
            document.file,
            document.line_of(('quotas', 'pools', index)),
        )
        for key, message in _faults(pool, pools, capacity).items():
            document.complain(('quotas', 'pools', index, *key.split('.')), message)
        pools.append(pool)
    for name, amount in capacity.items():
        promised = sum(pool.deserved.get(name, 0) for pool in pools)
        if promised > amount:
            document.complain(
                ('quotas', 'capacity', name),
                f'the pools deserve {describe_amount(name, promised)} in all, more than this '
                f'capacity of {describe_amount(name, amount)}. Raise it, or lower their amounts.',
            )
    return Quotas(capacity, tuple(pools), entry.get('jobs_per_pinned_node'))


def _amounts(entry: Mapping[str, Any]) -> dict[str, float]:
    return {
        name: parse_size(value) if name == 'memory' else int(value) for name, value in entry.items()
    }


def _faults(pool: Pool, earlier: list[Pool], capacity: Mapping[str, float]) -> dict[str, str]:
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
