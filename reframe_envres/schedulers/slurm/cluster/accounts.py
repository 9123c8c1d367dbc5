"""Find the account and the QOS of a job, and their limits."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ....model.forecast import SizeRange, Violation, none_such
from ....model.resources import CPUS, GPUS, MEMORY, NODES, RESOURCES, TIME, Limit, describe_amount
from ....model.units import describe_duration
from .. import reasons, releases, sizing, table
from .facts import Association, Facts, Partition, Qos, TresLimits
from .fitting import Needs, gres_name

_OPTIONS = {
    'time': ('--time',),
    'node': table.LAYOUT,
    'cpu': (*table.LAYOUT, *table.CPU_REQUESTS, '--exclusive'),
    'mem': (*table.MEMORY_OPTIONS, '--exclusive'),
    'gres': (*table.GPU_REQUESTS, '--exclusive'),
    'license': ('--licenses',),
}
NO_MAXIMA = ('MinTRESPerJob', 'MaxTRESMinsPerJob')
JOBS = 'jobs'  # A limit on the number of jobs has this in the place of a TRES.
_QOS_OWNER = 'the QOS'
_AMOUNTS = ('cpu', 'gres/gpu', 'mem', 'node')  # These stand in the order of Amounts.
# These are the resources that Slurm's names in a limit stand for.
RESOURCE_OF = {'time': TIME, 'node': NODES, 'cpu': CPUS, 'mem': MEMORY, 'gres/gpu': GPUS}
_SUBJECTS = {'node': 'nodes', 'cpu': 'cpus', 'mem': 'memory', 'license': 'licences'}


class TresLimit(NamedTuple):
    kind: str  # An example is MaxTRESPerJob.
    tres: str
    amount: float
    owner: str


class AccountRights(NamedTuple):
    """This is what a job may do in one partition."""

    flags: frozenset[str] = frozenset()  # These are the flags of any QOS that it may have.
    limits: tuple[TresLimit, ...] = ()
    violations: tuple[Violation, ...] = ()


LIFTS_ALL = frozenset(('PartitionMaxNodes', 'PartitionMinNodes', 'PartitionTimeLimit'))


def rights_in(facts: Facts, name: str, account: str, qos: str) -> AccountRights:
    """`account` and `qos` are empty where the job names none."""
    accounts, partition = facts['accounts'], (facts['partitions'] or {})[name]
    if accounts is None or ',' in qos:
        return AccountRights(LIFTS_ALL)
    account, qos = (account or accounts['default_account']).lower(), qos.lower()
    if accounts['associations'] and not account:  # Slurm has not told the default.
        return AccountRights(LIFTS_ALL)
    user = f'the user {facts["user"]!r}'
    association = association_for(facts, name, account)
    if association is None and 'associations' in facts['enforces']:
        own = dict.fromkeys(found['account'] for found in accounts['associations'])
        others = f', only {", ".join(own)}' if own and account not in own else ''
        limit = f"{user} has no such account for Slurm's partition {name!r}{others}"
        return _barred('account', account, limit)
    qos = qos or (default_qos(association) if association else '')
    if 'qos' in facts['enforces'] and association:
        if qos not in accounts['qos']:
            return _barred('qos', qos, none_such('Slurm', qos, accounts['qos']))
        if qos not in (allowed := association.get('qos', [qos])):
            limit = f'{user} may use only {", ".join(allowed[:20])} with the account {account!r}'
            return _barred('qos', qos, limit)
    if qos not in accounts['qos']:
        flags = (flag for other in accounts['qos'].values() for flag in other.get('flags', ()))
        return AccountRights(LIFTS_ALL.intersection(flags))
    own_qos = accounts['qos'][qos]
    return AccountRights(
        frozenset(own_qos.get('flags', ())),
        tuple(_limits(facts, partition, association or Association(account=''), qos)),
        tuple(_access(facts, name, association, qos)) if association else (),
    )


def association_for(facts: Facts, partition: str, account: str) -> Association | None:
    """Find the user's association. One for this partition comes before one for all."""
    associations = facts['accounts']['associations'] if facts['accounts'] else []
    own = {
        found.get('partition', ''): found for found in associations if found['account'] == account
    }
    return own.get(partition) or own.get('')


def default_qos(association: Association) -> str:
    allowed = association.get('qos', [])
    return association.get('default_qos') or (allowed[0] if len(allowed) == 1 else 'normal')


def _barred(what: str, name: str, limit: str) -> AccountRights:
    return AccountRights(violations=(_barring(what, name, limit),))


def _barring(what: str, name: str, limit: str) -> Violation:
    asked = f'the {"QOS" if what == "qos" else what} {name!r}'
    return Violation(what, asked, (f'--{what}',), limit)


def _access(facts: Facts, name: str, association: Association, qos: str) -> Iterator[Violation]:
    partition, account = (facts['partitions'] or {})[name], association['account']
    place = f"Slurm's partition {name!r}"
    if 'associations' not in facts['enforces']:
        return
    inherits = any(one.allows_sub_accounts for one in releases.behaviours_of(facts['release']))
    lineage = association.get('parents') if inherits else [account]
    allowed = [other.lower() for other in partition.get('allow_accounts', ())]
    if allowed and lineage and set(allowed).isdisjoint(lineage):
        yield _barring('account', account, f'{place} allows only {", ".join(allowed[:20])}')
    if account in partition.get('deny_accounts', ()) and not allowed:
        yield _barring('account', account, f'{place} denies it')
    allowed = [other.lower() for other in partition.get('allow_qos', ())]
    if allowed and qos not in allowed:
        yield _barring('qos', qos, f'{place} allows only {", ".join(allowed[:20])}')
    if qos in partition.get('deny_qos', ()) and not allowed:
        yield _barring('qos', qos, f'{place} denies it')


def _limits(
    facts: Facts, partition: Partition, association: Association, qos: str
) -> Iterator[TresLimit]:
    """Take each limit from the partition's QOS, or else the job's, or else the association."""
    if 'limits' not in facts['enforces'] or not facts['accounts']:
        return
    known = facts['accounts']['qos']
    flags = known[qos].get('flags', [])
    names = [partition.get('qos', '').lower(), qos][:: -1 if 'OverPartQOS' in flags else 1]
    ranked: list[tuple[str, Qos]] = [(name, known[name]) for name in names if name in known]
    owners: list[tuple[str, TresLimits, float]] = [
        (f'{_QOS_OWNER} {name!r}', found.get('limits', {}), 1) for name, found in ranked
    ]
    factor = next((found['limit_factor'] for _, found in ranked if 'limit_factor' in found), 1)
    owner = f'the account {association.get("account")!r}'
    owners.append((owner, association.get('limits', {}), max(1, factor)))
    # A usage factor scales a job's minutes, and with UsageFactorSafe its time too.
    unsure = {'MaxTRESMinsPerJob'} if {'UsageFactor', 'UsageFactorSafe'} & {*flags} else set()
    unsure |= {'MaxWall'} if 'UsageFactorSafe' in flags else set()
    seen = set()
    for owner, limits, scale in owners:
        for kind, amounts in limits.items():
            for tres, amount in amounts.items():
                if (kind, tres) not in seen and kind not in unsure and amount >= 0:
                    times = 1 if tres in ('time', JOBS) else scale
                    yield TresLimit(kind, tres, amount * times, owner)
                seen.add((kind, tres))
                if tres == JOBS:  # A QOS's MaxJobsPerUser replaces an association's MaxJobs.
                    seen.add((kind.partition('Per')[0], tres))


def can_fill(limits: Iterable[TresLimit]) -> bool:
    return any('Submit' in limit.kind for limit in limits)


def why_closed(limits: Iterable[TresLimit], jobs: int) -> str:
    """Find a limit that so many jobs break by themselves. They need not all run at once."""
    for kind, tres, amount, owner in limits:
        if tres == JOBS and amount < (jobs if 'Submit' in kind else 1):
            own = f', and it counts as {jobs}' if amount else ''
            return f'{owner} allows {describe_amount(JOBS, int(amount))} ({kind}){own}'
    return ''


class Use(NamedTuple):
    """This is what a job uses, under Slurm's names. What is absent is unknown."""

    least: Mapping[str, float]
    most: Mapping[str, float]
    per_node: Mapping[str, float]  # This is the lowest average that a node can have.
    shortest: float  # This is in seconds.
    certain: Mapping[str, float]  # This minimum does not depend on how tasks fit into nodes.

    @classmethod
    def of(
        cls,
        asked: sizing.Asked,
        needs: Needs,
        licences: Mapping[str, int],
        bounds: SizeRange,
        shortest: float,
        longest: float,
    ) -> 'Use':
        least, most = (
            dict(zip(_AMOUNTS, whole, strict=False)) for whole in (bounds.least, bounds.most)
        )
        per_node = {name: amount // most['node'] for name, amount in least.items()}
        is_even = asked.is_exclusive or asked.tasks_per_node
        for name in ('mem', 'cpu') if is_even else ('mem',) if asked.memory_per == 'node' else ():
            per_node[name] = least[name] // least['node']
        cpus, gpus = sizing.wanted(asked, *asked.idlest)
        per_node |= {'cpu': max(per_node['cpu'], cpus), 'gres/gpu': max(per_node['gres/gpu'], gpus)}
        for counts, times in ((needs.per_node, least['node']), (needs.per_job, 1)):
            least |= {f'gres/{gres_name(key)}': count * times for key, count in counts.items()}
        least |= {f'license/{name}': count for name, count in licences.items()}
        certain = dict(least)
        if not asked.takes_whole:
            certain |= zip(_AMOUNTS, sizing.stated_total(asked), strict=False)
        # Unlike a partition's, a QOS's limit on time has no regard for --time-min.
        return cls({**least, 'time': longest}, most, per_node, shortest, certain)


def maxima(rights: AccountRights) -> Iterator[tuple[Limit, bool]]:
    """Give the limits of a job's QOS and account, each with whether it counts for one node."""
    for kind, tres, amount, owner in rights.limits:
        if tres in RESOURCE_OF and kind not in NO_MAXIMA and amount < math.inf:
            limit = Limit(RESOURCE_OF[tres], int(amount), f'{kind} of {owner}')
            yield limit, kind == 'MaxTRESPerNode'


def cap(limits: tuple[TresLimit, ...], tres: str) -> float:
    maxima = (x.amount for x in limits if x.tres == tres and x.kind not in NO_MAXIMA)
    return min(maxima, default=math.inf)


def broken_limits(limits: tuple[TresLimit, ...], use: Use) -> Iterator[Violation]:
    for kind, tres, amount, owner in limits:
        family = tres.partition('/')[0]
        if family not in _OPTIONS:
            continue
        options, subject = _OPTIONS[family], _SUBJECTS.get(family, family)
        has = (use.per_node if kind == 'MaxTRESPerNode' else use.least).get(tres, 0)
        if has <= amount and kind not in NO_MAXIMA:
            continue
        say, per = _describe(tres, amount), ' per node' if kind == 'MaxTRESPerNode' else ''
        if kind == 'MinTRESPerJob':
            if (has := use.most.get(tres, math.inf)) < amount:
                limit = f'{owner} requires at least {say} ({kind})'
                yield Violation(subject, _describe(tres, has), options, limit, is_minimum=True)
        elif kind == 'MaxTRESMinsPerJob':
            seconds = use.shortest
            if seconds < math.inf and has * math.ceil(seconds / 60) > amount:
                asked = f'{_describe(tres, has)} for {describe_duration(seconds)}'
                limit = f'{owner} allows {say} for one minute, or as much in all ({kind})'
                yield Violation(subject, asked, (*options, '--time'), limit)
        else:
            limit = f'{owner} allows {say} ({kind})'
            name = reasons.limit_name(owner.startswith(_QOS_OWNER), kind, family)
            shared = name if use.certain.get(tres, 0) > amount else ''
            yield Violation(subject, _describe(tres, has) + per, options, limit, shared)


def _describe(tres: str, amount: float) -> str:
    if tres == 'time':
        return 'unlimited time' if amount == math.inf else describe_duration(amount)
    if tres in _AMOUNTS:
        return describe_amount(RESOURCES[_AMOUNTS.index(tres)], round(amount))
    return f'{amount:.0f} of {tres}'
