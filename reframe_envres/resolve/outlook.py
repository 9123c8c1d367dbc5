"""Say what the cluster would do with a job."""

from collections.abc import Iterable

from ..model.cluster import Obstacle, Outlook
from ..model.diagnostics import Findings, joined
from ..model.job import JobSpec
from ..model.layers import Layer, Line
from ..model.resolution import Directive
from ..schedulers import Scheduler
from ..schedulers.cluster import Cluster


def check(
    outlook: Outlook,
    cluster: Cluster,
    job: JobSpec,
    directives: Iterable[Directive],
    scheduler: Scheduler,
    findings: Findings,
) -> None:
    kind = scheduler.cluster_kind
    if cluster.gaps:
        message = f'{" Also, ".join(cluster.gaps)} Jobs go ahead without those facts.'
        findings.add('cluster-not-read', kind, f'the cluster is not fully known, as {message}')
    if outlook.staleness:
        fix = 'The job goes ahead. Renew the snapshot with reframe-envres discover --snapshot.'
        findings.add('stale-snapshot', kind, f'{outlook.staleness} {fix}')
    if findings.refuses:  # then it won't be submitted as it stands
        return
    # The tests that a stand-in stands for may well be large enough.
    obstacles = tuple(o for o in outlook.obstacles if not (o.is_minimum and job.is_stand_in))
    if proof := Outlook(obstacles).proof:
        message = f'{describe(proof, directives, scheduler)} {outlook.caveat}'
        findings.add('cannot-run', proof.subject, message.rstrip())
    elif obstacles:
        doubt = 'It goes ahead, since we cannot tell whether the scheduler minds that resource.'
        if outlook.caveat:
            doubt = f'{outlook.caveat} So it goes ahead.'
        message = f'{describe(obstacles[0], directives, scheduler)} {doubt}'
        findings.warn('cannot-run', obstacles[0].subject, message)
    elif outlook.delay:
        findings.add('nodes-unavailable', kind, f'{outlook.delay}, so it cannot start for now.')


def describe(obstacle: Obstacle, directives: Iterable[Directive], scheduler: Scheduler) -> str:
    sources = sources_of(obstacle, directives, scheduler)
    origin = f', from {sources}' if sources else ' by default'
    end = '' if obstacle.limit.endswith('?') else '.'
    return f'it asks for {obstacle.asked}{origin}, but {obstacle.limit}{end}'


def sources_of(obstacle: Obstacle, directives: Iterable[Directive], scheduler: Scheduler) -> str:
    """Name the lines of a job that ask for what the obstacle is about."""

    def source(name: str, line: Line) -> str:
        if line.origin.layer is Layer.DERIVED and name in scheduler.attributes:
            return f'{line.text!r} ({Layer.DERIVED.label}: {scheduler.attributes[name]})'
        return str(line)

    sources = dict.fromkeys(
        source(directive.name, line)
        for directive in directives
        if directive.name in obstacle.options
        and (directive.component == obstacle.component or directive.on_command_line)
        for line in directive.sources
    )
    return joined(sources)
