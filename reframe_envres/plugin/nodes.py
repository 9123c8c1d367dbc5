"""Make flexible allocation and --distribute count the nodes that the merged request allows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from reframe.core import schedulers as reframe_schedulers

from ..model.findings import Finding, joined
from ..model.layers import Layer, Line
from ..policy.rules import Policy
from ..resolve import preview
from ..schedulers import scheduler_named
from .backends import job_spec, scheduler_of
from .jobs import TestJob
from .refusals import raise_if_refused
from .session import Session


def satisfies(session: Session, original: Callable[..., Any], node: Any, constraint: str) -> bool:
    return scheduler_named('slurm').node_satisfies(constraint, node.active_features)


def filter_nodes(
    session: Session, original: Callable[..., Any], backend: Any, job: Any, nodes: Any
) -> Any:
    if is_sized := id(job) in session.being_sized:
        (spec, label), policy = session.being_sized[id(job)], session.policy
    else:  # --distribute asks with a job of no test, which no rule is for
        spec, label, policy = job_spec(job), '--distribute', Policy(levels=session.policy.levels)
    _, directives, findings = preview(spec, policy)
    raise_if_refused(list(findings), label)
    choice = scheduler_of(backend).node_choice(directives)
    if not choice:
        return original(backend, job, nodes)
    allowed = original(backend, _with_options(job, choice.options), nodes)
    groups = ({node for node in allowed if has(node.active_features)} for has in choice.groups)
    return max(groups, key=len, default=allowed) if is_sized else allowed


def check_pinned(session: Session, resolved: TestJob) -> Iterator[Finding]:
    """--distribute picks nodes per partition, before a test's own request is known."""
    job = resolved.job
    if not job.pin_nodes or not resolved.spec.is_distributed:
        return
    raise_if_refused(resolved.resolution.findings, resolved.label)
    choice = scheduler_of(job.scheduler).node_choice(resolved.resolution.directives)
    sources = choice.sources if choice else ()
    own = [line for line in sources if _is_the_tests(line)]
    if not choice or not own:
        return
    # One query serves all the nodes that a test is distributed over.
    key = (resolved.spec.scope.partition, *choice.selecting)
    if key not in session.allowed_nodes:
        backend = job.scheduler
        found = backend.filternodes(_with_options(job, choice.selecting), backend.allnodes())
        session.allowed_nodes[key] = {node.name for node in found}
    if not session.allowed_nodes[key].issuperset(job.pin_nodes):
        message = f'{", ".join(job.pin_nodes)} is ruled out by {joined(own)}.'
        yield session.policy.finding('pinned-node-excluded', '--distribute', message)


def _is_the_tests(line: Line) -> bool:
    """--distribute has seen the others."""
    origin = line.origin
    return bool(origin.resource or origin.rule) or origin.layer is Layer.JOB_OPTIONS


def _with_options(job: Any, options: Iterable[str]) -> Any:
    """A job of the same backend that has no options but these."""
    return reframe_schedulers.Job.create(
        job.scheduler, job.launcher, job.name, sched_access=list(options)
    )
