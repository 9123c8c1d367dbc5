"""Put the jobs that need it under a monitor: for the watchdog, or for the record."""

from ..cluster.monitor import Monitor, Watch
from ..cluster.probe import JobRef, Probe
from ..diagnostics import Findings
from ..resolution import Enforcer
from . import reporting, session
from .flights import Flight

CLUSTER_INTERVAL = 5.0
LOCAL_INTERVAL = 0.5

# One for all partitions of a scheduler, so that one query serves all their jobs.
monitors: dict[str, Monitor] = {}


def start(flight: Flight) -> None:
    resolution, policy = flight.resolution, session.current.policy
    intervals: list[float] = [policy.record.interval] if policy.record else []
    guarded = resolution.memory.enforced_by is Enforcer.WATCHDOG
    if guarded:
        on_cluster = policy.watchdog_interval or CLUSTER_INTERVAL
        intervals.append(LOCAL_INTERVAL if flight.case.dialect.is_local else on_cluster)
    if intervals and resolution.footprint.watchable:
        has_parts = any(d.component or d.name == '--array' for d in resolution.directives)
        job = JobRef(str(flight.case.job.jobid), has_parts)
        flight.watch = Watch(job, resolution.memory.hard if guarded else None, min(intervals))
        name = flight.case.dialect.name
        if name not in monitors:
            monitors[name] = Monitor(_probe(name))
        monitors[name].add(flight.watch)


def stop(flight: Flight) -> None:
    if flight.watch:
        monitors[flight.case.dialect.name].remove(flight.watch, bool(session.current.policy.record))


def report_problem(flight: Flight) -> None:
    """From ReFrame's thread, not the monitor's."""
    if flight.watch and (problem := flight.watch.problem):
        flight.watch.problem = ''
        findings = Findings(session.current.policy.levels)
        findings.add('not-measured', 'memory', f"the job's memory is not watched: {problem}")
        reporting.raise_if_refused(findings, flight.case.who)
        reporting.warn(findings, flight.case.who, flight.case.scope.partition)


def _probe(dialect: str) -> Probe:
    # Most runs watch no job, and need none of these.
    from ..cluster import local, pbs, slurm

    if dialect == 'local':
        return local.LocalProbe()
    return slurm.SlurmProbe() if dialect == 'slurm' else pbs.PbsProbe(is_torque=dialect == 'torque')
