"""Choose the plain jobs that `lint` resolves. A plain job has one task, and belongs to no test."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ...model.selectors import Scope, Selector, TestName
from ...policy.rules import Policy

if TYPE_CHECKING:
    from ...plugin.offline.outcomes import Outcome
    from ...plugin.offline.site import SitePartition


def resolve_all(partitions: Iterable['SitePartition'], policy: Policy) -> Iterator['Outcome']:
    # A plain job cannot stand for the test of a rule that is for one case.
    policy = policy.without_advice()
    selectors = [rule.selector for rule in policy.rules if not rule.selector.is_one_case]
    selectors += [pool.selector for pool in policy.quotas.pools] if policy.quotas else []
    for partition in partitions:
        for environ in partition.environs or ['']:
            for scope in _scopes(partition, environ, selectors):
                yield partition.plain_job(scope, policy)


def _scopes(
    partition: 'SitePartition', environ: str, selectors: Sequence[Selector]
) -> Iterable[Scope]:
    """Give the plain run job, and one for each tag, test or phase that the policy singles out."""
    plain = partition.scope._replace(environ=environ)
    scopes = [plain]
    for selector in selectors:
        if selector.tags or selector.tests or selector.classes or selector.phase == 'build':
            scope = plain._replace(
                tags=frozenset(sorted(selector.tags)[:1]),
                phase=selector.phase or 'run',
                test=TestName(
                    shown=tuple(sorted(selector.tests)[:1]),
                    classes=frozenset(sorted(selector.classes)[:1]),
                ),
            )
            if selector.matches(scope):
                scopes.append(scope)
    return dict.fromkeys(scopes)
