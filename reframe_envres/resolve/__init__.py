"""Work out what a job gets. A run, `explain` and `lint` all go through `resolve`.

Nothing here reads a file, runs a command or looks at a clock. The caller hands in the two things
that may: ReFrame's backend, and the cluster.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial

from ..model.findings import Findings
from ..model.job import Job, Request
from ..model.layout import Attributes, OwnAttributes, Shape
from ..model.resolution import Directive, Resolution
from ..model.resources import NodeSize
from ..policy.rules import Policy
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster
from ..schedulers.header import Header
from ..schedulers.nodes import NodeLookup
from ..schedulers.parsing import as_emitted
from . import (
    advice,
    first_fit,
    forecast,
    helpers,
    job_values,
    layout,
    limits,
    memory,
    quota,
    relative,
    templates,
    unparsed,
    unused,
    values,
)
from .catalogue import catalogue_for
from .context import Context
from .limits import Limiter
from .values import ResourceValues

# ReFrame's backend writes a header from the job's options, with lines of its own among them.
Backend = Callable[[Request], Iterable[str]]


def resolve(
    job: Job,
    policy: Policy,
    backend: Backend,
    cluster: Cluster | None = None,
    read_cluster: Callable[[], Cluster] | None = None,
) -> Resolution:
    """Resolve a job. With no `cluster`, `read_cluster` keeps our own directives from harming it."""

    def under(job: Job, policy: Policy) -> Resolution:
        def on(job: Job, cluster: Cluster | None) -> Resolution:
            return _within_quota(job, policy, backend, cluster, read_cluster)

        return first_fit.choose(job, policy, cluster, on)

    return _with_advice(job, policy, under)


def _with_advice(
    job: Job, policy: Policy, under: Callable[[Job, Policy], Resolution]
) -> Resolution:
    has_advice = policy.settings_for(job.scope).advice
    return advice.apply(job, policy, under) if has_advice else under(job, policy)


def _within_quota(
    job: Job,
    policy: Policy,
    backend: Backend,
    cluster: Cluster | None,
    read_cluster: Callable[[], Cluster] | None,
) -> Resolution:
    shrinking = Findings(policy.levels)
    while True:
        context = _context(job, policy, cluster, read_cluster)
        resolution = _resolve_once(context, policy, backend)
        # A flexible test may have found more nodes than its quota allows. It then takes fewer.
        tasks = quota.fewer_tasks(resolution, shrinking)
        if not tasks:
            return resolution._replace(findings=(*shrinking, *resolution.findings))
        job = job._replace(num_tasks=tasks)


def _resolve_once(context: Context, policy: Policy, backend: Backend) -> Resolution:
    # 1. Merge what the layers say about each resource.
    resources = values.merge(context)

    # 2. Find the job's nodes, if a value depends on them. They follow from a trial header.
    if job_values.depend_on_nodes(context, resources):
        trial = context.for_a_trial()
        _, header = _merged_header(trial, values.merge(trial), Limiter(trial), backend)
        context = replace(context, eligible=context.dialect.eligible_nodes(header, context.nodes))

    # 3. Fill the templates, let ReFrame's backend write its header, and merge the options in it.
    limiter = Limiter(context)
    request, header = _merged_header(context, resources, limiter, backend)

    # 4. Grow the request for a retry, and clamp or refuse it at the policy's limits.
    # If the scheduler kills a job at its reservation, reserve the job's max.
    allocation = limiter.fit_header(header, request)
    if memory.reserve_max(context, header, request.memory, allocation):
        allocation = context.allocation(header, request)

    # 5. Write memory per CPU, if a rule asks for that. The limits were for the memory of a node.
    if request.writes_memory_per_cpu:
        context.dialect.write_memory_per_cpu(header, request, context.nodes, context.findings)
        allocation = context.allocation(header, request)

    # 6. Keep the job from spreading over more nodes than its quota allows.
    share = policy.quotas and policy.quotas.share_for(context.job.scope)
    if share and quota.limit_nodes(context, header, request, allocation, share):
        allocation = context.allocation(header, request)

    # 7. Settle the job's hard limit on memory, and who enforces it. Add our helpers to the script.
    memory_limits = memory.settle(context, header, request.memory, allocation)
    helpers.add(context, header, memory_limits, allocation, policy)

    # 8. Refuse the job if the cluster can never run it, or if its quota can never hold it.
    directives = header.directives()
    unused.check_give_up(context, allocation)
    forecast.check(context, allocation.forecast, directives)
    charge = quota.charge(share, allocation, context.findings) if share else None

    (lines, arguments), shape = header.render(), context.job.shape
    return Resolution(
        job=request.job,
        header=lines,
        submit_arguments=arguments,
        directives=directives + _verbatim_directives(context, request, lines),
        left_out=request.left_out + header.removed(),
        allocation=allocation,
        memory=memory_limits,
        charge=charge,
        findings=unused.without_met_requests(context, request, allocation),
        prologue=tuple(header.prologue),
        dropped_attributes=header.dropped_attributes,
        forecast=allocation.forecast if context.nodes.cluster else None,
        calculations=(*(shape.calculations if shape else ()), *(x.text for x in context.computed)),
        time_by_policy=limits.has_set_time(context, request, allocation),
        is_part_of_a_node=relative.is_part_of_a_node(context, header, allocation),
    )


def _context(
    job: Job,
    policy: Policy,
    cluster: Cluster | None = None,
    read_cluster: Callable[[], Cluster] | None = None,
) -> Context:
    scheduler, settings = scheduler_named(job.scheduler), policy.settings_for(job.scope)
    findings = Findings(policy.levels, job.shape.findings if job.shape else ())
    if settings.node != NodeSize():
        job = job._replace(node=settings.node.filled_from(job.node))
    job = limits.cap_flexible_test(job, settings, findings)
    in_force = tuple(filter(None, settings.limits.values()))
    return Context(
        job=job,
        scheduler=scheduler,
        settings=settings,
        catalogue=catalogue_for(
            job.templates, scheduler, settings, bool(job.shape and job.shape.bindings)
        ),
        nodes=NodeLookup(job, settings.node, in_force, cluster, read_cluster),
        findings=findings,
    )


def _merged_header(
    context: Context, resources: list[ResourceValues], limiter: Limiter, backend: Backend
) -> tuple[Request, Header]:
    request = _request(context, resources, limiter)
    request = request._replace(preamble=tuple(backend(request)))
    return request, context.dialect.merge(request, context.findings, context.nodes)


def _request(context: Context, resources: list[ResourceValues], limiter: Limiter) -> Request:
    """Settle the resources' values, and fill the templates with them."""
    unused.check_replacement(context)
    job_values.insert(context, resources)
    asked = memory.read_request(context, resources, limiter)
    job, gpus = unparsed.settle_values(context, resources, limiter)
    lines, left_out = templates.fill(context, resources)
    return Request(
        job=job,
        lines=lines,
        gpus_per_node=gpus,
        memory=asked,
        left_out=left_out,
        writes_memory_per_cpu=context.settings.memory_per == 'cpu',
    )


def _verbatim_directives(
    context: Context, request: Request, written: Collection[str]
) -> tuple[Directive, ...]:
    """Lines such as `#DW` take no part in the merge, but `explain` shows them too."""
    return tuple(
        Directive(line.text, None, line.text, (line,))
        for line in request.lines
        if context.syntax.is_verbatim(line.text) and line.text in written
    )


def lay_out(
    job: Job,
    policy: Policy,
    backend: Backend,
    cluster: Cluster | None,
    own: OwnAttributes,
) -> Shape | None:
    """Work out the tasks of a job that has a layout. This comes before `resolve`.

    With first_fit, each alternative may have other nodes. The first whose shape can run counts,
    unless the job has its alternatives already.
    """
    reading = _context(job, policy)
    given = layout.read(reading)
    if reading.findings.refuses or not given:
        findings = tuple(reading.findings)
        return Shape(None, own.before, findings=findings) if findings else None
    nodes, origin = layout.nodes_of(given), layout.nodes_origin(given)
    bare = Shape(Attributes(nodes, 1), own.before, origin)
    on_nodes = with_shape(job, bare)

    def shape_for(trial: Job) -> Shape:
        context = _context(trial, policy, cluster)
        idle = context.for_a_trial()
        _, header = _merged_header(idle, values.merge(idle), Limiter(idle), backend)
        eligible = context.dialect.eligible_nodes(header, context.nodes)
        shape = layout.Fitter(context, given, eligible, own).shape()
        return shape._replace(
            findings=(*reading.findings, *context.findings), planned_for=trial.chosen
        )

    def under(trial: Job) -> Resolution:
        only = partial(_within_quota, backend=backend, cluster=cluster, read_cluster=None)
        return _with_advice(trial, policy, only)

    every = [job.chosen]
    if not job.is_local and not job.chosen:
        every = first_fit.choices(job, policy, lambda: under(on_nodes))
    for choice in every if every[1:] and cluster else ():
        trial = on_nodes._replace(chosen=choice, takes_caps=False)
        shape = shape_for(trial)
        if shape.attributes and first_fit.fits(under(with_shape(trial, shape))):
            return shape
    return shape_for(on_nodes._replace(chosen=every[-1]))


def with_shape(job: Job, shape: Shape | None) -> Job:
    """Give the job the tasks of its layout. A flexible one gets its minimum."""
    if not shape or not shape.attributes:
        return job._replace(shape=shape)
    tasks, per_node, cpus, _ = shape.attributes
    is_flexible = tasks is not None and tasks <= 0
    return job._replace(
        shape=shape,
        num_tasks=max(-(tasks or 0), per_node or 1) if is_flexible else tasks,
        num_tasks_per_node=per_node,
        num_cpus_per_task=cpus,
    )


def preview(job: Job, policy: Policy) -> tuple[Request, tuple[Directive, ...], Findings]:
    """Take steps 1 and 3 without a backend. ReFrame needs them to size a flexible test."""
    if job.fewest_tasks is not None:  # Any size will do for its job values.
        tasks = job.fewest_tasks or job.num_tasks_per_node or 1
        job = job._replace(num_tasks=tasks, fewest_tasks=None)
    context = _context(job._replace(chosen=first_fit.first_choice(job, policy)), policy)
    request = _request(context, values.merge(context), Limiter(context))
    preamble = tuple(as_emitted(line, context.syntax.prefix) for line in request.script_lines)
    header = context.dialect.merge(request._replace(preamble=preamble), context.findings, None)
    return request, header.directives(), context.findings
