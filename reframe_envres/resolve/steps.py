"""Take one attempt through the steps that make a header of it."""

from collections.abc import Collection
from dataclasses import replace

from ..model.findings import Findings
from ..model.job import Choice, Job, Request
from ..model.resolution import Directive, Resolution
from ..model.resources import NodeSize
from ..policy.rules import Policy
from ..schedulers import scheduler_named
from ..schedulers.header import Header
from ..schedulers.nodes import NodeLookup
from ..schedulers.parsing import as_emitted
from . import (
    binding,
    commands,
    first_fit,
    forecast,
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
from .context import Attempt, Backend, Context
from .limits import Limiter
from .memory import MaxFate
from .values import ResourceValues


def take_steps(attempt: Attempt, backend: Backend) -> Resolution:
    context, policy = context_of(attempt), attempt.policy

    # 1. Merge what the layers say about each resource.
    resources = values.merge(context)

    # 2. Find the job's nodes, if a value depends on them. They follow from a trial header.
    if job_values.depend_on_nodes(context, resources):
        header = trial_header(context, backend)
        context = replace(context, eligible=relative.nodes_for(context, header))

    # 3. Fill the templates, let ReFrame's backend write its header, and merge the options in it.
    limiter = Limiter(context)
    request, header = _merged_header(context, resources, limiter, backend)

    # 4. Grow the request for a retry, and clamp or refuse it at the policy's limits.
    # If the scheduler kills a job at its reservation, reserve the job's max.
    allocation = limiter.fit_header(header, request)
    fate_of_max = memory.reserve_max(context, header, request.memory, allocation)
    if fate_of_max is MaxFate.RESERVED:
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
    memory_limits = memory.settle(context, header, request.memory, allocation, fate_of_max)
    commands.add_helpers(context, header, memory_limits, allocation, policy)

    # 8. Bind the job's tasks and threads.
    bound = binding.bind(context, request.job, header, allocation)

    # 9. Refuse the job if the cluster can never run it, or if its quota can never hold it.
    directives = header.directives()
    unused.check_give_up(context, allocation)
    layout.check(context, header, allocation)
    forecast.check(context, allocation.forecast, directives)
    charge = quota.charge(share, allocation, context.findings) if share else None

    (lines, arguments), shape = header.render(), context.job.shape
    return Resolution(
        request=request,
        choice=context.choice,
        header=lines,
        submit_arguments=arguments,
        directives=directives + _verbatim_directives(context, request, lines),
        left_out=request.left_out + header.removed(),
        allocation=allocation,
        memory=memory_limits,
        charge=charge,
        findings=unused.without_met_requests(context, request, allocation),
        prologue=tuple(header.prologue),
        launch=bound.before(commands.launch(request.job, header, arguments)),
        forecast=allocation.forecast if context.nodes.cluster else None,
        calculations=(
            *(shape.calculations if shape else ()),
            *(x.text for x in context.computed),
            *bound.calculations,
        ),
        time_by_policy=limiter.has_set_time(request, allocation),
        has_relative_gpus=relative.has_gpus(context, header),
        is_part_of_a_node=relative.is_part_of_a_node(context, header, allocation),
    )


def context_of(attempt: Attempt) -> Context:
    job, policy = attempt.job, attempt.policy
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
        choice=attempt.choice or (),
        catalogue=catalogue_for(
            job.templates, scheduler, settings, bool(job.shape and job.shape.bindings)
        ),
        nodes=NodeLookup(
            job,
            settings.node,
            in_force,
            attempt.cluster,
            attempt.read_cluster,
            attempt.takes_caps,
            settings.topology,
        ),
        findings=findings,
    )


def trial_header(context: Context, backend: Backend) -> Header:
    """Make a header only to look at it. Nothing that this finds reaches the user."""
    trial = context.for_a_trial()
    return _merged_header(trial, values.merge(trial), Limiter(trial), backend)[1]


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


def preview(
    job: Job, policy: Policy, choice: Choice = ()
) -> tuple[Request, tuple[Directive, ...], Findings]:
    """Take steps 1 and 3 without a backend. ReFrame needs them to size a flexible test."""
    if job.fewest_tasks is not None:  # Any size will do for its job values.
        job = job._replace(num_tasks=job.minimum_tasks, fewest_tasks=None)
    context = context_of(Attempt(job, policy, choice or first_fit.first_choice(job, policy)))
    request = _request(context, values.merge(context), Limiter(context))
    preamble = tuple(as_emitted(line, context.syntax.prefix) for line in request.script_lines)
    header = context.dialect.merge(request._replace(preamble=preamble), context.findings, None)
    return request, header.directives(), context.findings
