"""`reframe-envres discover` prints the scheduler's own limits as a policy."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..model.as_json import Json
from ..model.findings import CommandError, Fault
from ..model.queue_limits import QueueLimits
from ..model.resources import CPUS, GPUS, LIMITED, MEMORY, TIME, Resource
from ..model.selectors import Scope
from ..model.units import KIB, MIB, describe_duration, spell_size
from ..policy.rules import Policy
from ..schedulers.cluster import KnownCluster
from ..schedulers.commands import TIMEOUT, ClusterError, Commands
from ..schedulers.snapshot import Snapshot, load_snapshot
from ..schedulers.snapshot import document as snapshot_of
from ..schedulers.snapshot_changes import changes
from . import options, terminal

if TYPE_CHECKING:
    from ..plugin.offline.site import SitePartition

VERSION = 1


_UNITS = {'Mi': MIB, 'Gi': MIB * KIB, 'Ti': MIB * KIB**2}


_NOTHING = QueueLimits(['Its scheduler is not Slurm or PBS, so there is nothing to read.'])


@click.command(context_settings=options.TAKES_REFRAMES_OPTIONS)
@options.reframe_options
@click.option(
    '--timeout',
    type=click.FloatRange(0, 3600, min_open=True),
    default=TIMEOUT,
    show_default=True,
    metavar='SECONDS',
    help="Wait this long for each of the scheduler's commands.",
)
@click.option(
    '--snapshot',
    is_flag=True,
    help="Print a snapshot of the cluster's nodes and limits, for --cluster or a rule's `cluster`.",
)
@click.option(
    '--against',
    type=click.Path(readable=False),
    metavar='SNAPSHOT',
    help='Say how the cluster differs from this snapshot, and exit with 1 if it does.',
)
@options.format_option
def discover(
    timeout: float, snapshot: bool, against: str | None, wants_json: bool, **given: Any
) -> int:
    """Print the scheduler's own limits as a policy, or a snapshot.

    It follows each partition's `access` to Slurm's partition or PBS's queue. It asks scontrol and
    sacctmgr, or qstat, qmgr and pbsnodes, so run it on a login node.

    \b
    Examples:
      reframe-envres discover -C site.py --system daint >envres.yaml
      reframe-envres discover -C site.py --system daint --snapshot >daint.json
      reframe-envres discover -C site.py --system daint --against daint.json
    """
    if against and snapshot:
        raise click.UsageError('--against reads a snapshot, and --snapshot makes one. Choose one.')
    stored = _stored(against) if against is not None else None
    reader = _Reader(Commands(timeout=timeout))
    queues: dict[str, QueueLimits | None] = {}
    with options.loaded_site(given) as site:
        for system in site.chosen_systems(detect=True):
            with site.system(system) as partitions:
                queues |= {p.name: reader.limits(p, snapshot or bool(stored)) for p in partitions}
    if not any(queues.values()):
        raise CommandError(
            f'there is no Slurm or PBS partition among {", ".join(queues)}. Choose a system with '
            '--system.'
        )
    gaps = (gap for cluster in reader.clusters.values() for gap in cluster.gaps)
    terminal.warn([f'the cluster is not fully known, because {gap}' for gap in gaps])
    clusters = {kind: cluster for (kind, _), cluster in reader.clusters.items()}
    if stored:
        return _compare(stored, clusters, wants_json)
    if snapshot:
        terminal.show_json(snapshot_of(clusters))
        return 0
    discovered = document({name: found or _NOTHING for name, found in queues.items()})
    if wants_json:
        terminal.show_json(discovered)
    else:
        terminal.show(
            (line, 'reason' if line.lstrip().startswith('#') else '')
            for line in yaml_lines(discovered)
        )
    return 0


def _stored(name: str) -> Snapshot:
    try:
        return load_snapshot(Path(name), fix='Check its path.')
    except Fault as fault:
        raise CommandError(str(fault)) from None


def _compare(stored: Snapshot, clusters: Mapping[str, KnownCluster], wants_json: bool) -> int:
    if other := clusters.keys() - stored.clusters.keys():
        raise CommandError(
            f'the snapshot {stored.path} has no {min(other)} cluster. Name the snapshot of this '
            'system, or choose its system with --system.'
        )
    found = [
        (kind, change)
        for kind, cluster in clusters.items()
        for change in changes(stored.clusters[kind].snapshot(), cluster.snapshot())
    ]
    if wants_json:
        listed = [{'scheduler': kind, **change._asdict()} for kind, change in found]
        terminal.show_json({'version': VERSION, 'changes': listed})
    elif found:
        head = f'The cluster differs from {stored.path}. If that is right, take a new snapshot.'
        terminal.show([(head, 'heading'), *((f'{kind}: {x}', '') for kind, x in found)])
    else:
        terminal.show([(f'The cluster is as {stored.path} has it.', '')])
    return int(bool(found))


@dataclass
class _Reader:
    commands: Commands
    clusters: dict[tuple[str, str], KnownCluster] = field(default_factory=dict)

    def limits(self, partition: 'SitePartition', only_reads: bool) -> QueueLimits | None:
        """Give the limits of a partition's queue, or None if its scheduler cannot be read."""
        # We use no policy, because that may be the very file which this command is writing.
        outcome = partition.plain_job(Scope(partition.name, ''), Policy())
        if not (resolution := outcome.resolution):
            raise CommandError(f'{partition.name}: {outcome.findings[0].message}')
        access = {d.name: d.value or '' for d in resolution.directives if not d.component}
        reader, elsewhere = outcome.scheduler.clusters, resolution.allocation.clusters
        if not reader:
            return None
        key = reader.kind, elsewhere[0] if elsewhere and not only_reads else ''
        try:
            if key not in self.clusters:
                self.clusters[key] = reader.read(self.commands, key[1])
            cluster = self.clusters[key]
            return QueueLimits() if only_reads else cluster.limits(access)
        except ClusterError as error:
            hint = "Run this where the scheduler's commands work."
            raise CommandError(f'{partition.name}: {error} {hint}') from None
        except (CommandError, Fault) as error:
            raise CommandError(f'{partition.name}: {error}') from None


def _spell(resource: Resource, amount: int) -> str | int:
    if resource is MEMORY:
        return spell_size(max(MIB, amount // MIB * MIB), _UNITS)
    return describe_duration(amount) if resource is TIME else amount


def document(queues: Mapping[str, QueueLimits]) -> Json:
    rules = [
        {
            'partitions': [name],
            'limits': {
                key: _spell(resource, queue.limits[resource].amount)
                for key, resource in sorted(LIMITED.items())
                if resource in queue.limits
            },
            'node': {
                str(resource): _spell(resource, amount)
                for resource in (CPUS, MEMORY, GPUS)
                if (amount := getattr(queue.smallest_node, resource))
                or (amount == 0 and resource is GPUS)
            },
        }
        for name, queue in queues.items()
        if queue.limits
    ]
    reasons = {
        name: {
            'notes': queue.notes,
            'reasons': {x.resource.limit_key: x.set_by for x in queue.limits.values()},
        }
        for name, queue in queues.items()
    }
    return {'version': VERSION, 'policy': {'version': 1, 'rules': rules}, 'partitions': reasons}


def yaml_lines(discovered: Json) -> Iterator[str]:
    rules = {rule['partitions'][0]: rule for rule in discovered['policy']['rules']}
    yield '# The limits that the scheduler reports for you. Filters and hooks are not among them.'
    yield '# A limit on time also refuses --time=0, unless over_limit is clamp.'
    yield 'version: 1'
    yield 'rules:' if rules else 'rules: []'
    for name, about in discovered['partitions'].items():
        for note in [f'{name}:', *about['notes']]:
            yield from textwrap.wrap(note, 98, initial_indent='  # ', subsequent_indent='  #   ')
        if name in rules:
            yield f'  - partitions: [{json.dumps(name)}]'
            if node := ', '.join(f'{key}: {value}' for key, value in rules[name]['node'].items()):
                yield f'    node: {{{node}}}  # the smallest; remove it if you add cluster'
            yield '    limits:'
            for key, value in rules[name]['limits'].items():
                yield f'      {key}: {value}  # {" ".join(about["reasons"][key].split())}'
