"""Find what keeps a job from starting that PBS's server has taken.

Users cannot read which resources PBS's scheduler enforces, nor the amounts that a mom or a script
gives to it. So a resource of the site's own counts only where the job's comment names it.
"""

import re
from collections.abc import Sequence

from ....model.forecast import Diagnosis, Reason, Violation
from ..reasons import NamedLimit, named_limit
from ..table import SELECT
from . import fitting, queues
from .facts import CurrentState, Facts
from .fitting import FilledChunk
from .nodes import Hosts
from .queues import Given

_ALWAYS_ENFORCED = frozenset(('mem', 'ncpus'))


def diagnose(
    facts: Facts, state: CurrentState, hosts: Hosts, request: Given, reason: Reason
) -> Diagnosis:
    queue, named = request.get('-q', ''), named_limit(reason.text)
    if queue not in facts['queues'] or 'routes' in facts['queues'][queue]:
        return Diagnosis()
    stated = queues.chunks_of(facts, queue, request)
    if named and named.place != 'host':
        if violation := _over_limit(facts, state, queue, request, stated, named):
            return Diagnosis(violation, is_confirmed=True)
        named = None
    pool, arrangement = (
        hosts.pool(queue),
        queues.placement(facts, queue, request).get('arrangement'),
    )

    def misfit(chunks: Sequence[FilledChunk]) -> Violation | None:
        found = fitting.misfit(facts, chunks, arrangement or '', pool, f"PBS's queue {queue!r}")
        return next(found, None) if pool and chunks else None

    keys = {named.key} if named and _is_visible(facts, hosts, named.key) else set()
    # PBS names a resource for every job that waits its turn, so that one alone has to rule it out.
    is_placeable = not misfit([chunk.with_only(()) for chunk in stated])
    if keys and is_placeable and (violation := misfit([chunk.with_only(keys) for chunk in stated])):
        return Diagnosis(violation, is_confirmed=True)
    chunks = [hosts.scheduled_part(chunk).with_only(keys | _ALWAYS_ENFORCED) for chunk in stated]
    if violation := misfit(chunks):
        return Diagnosis(violation, is_confirmed=reason.never_clears)
    delay = hosts.delay(chunks, arrangement or '', pool)
    if queue in state.stopped:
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
    state: CurrentState,
    queue: str,
    request: Given,
    chunks: Sequence[FilledChunk],
    named: NamedLimit,
) -> Violation | None:
    """Check whether the job alone exceeds the limit on a sum over jobs that its comment names."""
    key, is_queues = named.key, named.place == 'queue'
    if named.entity:
        setting = 'max_run_res'
        limits = state.run_limits.get(queue if is_queues else '', {}).get(key, '')
        text = dict(re.findall(r'\[ *(\w:[^=\]]+?) *= *([^\]]+?) *\]', limits)).get(named.entity)
    elif is_queues or key in _ALWAYS_ENFORCED:  # A script may set the server's other amounts.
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
    return Violation(
        fitting.SUBJECTS.get(key, key),
        queues.describe(facts, key, asked),
        (SELECT, f'-l {key}'),
        f'{place} allows {queues.describe(facts, key, bound)} ({setting}.{key})',
    )
