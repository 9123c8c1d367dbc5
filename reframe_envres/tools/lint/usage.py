"""Templates that nobody binds."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from ...diagnostics import Diagnostic
from ..facts import Outcome, Partition
from .site import SiteLinter


def check_templates(
    partitions: Iterable[Partition], tested: Iterable[Outcome], linter: SiteLinter
) -> None:
    bound: dict[str, set[str]] = defaultdict(set)
    for outcome in tested:
        bound[outcome.scope.partition].update(binding.resource for binding in outcome.bindings)
    for partition in partitions:
        rules = [
            r.settings for r in linter.policy.rules if r.selector.matches_partition(partition.name)
        ]
        names = bound[partition.name].union(
            *partition.environs.values(), *(rule.defaults for rule in rules)
        )
        names |= {
            to for rule in rules for (name, _), (to, _) in rule.aliases.items() if name in names
        }
        for name in [name for name in partition.templates if name not in names]:
            message = (
                f'no test, environment or default binds the resource {name!r}. Remove it, or '
                'correct its name.'
            )
            level = linter.found.level('unused-template', name)
            locate = partial(
                linter.places.find, linter.files, [name], partition.name.partition(':')[2]
            )
            linter.found.take(
                Diagnostic('unused-template', name, message, level), locate, [partition.name]
            )
