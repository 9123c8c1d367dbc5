"""Merge what the layers say about each resource, key by key."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ..model.job import GPU_COUNT, GPU_RESOURCE, MAX, PORTABLE_KEYS, SIZE, Key, Templates
from ..model.layers import Binding, BoundValue, Layer, Line, brief
from ..model.templates import keys_of
from ..policy.rules import Settings
from ..schedulers.base import Scheduler


class Catalogue:
    """The resources that a partition offers, with what the policy adds and renames."""

    def __init__(self, templates: Templates, scheduler: Scheduler, settings: Settings) -> None:
        own = dict(templates)
        offered = {
            'memory': scheduler.portable_memory,
            'gpu': scheduler.portable_gpu,
            GPU_RESOURCE: scheduler.portable_gpu,
        }
        self.portable = {
            name: texts
            for name, texts in offered.items()
            if settings.portable and texts is not None and name not in own
        }
        self.templates = {**self.portable, **own}
        # An alias counts where the partition has its target, so one rule can serve a whole site.
        self.aliases = {source: to for source, to in settings.aliases.items() if self.uses(to)}
        if 'gpu' in self.portable and GPU_RESOURCE in self.portable:
            # The test's count joins the type that another layer chose.
            self.aliases.setdefault((GPU_RESOURCE, GPU_COUNT), ('gpu', GPU_COUNT))
        self.size, self.max = (self.aliases.get(key, key) for key in (SIZE, MAX))
        # Where a site's memory template has no size, `max` is just its own word for it.
        self.has_size = self.uses(self.size) or self.templates.get(self.size[0]) == ()
        # What the bindings of a resource gave, with no finding: most come again in many jobs.
        self.filled: dict[object, tuple[list[Line], list[str]]] = {}

    def uses(self, key: Key) -> bool:
        return key[1] in keys_of(self.templates.get(key[0], ()))

    def optional(self, resource: str) -> tuple[str, ...]:
        """A line that needs one of these keys is left out while that is unset."""
        return (self.max[1],) if self.has_size and resource == self.max[0] else ()

    def required(self, resource: str) -> frozenset[str]:
        return keys_of(self.templates[resource]).difference(self.optional(resource))

    def meaningful(self, resource: str) -> frozenset[str]:
        """The keys that have an effect, in a template or otherwise."""
        keys = [key for name, key in (self.size, self.max) if name == resource and self.has_size]
        if resource == 'gpu' and resource in self.portable:
            keys += PORTABLE_KEYS[resource]
        return keys_of(self.templates.get(resource, ())).union(keys)


catalogue = lru_cache(maxsize=1024)(Catalogue)


@dataclass
class Resource:
    name: str
    top: Binding
    values: dict[str, object] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)
    replaced: list[BoundValue] = field(default_factory=list)
    by_policy: bool = False  # the policy had a part in it

    def __str__(self) -> str:
        given = ', '.join(f'{key}={brief(value)}' for key, value in self.values.items())
        return f'{self.top.layer.label} {self.name} ({given or "no values"})'

    def text(self, key: str) -> str:
        value = self.values.get(key)
        return brief(value) if isinstance(value, int | list | tuple | dict) else str(value)

    def bound(self, key: str) -> BoundValue:
        return BoundValue(key, self.text(key), self.layers[key])

    def source(self, key: str) -> str:
        return f'{self.layers[key].label} {self.name}.{key}={brief(self.values[key])}'


def bind(given: Iterable[Binding], offer: Catalogue, settings: Settings) -> dict[str, Resource]:
    """A default alone switches a resource on only if it has all that is required."""

    def is_on(resource: Resource) -> bool:
        if resource.top.layer is not Layer.DEFAULTS or resource.name not in offer.templates:
            return True
        return all(resource.values.get(key) is not None for key in offer.required(resource.name))

    layers = [Binding(name, values, Layer.DEFAULTS) for name, values in settings.defaults.items()]
    layers += given
    merged = _merge(_rename(layers, offer.aliases) if offer.aliases else layers)
    return {name: resource for name, resource in merged.items() if is_on(resource)}


def _merge(bindings: Iterable[Binding]) -> dict[str, Resource]:
    """`bindings` come lowest layer first. The result is in stock's order, after the defaults."""
    resources: dict[str, Resource] = {}
    for binding in bindings:
        name = binding.resource
        resource = resources.setdefault(name, Resource(name, binding))
        if resource.top.layer is Layer.DEFAULTS:
            resources[name] = resources.pop(name)
        for key in [key for key in resource.values if key in binding.values or not binding.values]:
            resource.replaced.append(resource.bound(key))
            if not binding.values:
                del resource.values[key], resource.layers[key]
        resource.top = binding
        resource.values.update(binding.values)
        resource.layers.update(dict.fromkeys(binding.values, binding.layer))
        resource.by_policy |= binding.renamed or binding.layer is Layer.DEFAULTS
    return resources


def _rename(bindings: Iterable[Binding], aliases: Mapping[Key, Key]) -> Iterator[Binding]:
    for binding in bindings:
        own = {key: to for (name, key), to in aliases.items() if name == binding.resource}
        moved: dict[str, dict[str, object]] = {}
        for key, (resource, new_key) in own.items():
            if key in binding.values:
                moved.setdefault(resource, {})[new_key] = binding.values[key]
            elif not binding.values:
                moved[resource] = {}  # it cancels under the site's name too
        yield from (
            binding._replace(resource=resource, values=values, renamed=True)
            for resource, values in moved.items()
        )
        # Last, so that a key under the site's own name wins.
        kept = {key: value for key, value in binding.values.items() if key not in own}
        if kept or not moved:
            yield binding._replace(values=kept) if moved else binding
