"""The resources that a partition offers, with what the policy adds and renames."""

from collections.abc import Mapping

from . import memory
from .bindings import GPU_RESOURCE
from .dialects import Dialect
from .policy.model import Key, Settings
from .templates import keys_of

Templates = Mapping[str, tuple[str, ...]]

GPU_COUNT = 'num_gpus_per_node'


class Catalogue:
    def __init__(self, own: Templates, dialect: Dialect, settings: Settings) -> None:
        offered = {
            'memory': dialect.portable_memory,
            'gpu': dialect.portable_gpu,
            GPU_RESOURCE: dialect.portable_gpu,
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
        self.size, self.max = (self.aliases.get(key, key) for key in (memory.SIZE, memory.MAX))
        # Where a site's memory template has no size, `max` is just its own word for it.
        self.has_size = self.uses(self.size) or self.templates.get(self.size[0]) == ()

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
            keys += [GPU_COUNT, 'type']
        return keys_of(self.templates.get(resource, ())).union(keys)
