"""Ask Slurm for its nodes, partitions and limits, and put its parts together for the registry."""

import re
import shlex
from typing import Any

from ...model.job import Rejection
from ...model.resolution import Resolution
from ..base import Scheduler
from ..cluster import ClusterReader, KnownCluster
from ..commands import Commands, Inquiry, Refusal
from ..users import user_and_groups
from . import rejections
from .cluster import SlurmCluster, reading
from .commands import on_cluster, plain
from .control import SlurmControl
from .dialect import SlurmDialect
from .settings import read_settings
from .srunalloc import SrunAllocDialect


class SlurmReader(ClusterReader):
    kind = 'slurm'

    def read(self, commands: Commands, name: str = '') -> KnownCluster:
        commands = plain(commands)
        scontrol = ('scontrol', *on_cluster(name))
        config, inquiry = commands.run(*scontrol, 'show', 'config'), Inquiry(commands)
        settings, (user, groups) = read_settings(config), user_and_groups()
        show, table = (*scontrol, '-a', '-o', 'show'), ('sacctmgr', '-n', '-P', 'show')
        answers = reading.Answers(
            config,
            inquiry.ask('partitions', *show, 'partition'),
            inquiry.ask('nodes', *scontrol, '--future', '-a', '-o', 'show', 'node'),
            inquiry.ask('licences', *show, 'licenses'),
            inquiry.ask('reservations', *show, 'reservation'),
        )
        if reading.has_accounts(settings):
            own = (f'cluster={settings.get("ClusterName", "")}', f'users={user}')
            qos, associations = map(','.join, (reading.QOS_FIELDS, reading.ASSOCIATION_FIELDS))
            answers = answers._replace(
                federation=inquiry.ask('federation', *scontrol, 'show', 'federation'),
                hierarchy=inquiry.ask('accounts', *show, 'assoc_mgr', 'flags=assoc,users', own[1]),
                qos=inquiry.ask('QOS', *table, 'qos', f'format={qos}'),
                associations=inquiry.ask(
                    'accounts', *table, 'assoc', *own, f'format={associations}'
                ),
            )
        facts, state = reading.read(answers, user, groups)
        gaps = inquiry.gaps
        hides_nodes = any(p.get('hides_nodes') for p in (facts['partitions'] or {}).values())
        is_partial = hides_nodes or None in (facts['nodes'], facts['partitions'], facts['accounts'])
        if not gaps and is_partial:
            gaps = ('it hides some of its nodes, partitions or accounts.',)
        return SlurmCluster(facts, state, gaps)

    def from_snapshot(self, facts: Any) -> KnownCluster:
        return SlurmCluster(facts)

    def rejection(self, output: str, complaint: str) -> Rejection | None:
        return rejections.read(output, complaint)

    def test_submit(self, commands: Commands, resolution: Resolution) -> str:
        given = commands.environment
        variables = {name: given[name] for name in given if not name.startswith('SBATCH_')}
        sbatch = commands.within(variables | dict(resolution.job.submit_variables))
        script = '\n'.join(['#!/bin/sh', *resolution.header, 'true', ''])
        arguments = shlex.split(' '.join(resolution.submit_arguments))
        try:
            sbatch.run('sbatch', '--test-only', *arguments, feed=script)
        except Refusal as refusal:
            if re.search('contact slurm controller|timed out', str(refusal)):
                raise
            return str(refusal).partition(': ')[2]
        return ''


SLURM = Scheduler('slurm', SlurmDialect(), SlurmControl, SlurmReader(), 'Slurm')
# ReFrame knows no job id under this launcher, so we cannot ask Slurm about the job.
SRUNALLOC = Scheduler('srunalloc', SrunAllocDialect(), None, SlurmReader(), 'Slurm')
