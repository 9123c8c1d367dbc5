"""Read a cluster from the output of `scontrol` and `sacctmgr`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, cast

from ....model.findings import Fault
from ....model.units import MIB, parse_duration
from ... import hosts
from .. import gres
from ..settings import enforcement_of, read_settings, submit_filters
from ..values import read_tres
from .accounts import JOBS
from .facts import (
    Accounts,
    Association,
    CurrentState,
    Defaults,
    Facts,
    NodeKind,
    Partition,
    Qos,
    TresLimits,
)

Record = dict[str, str]

_QOS_LIMITS = ('MaxWall', 'MaxTRESPerJob', 'MaxTRESPerNode', 'MaxTRESMinsPerJob', 'GrpTRES')
_QOS_JOBS = (
    *('MaxSubmitJobsPerUser', 'MaxSubmitJobsPerAccount', 'GrpSubmitJobs'),
    *('MaxJobsPerUser', 'MaxJobsPerAccount', 'GrpJobs'),
)
_ASSOCIATION_JOBS = ('MaxSubmitJobs', 'GrpSubmitJobs', 'MaxJobs', 'GrpJobs')
QOS_FIELDS = (
    *('Name', 'Flags', 'LimitFactor', 'UsageFactor', *_QOS_LIMITS),
    *('MaxTRESPerUser', 'MaxTRESPerAccount', 'MinTRESPerJob', *_QOS_JOBS),
)
ASSOCIATION_FIELDS = ('Account', 'Partition', 'QOS', 'DefaultQOS', *_QOS_LIMITS, *_ASSOCIATION_JOBS)
_FLAGS = ('OverPartQOS', 'PartitionMaxNodes', 'PartitionMinNodes', 'PartitionTimeLimit')
_UNAVAILABLE = re.compile('DOWN|DRAIN|FAIL|FUTURE|INVAL|NOT_RESPONDING')
_SIZES = {
    'DefMemPerCPU': 'default_memory_per_cpu',
    'DefMemPerNode': 'default_memory_per_node',
    'DefMemPerGPU': 'default_memory_per_gpu',
    'MaxMemPerCPU': 'max_memory_per_cpu',
    'MaxMemPerNode': 'max_memory_per_node',
}
_COUNTS = {'MinNodes': 'min_nodes', 'MaxNodes': 'max_nodes', 'MaxCPUsPerNode': 'max_cpus_per_node'}
_LISTS = {
    'AllowAccounts': 'allow_accounts',
    'DenyAccounts': 'deny_accounts',
    'AllowQos': 'allow_qos',
    'DenyQos': 'deny_qos',
    'AllowGroups': 'allow_groups',
}


class Answers(NamedTuple):
    """None is a query that failed."""

    config: str
    partitions: str | None = None
    nodes: str | None = None
    licences: str | None = None
    reservations: str | None = None
    hierarchy: str | None = None
    qos: str | None = None
    associations: str | None = None
    federation: str | None = ''


def has_accounts(settings: Record) -> bool:
    return 'slurmdbd' in settings.get('AccountingStorageType', '')


def read(answers: Answers, user: str, groups: list[str]) -> tuple[Facts, CurrentState]:
    settings = read_settings(answers.config)
    partitions = _records(answers.partitions, 'PartitionName')
    nodes = _records(answers.nodes, 'NodeName')
    reservations = _records(answers.reservations, 'ReservationName')
    seen = Counter(name for node in nodes.values() for name in _list(node, 'Partitions'))
    # Some releases hide the cloud nodes that are powered down.
    hiding = {
        name for name, p in partitions.items() if seen[name] < (_number(p, 'TotalNodes') or 0)
    }
    enforces = set(_list(settings, 'AccountingStorageEnforce')) if has_accounts(settings) else set()
    is_admin = user in ('root', settings.get('SlurmUser', '').partition('(')[0])
    hides_reservations = 'reservations' in settings.get('PrivateData', '') and not is_admin
    licences = _records(answers.licences, 'LicenseName')
    facts = Facts(
        release=[int(part) for part in re.findall(r'\d+', settings.get('SLURM_VERSION', ''))[:3]],
        user=user,
        groups=None if is_admin else sorted(_barring(partitions).intersection(groups)),
        defaults=_defaults(settings),
        checks_all_partitions=settings.get('EnforcePartLimits') == 'ALL',
        enforces=sorted(enforces & {'associations', 'limits', 'qos'}),
        max_array_size=_number(settings, 'MaxArraySize') or 0,
        has_aliases=any(node.get('NodeHostName', name) != name for name, node in nodes.items()),
        nodes=_kinds(nodes) if nodes else None,
        partitions={name: _partition(partitions[name]) for name in sorted(partitions)} or None,
        accounts=_accounts(answers) if has_accounts(settings) else _no_accounts(),
        licences={name: _number(licences[name], 'Total') or 0 for name in sorted(licences)},
        reservations={name: _confines_to(reservations[name]) for name in sorted(reservations)},
    )
    for name in hiding if facts['partitions'] and nodes else ():
        (facts['partitions'] or {})[name]['hides_nodes'] = True
    if filters := submit_filters(settings):
        facts['submit_filters'] = filters
    if enforcement := enforcement_of(settings, partitions.values()):
        percent = round(100 * enforcement.factor)
        facts['memory_enforcement'] = {'setting': enforcement.sign, 'percent': percent}
    if answers.federation is None or 'Sibling:' in answers.federation:
        facts['is_federated'] = True
    if answers.licences is None:
        facts['licences'] = None
    if answers.reservations is None or hides_reservations:
        facts['reservations'] = None
    return facts, _state(partitions, nodes, reservations)


def _state(
    partitions: Mapping[str, Record], nodes: Mapping[str, Record], held: Mapping[str, Record]
) -> CurrentState:
    # A node that is only powered down comes up for a job.
    states = {name: re.sub(r'POWER\w*', '', n.get('State', '')) for name, n in nodes.items()}
    return CurrentState(
        frozenset(name for name, state in states.items() if _UNAVAILABLE.search(state)),
        tuple(
            (name, ','.join(_list(record, 'Nodes')))
            for name, record in held.items()
            if record.get('State') == 'ACTIVE'
            and 'MAGNETIC' not in record.get('Flags', '')
            and 'CoreIDs' not in record
        ),
        tuple(
            (name, '' if 'Alternate' in record and record['State'] != 'DOWN' else record['State'])
            for name, record in partitions.items()
            if record.get('State', 'UP') != 'UP'
        ),
    )


def _rows(text: str | None) -> Iterator[Record]:
    """A value with spaces, such as that of OS=, leaves only words that are no keys of ours."""
    for line in (text or '').splitlines():
        yield dict(reversed(re.findall(r'(?<!\S)(\w+)=(\S*)', line)))


def _records(text: str | None, key: str) -> dict[str, Record]:
    return {row[key]: row for row in _rows(text) if key in row}


def _number(record: Mapping[str, str], key: str) -> int | None:
    """Read a number. UNLIMITED gives None."""
    found = re.fullmatch(r'[0-9]{1,18}', record.get(key, ''))
    return int(found[0]) if found else None


def _list(record: Mapping[str, str], key: str) -> list[str]:
    return [item for item in gres.split(record.get(key, '')) if item not in ('(null)', 'ALL')]


def _barring(partitions: Mapping[str, Record]) -> set[str]:
    return {group for record in partitions.values() for group in _list(record, 'AllowGroups')}


def _confines_to(reservation: Record) -> str:
    is_loose = re.search('FLEX|ANY_NODES|REPLACE|TIME_FLOAT', reservation.get('Flags', ''))
    return '' if is_loose else ','.join(_list(reservation, 'Nodes'))


def _defaults(record: Record) -> Defaults:
    record = record | dict(re.findall(r'(\w+)=(\d+)', record.get('JobDefaults', '')))
    found: dict[str, Any] = {
        name: size * MIB for key, name in _SIZES.items() if (size := _number(record, key))
    }
    if cpus := _number(record, 'DefCpuPerGPU'):
        found['default_cpus_per_gpu'] = cpus
    parameters = record.get('SelectTypeParameters', '').upper()
    if unit := re.search(r'CR_(CPU|CORE|SOCKET)(?:_MEMORY)?\b', parameters):
        found['unit'] = unit[1].lower()
    if 'SelectType' in record:
        found['unit'] = 'node' if 'linear' in record['SelectType'] else found.get('unit', 'core')
        found['counts_memory'] = 'MEMORY' in parameters
        found['one_task_per_core'] = 'ONE_TASK_PER_CORE' in parameters
    return cast(Defaults, found)


def _partition(record: Record) -> Partition:
    found: dict[str, Any] = {
        'is_default': record.get('Default') == 'YES',
        'exclusive': record.get('OverSubscribe') == 'EXCLUSIVE'
        or record.get('Exclusive') in ('NODE', 'TOPO')
        or record.get('ExclusiveTopo') == 'YES',
        'needs_reservation': record.get('ReqResv') == 'YES',
        'root_only': record.get('RootOnly') == 'YES',
        'qos': record.get('QoS', '').replace('N/A', ''),
        **{name: _number(record, key) for key, name in _COUNTS.items()},
        **{name: sorted(_list(record, key)) for key, name in _LISTS.items()},
        **_defaults(record),
    }
    for key, name in (('DefaultTime', 'default_time'), ('MaxTime', 'max_time')):
        with suppress(Fault):  # It may be NONE or UNLIMITED.
            found[name] = parse_duration(record.get(key, ''))
    return cast(Partition, {name: value for name, value in found.items() if value})


def _kinds(nodes: Mapping[str, Record]) -> list[NodeKind]:
    keys = (
        *('CPUEfctv', 'CPUTot', 'ThreadsPerCore', 'CoresPerSocket', 'Sockets', 'RealMemory'),
        *('MemSpecLimit', 'TmpDisk', 'AvailableFeatures', 'Partitions'),
    )
    alike = defaultdict(list)
    for name, node in nodes.items():
        # gpu:a100:4(S:0-1) also names the sockets.
        offered = re.sub(r'\([^)]*\)|:no_consume', '', node.get('Gres', ''))
        alike[(offered, *map(node.get, keys))].append(name)
    kinds = [_kind(nodes[names[0]], str(key[0]), names) for key, names in alike.items()]
    return sorted(kinds, key=lambda kind: kind['names'])


def _kind(node: Record, offered: str, names: list[str]) -> NodeKind:
    def number(key: str) -> int:
        return _number(node, key) or 0

    counts: Counter[str] = Counter()
    for item in map(gres.parse, gres.split(offered)):
        counts[':'.join(filter(None, item[:2]))] += gres.number(item.amount or '1')
    cores = number('Sockets') * number('CoresPerSocket')
    return NodeKind(
        names=hosts.fold(names),
        count=len(names),
        cpus=number('CPUEfctv') or number('CPUTot'),
        # A site may count cores as its CPUs.
        threads=1 if number('CPUTot') <= cores else number('ThreadsPerCore') or 1,
        sockets=number('Sockets') or 1,
        memory=max(0, number('RealMemory') - number('MemSpecLimit')) * MIB,
        tmp=number('TmpDisk') * MIB,
        gres=dict(sorted(counts.items())),
        features=sorted(_list(node, 'AvailableFeatures')),
        partitions=sorted(_list(node, 'Partitions')),
    )


def _no_accounts() -> Accounts:
    return Accounts(default_account='', associations=[], qos={})


def _table(text: str, fields: tuple[str, ...]) -> Iterator[Record]:
    rows = (line.split('|') for line in text.splitlines())
    whole = (row for row in rows if row[0] and len(row) == len(fields))
    return (dict(zip(fields, row, strict=True)) for row in whole)


def _accounts(answers: Answers) -> Accounts | None:
    if answers.qos is None or answers.associations is None or answers.hierarchy is None:
        return None
    rows = list(_rows(answers.hierarchy))
    tree = {row['Account']: row for row in rows if 'Account' in row and not row.get('UserName')}
    associations = [_association(r, tree) for r in _table(answers.associations, ASSOCIATION_FIELDS)]
    qos = {row['Name'].lower(): _qos(row) for row in _table(answers.qos, QOS_FIELDS)}
    if not qos:  # There is always 'normal'.
        return None
    return Accounts(
        default_account=next((name for row in rows for name in _list(row, 'DefAccount')), ''),
        associations=sorted(associations, key=lambda a: (a['account'], a.get('partition', ''))),
        qos=dict(sorted(qos.items())),
    )


def _limits(row: Record) -> TresLimits:
    limits = {name: read_tres(text) for name, text in row.items() if 'TRES' in name}
    limits |= {name: _jobs(text) for name, text in row.items() if 'Jobs' in name}
    with suppress(Fault):
        limits['MaxWall'] = {'time': parse_duration(row['MaxWall'])}
    return {name: amounts for name, amounts in sorted(limits.items()) if amounts}


def _jobs(text: str) -> dict[str, int]:
    """Read a limit on jobs. scontrol adds how many there are, as in 2(1)."""
    found = re.match(r'[0-9]{1,18}', text)
    return {JOBS: int(found[0])} if found else {}


def _qos(row: Record) -> Qos:
    flags, limits = _list(row, 'Flags'), _limits(row)
    qos = Qos()
    if 'Relative' in flags:  # Its amounts are percentages.
        limits = {
            name: amounts if JOBS in amounts else dict.fromkeys(amounts, -1)
            for name, amounts in limits.items()
        }
    kept = [flag for flag in _FLAGS if flag in flags]
    if not re.fullmatch(r'1(\.0*)?|', row['UsageFactor']):
        kept.append('UsageFactorSafe' if 'UsageFactorSafe' in flags else 'UsageFactor')
    if kept:
        qos['flags'] = kept
    if limits:
        qos['limits'] = limits
    if re.fullmatch(r'\d+(\.\d*)?', row['LimitFactor']):
        qos['limit_factor'] = float(row['LimitFactor'])
    return qos


_GROUP_LIMITS: dict[str, Callable[[str], Mapping[str, int]]] = {
    'GrpTRES': read_tres,
    'GrpSubmitJobs': _jobs,
    'GrpJobs': _jobs,
}


def _association(row: Record, tree: Mapping[str, Record]) -> Association:
    """sacctmgr shows what an association inherits, except the group limits of each level."""
    limits, parents, account = _limits(row), list[str](), row['Account']
    while account in tree and account not in parents:
        parents.append(account)
        for kind, reader in _GROUP_LIMITS.items():
            for name, amount in reader(tree[account].get(kind, '')).items():
                group = limits.setdefault(kind, {})
                group[name] = min(amount, group.get(name, amount))
        account = tree[account].get('ParentAccount', '').partition('(')[0]
    found = {
        'account': row['Account'],
        'partition': row['Partition'],
        'parents': parents if 'root' in parents else None,
        'qos': sorted(_list(row, 'QOS')),
        'default_qos': row['DefaultQOS'],
        'limits': limits,
    }
    return cast(Association, {name: value for name, value in found.items() if value})
