"""From the layers' bindings, the policy and a partition's templates to lines."""

from collections.abc import Iterable
from typing import NamedTuple

from . import bindings, memory
from .bindings import GPU_RESOURCE, Binding, Resource
from .catalogue import GPU_COUNT, Catalogue, Templates
from .diagnostics import Findings
from .dialects import Dialect
from .filling import Filler, report_stray_keys, report_unknown
from .layers import Layer, Line
from .limits import Limiter
from .policy.model import Settings
from .request import MemoryWish


class Bound(NamedTuple):
    lines: tuple[Line, ...]
    memory: MemoryWish
    gpus_per_node: int  # by the bindings, for a scheduler whose lines we can't read
    left_out: tuple[str, ...]


def bind(own: Templates, given: Iterable[Binding], dialect: Dialect, limiter: Limiter) -> Bound:
    """`own` are the partition's templates. `given` come lowest layer first."""
    findings, offer = limiter.findings, Catalogue(own, dialect, limiter.settings)
    resources = _in_force(given, offer, limiter.settings)
    wish = MemoryWish()
    if offer.has_size:
        has_line = offer.uses(offer.max)
        wish = memory.read_wish(resources, offer.size, offer.max, has_line, dialect, limiter)

    lines: list[Line] = []
    left_out: list[str] = []
    for name, resource in resources.items():
        if name in offer.templates:
            texts = _templates_for(resource, offer, dialect, findings)
            filler = Filler(
                resource, dialect, findings, name in offer.portable, offer.optional(name)
            )
            filled = filler.lines(texts)
            report_stray_keys(resource, offer.meaningful(name), findings)
            used = {line.origin.template for line in filled}
            left_out += [f'{text!r}, with {resource}' for text in texts if text not in used]
            lines += filled
        # An alias can move the size away and leave the max, which needs no template.
        elif resource.top.layer is not Layer.DEFAULTS and not (
            resource.values and offer.meaningful(name).issuperset(resource.values)
        ):
            report_unknown(resource, offer.templates, findings)
    return Bound(tuple(lines), wish, _gpus(resources, offer), tuple(left_out))


def _in_force(
    given: Iterable[Binding], offer: Catalogue, settings: Settings
) -> dict[str, Resource]:
    """A default alone switches a resource on only if it has all that is required."""

    def is_on(resource: Resource) -> bool:
        if resource.top.layer is not Layer.DEFAULTS or resource.name not in offer.templates:
            return True
        return all(resource.values.get(key) is not None for key in offer.required(resource.name))

    layers = [Binding(name, values, Layer.DEFAULTS) for name, values in settings.defaults.items()]
    layers += given
    merged = bindings.merge(bindings.rename(layers, offer.aliases) if offer.aliases else layers)
    return {name: resource for name, resource in merged.items() if is_on(resource)}


def _templates_for(
    resource: Resource, offer: Catalogue, dialect: Dialect, findings: Findings
) -> tuple[str, ...]:
    texts = offer.templates[resource.name]
    is_portable_gpu = resource.name == 'gpu' and resource.name in offer.portable
    if not (is_portable_gpu and texts) or resource.values.get('type') is None:
        return texts
    if not dialect.portable_typed_gpu and resource.values.get(GPU_COUNT):
        findings.add(
            'dropped-request',
            'gpu',
            f'{resource.source("type")} has no effect: this scheduler has no standard name for '
            'a type of GPU. Give the partition a gpu template of its own.',
        )
    return dialect.portable_typed_gpu or texts


def _gpus(resources: dict[str, Resource], offer: Catalogue) -> int:
    names = (
        name for name in ('gpu', GPU_RESOURCE) if name in resources and name in offer.templates
    )
    ranked = sorted((resources[name] for name in names), key=lambda resource: resource.top.layer)
    counts = [resource.text(GPU_COUNT) for resource in reversed(ranked)]
    return next((int(count) for count in counts if count.isdecimal() and len(count) < 10), 0)
