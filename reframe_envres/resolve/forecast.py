"""Turn what the cluster would do with a job into findings."""

from collections.abc import Sequence

from ..model.findings import joined
from ..model.forecast import Forecast, Violation
from ..model.layers import Layer, Line, Mention, Source
from ..model.resolution import Directive
from ..schedulers.dialect import Syntax
from .context import Context


def check(context: Context, forecast: Forecast, directives: Sequence[Directive]) -> None:
    cluster, findings, kind = (
        context.nodes.cluster,
        context.findings,
        context.scheduler.cluster_kind,
    )
    if cluster and cluster.gaps:
        message = f'{" Also, ".join(cluster.gaps)} Jobs go ahead without those facts.'
        findings.add('cluster-not-read', kind, f'the cluster is not fully known, because {message}')
    if forecast.staleness:
        fix = 'The job goes ahead. Renew the snapshot with reframe-envres discover --snapshot.'
        findings.add('stale-snapshot', kind, f'{forecast.staleness} {fix}')
    if any(x.refuses and x.code != 'cannot-run' for x in findings):  # Its header may be unsound.
        return
    # A stand-in may be below a queue's minimum, though the real tests are large enough.
    violations = [v for v in forecast.violations if not (v.is_minimum and context.job.is_stand_in)]
    # Its layout may have named the same lack already.
    violations = [v for v in violations if not findings.has('cannot-run', v.subject)]
    if not violations:
        if forecast.delay:
            findings.add(
                'nodes-unavailable', kind, f'{forecast.delay}, so it cannot start for now.'
            )
        return
    if proven := [violation for violation in violations if violation.is_proven]:
        for violation in proven:
            problem = describe_violation(violation, directives, context.syntax)
            sources = sources_of(violation, directives, context.syntax)
            caveat = forecast.caveat if violation is proven[-1] else ''
            findings.add('cannot-run', violation.subject, f'{problem} {caveat}'.rstrip(), sources)
        return
    doubt = 'It goes ahead, because we cannot tell whether the scheduler enforces that resource.'
    if forecast.caveat:
        doubt = f'{forecast.caveat} So it goes ahead.'
    for violation in violations:
        problem = describe_violation(violation, directives, context.syntax)
        sources = sources_of(violation, directives, context.syntax)
        findings.warn('cannot-run', violation.subject, f'{problem} {doubt}', sources)


def describe_violation(
    violation: Violation, directives: Sequence[Directive], syntax: Syntax
) -> str:
    sources = sources_of(violation, directives, syntax)
    origin = f', from {joined(sources)}' if sources else ' by default'
    end = '' if violation.limit.endswith('?') else '.'
    return f'it asks for {violation.asked}{origin}, but {violation.limit}{end}'


def sources_of(
    violation: Violation, directives: Sequence[Directive], syntax: Syntax
) -> list[Source]:
    """Find the lines of a job that ask for what the violation is about."""

    def source(name: str, line: Line) -> Source:
        if line.origin.layer is not Layer.DERIVED or name not in syntax.attributes:
            return line
        return Mention(
            f'{line.text!r} ({Layer.DERIVED.label}: {syntax.attributes[name]})', line.origin
        )

    sources = (
        source(directive.name, line)
        for directive in directives
        if directive.name in violation.options
        and (directive.component == violation.component or directive.on_command_line)
        for line in directive.sources
    )
    return list({str(found): found for found in sources}.values())
