"""Hold a job back until its quota admits it, and keep it out of ReFrame's slots meanwhile."""

import math
import time
from collections.abc import Callable
from typing import Any

from reframe.core.logging import getlogger

from ..dialects.slurm import hosts
from ..quota.admission import Claim, Gate
from . import flights, seams, session
from .flights import Flight


def must_wait(flight: Flight) -> bool:
    """Queue a job that ReFrame wants to submit."""
    admission, charge = session.current.admission, flight.resolution.charge
    if not admission or not charge:
        return False
    flight.claim = Claim(charge, _gates(flight))
    admission.request(flight.claim)
    if not flight.claim.admitted:
        flight.held_at = time.time()
        getlogger().info(f'[ WAIT     ] {flight.case.who}: {admission.obstacle(flight.claim)}')
    return not flight.claim.admitted


def release(flight: Flight) -> None:
    """Those that this admits are submitted in their own next stage, so never after an abort."""
    if flight.claim and session.current.admission:
        session.current.admission.release(flight.claim)
        if flight.held_at:
            waited = (flight.submitted_at or time.time()) - flight.held_at
            session.current.waits[flight.claim.charge.share.name].append(waited)


def _gates(flight: Flight) -> tuple[Gate, ...]:
    test, quotas = flight.case.test, session.current.policy.quotas
    partition = test.current_partition
    gates = [] if test.local else [Gate(f'max_jobs of {partition.fullname}', partition.max_jobs)]
    if quotas and (room := quotas.jobs_per_pinned_node):
        names = hosts.expand(flight.resolution.footprint.pinned_nodes)
        gates += [Gate(f'the pinned node {name}', room) for name in names]
    return tuple(gates)


def advance_ready(original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wraps the async policy's step that prepares and submits a job."""
    quotas = session.current.policy.quotas
    if not quotas or task.check.is_dry_run():
        return original(policy, task)
    slots, name = seams.read(policy, seams.MAX_JOBS), task.check.current_partition.fullname
    max_jobs = slots[name]
    # Admission hands out the slots, or the pool whose tests come first would get them all.
    slots[name] = math.inf if quotas.pools else max_jobs
    try:
        progress = original(policy, task)
    finally:
        slots[name] = max_jobs
    if flight := _held_flight(task):
        flight.slot = _vacate(policy, task)
    return progress


def advance_submitted(original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wraps the step that asks whether a job has finished."""
    if not session.current.policy.quotas:
        return original(policy, task)
    if flight := _held_flight(task):
        occupants = seams.read(policy, seams.PARTITION_TASKS)[flight.slot]
        has_room = len(occupants) < seams.read(policy, seams.MAX_JOBS)[flight.slot]
        if not (flight.claim and flight.claim.admitted and has_room):
            return 0
        occupants.add(task)
    progress = original(policy, task)
    if task.state not in ('compiling', 'running'):
        _vacate(policy, task)  # ReFrame forgets to, when a post-run hook fails
    return progress


def _held_flight(task: Any) -> Flight | None:
    return next((flight for flight in flights.of_test(task.check) if flight.is_held), None)


def _vacate(policy: Any, task: Any) -> str:
    """Take a task out of the jobs that ReFrame counts and polls, and tell where it was."""
    for name, occupants in seams.read(policy, seams.PARTITION_TASKS).items():
        if task in occupants:
            occupants.remove(task)
            return str(name)
    return ''
