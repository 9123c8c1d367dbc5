"""Turn what a scheduler says about its queues and nodes into a policy."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..quantities import KIB, MIB, describe_duration, describe_size, spell_size
from ..serial import Json

VERSION = 1

_UNITS = {'Mi': MIB, 'Gi': MIB * KIB, 'Ti': MIB * KIB**2}


@dataclass(frozen=True)
class NodeSize:
    cpus: int | None
    memory: int | None
    gpus: int | None

    def __str__(self) -> str:
        memory = describe_size(self.memory) if self.memory else 'unknown memory'
        return f'{self.cpus} CPUs, {memory}, {self.gpus or 0} GPUs'


@dataclass(frozen=True)
class Bound:
    amount: int
    reason: str


@dataclass
class Survey:
    """Of one of ReFrame's partitions."""

    notes: list[str] = field(default_factory=list)
    limits: dict[str, Bound] = field(default_factory=dict)

    def bound(self, limit: str, amount: float | None, reason: str) -> None:
        """The lowest bound is the limit. None is no bound, and so is 0 but for GPUs."""
        if amount is None or amount == float('inf') or (amount == 0 and limit != 'gpus_per_node'):
            return
        if limit not in self.limits or amount < self.limits[limit].amount:
            self.limits[limit] = Bound(int(amount), reason)

    def bound_by_nodes(self, nodes: Iterable[NodeSize]) -> None:
        kinds = Counter(nodes)
        for limit, name in (
            ('cpus_per_node', 'cpus'),
            ('memory_per_node', 'memory'),
            ('gpus_per_node', 'gpus'),
        ):
            amounts = [amount for node in kinds if (amount := getattr(node, name)) is not None]
            self.bound(limit, max(amounts, default=None), 'the largest node')
        listed = '; '.join(f'{count} with {node}' for node, count in kinds.most_common(8))
        mixed = ' They differ, so a request within every limit may still fit none.' * (
            len(kinds) > 1
        )
        self.notes.append(
            f'Nodes: {listed or "none that access allows"}{"; ..." * (len(kinds) > 8)}.{mixed}'
        )


def widest(surveys: list[Survey]) -> Survey:
    """For a job that may go to any of several queues."""
    shared = (
        name for name in surveys[0].limits if all(name in survey.limits for survey in surveys)
    )
    limits = {
        name: max((s.limits[name] for s in surveys), key=lambda bound: bound.amount)
        for name in shared
    }
    return Survey([note for survey in surveys for note in survey.notes], limits)


def _spell(limit: str, amount: int) -> str | int:
    if limit == 'memory_per_node':
        return spell_size(max(MIB, amount // MIB * MIB), _UNITS)
    return describe_duration(amount) if limit == 'time' else amount


def document(surveys: Mapping[str, Survey]) -> Json:
    rules = [
        {
            'partitions': [name],
            'limits': {
                key: _spell(key, bound.amount) for key, bound in sorted(survey.limits.items())
            },
        }
        for name, survey in surveys.items()
        if survey.limits
    ]
    reasons = {
        name: {
            'notes': survey.notes,
            'reasons': {key: bound.reason for key, bound in survey.limits.items()},
        }
        for name, survey in surveys.items()
    }
    return {'version': VERSION, 'policy': {'version': 1, 'rules': rules}, 'partitions': reasons}


def yaml_lines(discovered: Json) -> Iterator[str]:
    rules = {rule['partitions'][0]: rule['limits'] for rule in discovered['policy']['rules']}
    yield (
        '# The limits that the scheduler reports. Those of accounts, QOS and hooks are not among '
        'them.'
    )
    yield (
        '# A limit on memory or time also refuses --mem=0 and --time=0, unless over_limit is clamp.'
    )
    yield 'version: 1'
    yield 'rules:' if rules else 'rules: []'
    for name, about in discovered['partitions'].items():
        for note in [f'{name}:', *about['notes']]:
            yield from textwrap.wrap(note, 98, initial_indent='  # ', subsequent_indent='  #   ')
        if name in rules:
            yield f'  - partitions: [{json.dumps(name)}]'
            yield '    limits:'
            for key, value in rules[name].items():
                yield f'      {key}: {value}  # {" ".join(about["reasons"][key].split())}'
