"""Resolve a plain job for each partition and environment. Equal ones are resolved once."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ...model.layers import Layer, Line
from ...model.selectors import Scope, Selector, TestName
from ...policy.rules import Policy
from .places import Where

if TYPE_CHECKING:
    from ...plugin.offline.outcomes import Outcome
    from ...plugin.offline.site import SitePartition

_PLAIN_NAME = re.compile(r'[\w.@/:-]+')


class _Kind(NamedTuple):
    """These partitions, or environments, differ only in the name of a queue, an image or such."""

    members: list[Any]
    names: Iterable[Line] = ()  # These lines of the first member have such a name.


def resolve_all(
    partitions: Iterable['SitePartition'],
    policy: Policy,
    progress: Callable[[list[Any]], Iterable[Any]],
) -> Iterator[tuple['Outcome', list[Where]]]:
    """Give each outcome, and the partitions and environments that it stands for."""
    # A plain job cannot stand for the test of a rule that is for one case.
    policy = policy.without_advice()
    selectors = [rule.selector for rule in policy.rules if not rule.selector.is_one_case]
    selectors += [pool.selector for pool in policy.quotas.pools] if policy.quotas else []
    selectors = list(dict.fromkeys(selectors))
    places = list(
        dict.fromkeys(
            Selector(s.partitions, s.environs, features=s.features, schedulers=s.schedulers)
            for s in selectors
        )
    )
    by_offer: dict[object, list[_Kind]] = {}
    for offer, kind in progress(_kinds_of_partition(partitions, places)):
        first = kind.members[0]
        if offer not in by_offer:
            by_offer[offer] = _kinds_of_environ(first, policy, places)
        for environs in by_offer[offer]:
            for scope in _scopes(first, environs.members[0], selectors):
                yield from _resolve(kind, environs, scope, policy)


def _resolve(
    partitions: _Kind, environs: _Kind, scope: Scope, policy: Policy
) -> Iterator[tuple['Outcome', list[Where]]]:
    """Resolve one job for all of them, unless a name turns out to affect that job."""
    first = partitions.members[0]
    scope = scope._replace(partition=first.name, environ=environs.members[0])
    outcome = first.plain_job(scope, policy)
    idle = _idle_names(outcome).keys()
    if environs.members[1:] and not idle >= set(environs.names):
        for environ in environs.members:
            yield from _resolve(partitions, _Kind([environ]), scope, policy)
    elif partitions.members[1:] and not (outcome.resolution and idle >= set(partitions.names)):
        for partition in partitions.members:
            yield from _resolve(_Kind([partition]), environs, scope, policy)
    else:
        for environ in environs.members:  # Each of them has its own place in the files.
            job = outcome.job._replace(scope=outcome.job.scope._replace(environ=environ))
            where = [Where(f'{p.name}+{environ}', p.name) for p in partitions.members]
            yield outcome._replace(job=job), where


def _kinds_of_partition(
    partitions: Iterable['SitePartition'], selectors: Sequence[Selector]
) -> list[tuple[object, _Kind]]:
    """Group the partitions by all that decides how their templates are filled."""
    kinds: dict[tuple[object, ...], _Kind] = {}
    for partition in partitions:
        bare, job = partition.plain_job(Scope(partition.name, ''), Policy()), partition.job
        bound = repr({name: environ.resources for name, environ in partition.environs.items()})
        names = _idle_names(bare, unless_in=bound)  # A resource value may count on the same name.
        options = {line.text: option for line, option in names.items()}
        offer = (
            partition.backend,
            job.templates,
            tuple(selector.matches_partition(partition.scope) for selector in selectors),
            bound,
        )
        unnamed = job._replace(
            scope=Scope('', ''), access=tuple(options.get(text, text) for text in job.access)
        )
        key = (offer, unnamed, _written(bare, names))
        kinds.setdefault(key, _Kind([], names)).members.append(partition)
    return [(key[0], kind) for key, kind in kinds.items()]


def _kinds_of_environ(
    partition: 'SitePartition', policy: Policy, selectors: Sequence[Selector]
) -> list[_Kind]:
    kinds: dict[object, _Kind] = {}
    for environ in partition.environs or ['']:
        outcome = partition.plain_job(Scope(partition.name, environ), policy)
        names = _idle_names(outcome, Layer.ENVIRONMENT)
        idle = _keys(names) - _keys(set(outcome.lines).difference(names))
        bound = [
            (name, [key if (name, key) in idle else (key, value) for key, value in values.items()])
            for name, values, *_ in outcome.job.bindings
        ]
        matched = tuple(selector.matches_environ(environ) for selector in selectors)
        key = (repr(bound), matched, _written(outcome, names))
        kinds.setdefault(key, _Kind([], names)).members.append(environ)
    return list(kinds.values())


def _keys(lines: Iterable[Line]) -> set[tuple[str | None, str]]:
    return {(line.origin.resource, value.key) for line in lines for value in line.origin.values}


def _written(outcome: 'Outcome', names: dict[Line, str]) -> object:
    """Give the header that the backend writes, because a site's own may treat a queue apart."""
    return tuple(names.get(found.sources[0], found.text) for found in outcome.directives)


def _idle_names(
    outcome: 'Outcome', layer: Layer | None = None, unless_in: str = ''
) -> dict[Line, str]:
    """Find the lines whose value is a name that has not affected this job, each with its option.

    That is so if no other line has the same option, and no finding speaks of the line.
    """
    if (
        outcome.resolution and outcome.resolution.forecast is not None
    ):  # Every name matters to a cluster.
        return {}
    name_options = outcome.scheduler.syntax.name_options
    sources = {source for found in outcome.findings for source in found.sources}
    subjects = {found.subject for found in outcome.findings}
    subjects.update(source.origin.resource for source in sources if source.origin.resource)
    return {
        line: directive.name
        for directive in outcome.directives
        for line in directive.sources[:1]
        # We take the value of a plugin's option, such as that of an image, for a name too.
        if (directive.name in name_options or (not directive.known and directive.name[:2] == '--'))
        and line.origin.layer in ([layer] if layer else [Layer.ACCESS, Layer.ENVIRONMENT])
        and (line.text, len(directive.sources), directive.overridden) == (directive.text, 1, ())
        and _PLAIN_NAME.fullmatch(directive.value or '')
        and str(directive.value) not in unless_in
        and line not in sources
        and subjects.isdisjoint((directive.name, line.origin.resource))
    }


def _scopes(
    partition: 'SitePartition', environ: str, selectors: Sequence[Selector]
) -> Iterable[Scope]:
    """Give the plain run job, and one for each tag, test or phase that the policy singles out."""
    plain = partition.scope._replace(environ=environ)
    scopes = [plain]
    for selector in selectors:
        if selector.tags or selector.tests or selector.phase == 'build':
            scope = plain._replace(
                tags=frozenset(sorted(selector.tags)[:1]),
                phase=selector.phase or 'run',
                test=TestName(shown=tuple(sorted(selector.tests)[:1])),
            )
            if selector.matches(scope):
                scopes.append(scope)
    return dict.fromkeys(scopes)
