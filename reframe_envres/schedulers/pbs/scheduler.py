"""Ask PBS for its hosts, queues and limits, and put its parts together for the registry."""

from contextlib import suppress
from functools import partial
from typing import Any

from ...model.findings import Fault
from ...model.job import Rejection
from ..base import Scheduler
from ..cluster import ClusterReader, KnownCluster
from ..commands import ClusterError, Commands, Inquiry
from ..users import user_and_groups
from . import rejections
from .cluster import PbsCluster, reading
from .control import PbsControl
from .dialect import PbsDialect, TorqueDialect
from .spelling import as_written, numeric_resources


class PbsReader(ClusterReader):
    kind = 'pbs'

    def read(self, commands: Commands, name: str = '') -> KnownCluster:
        # A site may well keep qmgr from its users. It comes first, because it is the slowest,
        # and what may change at any moment should be read last.
        resources = Inquiry(commands).ask('resources', 'qmgr', '-c', 'list resource')
        # We name no queue or node, because some releases print only the first of several as JSON.
        server, queues = (commands.run('qstat', what, '-F', 'json') for what in ('-Bf', '-Qf'))
        inquiry = Inquiry(commands)
        vnodes = inquiry.ask('nodes', 'pbsnodes', '-av', '-F', 'json')
        user, groups = '', list[str]()
        with suppress(ClusterError):
            user, groups = user_and_groups()

        def exact(output: str, *command: str) -> str:
            return as_written(output, numeric_resources(resources), partial(commands.run, *command))

        server, queues = exact(server, 'qstat', '-Bf'), exact(queues, 'qstat', '-Qf')
        vnodes = vnodes and exact(vnodes, 'pbsnodes', '-av')
        try:
            facts, state = reading.read(server, queues, vnodes, resources, user, groups)
        except Fault as fault:
            raise ClusterError(str(fault)) from None
        return PbsCluster(facts, state, inquiry.gaps)

    def from_snapshot(self, facts: Any) -> KnownCluster:
        return PbsCluster(facts)

    def rejection(self, output: str, complaint: str) -> Rejection | None:
        return rejections.read(output, complaint)


PBS = Scheduler('pbs', PbsDialect(), PbsControl, PbsReader(), 'PBS')
# Torque prints no JSON, so we cannot read its cluster.
TORQUE = Scheduler('torque', TorqueDialect(), partial(PbsControl, is_torque=True), title='Torque')
