"""Read a partition's limits from the output of `scontrol`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ...model.cluster import NodeSize, QueueLimits, widest
from ...model.diagnostics import CommandError, Fault, suggestion
from ...model.quantities import MIB, parse_duration
from . import features, gres, hosts

Record = dict[str, str]


def _records(text: str, key: str) -> dict[str, Record]:
    """A value with spaces, such as that of OS=, leaves only words that are no keys of ours."""
    rows = (dict(reversed(re.findall(r'(?<!\S)(\w+)=(\S*)', line))) for line in text.splitlines())
    return {row[key]: row for row in rows if key in row}


def _number(record: Mapping[str, str], key: str) -> int | None:
    """None for UNLIMITED."""
    found = re.fullmatch(r'[0-9]{1,18}', record.get(key, ''))
    return int(found[0]) if found else None


@dataclass
class SlurmCluster:
    partitions: dict[str, Record]
    nodes: dict[str, Record]
    settings: Record

    @classmethod
    def read(cls, partitions: str, nodes: str, config: str) -> 'SlurmCluster':
        settings = dict(re.findall(r'^(\w+) += (.*)', config, re.MULTILINE))
        return cls(_records(partitions, 'PartitionName'), _records(nodes, 'NodeName'), settings)

    def survey(self, options: Mapping[str, str]) -> QueueLimits:
        """`options` are those that `access` merges to."""
        default = [
            name for name, record in self.partitions.items() if record.get('Default') == 'YES'
        ]
        names = gres.split(options.get('--partition', '')) or default
        if not names:
            raise CommandError('scontrol shows no default partition. Add --partition to access.')
        for name in names:
            if name not in self.partitions:
                raise CommandError(
                    f'Slurm has no partition {name!r}.'
                    + (suggestion(name, self.partitions) or ' Correct access.')
                )
        surveys = [self._survey(name, options) for name in names]
        combined = widest(surveys)
        if len(names) > 1 and self.settings.get('EnforcePartLimits') == 'ALL':
            for name in names:  # the job must then be within the limits of each
                self._bound_by_partition(combined, name)
        return combined

    def _survey(self, name: str, options: Mapping[str, str]) -> QueueLimits:
        survey = QueueLimits([f"Slurm's partition {name}."])
        self._bound_by_partition(survey, name)
        nodes = list(map(_size, self._nodes(name, options)))
        survey.bound_by_nodes(nodes)
        survey.bound('nodes', len(nodes), 'all of the nodes')
        if per_cpu := _number(self.partitions[name], 'MaxMemPerCPU') or _number(
            self.settings, 'MaxMemPerCPU'
        ):
            survey.notes.append(
                f'MaxMemPerCPU is {per_cpu} MiB; Slurm adds CPUs to a job that asks for more.'
            )
        return survey

    def _bound_by_partition(self, survey: QueueLimits, name: str) -> None:
        partition = self.partitions[name]
        survey.bound('nodes', _number(partition, 'MaxNodes'), f'MaxNodes of {name}')
        survey.bound(
            'cpus_per_node', _number(partition, 'MaxCPUsPerNode'), f'MaxCPUsPerNode of {name}'
        )
        if memory := _number(partition, 'MaxMemPerNode'):
            survey.bound('memory_per_node', memory * MIB, f'MaxMemPerNode of {name}')
        elif (memory := _number(self.settings, 'MaxMemPerNode')) and not _number(
            partition, 'MaxMemPerCPU'
        ):
            survey.bound('memory_per_node', memory * MIB, 'MaxMemPerNode of the cluster')
        with suppress(Fault):  # UNLIMITED
            survey.bound('time', parse_duration(partition.get('MaxTime', '')), f'MaxTime of {name}')

    def _nodes(self, partition: str, options: Mapping[str, str]) -> Iterator[Record]:
        constraint = options.get('--constraint') and features.parse(options['--constraint'])
        excluded = set(hosts.expand(options.get('--exclude', '')))
        for name, node in self.nodes.items():
            allowed = not constraint or features.allows(
                constraint, node.get('AvailableFeatures', '').split(',')
            )
            if (
                partition in node.get('Partitions', '').split(',')
                and allowed
                and name not in excluded
            ):
                yield node


def _size(node: Record) -> NodeSize:
    memory = max(0, (_number(node, 'RealMemory') or 0) - (_number(node, 'MemSpecLimit') or 0))
    # gpu:a100:4(S:0-1) also names the sockets.
    gpus = gres.total(re.sub(r'\([^)]*\)', '', node.get('Gres', '')), named=True)
    # A cluster that doesn't schedule memory reports 1 MiB.
    return NodeSize(
        _number(node, 'CPUEfctv') or _number(node, 'CPUTot'),
        memory * MIB if memory > 1 else None,
        gpus,
    )
