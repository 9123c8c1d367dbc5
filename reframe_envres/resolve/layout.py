"""Read a job's layout from its layers, and keep it and the job's header in step."""

from collections.abc import Mapping
from typing import NamedTuple

from ..model import layout
from ..model.allocation import Allocation
from ..model.findings import Findings, joined
from ..model.job import GPU_COUNT, GPU_RESOURCE, Job
from ..model.layers import Binding, BoundValue, Layer, Origin, Source
from ..model.layout import (
    CORES,
    FLEXIBLE,
    GPUS_KEY,
    LAYOUT,
    LAYOUT_KEYS,
    NODES,
    SHARE,
    TASK_PER,
    Attributes,
    Count,
    OwnAttributes,
    Shape,
    Stated,
)
from ..model.resources import GPUS
from ..schedulers.header import Header
from . import job_values, values
from .context import Context


class Given(NamedTuple):
    """This is the value of one key, from the highest layer that sets it."""

    text: str
    source: Source


Layout = Mapping[str, Given]


class Placed(NamedTuple):
    """This is what we have made of the attributes of one test, or of its build job."""

    own: OwnAttributes
    assigned: Attributes  # It had these when we were done.
    shape: Shape | None

    def on(self, job: Job) -> Job:
        """Give the job its shape. The GPUs that we have put into the test are not its request."""
        is_laid_out = self.shape and self.shape.bindings
        is_ours = self.assigned.num_gpus_per_node != self.own.stated.num_gpus_per_node
        bindings = (x for x in job.bindings if not (x.implicit and (is_ours or is_laid_out)))
        return job._replace(shape=self.shape, bindings=tuple(bindings))


def read(context: Context) -> Layout | None:
    """Merge the layers key by key. Give None if the job has no layout, or has cancelled it."""
    merged, findings = values.own_resource(context, LAYOUT), context.findings
    if not merged:
        return None
    found = {}
    for key in values.known_keys(merged, LAYOUT_KEYS, findings):
        source = merged.mention(key)
        with findings.catching(LAYOUT, source):
            if (value := job_values.with_test_values(context.job, merged.values[key])) is not None:
                layout.check(key, value)
                found[key] = Given(str(value).strip().lower(), source)
    if SHARE in found and CORES in found:
        both = found[SHARE].source, found[CORES].source
        findings.add('invalid-value', LAYOUT, f'{both[0]} stands beside {both[1]}. Keep one.', both)
    return found or None


def text_of(given: Layout, key: str) -> str:
    return given[key].text if key in given else ''


def has_gpus(given: Layout) -> bool:
    return text_of(given, TASK_PER) == 'gpu' or GPUS_KEY in given


def nodes_origin(given: Layout) -> Origin:
    """The layout's nodes beat those of `access`, wherever the layout comes from."""
    origin = (given.get(NODES) or next(iter(given.values()))).source.origin
    shown = (BoundValue(NODES, given[NODES].text, origin.layer),) if NODES in given else ()
    layer = max(origin.layer, Layer.ENVIRONMENT)
    return origin._replace(layer=layer, values=shown, by_policy=True, stated_in=origin.layer)


def nodes_of(given: Layout) -> int:
    """A flexible test counts as one node, until ReFrame has found its nodes."""
    text = text_of(given, NODES)
    return 1 if text in ('', FLEXIBLE) else int(text)


def gpu_binding(count: int | None, origin: Origin) -> Binding:
    """The GPUs stand where the test's num_gpus_per_node would, unless a higher layer gave them."""
    layer = max(origin.layer, Layer.TEST)
    return Binding(GPU_RESOURCE, {GPU_COUNT: count or None}, layer, renamed=True, rule=origin.rule)


def smallest(given: Layout, own: OwnAttributes) -> Shape:
    """Give the smallest shape of this layout, for a trial header that shows what else is said.

    It states only what the layout has a key for. So the options of the lower layers count
    wherever the layout is silent.
    """
    part = given.get(CORES) or given.get(SHARE)
    attributes = Attributes(
        nodes_of(given), 1, own.stated.num_cpus_per_task or (1 if part else None)
    )
    shape = Shape(attributes, own.before, nodes_origin(given) if NODES in given else None)
    if not has_gpus(given):
        return shape
    text, stating = text_of(given, GPUS_KEY), given.get(GPUS_KEY) or part
    count = own.stated.num_gpus_per_node or (int(text) if text.isdecimal() else 1)
    binding = gpu_binding(count, (stating or given[TASK_PER]).source.origin)
    is_stated = stating or own.stated.num_gpus_per_node
    return shape._replace(
        bindings=(binding if is_stated else binding._replace(layer=Layer.DEFAULTS),)
    )


def gpu_keys(context: Context) -> set[tuple[str, str]]:
    """Give the resource values that count the GPUs of a node."""
    keys, aliases = {(name, GPU_COUNT) for name in ('gpu', GPU_RESOURCE)}, context.catalogue.aliases
    return keys | {aliases[key] for key in keys if key in aliases}


def stated_in(context: Context, header: Header) -> Stated:
    """Read the options that are neither a layout's own, nor a default for jobs that say nothing."""
    counting = gpu_keys(context)

    def is_anothers(count: Count) -> bool:
        origin = count.source.origin
        is_default = origin.layer is Layer.DEFAULTS and not origin.is_policy_option
        is_value = any((origin.resource, value.key) in counting for value in origin.values)
        is_ours = origin.layer is Layer.DERIVED or origin.resource == LAYOUT
        return not (is_default or is_value or is_ours)

    return context.dialect.stated_shape(header).only(is_anothers)


def yielded(given: Layout, own: OwnAttributes, options: Stated, findings: Findings) -> Shape | None:
    """A layout from a layer below the test doesn't apply to a test that has sized itself."""
    sources = [value.source for value in given.values()]
    if (layer := max(source.origin.layer for source in sources)) >= Layer.TEST:
        return None
    sizing = Stated(*options[: Stated._fields.index('cpus_per_task')])
    sizing = sizing.only(lambda x: x.source.origin.layer in (Layer.TEST, Layer.JOB_OPTIONS))
    counts = list(filter(None, sizing))
    # A hook may have built its options, or its own tasks, from the layout's figures.
    if own.laid_out and (own.keeps_tasks or not _would_change(sizing, own.laid_out)):
        counts = []
    if not own.has_sized and not counts:
        return None
    by = f'num_tasks={own.before.num_tasks}' if own.has_sized else joined(x.source for x in counts)
    told = f'{joined(sources)} does not apply, because the test has sized itself with {by}'
    shape = Shape(None, own.before, calculations=(f'layout: {told}',))
    # A test that has placed its own tasks owes nothing to a site's default unit.
    is_whole = own.stated.num_tasks_per_node and not own.stated.num_gpus_per_node
    if not has_gpus(given) or (is_whole and layer is Layer.DEFAULTS and GPUS_KEY not in given):
        return shape
    message = (
        f'it gets no GPU: {told}. Ask for its GPUs in the test, give it a layout of its own, or '
        "cancel this one with extra_resources = {'layout': {}}."
    )
    return shape._replace(lost_gpus=findings.add('dropped-request', LAYOUT, message, sources))


def _would_change(sizing: Stated, earlier: Attributes) -> bool:
    cpus = (earlier.num_tasks_per_node or 1) * (earlier.num_cpus_per_task or 1)
    has_other_cpus = sizing.cpus_per_node and sizing.cpus_per_node.number != cpus
    return bool(has_other_cpus or sizing.at_odds_with(earlier))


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


def check(context: Context, header: Header, allocation: Allocation) -> None:
    """Tell the user if the merged header does not give the job what its test has been told."""
    job, shape = context.job, context.job.shape
    if shape and (lost := shape.lost_gpus) and not allocation.amount(GPUS):
        context.findings.add(lost.code, lost.subject, lost.message, lost.sources)
    if not shape or not shape.attributes or context.findings.refuses:
        return
    attributes = shape.attributes._replace(num_tasks=job.num_tasks)
    if others := [x.source for x in stated_in(context, header).at_odds_with(attributes)]:
        figures = ', '.join(f'{name}={x}' for name, x in attributes._asdict().items() if x)
        message = (
            f'its layout comes to {figures}, which cannot be made to agree with {joined(others)}. '
            'The job gets the option, while the test goes by the layout. Change one of them.'
        )
        context.findings.add('contradictory-shape', LAYOUT, message, others)
