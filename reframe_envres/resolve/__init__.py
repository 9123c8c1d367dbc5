"""From a job to what it gets: bind, fill, merge, limit, check."""

from collections.abc import Callable, Iterable
from functools import partial

from ..model.allocation import Allocation, Measurement
from ..model.findings import Findings
from ..model.forecast import Forecast, NodeSize
from ..model.job import Job, Request
from ..model.relative import EligibleNodes
from ..model.resolution import Directive, Enforcer, Resolution
from ..policy.pools import charge
from ..policy.rules import Policy, Settings
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster
from ..schedulers.header import Header
from ..schedulers.parsing import as_emitted
from ..schedulers.sizer import Sizer
from . import forecast, memory, quota
from .job_values import JobValues
from .limits import Limiter
from .templates import fill
from .unused import less_met_requests

# Given a job's options, ReFrame's backend writes a header, with its own lines among them.
Backend = Callable[[Request], Iterable[str]]


def resolve(
    job: Job,
    policy: Policy,
    backend: Backend,
    cluster: Cluster | None = None,
    read_cluster: Callable[[], Cluster] | None = None,
) -> Resolution:
    """With no `cluster`, `read_cluster` keeps the directives that we add from harming the job."""
    scheduler, settings = scheduler_named(job.scheduler), policy.settings_for(job.scope)
    if settings.node != NodeSize():
        job = job._replace(node=settings.node.filled_from(job.node))

    def draft(room: EligibleNodes | None) -> tuple[JobValues, Limiter, Request, Header]:
        values, limiter = _start(job, policy, settings, cluster, room)
        values.sizer.read_cluster = read_cluster
        request = fill(values, limiter)
        request = request._replace(preamble=tuple(backend(request)))
        return values, limiter, request, scheduler.merge(request, values.findings, values.sizer)

    values, limiter, request, header = draft(None)
    if values.wants_room:
        values, limiter, request, header = draft(scheduler.room(header, values.sizer))
    findings = values.findings
    prospect = Forecast()

    def measure(header: Header = header) -> Measurement:
        nonlocal prospect
        if cluster:
            directives = header.directives(scheduler.prefix, scheduler.spell)
            prospect = cluster.forecast(directives, job, settings.node)
        return scheduler.measure(header, request, prospect)

    measured = limiter.apply(measure)
    share = policy.quotas and policy.quotas.share_for(job.scope)
    if share and (tasks := quota.fewer_tasks(request.job, measured.least, share)):
        smaller = resolve(job._replace(num_tasks=tasks), policy, backend, cluster, read_cluster)
        told = quota.told_of_fewer(request.job, tasks, share, Findings(policy.levels))
        return smaller._replace(findings=told + smaller.findings)
    # After the limits, which are meant for the memory of a node.
    if values.sizer.writes_memory_per_cpu and scheduler.write_memory_per_cpu(
        header, request, values.sizer, findings
    ):
        measured = measure()
    if share and quota.may_exceed(measured, share):
        widest = partial(
            values.sizer.widest_range, header.directives(scheduler.prefix, scheduler.spell)
        )
        quota.bound(header, measure, measured, share, widest, scheduler, findings)
        measured = measure()
    limits = memory.settle(request.memory, measured, scheduler, settings, findings)
    trusts_scheduler = policy.watchdog and policy.watchdog.trusts_scheduler
    if limits.enforced_by is Enforcer.WATCHDOG and not trusts_scheduler:
        header.prologue += scheduler.probe_commands(job.scope.phase)
    directives = header.directives(scheduler.prefix, scheduler.spell)
    is_followed = measured.can_query or measured.clusters
    if any(settings.give_up.values()) and not is_followed:
        message = (
            'give_up has no effect, as we cannot ask this scheduler about the job. Give the test a '
            'max_pending_time, or keep the rule from this partition.'
        )
        findings.add('no-effect', 'give_up', message)
    if cluster:
        forecast.check(prospect, cluster, job, directives, scheduler, findings)
    allocation = Allocation.of(measured)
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
        less_met_requests(findings, request, measured, scheduler.knows_options),
        tuple(header.prologue),
        scheduler.dropped_attributes(header),
        prospect if cluster else None,
        request.sums,
        limiter.has_set_time(request, measured),
    )


def _start(
    job: Job,
    policy: Policy,
    settings: Settings,
    cluster: Cluster | None = None,
    room: EligibleNodes | None = None,
) -> tuple[JobValues, Limiter]:
    findings = Findings(policy.levels)
    sizer = Sizer(job, settings.node, settings.caps, cluster, settings.memory_per == 'cpu')
    limiter = Limiter(job, settings, findings, sizer)
    scheduler = scheduler_named(job.scheduler)
    return JobValues(limiter.fit_tasks(), scheduler, sizer, findings, room), limiter


def preview(job: Job, policy: Policy) -> tuple[Request, tuple[Directive, ...], Findings]:
    """The steps up to the merge, with no backend: a flexible job's size depends on them."""
    if job.fewest_tasks is not None:  # any size will do for its job values
        job = job._replace(
            num_tasks=job.fewest_tasks or job.num_tasks_per_node or 1, fewest_tasks=None
        )
    values, limiter = _start(job, policy, policy.settings_for(job.scope))
    request, scheduler, findings = fill(values, limiter), values.scheduler, values.findings
    preamble = tuple(as_emitted(line, scheduler.prefix) for line in request.script_lines)
    header = scheduler.merge(request._replace(preamble=preamble), findings)
    return request, header.directives(scheduler.prefix, scheduler.spell), findings
