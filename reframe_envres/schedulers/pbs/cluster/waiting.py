"""What keeps a job from starting that PBS's server has taken.

Users cannot read which resources PBS's scheduler enforces, nor the amounts that a mom or a script
gives to it. So a resource of the site's own counts only where the job's comment names it.
"""

import re
from collections.abc import Sequence

from ....model.cluster import Diagnosis, Obstacle, Reason
from ..reasons import NamedLimit, named_limit
from ..table import SELECT
from . import fitting, queues
from .facts import Facts, Passing
from .fitting import Chunk
from .nodes import Hosts
from .queues import Given

_ALWAYS_ENFORCED = frozenset(('mem', 'ncpus'))


def diagnose(
    facts: Facts, passing: Passing, hosts: Hosts, request: Given, reason: Reason
) -> Diagnosis:
    queue, named = request.get('-q', ''), named_limit(reason.text)
    if queue not in facts['queues'] or 'routes' in facts['queues'][queue]:
        return Diagnosis()
    stated = queues.chunks_of(facts, queue, request)
    if named and named.place != 'host':
        if obstacle := _over_limit(facts, passing, queue, request, stated, named):
            return Diagnosis(obstacle, is_confirmed=True)
        named = None
    pool, arrangement = (
        hosts.pool(queue),
        queues.placement(facts, queue, request).get('arrangement'),
    )

    def misfit(chunks: Sequence[Chunk]) -> Obstacle | None:
        found = fitting.misfit(facts, chunks, arrangement or '', pool, f"PBS's queue {queue!r}")
        return next(found, None) if pool and chunks else None

    keys = {named.key} if named and _is_visible(facts, hosts, named.key) else set()
    # PBS names a resource for every job that waits its turn, so that one alone has to rule it out.
    is_placeable = not misfit([chunk.with_only(()) for chunk in stated])
    if keys and is_placeable and (obstacle := misfit([chunk.with_only(keys) for chunk in stated])):
        return Diagnosis(obstacle, is_confirmed=True)
    chunks = [hosts.scheduled_part(chunk).with_only(keys | _ALWAYS_ENFORCED) for chunk in stated]
    if obstacle := misfit(chunks):
        return Diagnosis(obstacle, is_confirmed=reason.never_clears)
    delay = hosts.delay(chunks, arrangement or '', pool)
    if queue in passing.stopped:
        delay = f"PBS's queue {queue!r} is stopped"
    is_confirmed = bool(delay) and (reason.may_need_admin or reason.never_clears)
    return Diagnosis(delay=delay, is_confirmed=is_confirmed)


def _is_visible(facts: Facts, hosts: Hosts, key: str) -> bool:
    """An amount that PBS does not count itself, such as free disk space, comes from a script."""
    kind = (facts['resources'] or {}).get(key, {'type': ''})['type']
    is_name = kind.startswith(('string', 'boolean'))
    return key in hosts.scheduled and (is_name or fitting.is_consumed(facts, key))


def _over_limit(
    facts: Facts,
    passing: Passing,
    queue: str,
    request: Given,
    chunks: Sequence[Chunk],
    named: NamedLimit,
) -> Obstacle | None:
    """Check whether the job alone exceeds the limit on a sum over jobs that its comment names."""
    key, is_queues = named.key, named.place == 'queue'
    if named.entity:
        setting = 'max_run_res'
        limits = passing.run_limits.get(queue if is_queues else '', {}).get(key, '')
        text = dict(re.findall(r'\[ *(\w:[^=\]]+?) *= *([^\]]+?) *\]', limits)).get(named.entity)
    elif is_queues or key in _ALWAYS_ENFORCED:  # a script may set the server's other amounts
        setting, owner = (
            'resources_available',
            facts['queues'][queue] if is_queues else facts['server'],
        )
        text = owner.get('resources_available', {}).get(key)
    else:
        return None
    bound = fitting.amount(facts, key, text) if text else None
    asked = queues.totals(facts, request, chunks).get(key, 0)
    if bound is None or asked <= bound:
        return None
    place = f"PBS's queue {queue!r}" if is_queues else "PBS's server"
    return Obstacle(
        fitting.SUBJECTS.get(key, key),
        queues.describe(facts, key, asked),
        (SELECT, f'-l {key}'),
        f'{place} allows {queues.describe(facts, key, bound)} ({setting}.{key})',
    )
