"""Report the resource values that take no effect."""

import shlex
from collections.abc import Collection, Iterable, Mapping

from ..model.allocation import Allocation
from ..model.findings import Finding, Findings, joined, suggestion
from ..model.job import GPU_COUNT, PER_CPU, PORTABLE_KEYS, Request
from ..model.layers import Layer
from ..model.resources import GPUS
from .context import Context
from .values import ResourceValues


def report_unknown(resource: ResourceValues, known: Iterable[str], findings: Findings) -> None:
    hint = suggestion(resource.name, known) or " Add it to the partition's resources."
    if resource.top.layer is Layer.COMMAND_LINE:
        hint += " For a scheduler's option with a dot in its name, write -J=--NAME=VALUE."
    findings.add(
        'unused-gpu-request' if resource.top.implicit else 'unknown-resource',
        resource.name,
        f'{resource} has no effect: the partition has no resource named {resource.name!r}.{hint}',
        [resource],
    )


def check_portable_defaults(context: Context, resources: Collection[ResourceValues]) -> None:
    """Other defaults are for the partitions that have their template. These are for every one."""
    catalogue = context.catalogue
    for resource in resources:
        is_lost = resource.name in catalogue.unwritable and resource.top.layer is Layer.DEFAULTS
        if is_lost and any(map(resource.has, PORTABLE_KEYS[resource.name])):
            report_unknown(resource, catalogue.templates, context.findings)
    name, key = PER_CPU
    has_no_option = catalogue.spellings[PER_CPU] is None and not catalogue.uses(PER_CPU)
    has_default = PER_CPU in catalogue.added and context.settings.default_is_per_cpu
    is_replaced = any(x.name == name and x.top.layer is not Layer.DEFAULTS for x in resources)
    if has_default and has_no_option and not is_replaced:
        message = (
            f"the policy's default for {name}.{key} has no effect: no template of the partition "
            f'takes memory for each CPU. Give the partition a default for {name}.size instead.'
        )
        context.findings.add('dropped-request', name, message)


def check_replacement(context: Context) -> None:
    """-S replaces a test's extra_resources whole, and only until a hook assigns them."""
    job, replacement = context.job, context.job.set_from_outside
    if not replacement:
        return
    test = job.scope.test.class_name
    before, given = map(_by_key, replacement)
    final = _by_key({b.resource: b.values for b in job.bindings if b.layer is Layer.TEST})
    if undone := [key for key, value in given.items() if final.get(key) != value]:
        problem = f'{test} assigns its extra_resources itself, and so loses {joined(undone)} of -S'
    elif dropped := [key for key in before if before[key] is not None and key not in final]:
        problem = f'-S replaces all extra_resources of {test}, so it loses {joined(dropped)}'
    else:
        return
    words = (shlex.quote(f'{test}.{key}={given[key]}') for key in given if given[key] != {})
    fix = ' -J '.join(words) or f'{test}.RESOURCE.KEY=VALUE'
    context.findings.add('lost-binding', test, f'{problem}. Write -J {fix} in place of -S.')


def _by_key(bound: Mapping[str, Mapping[str, object]]) -> dict[str, object]:
    """A resource that is only switched on goes by its own name."""
    keys = {f'{name}.{key}': values[key] for name, values in bound.items() for key in values}
    return keys | {name: {} for name, values in bound.items() if not values}


def report_stray_keys(resource: ResourceValues, known: Collection[str], findings: Findings) -> None:
    """A misspelt key would leave a lower layer's value in force without a word."""
    stray = [
        key
        for key in resource.values
        if key not in known and resource.layers[key] is not Layer.DEFAULTS
    ]
    if not known or not stray or findings.has('unbound-placeholder', resource.name):
        return
    for key in stray:
        layer = resource.layers[key]
        unbound = [name for name in known if resource.layers.get(name, -1) < layer]
        hint = suggestion(str(key), unbound)
        alone = len(unbound) == len(known)
        findings.add(
            'unknown-key' if hint or alone else 'surplus-key',
            resource.name,
            f'{resource.mention(key)} has no effect: no template uses {key!r}.'
            + (hint or f' The keys are {", ".join(sorted(known))}.'),
            [resource.mention(key)],
        )


def check_give_up(context: Context, allocation: Allocation) -> None:
    if any(context.settings.give_up.values()) and not (allocation.can_query or allocation.clusters):
        has_another_way = context.syntax.heeds_max_pending_time
        fix = 'Give the test a max_pending_time, or keep' if has_another_way else 'Keep'
        message = (
            f'give_up has no effect, because we cannot ask this scheduler about the job. {fix} '
            'the rule from this partition.'
        )
        context.findings.add('no-effect', 'give_up', message)


def without_met_requests(
    context: Context, request: Request, allocation: Allocation
) -> tuple[Finding, ...]:
    """A count of GPUs with no template is not lost where `access` or the like gives as many."""

    def is_met(resource: str) -> bool:
        bound = [b.values for b in request.job.bindings if b.resource == resource]
        count = str(bound[-1].get(GPU_COUNT)) if bound else ''
        if not count.isdecimal() or any(values.keys() - {GPU_COUNT} for values in bound):
            return False
        if not context.syntax.parses_options:
            if allocation.most.gpus:
                return allocation.most.gpus >= float(count)
            return any('gpu' in line.text.lower() for line in request.lines)
        if allocation.has_whole_nodes_by_access and request.job.node.gpus is None:
            return True
        least = allocation.least
        return max(allocation.holds(GPUS), least.gpus / (least.nodes or 1)) >= float(count)

    return tuple(
        found
        for found in context.findings
        if found.code not in ('unknown-resource', 'unused-gpu-request') or not is_met(found.subject)
    )
