"""From the layers' bindings, the policy and a partition's templates to lines."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from . import bindings, memory
from .bindings import GPU_RESOURCE, Binding, Resource
from .diagnostics import Findings
from .dialects import Dialect
from .filling import Filler, report_stray_keys, report_unknown
from .layers import Layer, Line
from .limits import Limiter
from .policy.model import Key, Settings
from .request import MemoryWish
from .templates import keys_of

Templates = Mapping[str, tuple[str, ...]]

_COUNT = 'num_gpus_per_node'


class Bound(NamedTuple):
    lines: tuple[Line, ...]
    memory: MemoryWish
    gpus_per_node: int  # by the bindings, for a scheduler whose lines we can't read
    left_out: tuple[str, ...]


def bind(own: Templates, given: Iterable[Binding], dialect: Dialect, limiter: Limiter) -> Bound:
    """`own` are the partition's templates. `given` come lowest layer first."""
    settings, findings = limiter.settings, limiter.findings
    portable = _portable(own, dialect) if settings.portable else {}
    templates = {**portable, **own}
    aliases = _aliases_in_force(settings, templates, portable)
    defaults = (Binding(name, values, Layer.DEFAULTS) for name, values in settings.defaults.items())
    layers = [*defaults, *given]
    resources = bindings.merge(bindings.rename(layers, aliases) if aliases else layers)

    size, hard = (aliases.get(key, key) for key in (memory.SIZE, memory.MAX))
    # Where a site's memory template has no size, `max` is just its own word for it.
    has_size = size[0] in templates and (
        not templates[size[0]] or size[1] in keys_of(templates[size[0]])
    )
    optional = {hard[0]: [hard[1]]} if has_size else {}
    for name, resource in list(resources.items()):
        if resource.top.layer is Layer.DEFAULTS and name in templates:
            given_keys = {key for key, value in resource.values.items() if value is not None}
            if not given_keys.issuperset(
                keys_of(templates[name]).difference(optional.get(name, ()))
            ):
                del resources[name]

    wish = MemoryWish()
    if has_size:
        has_line = hard[1] in keys_of(templates.get(hard[0], ()))
        wish = memory.read_wish(resources, size, hard, has_line, dialect, limiter)

    lines: list[Line] = []
    left_out: list[str] = []
    for name, resource in resources.items():
        if name in templates:
            texts = templates[name]
            if name == 'gpu' and name in portable:
                texts = _portable_gpu(resource, dialect, findings)
            filled = Filler(
                resource, dialect, findings, name in portable, optional.get(name, ())
            ).lines(texts)
            used = {line.origin.template for line in filled}
            left_out += [f'{text!r}, with {resource}' for text in texts if text not in used]
            lines += filled
            special = {key for of, key in (size, hard) if of == name and has_size}
            report_stray_keys(
                resource, keys_of(texts) | special | _optional_type(name, portable), findings
            )
        elif resource.top.layer is not Layer.DEFAULTS and not _only_holds(hard, resource, has_size):
            report_unknown(resource, templates, findings)
    return Bound(tuple(lines), wish, _gpus(resources, templates), tuple(left_out))


def _portable(own: Templates, dialect: Dialect) -> Templates:
    offered = {
        'memory': dialect.portable_memory,
        'gpu': dialect.portable_gpu,
        GPU_RESOURCE: dialect.portable_gpu,
    }
    return {name: texts for name, texts in offered.items() if texts is not None and name not in own}


def _aliases_in_force(
    settings: Settings, templates: Templates, portable: Templates
) -> dict[Key, Key]:
    """An alias counts where the partition has its target, so one rule can serve a whole site."""
    aliases = {
        source: target
        for source, target in settings.aliases.items()
        if target[1] in keys_of(templates.get(target[0], ()))
    }
    if 'gpu' in portable and GPU_RESOURCE in portable:
        # The test's count joins the type that another layer chose.
        aliases.setdefault((GPU_RESOURCE, _COUNT), ('gpu', _COUNT))
    return aliases


def _portable_gpu(resource: Resource, dialect: Dialect, findings: Findings) -> tuple[str, ...]:
    if resource.values.get('type') is None or not dialect.portable_gpu:
        return dialect.portable_gpu or ()
    if dialect.portable_typed_gpu:
        return dialect.portable_typed_gpu
    if resource.values.get(_COUNT):
        findings.add(
            'dropped-request',
            'gpu',
            f'{resource.source("type")} has no effect: this scheduler has no standard name for '
            'a type of GPU. Give the partition a gpu template of its own.',
        )
    return dialect.portable_gpu


def _optional_type(name: str, portable: Templates) -> set[str]:
    return {_COUNT, 'type'} if name == 'gpu' and name in portable else set()


def _only_holds(hard: Key, resource: Resource, has_size: bool) -> bool:
    """An alias can move the size away and leave the max, which needs no template."""
    return has_size and resource.name == hard[0] and list(resource.values) == [hard[1]]


def _gpus(resources: Mapping[str, Resource], templates: Templates) -> int:
    named = [
        resources[name] for name in ('gpu', GPU_RESOURCE) if name in resources and name in templates
    ]
    counts = [r.text(_COUNT) for r in sorted(named, key=lambda r: r.top.layer)]
    return next(
        (int(count) for count in reversed(counts) if count.isdecimal() and len(count) < 10), 0
    )
