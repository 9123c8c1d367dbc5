"""A resolution as plain data, for `explain` and for the run record."""

import math
from collections.abc import Mapping
from typing import Any

from .allocation import Allocation, Amounts, Charge
from .findings import Finding
from .layers import BoundValue, Line
from .resolution import Directive, MemoryLimits
from .secrets import MASK, exports, masked, masked_value

Json = dict[str, Any]

ALL = 'all'  # JSON has no infinity


def number(amount: float | None) -> float | str | None:
    if amount is None:
        return None
    return ALL if amount == math.inf else int(amount) if amount == int(amount) else amount


def numbers(amounts: Mapping[str, float]) -> Json:
    return {name: number(amount) for name, amount in amounts.items()}


def _value(value: BoundValue) -> Json:
    return {'key': value.key, 'value': value.text, 'layer': value.layer.label}


def _line(line: Line) -> Json:
    origin = line.origin
    data: Json = {'text': line.text, 'layer': origin.label}
    if origin.rule:
        data['rule'] = origin.rule
    if origin.job_values:
        data['job_values'] = dict(origin.job_values)
    if origin.resource:
        data |= {
            'resource': origin.resource,
            'template': origin.template,
            'portable': origin.portable,
            'values': [_value(value) for value in origin.values],
            'replaced_values': [_value(value) for value in origin.replaced],
        }
    return data


def directive(found: Directive) -> Json:
    return {
        'name': found.name,
        'value': found.value,
        'text': found.text,
        'line': f'{found.prefix} {found.text}'.lstrip(),
        'component': found.component,
        'on_command_line': found.on_command_line,
        'sources': [_line(line) for line in found.sources],
        'overrides': [_line(line) for line in found.overridden],
        'adjustments': list(found.adjustments),
    }


def without_secrets(found: Json) -> Json:
    """Mask the values of variables in what `directive` gave."""
    name = found['name']

    def line(data: Json) -> Json:
        text, template = data['text'], data.get('template')
        # Earlier records have one variable of a list without its option.
        data = data | {'text': masked(text) if exports(text) else masked_value(name, text)}
        if isinstance(template, str):
            data['template'], is_secret = masked(template), exports(template)
            for key in data.keys() & {'values', 'replaced_values'}:
                data[key] = [
                    value | {'value': MASK if is_secret else masked(value['value'])}
                    for value in data[key]
                ]
        return data

    texts = {
        key: masked(found[key])
        for key in ('name', 'text', 'line')
        if isinstance(found.get(key), str)
    }
    if isinstance(found.get('value'), str):
        texts['value'] = masked_value(name, found['value'])
    return found | texts | {key: list(map(line, found[key])) for key in ('sources', 'overrides')}


def request(allocation: Allocation) -> Json:
    return {
        'nodes': number(allocation.nodes),
        'cpus_per_node': number(allocation.cpus_per_node),
        'gpus_per_node': number(allocation.gpus_per_node or 0),
        'seconds': number(allocation.time),
        'at_once': number(allocation.least.jobs),
    }


def amounts(whole: Amounts) -> Json:
    """Memory that nothing states is unknown."""
    named = numbers({name: getattr(whole, name) for name in ('nodes', 'cpus', 'gpus', 'memory')})
    return {**named, 'memory': named['memory'] or None}


def allocation(found: Allocation) -> Json:
    return {'least': amounts(found.least), 'most': amounts(found.most)}


def memory(limits: MemoryLimits) -> Json:
    return {
        'size': number(limits.size),
        'size_at_most': number(limits.most),
        'max': number(limits.max),
        'max_ignored': limits.max_ignored,
        'hard': number(limits.hard),
        'enforced_by': limits.enforced_by.value,
    }


def quota(charge: Charge | None) -> Json | None:
    if not charge:
        return None
    return {'pool': charge.share.name, 'charge': numbers(charge.share.bounded_part(charge.amounts))}


def finding(found: Finding) -> Json:
    return {
        'code': found.code,
        'level': found.level.value,
        'subject': found.subject,
        'message': found.message,
    }
