"""`reframe-envres discover`."""

import functools
from typing import Any

import click

from ..cluster import inventory
from ..cluster.commands import TIMEOUT, ClusterError, Commands
from ..diagnostics import Fault
from ..dialects.pbs import Pbs, Torque, chunks
from ..dialects.slurm import Slurm
from ..tools import discovery
from ..tools.facts import Partition, ToolError
from . import options, output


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
@options.as_json
def discover(timeout: float, as_json: bool, **given: Any) -> int:
    """Print the scheduler's own limits as a policy.

    It follows each partition's access to Slurm's partition or PBS's queue, and asks scontrol, or
    qstat and pbsnodes. Run it where those work.

    \b
    Example:
      reframe-envres discover -C site.py --system daint >envres.yaml
    """
    with options.loaded_site(given) as site:
        site.drop_policy()  # it may be the very file that this command is writing
        surveyor = _Surveyor(Commands(timeout=timeout))
        surveys = {}
        for system in site.chosen_systems(detect=True):
            for partition in site.partitions(system):
                outcome = site.plain_job(partition, '')
                if not (resolution := outcome.resolution):
                    raise ToolError(f'{partition.name}: {outcome.diagnostics[0].message}')
                access = {d.name: d.value or '' for d in resolution.directives if not d.component}
                try:
                    surveys[partition.name] = surveyor.survey(partition, access)
                except ClusterError as error:
                    raise ToolError(
                        f"{partition.name}: {error} Run this where the scheduler's commands work."
                    ) from None
                except (ToolError, Fault) as error:
                    raise ToolError(f'{partition.name}: {error}') from None
    if not surveyor.has_asked:
        raise ToolError(
            f'there is no Slurm or PBS partition among {", ".join(surveys)}. Choose a system with '
            '--system.'
        )
    discovered = discovery.document(surveys)
    if as_json:
        output.show_json(discovered)
    else:
        output.show(
            (line, 'reason' * line.lstrip().startswith('#'))
            for line in discovery.yaml_lines(discovered)
        )
    return 0


class _Surveyor:
    """Asks each scheduler once."""

    def __init__(self, commands: Commands) -> None:
        self._slurm = functools.cache(functools.partial(inventory.slurm, commands))
        self._pbs = functools.cache(functools.partial(inventory.pbs, commands))
        self.has_asked = False

    def survey(self, partition: Partition, access: dict[str, str]) -> discovery.Survey:
        dialect = partition.dialect
        if not isinstance(dialect, Slurm | Pbs) or isinstance(dialect, Torque):
            return discovery.Survey(
                ['Its scheduler is not Slurm or PBS, so there is nothing to read.']
            )
        self.has_asked = True
        if isinstance(dialect, Slurm):
            return self._slurm(access.get('--clusters', '').partition(',')[0]).survey(access)
        chunk = chunks.parse(access.get('-l select', '1'), torque=False)[0]
        return self._pbs().survey(access.get('-q', ''), chunk.keys)
