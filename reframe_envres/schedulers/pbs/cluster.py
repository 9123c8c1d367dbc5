"""Read a queue's limits from the JSON of `qstat` and `pbsnodes`."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...model.cluster import NodeSize, QueueLimits, widest
from ...model.diagnostics import CommandError, Fault, suggestion
from ...model.quantities import parse_duration
from . import table, values

Record = dict[str, Any]

_PER_CHUNK = {'ncpus': 'cpus_per_node', 'mem': 'memory_per_node', 'ngpus': 'gpus_per_node'}


def _section(text: str, key: str, command: str) -> dict[str, Record]:
    try:
        section = json.loads(text, strict=False).get(key, {})
        return {name: dict(record) for name, record in section.items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CommandError(f'{command} did not print the JSON of PBS ({error}).') from None


def _part(record: Record, key: str) -> Record:
    found = record.get(key)
    return found if isinstance(found, dict) else {}


def _amount(record: Record, key: str) -> int | None:
    with suppress(Fault):
        text = str(record.get(key))
        return (
            parse_duration(text, bare_unit=1) if key == 'walltime' else values.amount_of(key, text)
        )
    return None


@dataclass
class PbsCluster:
    server: Record
    queues: dict[str, Record]
    vnodes: dict[str, Record]

    @classmethod
    def read(cls, server: str, queues: str, vnodes: str) -> 'PbsCluster':
        servers = _section(server, 'Server', 'qstat -Bf')
        return cls(
            next(iter(servers.values()), {}),
            _section(queues, 'Queue', 'qstat -Qf'),
            _section(vnodes, 'nodes', 'pbsnodes'),
        )

    def survey(
        self, queue: str, chunk: Mapping[str, str | None], seen: tuple[str, ...] = ()
    ) -> QueueLimits:
        """`chunk` has the keys that `access` puts into `select`."""
        name, _, server = queue.partition('@')
        own = str(self.server.get('server_host', ''))
        if server and re.split('[.:]', server)[0] != own.partition('.')[0]:
            return QueueLimits(
                [f'Its queue is on the server {server}, but qstat answers for {own}.']
            )
        name = name or str(self.server.get('default_queue', ''))
        if name not in self.queues:
            problem = f'PBS has no queue {name!r}.' if name else 'PBS has no default queue.'
            raise CommandError(
                problem + (suggestion(name, self.queues) or ' Name a queue with -q in access.')
            )
        seen = (*seen, name)
        routes = [
            to
            for to in str(self.queues[name].get('route_destinations')).split(',')
            if (to in self.queues or '@' in to) and to.partition('@')[0] not in seen
        ]
        if routes:
            survey = widest([self.survey(to, chunk, seen) for to in routes])
            survey.notes.insert(0, f"PBS's queue {name}, which routes to others.")
        else:
            survey = QueueLimits([f"PBS's queue {name}."])
            survey.bound_by_nodes(self._hosts(name, chunk))
        self._bound_by_queue(survey, name)
        return survey

    def _bound_by_queue(self, survey: QueueLimits, name: str) -> None:
        most = {**_part(self.server, 'resources_max'), **_part(self.queues[name], 'resources_max')}
        survey.bound('time', _amount(most, 'walltime'), f'resources_max.walltime of {name}')
        survey.bound('nodes', _amount(most, 'nodect'), f'resources_max.nodect of {name}')
        summed = [key for key in _PER_CHUNK if key in most]
        for key in summed:
            survey.bound(
                _PER_CHUNK[key],
                _amount(most, key),
                f'resources_max.{key} of {name}, for all chunks together',
            )
        if summed:
            survey.notes.append(
                f'Its maxima of {", ".join(summed)} are sums over all chunks. A limit per chunk '
                'cannot say that, so PBS may still refuse a job of several chunks.'
            )

    def _hosts(self, queue: str, chunk: Mapping[str, str | None]) -> list[NodeSize]:
        """A chunk may span the vnodes of one host."""
        own = [vnode for vnode in self.vnodes.items() if vnode[1].get('queue') == queue]
        own = own or [vnode for vnode in self.vnodes.items() if 'queue' not in vnode[1]]
        hosts = defaultdict(list)
        for name, vnode in own:
            has = _part(vnode, 'resources_available')
            if all(_offers(has, key, value) for key, value in chunk.items()):
                hosts[str(has.get('host', name))].append(has)
        counts_gpus = any(
            'ngpus' in _part(vnode, 'resources_available') for vnode in self.vnodes.values()
        )

        def total(vnodes: list[Record], key: str) -> int:
            return sum(_amount(has, key) or 0 for has in vnodes)

        return [
            NodeSize(
                total(vnodes, 'ncpus'),
                total(vnodes, 'mem') or None,
                total(vnodes, 'ngpus') if counts_gpus else None,
            )
            for vnodes in hosts.values()
            if total(vnodes, 'ncpus')
        ]


def _offers(has: Record, key: str, value: str | None) -> bool:
    """Names such as model=a100 choose nodes; amounts don't."""
    wanted = (value or '').lower()
    if key in table.SIZES | table.COUNTS or wanted[:1].isdecimal():
        return True
    return wanted in str(has.get(key, 'false')).lower().split(',')
