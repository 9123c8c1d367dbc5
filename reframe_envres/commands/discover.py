"""`reframe-envres discover`: the scheduler's own limits as a policy."""

import functools
import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from ..model.as_json import Json
from ..model.cluster import QueueLimits
from ..model.diagnostics import CommandError, Fault
from ..model.job import Scope
from ..model.quantities import KIB, MIB, describe_duration, spell_size
from ..policy.rules import Policy
from ..schedulers import scheduler_named
from ..schedulers.clients import TIMEOUT, Client, ClusterError, Commands
from . import options, terminal

if TYPE_CHECKING:
    from ..plugin.offline.site import Partition

VERSION = 1


_UNITS = {'Mi': MIB, 'Gi': MIB * KIB, 'Ti': MIB * KIB**2}


_NOTHING = QueueLimits(['Its scheduler is not Slurm or PBS, so there is nothing to read.'])


@click.command()
@options.reframe_options
@click.option(
    '--timeout',
    type=click.FloatRange(0, 3600, min_open=True),
    default=TIMEOUT,
    show_default=True,
    metavar='SECONDS',
    help='How long to wait for each command.',
)
@options.format_option
def discover(timeout: float, wants_json: bool, **given: Any) -> int:
    """Print the scheduler's own limits as a policy.

    It follows each partition's access to Slurm's partition or PBS's queue, and asks scontrol, or
    qstat and pbsnodes. Run it where those work.

    \b
    Example:
      reframe-envres discover -C site.py --system daint >envres.yaml
    """
    client_of = functools.cache(
        lambda name: scheduler_named(name).client(Commands(timeout=timeout))
    )
    surveys: dict[str, QueueLimits | None] = {}
    with options.loaded_site(given) as site:
        for system in site.chosen_systems(detect=True):
            with site.system(system) as partitions:
                surveys |= {p.name: _ask(p, client_of(p.spec.scheduler)) for p in partitions}
    if not any(surveys.values()):
        raise CommandError(
            f'there is no Slurm or PBS partition among {", ".join(surveys)}. Choose a system with '
            '--system.'
        )
    discovered = document({name: found or _NOTHING for name, found in surveys.items()})
    if wants_json:
        terminal.show_json(discovered)
    else:
        terminal.show(
            (line, 'reason' if line.lstrip().startswith('#') else '')
            for line in yaml_lines(discovered)
        )
    return 0


def _ask(partition: 'Partition', client: Client | None) -> QueueLimits | None:
    # With no policy: that may be the very file which this command is writing.
    outcome = partition.plain_job(Scope(partition.name, ''), Policy())
    if not (resolution := outcome.resolution):
        raise CommandError(f'{partition.name}: {outcome.diagnostics[0].message}')
    access = {d.name: d.value or '' for d in resolution.directives if not d.component}
    try:
        return client.queue_limits(access) if client else None
    except ClusterError as error:
        hint = "Run this where the scheduler's commands work."
        raise CommandError(f'{partition.name}: {error} {hint}') from None
    except (CommandError, Fault) as error:
        raise CommandError(f'{partition.name}: {error}') from None


def _spell(limit: str, amount: int) -> str | int:
    if limit == 'memory_per_node':
        return spell_size(max(MIB, amount // MIB * MIB), _UNITS)
    return describe_duration(amount) if limit == 'time' else amount


def document(surveys: Mapping[str, QueueLimits]) -> Json:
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
