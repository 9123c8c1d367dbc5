"""The plain jobs of all partitions and environments, with equal ones resolved once."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ...model.job import Scope, Selector
from ...model.layers import Layer, Line, Origin
from ...policy.rules import Policy
from ...schedulers import scheduler_named

if TYPE_CHECKING:
    from ...plugin.offline.outcomes import Outcome
    from ...plugin.offline.site import Partition

_PLAIN_NAME = re.compile(r'[\w.@-]+')


def resolve_all(
    partitions: Iterable['Partition'],
    policy: Policy,
    progress: Callable[[list[Any]], Iterable[Any]],
) -> Iterator[tuple['Outcome', list[str]]]:
    """Each outcome, and the partitions and environments that it stands for."""
    selectors = [rule.selector for rule in policy.rules]
    selectors += [pool.selector for pool in policy.quotas.pools] if policy.quotas else []
    selectors = list(dict.fromkeys(selectors))
    jobs = [
        (group, names, scope)
        for group, names in _alike(partitions, selectors)
        for environ in group[0].environs or ['']
        for scope in _scopes(group[0].name, environ, selectors)
    ]
    for (first, *others), names, scope in progress(jobs):
        outcome = first.plain_job(scope, policy)
        where = [f'{partition.name}+{scope.environ}' for partition in (first, *others)]
        if not others or (outcome.resolution and _idle_names(outcome) == names):
            yield outcome, where
            continue
        yield outcome, where[:1]
        for partition, label in zip(others, where[1:], strict=True):
            yield partition.plain_job(scope._replace(partition=partition.name), policy), [label]


def _alike(
    partitions: Iterable['Partition'], selectors: Sequence[Selector]
) -> Iterable[tuple[list['Partition'], dict[str, str]]]:
    """Partitions that differ only in the name of a queue, an account or the like, each group with
    those names of its first."""
    groups: dict[object, tuple[list[Partition], dict[str, str]]] = {}
    for partition in partitions:
        bare = partition.plain_job(Scope(partition.name, ''), Policy())
        names = _idle_names(bare)
        written = bare.resolution.directives if bare.resolution else ()
        key = (
            partition.backend,
            partition.spec._replace(access=tuple(names.get(t, t) for t in partition.spec.access)),
            tuple(names.get(d.text, d.text) for d in written),  # a site's backend has its say too
            tuple(selector.matches_partition(partition.name) for selector in selectors),
            repr({name: environ.resources for name, environ in partition.environs.items()}),
        )
        groups.setdefault(key, ([], names))[0].append(partition)
    return groups.values()


def _idle_names(outcome: 'Outcome') -> dict[str, str]:
    """The lines of `access`, with their option, whose name has had no bearing on this job: no
    other line has that option, and no finding speaks of it."""
    options = scheduler_named(outcome.job.scheduler).queue_options
    return {
        directive.text: directive.name
        for directive in (outcome.resolution.directives if outcome.resolution else ())
        if directive.name in options
        and directive.sources == (Line(directive.text, Origin(Layer.ACCESS)),)
        and not directive.overridden
        and _PLAIN_NAME.fullmatch(directive.value or '')
        and not any(directive.text in found.message for found in outcome.diagnostics)
    }


def _scopes(partition: str, environ: str, selectors: Sequence[Selector]) -> Iterable[Scope]:
    """The plain run job, and one for each tag or phase that the policy singles out."""
    scopes = [Scope(partition, environ)]
    for selector in selectors:
        if selector.tags or selector.phase == 'build':
            scope = Scope(
                partition, environ, frozenset(sorted(selector.tags)[:1]), selector.phase or 'run'
            )
            if selector.matches(scope):
                scopes.append(scope)
    return dict.fromkeys(scopes)
