"""Put the jobs that need it under the watchdog."""

import functools

from ..cluster.monitor import Monitor, Watch
from ..cluster.probe import JobRef, Probe
from ..diagnostics import Findings
from ..dialects import Dialect
from ..dialects.pbs import Pbs
from ..dialects.slurm import Slurm
from ..resolution import Enforcer
from . import reporting, session
from .flights import Flight

CLUSTER_INTERVAL = 5.0
LOCAL_INTERVAL = 0.5


def start(flight: Flight) -> None:
    resolution = flight.resolution
    if resolution.memory.enforced_by is not Enforcer.WATCHDOG:
        return
    has_parts = any(d.component or d.name == '--array' for d in resolution.directives)
    flight.watch = Watch(JobRef(str(flight.case.job.jobid), has_parts), resolution.memory.hard)
    _monitor(flight).add(flight.watch)


def stop(flight: Flight) -> None:
    if flight.watch:
        _monitor(flight).remove(flight.watch)


def report_problem(flight: Flight) -> None:
    """From ReFrame's thread, not the monitor's."""
    if flight.watch and (problem := flight.watch.problem):
        flight.watch.problem = ''
        findings = Findings(session.current.policy.levels)
        findings.add('not-measured', 'memory', f"the job's memory is not watched: {problem}")
        reporting.raise_if_refused(findings, flight.case.who)
        reporting.warn(findings, flight.case.who, flight.case.scope.partition)


def _monitor(flight: Flight) -> Monitor:
    dialect = flight.case.dialect
    family = next((kind for kind in (Slurm, Pbs) if isinstance(dialect, kind)), Dialect)
    return _monitor_for(family)


@functools.cache
def _monitor_for(family: type[Dialect]) -> Monitor:
    """One for all partitions of a scheduler, so that one query serves all their jobs."""
    interval = session.current.policy.watchdog_interval or CLUSTER_INTERVAL
    probe: Probe
    if family is Slurm:
        from ..cluster.slurm import SlurmProbe

        probe = SlurmProbe()
    elif family is Pbs:
        from ..cluster.pbs import PbsProbe

        probe = PbsProbe()
    else:
        from ..cluster.local import LocalProbe

        probe, interval = LocalProbe(), LOCAL_INTERVAL
    return Monitor(probe, interval)
