"""A partition's limits, for `discover`."""

from collections import Counter
from collections.abc import Callable, Mapping

from ....model.findings import CommandError, suggestion
from ....model.forecast import NodeSize
from ....model.queue_limits import QueueLimits, widest
from ....model.units import MIB
from . import accounts, partitions
from .facts import Facts
from .fitting import NodeCounts

_LIMITS = {
    'time': 'time',
    'node': 'nodes',
    'cpu': 'cpus_per_node',
    'mem': 'memory_per_node',
    'gres/gpu': 'gpus_per_node',
}


def survey(
    facts: Facts, names: list[str], access: Mapping[str, str], pool_of: Callable[[str], NodeCounts]
) -> QueueLimits:
    known = facts['partitions'] or {}
    if not names:
        raise CommandError('scontrol shows no default partition. Add --partition to access.')
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or ' Correct access.'
            raise CommandError(f'Slurm has no partition {name!r}.{hint}')
    combined = widest([_survey(facts, name, access, pool_of(name)) for name in names])
    if len(names) > 1 and facts['checks_all_partitions']:
        for name in names:  # the job must then be within the limits of each
            _bound_by_partition(combined, facts, name)
    return combined


def _all_rights(facts: Facts, name: str) -> list[accounts.AccountRights]:
    """With each account and QOS that the user has, as a test may name any of them."""
    associations = facts['accounts']['associations'] if facts['accounts'] else []
    choices = {(a['account'], qos) for a in associations for qos in a.get('qos', [''])}
    if 'qos' not in facts['enforces'] and facts['accounts']:
        choices |= {(account, qos) for account, _ in choices for qos in facts['accounts']['qos']}
    all_rights = (accounts.rights_in(facts, name, *choice) for choice in sorted(choices))
    usable = [rights for rights in all_rights if not rights.violations]
    return usable or [accounts.rights_in(facts, name, '', '')]


def _survey(facts: Facts, name: str, access: Mapping[str, str], pool: NodeCounts) -> QueueLimits:
    survey = QueueLimits([f"Slurm's partition {name}."])
    _bound_by_partition(survey, facts, name)
    for limit, bound in widest([_by_accounts(s) for s in _all_rights(facts, name)]).limits.items():
        survey.bound(limit, bound.amount, bound.reason)
    if facts['nodes'] is not None and not (facts['partitions'] or {})[name].get('hides_nodes'):
        sizes: Counter[NodeSize] = Counter()
        for kind, count in pool.items():
            sizes[kind.known_size] += count
        survey.bound_by_nodes(sizes)
        survey.bound('nodes', sizes.total(), 'all of the nodes')
    settings = partitions.settings_of(facts, name)
    if per_cpu := settings.get('max_memory_per_cpu'):
        survey.notes.append(
            f'MaxMemPerCPU is {per_cpu // MIB} MiB; Slurm adds CPUs to a job that asks for more.'
        )
    usual = accounts.rights_in(facts, name, access.get('--account', ''), access.get('--qos', ''))
    tighter = [
        bound.reason
        for limit, bound in _by_accounts(usual).limits.items()
        if limit not in survey.limits or bound.amount < survey.limits[limit].amount
    ]
    if tighter:
        lifted = ', '.join(dict.fromkeys(tighter))
        survey.notes.append(f'Left out, as another QOS or account of yours lifts it: {lifted}.')
    return survey


def _by_accounts(rights: accounts.AccountRights) -> QueueLimits:
    survey = QueueLimits()
    for kind, tres, amount, owner in rights.limits:
        if tres in _LIMITS and kind not in accounts.NO_MAXIMA:
            survey.bound(_LIMITS[tres], amount, f'{kind} of {owner}')
    return survey


def _bound_by_partition(survey: QueueLimits, facts: Facts, name: str) -> None:
    partition = (facts['partitions'] or {})[name]
    flags = {flag for rights in _all_rights(facts, name) for flag in rights.flags}
    for limit, amount, setting, flag in (
        ('nodes', partition.get('max_nodes'), 'MaxNodes', 'PartitionMaxNodes'),
        ('time', partition.get('max_time'), 'MaxTime', 'PartitionTimeLimit'),
        ('cpus_per_node', partition.get('max_cpus_per_node'), 'MaxCPUsPerNode', ''),
    ):
        if flag not in flags:
            survey.bound(limit, amount, f'{setting} of {name}')
        elif amount:
            survey.notes.append(f'Left out, as a QOS of yours may lift it: {setting} of {name}.')
    owner = name if 'max_memory_per_node' in partition else 'the cluster'
    memory = partitions.settings_of(facts, name).get('max_memory_per_node')
    survey.bound('memory_per_node', memory, f'MaxMemPerNode of {owner}')
