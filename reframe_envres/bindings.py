"""Merge what the layers say about each resource, key by key."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .layers import BoundValue, Layer, brief
from .policy.model import Key

GPU_RESOURCE = '_rfm_gpu'


class Binding(NamedTuple):
    """What one layer says about one resource."""

    resource: str
    values: Mapping[str, object]
    layer: Layer
    implicit: bool = False  # ReFrame made it from num_gpus_per_node
    renamed: bool = False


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


def merge(bindings: Iterable[Binding]) -> dict[str, Resource]:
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


def rename(bindings: Iterable[Binding], aliases: Mapping[Key, Key]) -> Iterator[Binding]:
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
