"""Turn a resolution into plain data, for `explain` and for the run record."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Final, Literal, TypedDict

from .allocation import Allocation, Charge
from .findings import Finding
from .layers import BoundValue, Line
from .resolution import Directive, Enforcer, Launch, MemoryLimits
from .resources import CPUS, GPUS, NODES, Amounts
from .secrets import MASK, exports, masked, masked_command, masked_value
from .shapes import Later, OneOf, Within

Json = dict[str, Any]
ALL: Final = 'all'  # JSON has no infinity, so this stands for it.
Amount = Annotated[float, Within(0, 1e30)]
Number = Amount | Annotated[Literal['all'], 'It has no bound.'] | None
QuotaAmounts = dict[Annotated[str, OneOf('cpus', 'gpus', 'memory', 'nodes', 'jobs')], Amount]


class ValueJson(TypedDict):
    key: str
    value: str
    layer: str


class _LineText(TypedDict):
    text: str
    layer: Annotated[str, 'Such as partition access, extra_resources, policy overrides or -J.']


class LineJson(_LineText, total=False):
    """A line and its origin. Only one from a template has the keys from resource on."""

    rule: Annotated[str, "The policy's rule, for an override or an option."]
    job_values: Annotated[dict[str, str], 'Those that it used, such as job.cpus.']
    resource: str
    template: str | None
    portable: bool
    values: list[ValueJson]
    replaced_values: list[ValueJson]


class DirectiveJson(TypedDict):
    name: str
    value: Annotated[str | None, Later()]
    text: Annotated[str, Later()]
    line: str
    component: Annotated[int, Later()]
    on_command_line: Annotated[bool, Later()]
    sources: list[LineJson]
    overrides: list[LineJson]
    adjustments: list[str]


class CommandsJson(TypedDict):
    """The script's commands that reframe-envres has a part in. Secrets are masked."""

    prologue: Annotated[list[LineJson], 'The lines that it adds after the header.']
    variables: Annotated[list[LineJson], 'Each is NAME=VALUE, and holds for the launcher alone.']
    launcher: Annotated[list[LineJson], "The words before the test's executable."]
    left_out: Annotated[list[str], "Which of ReFrame's words are gone, and why."]


class RequestJson(TypedDict):
    """The least that the job provably asks for."""

    nodes: Amount
    cpus_per_node: Number
    gpus_per_node: Number
    seconds: Number
    at_once: Annotated[Amount, 'How many tasks of an array can run together.']


class AmountsJson(TypedDict):
    nodes: Number
    cpus: Number
    gpus: Number
    memory: Number


class _MemoryLimits(TypedDict):
    size: Annotated[Number, 'The soft limit, which is what is reserved.']
    max: Annotated[Number, 'As configured.']
    max_ignored: bool
    hard: Annotated[Amount | None, 'The hard limit in effect.']
    enforced_by: Annotated[str, OneOf(*(x.value for x in Enforcer))]


class MemoryJson(_MemoryLimits, total=False):
    size_at_most: Annotated[Number, 'If the scheduler may reserve more than size.']


class QuotaJson(TypedDict):
    pool: str
    charge: QuotaAmounts


def finite(amount: float) -> float:
    """Write a whole number without its decimal point."""
    return int(amount) if amount == int(amount) else amount


def number(amount: float | None) -> Number:
    return None if amount is None else ALL if amount == math.inf else finite(amount)


def from_number(amount: Number) -> float | None:
    return math.inf if isinstance(amount, str) else amount


def numbers(amounts: Mapping[str, float]) -> dict[str, float]:
    """These are amounts of a quota, which always has a bound."""
    return {name: finite(amount) for name, amount in amounts.items()}


def _value(value: BoundValue) -> ValueJson:
    return {'key': value.key, 'value': value.text, 'layer': value.layer.label}


def _line(line: Line) -> LineJson:
    origin = line.origin
    data: LineJson = {'text': line.text, 'layer': origin.label}
    if origin.rule:
        data['rule'] = origin.rule
    if origin.job_values:
        data['job_values'] = dict(origin.job_values)
    if origin.resource:
        data['resource'], data['template'] = origin.resource, origin.template
        data['portable'] = origin.portable
        data['values'] = list(map(_value, origin.values))
        data['replaced_values'] = list(map(_value, origin.replaced))
    return data


def directive(found: Directive) -> DirectiveJson:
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


def without_secrets(found: DirectiveJson) -> DirectiveJson:
    """Mask the values of variables. A stored record may lack `text` and `value`."""
    name, safe = found['name'], found.copy()
    safe['name'], safe['line'] = masked(name), masked(found['line'])
    if isinstance(text := found.get('text'), str):
        safe['text'] = masked(text)
    if isinstance(value := found.get('value'), str):
        safe['value'] = masked_value(name, value)
    safe['sources'] = [_line_without_secrets(name, line) for line in found['sources']]
    safe['overrides'] = [_line_without_secrets(name, line) for line in found['overrides']]
    return safe


def _line_without_secrets(option: str, line: LineJson) -> LineJson:
    safe, text, template = line.copy(), line['text'], line.get('template')
    # A record of 0.1 may have one variable of a list without its option.
    safe['text'] = masked(text) if exports(text) else masked_value(option, text)
    if not isinstance(template, str):
        return safe

    def hidden(value: ValueJson) -> ValueJson:
        return {**value, 'value': MASK if exports(template) else masked(value['value'])}

    safe['template'] = masked(template)
    if 'values' in line:
        safe['values'] = list(map(hidden, line['values']))
    if 'replaced_values' in line:
        safe['replaced_values'] = list(map(hidden, line['replaced_values']))
    return safe


def commands(prologue: Iterable[Line], launch: Launch) -> CommandsJson:
    """Our own variables are no secret, but the other lines may hand on a test's."""
    return {
        'prologue': list(map(_command, prologue)),
        'variables': list(map(_line, launch.variables)),
        'launcher': list(map(_command, launch.words)),
        'left_out': list(launch.left_out),
    }


def _command(line: Line) -> LineJson:
    return {**_line_without_secrets('', _line(line)), 'text': masked_command(line.text)}


def request(allocation: Allocation) -> RequestJson:
    return {
        'nodes': finite(allocation.amount(NODES) or 0),
        'cpus_per_node': number(allocation.amount(CPUS)),
        'gpus_per_node': number(allocation.amount(GPUS) or 0),
        'seconds': number(allocation.time),
        'at_once': finite(allocation.least.jobs),
    }


def amounts(whole: Amounts) -> AmountsJson:
    """Memory that nothing states is unknown, and not zero."""
    return {
        'nodes': number(whole.nodes),
        'cpus': number(whole.cpus),
        'gpus': number(whole.gpus),
        'memory': number(whole.memory) or None,
    }


def memory(limits: MemoryLimits) -> MemoryJson:
    return {
        'size': number(limits.size),
        'size_at_most': number(limits.most),
        'max': number(limits.max),
        'max_ignored': limits.max_ignored,
        'hard': None if limits.hard is None else finite(limits.hard),
        'enforced_by': limits.enforced_by.value,
    }


def quota(charge: Charge | None) -> QuotaJson | None:
    if not charge:
        return None
    return {'pool': charge.share.name, 'charge': numbers(charge.share.bounded_part(charge.amounts))}


def finding(found: Finding) -> dict[str, str]:
    return {
        'code': found.code,
        'level': found.level.value,
        'subject': found.subject,
        'message': found.message,
    }
