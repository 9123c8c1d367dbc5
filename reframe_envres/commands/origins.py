"""Say where a directive comes from. `explain` and the report's page both use these words."""

from collections.abc import Iterator

from ..model.as_json import DirectiveJson, LineJson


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
    return f'{text} {line["template"]!r}' + (f' with {values}' if values else '')


def replaced_values(line: LineJson) -> Iterator[str]:
    for value in line.get('replaced_values', ()):
        yield f'overrides {value["key"]}={value["value"]!r} from {value["layer"]}'


def overridden_lines(directive: DirectiveJson, with_values: bool = True) -> Iterator[str]:
    for lost in directive['overrides']:
        yield f'overrides {lost["text"]!r} from {describe_origin(lost, with_values)}'
