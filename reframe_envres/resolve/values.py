"""Merge what the layers say about each resource, key by key."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..model import layout
from ..model.findings import Findings, suggestion
from ..model.job import (
    ALWAYS_OFFERED,
    MAX,
    PER_CPU,
    SIZE,
    TIME_LIMIT,
    Key,
)
from ..model.layers import Binding, BoundValue, Layer, Mention, Origin
from ..model.layout import LAYOUT, OWN_RESOURCES
from ..model.printing import brief
from ..model.secrets import MASK
from ..model.units import is_bare_number
from ..policy.rules import Settings
from .catalogue import Catalogue
from .context import Context


@dataclass
class ResourceValues:
    name: str
    top: Binding
    values: dict[str, object] = field(default_factory=dict)
    layers: dict[str, Layer] = field(default_factory=dict)
    replaced: list[BoundValue] = field(default_factory=list)
    by_policy: bool = False  # The policy had a part in it.
    givers: dict[str, Binding] = field(default_factory=dict)
    # These write one key that no template takes, in the scheduler's own syntax.
    spelling: tuple[str, ...] | None = None
    # Each key has used these job values.
    job_values: dict[str, dict[str, str]] = field(default_factory=dict)
    is_secret: bool = False  # A template of that name exports variables.

    def __str__(self) -> str:
        given = ', '.join(f'{key}={self._shown(key)}' for key in self.values)
        text = f'{self.top.layer.label} {self.name} ({given or "no values"})'
        return f'{text} in {self.top.rule}' if self.top.rule else text

    def _shown(self, key: str) -> str:
        return brief(MASK if self.is_secret and self.has(key) else self.values[key])

    def _typed(self, key: str) -> str:
        return self._shown(key).removeprefix("'").removesuffix("'")

    def text(self, key: str) -> str:
        value = self.values.get(key)
        return brief(value) if isinstance(value, int | list | tuple | dict) else str(value)

    def bound(self, key: str) -> BoundValue:
        return BoundValue(key, self.text(key), self.layers[key])

    @property
    def source(self) -> Mention:
        return Mention(str(self), self._origin(self.top.layer, self.top.rule, self.values))

    def mention(self, key: str) -> Mention:
        """Name one key's value, for a message."""
        layer, rule = self.layers[key], self.givers[key].rule
        text = f'{layer.label} {self.name}.{key}={self._shown(key)}'
        return Mention(f'{text} in {rule}' if rule else text, self._origin(layer, rule, [key]))

    def _origin(self, layer: Layer, rule: str, keys: Iterable[str]) -> Origin:
        # Those of `layout` and `binding` become the origins of lines, which quote them themselves.
        show = self._typed if self.name in OWN_RESOURCES else self._shown
        values = (BoundValue(key, show(key), self.layers[key]) for key in keys)
        return Origin(layer, self.name, values=tuple(values), rule=rule)

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None


def merge(context: Context) -> list[ResourceValues]:
    """Give the job's resources. Defaults alone switch one on only if they fill its templates."""
    job, catalogue, settings = context.job, context.catalogue, context.settings
    layers = [Binding(name, values, Layer.DEFAULTS) for name, values in settings.defaults.items()]
    layers += job.bindings
    if added := (*settings.overrides, *(job.shape.bindings if job.shape else ())):
        layers = sorted([*layers, *added], key=lambda binding: binding.layer)
    ours = [name for name in OWN_RESOURCES if name not in catalogue.templates]
    layers = [binding for binding in layers if binding.resource not in ours]
    if catalogue.aliases:
        layers = list(_rename(layers, catalogue.aliases))
    merged = _merge(layers)
    spelt = {
        key: _spelt(merged, key, catalogue)
        for key in ALWAYS_OFFERED
        if _lacks(merged, key, catalogue)
    }
    waived = _choose_memory(spelt, merged, layers, catalogue, settings) if PER_CPU in spelt else ()
    if spelt or waived:
        merged = _merge(_without(layers, {*spelt, *waived}, catalogue))
    if PER_CPU not in spelt:
        waived = ()

    for resource in merged.values():
        resource.is_secret = resource.name in job.exporting or resource.name in catalogue.exporting
        resource.by_policy |= resource.name in catalogue.from_rules

    def is_on(resource: ResourceValues) -> bool:
        if resource.top.layer is not Layer.DEFAULTS or resource.name not in catalogue.templates:
            return True
        required = catalogue.required(resource.name)
        return all(resource.has(key) or (resource.name, key) in waived for key in required)

    return [*filter(is_on, merged.values()), *spelt.values()]


def own_resource(context: Context, name: str) -> ResourceValues | None:
    """Merge `layout` or `binding`, unless the partition has a resource of that name itself."""
    job, settings = context.job, context.settings
    if name in context.catalogue.templates:
        return None
    defaults = Binding(name, settings.defaults.get(name, {}), Layer.DEFAULTS)
    own = job.bindings if job.scope.phase == 'run' else ()
    found = (x for x in (defaults, *own, *settings.overrides) if x.resource == name)
    layers = sorted(found, key=lambda binding: binding.layer)
    if name == LAYOUT:
        layers = [x._replace(values=layout.with_one_part(x.values)) for x in layers]
    merged = _merge(layers)[name]
    return merged if any(map(merged.has, merged.values)) else None


def known_keys(resource: ResourceValues, keys: Sequence[str], findings: Findings) -> Iterator[str]:
    """Give the keys of `layout` or `binding` that are set, and report those that it lacks."""
    for key in filter(resource.has, resource.values):
        if key in keys:
            yield key
            continue
        source = resource.mention(key)
        hint = suggestion(str(key), keys) or f' The keys are {", ".join(keys)}.'
        findings.add('unknown-key', resource.name, f'{source} has no effect.{hint}', [source])


def _lacks(merged: Mapping[str, ResourceValues], key: Key, catalogue: Catalogue) -> bool:
    """Tell whether a key needs the scheduler's own syntax, because no template takes it."""
    resource = merged.get(key[0])
    if not resource or not resource.has(key[1]) or catalogue.spellings[key] is None:
        return False
    if resource.layers[key[1]] < Layer.OVERRIDES:
        return key in catalogue.added and not catalogue.uses(key)
    if not (
        catalogue.uses(key)
        or (key in (SIZE, MAX) and catalogue.has_size and catalogue.size == SIZE)
    ):
        return True
    if key == TIME_LIMIT and not catalogue.parses_header:
        return True  # ReFrame knows how to write it there.
    # A template such as `--mem={size}M` takes only a number.
    with_unit = re.compile(rf'\{{{key[1]}[:!]|[{{<]{key[1]}[}}>][\w:]')
    takes_number = any(map(with_unit.search, catalogue.templates[key[0]]))
    is_complete = all(map(resource.has, catalogue.required(key[0])))
    return not is_complete or (takes_number and not is_bare_number(resource.text(key[1])))


def _spelt(merged: Mapping[str, ResourceValues], key: Key, catalogue: Catalogue) -> ResourceValues:
    whole, name = merged[key[0]], key[1]
    top = whole.givers[name]
    return ResourceValues(
        whole.name,
        top,
        {name: whole.values[name]},
        {name: top.layer},
        [value for value in whole.replaced if value.key == name],
        by_policy=True,
        givers={name: top},
        spelling=catalogue.spellings[key],
    )


def _choose_memory(
    spelt: dict[Key, ResourceValues],
    merged: Mapping[str, ResourceValues],
    layers: list[Binding],
    catalogue: Catalogue,
    settings: Settings,
) -> tuple[Key, ...]:
    """Choose between memory.size and memory.per_cpu, and give the key to leave out.

    The higher layer or the later rule wins. If one place sets both, `size` wins.
    """
    per_cpu, key = spelt[PER_CPU], SIZE if SIZE in spelt else catalogue.size
    size = merged.get(key[0])
    if not size or not size.has(key[1]):
        return (catalogue.size,)
    own, other = per_cpu.top, size.givers[key[1]]
    is_later = layers.index(own) > layers.index(other)
    if own.layer is other.layer is Layer.DEFAULTS:
        is_later = bool(settings.default_is_per_cpu)
    if not is_later:
        del spelt[PER_CPU]
        return () if own is other and own.layer is not Layer.DEFAULTS else (PER_CPU,)
    spelt.pop(SIZE, None)
    per_cpu.replaced.append(size.bound(key[1]))
    return key, catalogue.size


def _without(
    bindings: Iterable[Binding], keys: set[Key], catalogue: Catalogue
) -> Iterator[Binding]:
    """Take these keys away from the templates. Their lines are left out, with no finding."""
    for binding in bindings:
        gone = {key for name, key in keys if name == binding.resource}
        values = {key: value for key, value in binding.values.items() if key not in gone}
        unset = [key for key in gone if catalogue.uses((binding.resource, key))]
        # The test's values have switched on the lines that need no value, and they stay on.
        stays_on = binding.layer < Layer.OVERRIDES and any(key in binding.values for key in unset)
        if not gone or not binding.values:
            yield binding
        elif values or stays_on:
            yield binding._replace(values=values | dict.fromkeys(unset), renamed=True)


def _merge(bindings: Iterable[Binding]) -> dict[str, ResourceValues]:
    """`bindings` come lowest layer first. The result has the defaults, and then ReFrame's order."""
    resources: dict[str, ResourceValues] = {}
    for binding in bindings:
        name = binding.resource
        resource = resources.setdefault(name, ResourceValues(name, binding))
        if resource.top.layer is Layer.DEFAULTS:
            resources[name] = resources.pop(name)
        for key in [key for key in resource.values if key in binding.values or not binding.values]:
            resource.replaced.append(resource.bound(key))
            if not binding.values:
                del resource.values[key], resource.layers[key]
        resource.top = binding
        resource.values.update(binding.values)
        resource.layers.update(dict.fromkeys(binding.values, binding.layer))
        resource.givers.update(dict.fromkeys(binding.values, binding))
        resource.by_policy |= (
            binding.renamed or not Layer.DEFAULTS < binding.layer < Layer.OVERRIDES
        )
    return resources


def _rename(bindings: Iterable[Binding], aliases: Mapping[Key, Key]) -> Iterator[Binding]:
    for binding in bindings:
        own = {key: to for (name, key), to in aliases.items() if name == binding.resource}
        moved: dict[str, dict[str, object]] = {}
        for key, (resource, new_key) in own.items():
            if key in binding.values:
                moved.setdefault(resource, {})[new_key] = binding.values[key]
            elif not binding.values:
                moved[resource] = {}  # It cancels under the site's name too.
        yield from (
            binding._replace(resource=resource, values=values, renamed=True)
            for resource, values in moved.items()
        )
        # These come last, so that a key under the site's own name wins.
        kept = {key: value for key, value in binding.values.items() if key not in own}
        if kept or not moved:
            yield binding._replace(values=kept) if moved else binding
