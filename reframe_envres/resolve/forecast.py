"""Say what the cluster would do with a job."""

from collections.abc import Iterable

from ..model.findings import Findings, joined
from ..model.forecast import Forecast, Violation
from ..model.job import Job
from ..model.layers import Layer, Line
from ..model.resolution import Directive
from ..schedulers import Scheduler
from ..schedulers.cluster import Cluster


def check(
    forecast: Forecast,
    cluster: Cluster,
    job: Job,
    directives: Iterable[Directive],
    scheduler: Scheduler,
    findings: Findings,
) -> None:
    kind = scheduler.cluster_kind
    if cluster.gaps:
        message = f'{" Also, ".join(cluster.gaps)} Jobs go ahead without those facts.'
        findings.add('cluster-not-read', kind, f'the cluster is not fully known, as {message}')
    if forecast.staleness:
        fix = 'The job goes ahead. Renew the snapshot with reframe-envres discover --snapshot.'
        findings.add('stale-snapshot', kind, f'{forecast.staleness} {fix}')
    if findings.refuses:  # then it won't be submitted as it stands
        return
    # The tests that a stand-in stands for may well be large enough.
    violations = tuple(o for o in forecast.violations if not (o.is_minimum and job.is_stand_in))
    if proof := Forecast(violations).proof:
        message = f'{describe(proof, directives, scheduler)} {forecast.caveat}'
        findings.add('cannot-run', proof.subject, message.rstrip())
    elif violations:
        doubt = 'It goes ahead, since we cannot tell whether the scheduler minds that resource.'
        if forecast.caveat:
            doubt = f'{forecast.caveat} So it goes ahead.'
        message = f'{describe(violations[0], directives, scheduler)} {doubt}'
        findings.warn('cannot-run', violations[0].subject, message)
    elif forecast.delay:
        findings.add('nodes-unavailable', kind, f'{forecast.delay}, so it cannot start for now.')


def describe(violation: Violation, directives: Iterable[Directive], scheduler: Scheduler) -> str:
    sources = sources_of(violation, directives, scheduler)
    origin = f', from {sources}' if sources else ' by default'
    end = '' if violation.limit.endswith('?') else '.'
    return f'it asks for {violation.asked}{origin}, but {violation.limit}{end}'


def sources_of(violation: Violation, directives: Iterable[Directive], scheduler: Scheduler) -> str:
    """Name the lines of a job that ask for what the violation is about."""

    def source(name: str, line: Line) -> str:
        if line.origin.layer is Layer.DERIVED and name in scheduler.attributes:
            return f'{line.text!r} ({Layer.DERIVED.label}: {scheduler.attributes[name]})'
        return str(line)

    sources = dict.fromkeys(
        source(directive.name, line)
        for directive in directives
        if directive.name in violation.options
        and (directive.component == violation.component or directive.on_command_line)
        for line in directive.sources
    )
    return joined(sources)
