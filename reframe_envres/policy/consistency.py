"""Defaults that contradict the rules of their own scope."""

from collections.abc import Mapping

from ..diagnostics import Fault
from ..quantities import describe_size, parse_size
from .document import Document, Path
from .model import Key, Rule, Settings, combined

_SIZE, _MAX = ('memory', 'size'), ('memory', 'max')
_LIMITED = {
    _SIZE: 'memory_per_node',
    _MAX: 'memory_per_node',
    ('gpu', 'num_gpus_per_node'): 'gpus_per_node',
    ('_rfm_gpu', 'num_gpus_per_node'): 'gpus_per_node',
}


def check_scope(rules: Mapping[int, Rule], document: Document) -> None:
    """`rules` have the same selectors, and come by their index."""
    settings = combined(rules.values())
    amounts = {}
    for key, name in _LIMITED.items():
        if found := _default(key, settings, rules):
            amount, path = amounts[key] = found
            limit = settings.limits.get(name)
            if limit and amount > limit.amount:
                say = describe_size if key[0] == 'memory' else str
                document.complain(
                    path,
                    f'the default of {say(amount)} is above the limit {name} of '
                    f'{say(limit.amount)} ({limit.rule}). Lower the default, or raise the limit.',
                )
    if _SIZE in amounts and _MAX in amounts and amounts[_MAX][0] < amounts[_SIZE][0]:
        document.complain(
            amounts[_MAX][1],
            f'the default max of {describe_size(amounts[_MAX][0])} is below the default size of '
            f'{describe_size(amounts[_SIZE][0])}. Raise max, or lower size.',
        )


def _default(key: Key, settings: Settings, rules: Mapping[int, Rule]) -> tuple[int, Path] | None:
    for resource, name in (settings.aliases.get(key, key), key):
        text = str(settings.defaults.get(resource, {}).get(name))
        try:
            amount = parse_size(text) if key[0] == 'memory' else int(text)
        except (Fault, ValueError):
            continue  # unset, or left for the job's own checks
        index = max(
            i for i, rule in rules.items() if name in rule.settings.defaults.get(resource, {})
        )
        return amount, ('rules', index, 'defaults', resource, name)
    return None
