"""Bind the layers' values to a partition's templates, key by key."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .diagnostics import Findings, suggestion
from .dialects import Dialect
from .layers import BoundValue, Layer, Line, Origin
from .templates import Placeholder, Template, parse_template

GPU_RESOURCE = '_rfm_gpu'


@dataclass(frozen=True)
class Binding:
    """What one layer says about one resource."""

    resource: str
    values: Mapping[str, object]
    layer: Layer
    implicit: bool = False  # ReFrame made it from num_gpus_per_node


@dataclass
class _Resource:
    name: str
    top: Binding
    values: dict[str, object] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)

    def __str__(self) -> str:
        given = ', '.join(f'{key}={value!r}' for key, value in self.values.items())
        return f'{self.top.layer.label} {self.name} ({given or "no values"})'


def bind(
    templates: Mapping[str, Sequence[str]],
    bindings: Iterable[Binding],
    dialect: Dialect,
    findings: Findings,
) -> list[Line]:
    """The filled lines, in stock's order. `bindings` come lowest layer first."""
    lines = []
    for resource in _merge(bindings):
        if resource.name in templates:
            lines += _fill_resource(resource, templates[resource.name], dialect, findings)
        else:
            _report_unknown(resource, templates, findings)
    return lines


def _merge(bindings: Iterable[Binding]) -> Iterable[_Resource]:
    resources: dict[str, _Resource] = {}
    for binding in bindings:
        if binding.resource not in resources or not binding.values:
            resources[binding.resource] = _Resource(binding.resource, binding)
        resource = resources[binding.resource]
        resource.top = binding
        resource.values.update(binding.values)
        resource.layers.update(dict.fromkeys(binding.values, binding.layer))
    return resources.values()


def _report_unknown(resource: _Resource, known: Iterable[str], findings: Findings) -> None:
    findings.add(
        'unused-gpu-request' if resource.top.implicit else 'unknown-resource',
        resource.name,
        f'{resource} has no effect: the partition has no resource named {resource.name!r}.'
        + (suggestion(resource.name, known) or " Add it to the partition's resources."),
    )


def _fill_resource(
    resource: _Resource, texts: Sequence[str], dialect: Dialect, findings: Findings
) -> list[Line]:
    templates = []
    for text in texts:
        with findings.catching(resource.name, f'the template {text!r} of {resource}'):
            templates.append(parse_template(text))

    values = resource.values
    unset = {key for key, value in values.items() if value is None}
    wanted = [
        template
        for template in templates
        if unset.isdisjoint(template.keys) and (values or not template.keys)
    ]
    complete = [template for template in wanted if values.keys() >= set(template.keys)]
    for template in wanted:
        if template in complete:
            continue
        if not values.keys().isdisjoint(template.keys) or (not complete and wanted == templates):
            _report_unbound('unbound-placeholder', resource, template, templates, findings)
        elif complete:
            _report_unbound('unbound-line', resource, template, templates, findings)

    filled = {template: _fill(template, resource, dialect, findings) for template in complete}
    if all(filled.values()):
        for template in templates:
            _compare_with_stock(template, filled.get(template), resource, dialect, findings)
    return [line for template in complete if (line := filled[template])]


def _report_unbound(
    code: str, resource: _Resource, template: Template, others: list[Template], findings: Findings
) -> None:
    missing = [key for key in template.keys if key not in resource.values]
    surplus = set(map(str, resource.values)).difference(*(other.keys for other in others))
    hint = next(filter(None, (suggestion(key, missing) for key in sorted(surplus))), '')
    outcome = ', so that line is left out' if code == 'unbound-line' else ''
    findings.add(
        code,
        resource.name,
        f'{resource} gives no value for {", ".join(map(repr, missing))} in the template '
        f'{template.text!r}{outcome}.{hint} Bind a value, or None to leave the line out.',
    )


def _fill(
    template: Template, resource: _Resource, dialect: Dialect, findings: Findings
) -> Line | None:
    with findings.catching(resource.name, resource):
        pieces = [
            part.format(resource.values) if isinstance(part, Placeholder) else part
            for part in template.parts
        ]
        unquoted = template.is_one_placeholder or dialect.is_verbatim(template.text)
        bound = tuple(
            BoundValue(key, str(resource.values[key]), resource.layers[key])
            for key in template.keys
        )
        layer = max((value.layer for value in bound), default=resource.top.layer)
        return Line(
            ''.join(pieces) if unquoted else dialect.fill(pieces),
            Origin(layer, resource.name, template.text, bound),
        )
    return None


def _compare_with_stock(
    template: Template, line: Line | None, resource: _Resource, dialect: Dialect, findings: Findings
) -> None:
    if any(f'<{key}>' in template.text for key in template.keys):
        return  # this template was written for us
    try:
        stock = template.text.format_map(resource.top.values)
    except KeyError:
        stock = None
    except (ValueError, TypeError, OverflowError):
        return  # stock fails the test
    if stock != (line.text if line else None) and (stock is None or dialect.accepts(stock)):
        findings.add(
            'changed-from-stock',
            resource.name,
            f'{resource} gives {repr(line.text) if line else "no line"} for the template '
            f'{template.text!r}, where stock ReFrame gives {repr(stock) if stock else "none"}.',
        )
