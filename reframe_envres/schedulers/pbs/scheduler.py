"""These are the entries of PBS and of Torque in the registry."""

from functools import partial

from ..base import Scheduler
from .control import PbsControl
from .dialect import PbsDialect, TorqueDialect
from .reader import PbsReader

PBS = Scheduler('pbs', PbsDialect(), PbsControl, PbsReader(), 'PBS')
# Torque prints no JSON, so we cannot read its cluster.
TORQUE = Scheduler('torque', TorqueDialect(), partial(PbsControl, is_torque=True), title='Torque')
