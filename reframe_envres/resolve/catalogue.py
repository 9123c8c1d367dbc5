"""List the resources that a partition offers, with what the policy adds and renames."""

from functools import lru_cache

from ..model.job import (
    GPU_COUNT,
    GPU_RESOURCE,
    MAX,
    PER_CPU,
    PORTABLE_KEYS,
    SIZE,
    TIME_LIMIT,
    Key,
    Templates,
)
from ..model.secrets import exports
from ..model.templates import keys_of
from ..policy.rules import Settings
from ..schedulers.base import Scheduler
from ..schedulers.dialect import Syntax


class Catalogue:
    def __init__(
        self, templates: Templates, scheduler: Scheduler, settings: Settings, for_gpus: bool = False
    ) -> None:
        """With `for_gpus`, the job has a layout with GPUs, which needs no `portable`."""
        own, portable = {**settings.templates, **dict(templates)}, scheduler.syntax.portable
        self.from_rules = settings.templates.keys() - dict(templates).keys()
        self.exporting = {
            name for name, texts in settings.templates.items() if any(map(exports, texts))
        }
        wanted = {*(settings.portable or ()), *(('gpu', GPU_RESOURCE) if for_gpus else ())}
        offered = {
            'memory': portable.memory,
            'gpu': portable.gpu,
            GPU_RESOURCE: portable.gpu,
        }
        self.portable = {
            name: texts
            for name, texts in offered.items()
            if name in wanted and texts is not None and name not in own
        }
        self.templates = {**self.portable, **own}
        # The policy wants these everywhere, but we know no option for them on this scheduler.
        self.unwritable = (wanted & offered.keys()) - self.templates.keys()
        # An alias counts where the partition has its target, so one rule can serve a whole site.
        self.aliases = {source: to for source, to in settings.aliases.items() if self.uses(to)}
        takes_count = 'gpu' in self.portable or (for_gpus and self.uses(('gpu', GPU_COUNT)))
        if takes_count and GPU_RESOURCE in wanted and GPU_RESOURCE not in own:
            # The test's count joins the type that another layer chose.
            self.aliases.setdefault((GPU_RESOURCE, GPU_COUNT), ('gpu', GPU_COUNT))
        self.size, self.max = (self.aliases.get(key, key) for key in (SIZE, MAX))
        # Where a site's memory template has no size, `max` is just its own word for it.
        self.has_size = self.uses(self.size) or self.templates.get(self.size[0]) == ()
        # These write one key in the scheduler's own syntax, where no template takes it.
        memory = portable.memory
        self.spellings = {
            key: memory and tuple(text for text in memory if key[1] in keys_of((text,)))
            for key in (SIZE, MAX)
        } | {PER_CPU: self._memory_per_cpu(scheduler.syntax), TIME_LIMIT: portable.time}
        # These go to every layer, and the others only to overrides.
        added = {PER_CPU: self.has_size, TIME_LIMIT: TIME_LIMIT[0] not in own}
        self.added = {key for key, is_wanted in added.items() if is_wanted and key[0] in wanted}
        self.parses_header = scheduler.syntax.parses_header

    def _memory_per_cpu(self, syntax: Syntax) -> tuple[str, ...] | None:
        """If we know no option for it, a template of the site that counts for each CPU will do."""
        pattern, (resource, key) = syntax.per_cpu_templates, self.size
        if syntax.portable.memory_per_cpu is not None or not pattern:
            return syntax.portable.memory_per_cpu
        texts = filter(pattern.search, self.templates.get(resource, ()))
        size, per_cpu = f'{{{key}}}', f'{{{PER_CPU[1]}}}'
        fitting = (text for text in texts if text.endswith(size) and keys_of((text,)) == {key})
        return tuple(text.replace(size, per_cpu) for text in fitting) or None

    def uses(self, key: Key) -> bool:
        return key[1] in keys_of(self.templates.get(key[0], ()))

    def optional(self, resource: str) -> tuple[str, ...]:
        """Give the optional keys. A line that needs one of them is left out while that is unset."""
        return (self.max[1],) if self.has_size and resource == self.max[0] else ()

    def required(self, resource: str) -> frozenset[str]:
        return keys_of(self.templates[resource]).difference(self.optional(resource))

    def meaningful(self, resource: str) -> frozenset[str]:
        """Give the keys that have an effect, in a template or otherwise."""
        keys = [key for name, key in (self.size, self.max) if name == resource and self.has_size]
        if resource == 'gpu' and resource in self.portable:
            keys += PORTABLE_KEYS[resource]
        return keys_of(self.templates.get(resource, ())).union(keys)


catalogue_for = lru_cache(maxsize=1024)(Catalogue)
