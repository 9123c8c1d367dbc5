"""Choose the plain jobs that stand for all partitions and environments of a site."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...policy.model import Policy
from ...policy.selectors import Scope, Selector
from ..facts import Partition
from .collection import MAX_EXAMPLES

# One plain name, as the value of these, has no bearing on what else is found.
_JUST_A_NAME = re.compile(
    r'(-[pAqCw] ?|--(?:partition|account|qos|reservation|constraint|nodelist)[= ])[\w.@-]+'
)


@dataclass
class PlainJob:
    partition: Partition
    scope: Scope
    examples: list[str] = field(default_factory=list)
    count: int = 0


def choose(partitions: Iterable[Partition], policy: Policy) -> Iterator[PlainJob]:
    selectors = [rule.selector for rule in policy.rules]
    selectors += [pool.selector for pool in policy.quotas.pools] if policy.quotas else []
    by_partition = [s for s in dict.fromkeys(selectors) if s.partitions]
    alike: dict[object, list[Partition]] = defaultdict(list)
    for partition in partitions:
        access = tuple(
            found[1] if (found := _JUST_A_NAME.fullmatch(text)) else text
            for text in partition.access
        )
        matched = tuple(s for s in by_partition if s.matches_partition(partition.name))
        environs = tuple(
            (name, id(bindings) if bindings else 0) for name, bindings in partition.environs.items()
        )
        key = (
            partition.backend,
            access,
            partition.resources,
            partition.time_limit,
            partition.node_cpus,
        )
        alike[key, matched, environs].append(partition)

    for group in alike.values():
        first = group[0]
        for environ in first.environs or ['']:
            for scope in _scopes(first.name, environ, selectors):
                job = PlainJob(first, scope, count=len(group))
                job.examples = [f'{partition.name}+{environ}' for partition in group[:MAX_EXAMPLES]]
                yield job


def _scopes(partition: str, environ: str, selectors: Sequence[Selector]) -> Iterable[Scope]:
    """The plain run job, and one for each tag or phase that the policy singles out."""
    scopes = [Scope(partition, environ)]
    for selector in selectors:
        if selector.tags or selector.phase == 'build':
            scope = Scope(
                partition, environ, frozenset(sorted(selector.tags)[:1]), selector.phase or 'run'
            )
            scopes += [scope] * selector.matches(scope)
    return dict.fromkeys(scopes)
