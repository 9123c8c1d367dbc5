"""Help ReFrame's Slurm backend to count nodes, and to cancel only the jobs that are blocked."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from reframe.core import schedulers as reframe_schedulers

from ..model.codes import Level
from ..model.findings import Finding, joined
from ..model.layers import Layer, Line
from ..model.resolution import Directive, Resolution
from ..policy.rules import Policy
from ..resolve import preview
from ..schedulers.slurm.backend import NodeChoice, node_choice, node_satisfies
from . import patches
from .backends import SLURM, job_of, scheduler_of
from .patches import Original
from .refusals import raise_if_refused
from .session import Session

if TYPE_CHECKING:  # A dry run does not import it.
    from .run import Run

_NODES_NOT_AVAILABLE = 'ReqNodeNotAvail'


def satisfies(node: Any, constraint: str) -> bool:
    return node_satisfies(constraint, node.active_features)


def filter_nodes(
    session: Session, original: Original, backend: Any, reframe_job: Any, nodes: Any
) -> Any:
    """Make flexible tests and --distribute count the nodes that the merged request allows."""
    if is_sized := id(reframe_job) in session.being_sized:
        label, directives, findings = session.being_sized[id(reframe_job)]
    else:  # --distribute asks with a job of no test, and no rule is for that.
        _, directives, found = preview(job_of(reframe_job), Policy(levels=session.policy.levels))
        label, findings = '--distribute', tuple(found)
        session.distributed_on = scheduler_of(backend)
    raise_if_refused(findings, label)
    if not (choice := _node_choice(backend, directives)):
        return original(backend, reframe_job, nodes)
    allowed = original(backend, _with_options(reframe_job, choice.options), nodes)
    groups = ({node for node in allowed if has(node.active_features)} for has in choice.groups)
    return max(groups, key=len, default=allowed) if is_sized else allowed


def check_pinned(session: Session, reframe_job: Any, resolution: Resolution) -> Iterator[Finding]:
    """--distribute picks the nodes of a partition before a test's own request is known."""
    if not reframe_job.pin_nodes or not resolution.job.is_distributed or resolution.refuses:
        return
    choice = _node_choice(reframe_job.scheduler, resolution.directives)
    own = list(filter(_is_the_tests, choice.sources)) if choice else []
    if not choice or not own:
        return
    # One query serves all the nodes that a test is distributed over.
    key = (resolution.job.scope.partition, *choice.selecting)
    if key not in session.allowed_nodes:
        backend = reframe_job.scheduler
        found = backend.filternodes(
            _with_options(reframe_job, choice.selecting), backend.allnodes()
        )
        session.allowed_nodes[key] = {node.name for node in found}
    if not session.allowed_nodes[key].issuperset(reframe_job.pin_nodes):
        message = f'{", ".join(reframe_job.pin_nodes)} is ruled out by {joined(own)}.'
        yield session.policy.finding('pinned-node-excluded', '--distribute', message, about=own)


def _node_choice(backend: Any, directives: Sequence[Directive]) -> NodeChoice | None:
    """A site may have borrowed the backend for another scheduler."""
    return node_choice(directives) if scheduler_of(backend).name == SLURM else None


def _is_the_tests(line: Line) -> bool:
    """--distribute has already seen the lines of the partition and of -J."""
    origin = line.origin
    return bool(origin.resource or origin.rule) or origin.layer is Layer.JOB_OPTIONS


def _with_options(reframe_job: Any, options: Iterable[str]) -> Any:
    """Make a job of the same backend that has no options but these."""
    return reframe_schedulers.Job.create(
        reframe_job.scheduler, reframe_job.launcher, reframe_job.name, sched_access=list(options)
    )


def cancel_if_blocked(
    following: 'Run', original: Original, backend: Any, *arguments: Any, **keywords: Any
) -> None:
    """ReFrame cancels a job whose nodes Slurm calls unavailable, even if they are only busy."""
    blocked: list[Any] = []
    takes_many = patches.CANCELS_MANY
    with patches.shadowed(
        backend, patches.CANCEL, blocked.extend if takes_many else blocked.append
    ):
        original(backend, *arguments, **keywords)
    doomed = [reframe_job for reframe_job in blocked if not _spare(following, reframe_job)]
    if takes_many and doomed:
        backend.cancel_many(doomed)
    for reframe_job in () if takes_many else doomed:
        backend.cancel(reframe_job)


def _spare(following: 'Run', reframe_job: Any) -> bool:
    """Return True if a job that ReFrame takes for blocked is to go on waiting."""
    run = following.job_run(reframe_job)
    reason = str(patches.read(reframe_job, patches.JOB_ERROR)).partition('reason: ')[2]
    _, word, rest = reason.partition(_NODES_NOT_AVAILABLE)
    if not run:
        return False
    if word and 'maintenance' not in rest and following.monitor.has_busy_nodes(run):
        patches.write(reframe_job, patches.JOB_ERROR, None)
        return True
    following.jobs[id(reframe_job)].blocked_for = reason.strip()
    if not word:
        return False
    found = following.session.policy.finding(
        'nodes-unavailable',
        run.scheduler.cluster_kind,
        f'ReFrame has cancelled job {run.id}, because nodes that it needs are down, drained or '
        f'reserved ({word}{rest}).',
    )
    if found.level is Level.SKIP:
        patches.write(reframe_job, patches.JOB_ERROR, None)
        run.give_up(found)
    return False
