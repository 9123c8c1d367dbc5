"""Say where a line comes from. `explain` and the report's page both use these words."""

from collections.abc import Iterator

from ..model.as_json import CommandsJson, DirectiveJson, LineJson
from ..model.layers import DERIVED


def describe_origin(line: LineJson, with_values: bool = True) -> str:
    """Name the line's layer and, if it came from a template, the resource and its values."""
    layer = line['layer'] + (f' ({line["rule"]})' if line.get('rule') else '')
    if not line.get('resource'):
        return layer
    text = f'{layer}: {"portable " if line.get("portable") else ""}{line["resource"]}'
    if not with_values:
        return text
    values = ', '.join(
        f'{value["key"]}={value["value"]!r}'
        + ('' if value['layer'] == line['layer'] else f' ({value["layer"]})')
        for value in line['values']
    )
    text += f' {line["template"]!r}' if line['template'] else ''
    return text + (f' with {values}' if values else '')


def replaced_values(line: LineJson) -> Iterator[str]:
    for value in line.get('replaced_values', ()):
        yield f'overrides {value["key"]}={value["value"]!r} from {value["layer"]}'


def overridden_lines(directive: DirectiveJson, with_values: bool = True) -> Iterator[str]:
    for lost in directive['overrides']:
        yield f'overrides {lost["text"]!r} from {describe_origin(lost, with_values)}'


def launch_line(commands: CommandsJson) -> str:
    return ' '.join(part['text'] for part in (*commands['variables'], *commands['launcher']))


def launch_origins(commands: CommandsJson, with_values: bool = True) -> Iterator[str]:
    """Say where each part comes from, unless the whole line is as ReFrame has built it."""
    parts = (*commands['variables'], *commands['launcher'])
    if any(part['layer'] != DERIVED.label for part in parts):
        yield from (f'{x["text"]!r} from {describe_origin(x, with_values)}' for x in parts)
    yield from (f'left out: {what}' for what in commands['left_out'])
