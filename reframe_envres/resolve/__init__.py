"""From a job to what it gets: bind, fill, merge, limit, check."""

from collections.abc import Callable, Iterable

from ..model.allocation import Allocation, Measurement
from ..model.cluster import NodeSize, Outlook
from ..model.diagnostics import Findings
from ..model.job import JobSpec, Request
from ..model.resolution import Directive, Enforcer, Resolution
from ..policy.rules import Policy
from ..quota.shares import charge
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster
from ..schedulers.reading import as_emitted
from . import memory, outlook
from .fill import fill
from .limit import Limiter

# Given a job's options, ReFrame's backend writes a header, with its own lines among them.
Backend = Callable[[Request], Iterable[str]]


def resolve(
    job: JobSpec, policy: Policy, backend: Backend, cluster: Cluster | None = None
) -> Resolution:
    scheduler, findings = scheduler_named(job.scheduler), Findings(policy.levels)
    settings = policy.settings_for(job.scope)
    if settings.node != NodeSize():
        job = job._replace(node=settings.node.filled_from(job.node))
    limiter = Limiter(job, settings, findings)

    request = fill(limiter.fit_attributes(scheduler), scheduler, limiter)
    request = request._replace(preamble=tuple(backend(request)))
    header = scheduler.merge(request, findings)
    if cluster:
        cluster.keep_defaults(header, job)
    prospect = Outlook()

    def measure() -> Measurement:
        nonlocal prospect
        if cluster:
            directives = header.directives(scheduler.prefix, scheduler.spell)
            prospect = cluster.outlook(directives, job, settings.node)
        return scheduler.measure(header, request, prospect)

    measured = limiter.apply(measure)
    limits = memory.settle(request.memory, measured, scheduler, findings)
    trusts_scheduler = policy.watchdog and policy.watchdog.trusts_scheduler
    if limits.enforced_by is Enforcer.WATCHDOG and not trusts_scheduler:
        header.prologue += scheduler.probe_commands(job.scope.phase)
    directives = header.directives(scheduler.prefix, scheduler.spell)
    if cluster:
        outlook.check(prospect, cluster, job, directives, scheduler, findings)
    allocation = Allocation.of(measured)
    share = policy.quotas and policy.quotas.share_for(job.scope)
    charged = charge(share, allocation, findings) if share else None

    lines, arguments = header.render(scheduler.prefix, scheduler.spell)
    # Lines such as `#DW` take no part in the merge.
    verbatim = tuple(
        Directive(line.text, None, line.text, (line,))
        for line in request.lines
        if scheduler.is_verbatim(line.text) and line.text in lines
    )
    return Resolution(
        lines,
        arguments,
        directives + verbatim,
        request.left_out + header.removed(),
        allocation,
        limits,
        charged,
        tuple(findings),
        tuple(header.prologue),
        scheduler.yielded_attributes(header),
        prospect if cluster else None,
    )


def preview(job: JobSpec, policy: Policy) -> tuple[Request, tuple[Directive, ...], Findings]:
    """The steps up to the merge, with no backend: a flexible job's size depends on them."""
    scheduler, findings = scheduler_named(job.scheduler), Findings(policy.levels)
    request = fill(job, scheduler, Limiter(job, policy.settings_for(job.scope), findings))
    preamble = tuple(as_emitted(line, scheduler.prefix) for line in request.script_lines)
    header = scheduler.merge(request._replace(preamble=preamble), findings)
    return request, header.directives(scheduler.prefix, scheduler.spell), findings
