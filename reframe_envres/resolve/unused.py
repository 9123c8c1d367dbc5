"""Tell of bindings that take no effect."""

import shlex
from collections.abc import Collection, Iterable, Mapping

from ..model.allocation import GPUS, Measurement
from ..model.findings import Finding, Findings, joined, suggestion
from ..model.job import GPU_COUNT, Job, Replacement, Request
from ..model.layers import Layer
from .values import ResourceValues


def report_unknown(resource: ResourceValues, known: Iterable[str], findings: Findings) -> None:
    hint = suggestion(resource.name, known) or " Add it to the partition's resources."
    if resource.top.layer is Layer.COMMAND_LINE:
        hint += " For a scheduler's option with a dot in its name, write -J=--NAME=VALUE."
    findings.add(
        'unused-gpu-request' if resource.top.implicit else 'unknown-resource',
        resource.name,
        f'{resource} has no effect: the partition has no resource named {resource.name!r}.{hint}',
    )


def report_lost_bindings(job: Job, replacement: Replacement, findings: Findings) -> None:
    """-S replaces a test's extra_resources whole, and only until a hook assigns them."""
    test = job.scope.test.class_name
    before, given = map(_by_key, replacement)
    final = _by_key({b.resource: b.values for b in job.bindings if b.layer is Layer.TEST})
    if undone := [key for key, value in given.items() if final.get(key) != value]:
        problem = f'{test} assigns its extra_resources itself, and so loses {joined(undone)} of -S'
    elif dropped := [key for key in before if before[key] is not None and key not in final]:
        problem = f'-S replaces all extra_resources of {test}, which so loses {joined(dropped)}'
    else:
        return
    words = (shlex.quote(f'{test}.{key}={given[key]}') for key in given if given[key] != {})
    fix = ' -J '.join(words) or f'{test}.RESOURCE.KEY=VALUE'
    findings.add('lost-binding', test, f'{problem}. Write -J {fix} in place of -S.')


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
    if (
        not known
        or not stray
        or any(
            (found.code, found.subject) == ('unbound-placeholder', resource.name)
            for found in findings
        )
    ):
        return
    for key in stray:
        layer = resource.layers[key]
        unbound = [name for name in known if resource.layers.get(name, -1) < layer]
        hint = suggestion(str(key), unbound)
        alone = len(unbound) == len(known)
        findings.add(
            'unknown-key' if hint or alone else 'surplus-key',
            resource.name,
            f'{resource.source(key)} has no effect: no template uses {key!r}.'
            + (hint or f' The keys are {", ".join(sorted(known))}.'),
        )


def less_met_requests(
    findings: Iterable[Finding], request: Request, measured: Measurement, can_read: bool
) -> tuple[Finding, ...]:
    """A count of GPUs with no template is not lost where `access` or the like gives as many."""

    def is_met(resource: str) -> bool:
        bound = [b.values for b in request.job.bindings if b.resource == resource]
        count = str(bound[-1].get(GPU_COUNT)) if bound else ''
        if not count.isdecimal() or any(values.keys() - {GPU_COUNT} for values in bound):
            return False
        if not can_read:
            return any('gpu' in line.text.lower() for line in request.lines)
        if measured.has_whole_nodes_by_access and request.job.node.gpus is None:
            return True
        least = measured.least
        return max(measured.holds(GPUS), least.gpus / (least.nodes or 1)) >= float(count)

    return tuple(
        found
        for found in findings
        if found.code not in ('unknown-resource', 'unused-gpu-request') or not is_met(found.subject)
    )
