"""Find a partition's limits, for `discover`."""

from collections import Counter
from collections.abc import Callable, Mapping

from ....model.findings import CommandError, suggestion
from ....model.queue_limits import QueueLimits, widest
from ....model.resources import NODES, Limit, NodeSize
from ....model.units import MIB
from . import accounts, partitions
from .facts import Facts
from .fitting import NodeCounts


def limits_of(
    facts: Facts, names: list[str], access: Mapping[str, str], pool_of: Callable[[str], NodeCounts]
) -> QueueLimits:
    known = facts['partitions'] or {}
    if not names:
        raise CommandError('scontrol shows no default partition. Add --partition to access.')
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or ' Correct access.'
            raise CommandError(f'Slurm has no partition {name!r}.{hint}')
    combined = widest([_of_partition(facts, name, access, pool_of(name)) for name in names])
    if len(names) > 1 and facts['checks_all_partitions']:
        for name in names:  # The job must then be within the limits of each.
            _add_partitions_own(combined, facts, name)
    return combined


def _all_rights(facts: Facts, name: str) -> list[accounts.AccountRights]:
    """Give the rights of each account and QOS that the user has, since a test may name any."""
    associations = facts['accounts']['associations'] if facts['accounts'] else []
    choices = {(a['account'], qos) for a in associations for qos in a.get('qos', [''])}
    if 'qos' not in facts['enforces'] and facts['accounts']:
        choices |= {(account, qos) for account, _ in choices for qos in facts['accounts']['qos']}
    all_rights = (accounts.rights_in(facts, name, *choice) for choice in sorted(choices))
    usable = [rights for rights in all_rights if not rights.violations]
    return usable or [accounts.rights_in(facts, name, '', '')]


def _of_partition(
    facts: Facts, name: str, access: Mapping[str, str], pool: NodeCounts
) -> QueueLimits:
    found = QueueLimits([f"Slurm's partition {name}."])
    _add_partitions_own(found, facts, name)
    for limit in widest(list(map(_by_accounts, _all_rights(facts, name)))).limits.values():
        found.add(limit)
    if facts['nodes'] is not None and not (facts['partitions'] or {})[name].get('hides_nodes'):
        sizes: Counter[NodeSize] = Counter()
        for kind, count in pool.items():
            sizes[kind.known_size] += count
        found.add_nodes(sizes)
        found.add(Limit(NODES, sizes.total(), 'all of the nodes'))
    settings = partitions.settings_of(facts, name)
    if per_cpu := settings.get('max_memory_per_cpu'):
        found.notes.append(
            f'MaxMemPerCPU is {per_cpu // MIB} MiB; Slurm adds CPUs to a job that asks for more.'
        )
    usual = accounts.rights_in(facts, name, access.get('--account', ''), access.get('--qos', ''))
    tighter = [
        limit.set_by
        for resource, limit in _by_accounts(usual).limits.items()
        if resource not in found.limits or limit.amount < found.limits[resource].amount
    ]
    if tighter:
        lifted = ', '.join(dict.fromkeys(tighter))
        found.notes.append(f'Left out, because another QOS or account of yours lifts it: {lifted}.')
    return found


def _by_accounts(rights: accounts.AccountRights) -> QueueLimits:
    found = QueueLimits()
    for limit, _ in accounts.maxima(rights):
        found.add(limit)
    return found


def _add_partitions_own(found: QueueLimits, facts: Facts, name: str) -> None:
    settings = partitions.settings_of(facts, name)
    flags = {flag for rights in _all_rights(facts, name) for flag in rights.flags}
    in_force = partitions.maxima(settings, flags)
    own = partitions.maxima((facts['partitions'] or {})[name])
    for resource, limit in partitions.maxima(settings).items():
        set_by = f'{limit.set_by} of {name if resource in own else "the cluster"}'
        if resource in in_force:
            found.add(limit._replace(set_by=set_by))
        else:
            found.notes.append(f'Left out, because a QOS of yours may lift it: {set_by}.')
