"""Read a cluster from the JSON of `qstat` and `pbsnodes`, and from `qmgr`."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

from ....model.findings import Fault
from ... import hosts
from . import admitting
from .facts import (
    CurrentState,
    CustomResource,
    Facts,
    HostKind,
    Queue,
    QueueSettings,
    Resources,
    Vnode,
    is_reservation,
)

Record = dict[str, Any]

_UNAVAILABLE = re.compile('down|offline|unknown|stale|unresolvable|maintenance', re.IGNORECASE)
# The mom reports vmem whether or not the scheduler looks at it.
_NOT_KEPT = ('host', 'vnode', 'vmem')


def read(
    server: str,
    queues: str,
    vnodes: str | None,
    resources: str | None,
    user: str = '',
    groups: Sequence[str] = (),
) -> tuple[Facts, CurrentState]:
    own = next(iter(_section(server, 'Server', 'qstat -Bf').values()), {})
    listed = _section(queues, 'Queue', 'qstat -Qf')
    by_host = _by_host(_section(vnodes, 'nodes', 'pbsnodes') if vnodes else {})
    facts = Facts(
        name=str(own.get('server_host', '')),
        default_queue=str(own.get('default_queue', '')),
        server=_settings(own, user, groups),
        queues={
            name: _queue(listed[name], user, groups)
            for name in sorted(listed)
            if not is_reservation(name)
        },
        hosts=_kinds(by_host) or None,
        resources=None if resources is None else _resources(resources),
    )

    def lacking(switch: str) -> frozenset[str]:
        return frozenset(name for name in listed if str(listed[name].get(switch)) == 'False')

    away = (
        host
        for host, own_vnodes in by_host.items()
        if all(_UNAVAILABLE.search(str(vnode.get('state'))) for vnode in own_vnodes.values())
    )
    run_limits = {
        name: _part(record, 'max_run_res') for name, record in {'': own, **listed}.items()
    }
    return facts, CurrentState(frozenset(away), lacking('enabled'), lacking('started'), run_limits)


def _section(text: str, key: str, command: str) -> dict[str, Record]:
    try:
        section = json.loads(text, strict=False).get(key, {})
        return {name: dict(record) for name, record in section.items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise Fault(
            'cluster-not-read', f'{command} did not print the JSON of PBS ({error}).'
        ) from None


def _part(record: Record, key: str) -> Resources:
    found = record.get(key)
    return {name: str(found[name]) for name in sorted(found)} if isinstance(found, dict) else {}


def _settings(record: Record, user: str, groups: Sequence[str]) -> QueueSettings:
    parts: Record = {key: _part(record, key) for key in QueueSettings.__annotations__}
    parts['limits_on_jobs'] = admitting.limits_on_jobs(record, user, groups[0] if groups else '')
    return cast(QueueSettings, {key: part for key, part in parts.items() if part})


def _queue(record: Record, user: str, groups: Sequence[str]) -> Queue:
    queue = cast(Queue, _settings(record, user, groups))
    if user and (access_list := admitting.barring_list(record, user, groups)):
        queue['barred_by'] = access_list
    if routes := record.get('route_destinations'):
        queue['routes'] = [name.strip() for name in str(routes).split(',')]
    if str(record.get('from_route_only')) == 'True':
        queue['from_route_only'] = True
    return queue


def _by_host(vnodes: Mapping[str, Record]) -> dict[str, dict[str, Record]]:
    """Group the vnodes by host.

    Replace each value that points to another vnode's, as `@node1` does.
    """
    offers = {name: _part(vnode, 'resources_available') for name, vnode in vnodes.items()}
    by_host: dict[str, dict[str, Record]] = defaultdict(dict)
    for name, own in offers.items():
        host, direct = own.get('host', name), {}
        for key, value in own.items():
            target = offers.get(value[1:], {}) if value.startswith('@') else {key: value}
            # An amount that a host's vnodes share counts once.
            is_shared = target.get('host') == host and target.get(key, '')[:1].isdecimal()
            if key in target and key not in _NOT_KEPT and not is_shared:
                direct[key] = target[key]
        by_host[host.partition('.')[0].lower()][name] = {**vnodes[name], 'resources': direct}
    return by_host


def _kinds(by_host: Mapping[str, Mapping[str, Record]]) -> list[HostKind]:
    alike = defaultdict(list)
    for host, vnodes in by_host.items():
        alike[json.dumps([_vnode(vnodes[name]) for name in sorted(vnodes)])].append(host)
    kinds = (
        HostKind(names=hosts.fold(names), count=len(names), vnodes=json.loads(text))
        for text, names in alike.items()
    )
    return sorted(kinds, key=lambda kind: kind['names'])


def _vnode(record: Record) -> Vnode:
    vnode = Vnode(resources=record['resources'])
    if 'queue' in record:
        vnode['queue'] = str(record['queue'])
    if record.get('sharing', 'default_shared') != 'default_shared':
        vnode['sharing'] = str(record['sharing'])
    return vnode


def _resources(text: str) -> dict[str, CustomResource]:
    found = {}
    for name, body in sorted(
        re.findall(r'^Resource (\S+)\n((?:[ \t]+.*\n?)*)', text, re.MULTILINE)
    ):
        has = dict(re.findall(r'(\w+) = (\S*)', body))
        flags = has.get('flag', '')
        found[name] = CustomResource(
            type=has.get('type', 'string'),
            in_chunk='h' in flags,
            is_consumed=not set(flags).isdisjoint('nfq'),
        )
    return found
