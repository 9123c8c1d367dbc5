"""Make the job's list of options: the lines of its templates, and the options of each layer."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from ..model.bounds import as_one_word
from ..model.findings import Findings
from ..model.job import GPU_COUNT, Job, Request
from ..model.layers import Layer, Line, Origin, Priority
from ..model.templates import LINE_END, check_option_text
from ..model.units import divide_up
from ..schedulers.base import Scheduler
from ..schedulers.parsing import as_emitted
from . import job_values, unused
from .context import Context
from .filling import Filler
from .values import ResourceValues

# These are a resource's lines, and the templates that gave none.
Filled = tuple[list[Line], list[str]]


def fill(
    context: Context, resources: Iterable[ResourceValues]
) -> tuple[tuple[Line, ...], tuple[str, ...]]:
    """Give the job's lines, lowest layer first, and the templates that gave no line."""
    job, catalogue = context.job, context.catalogue
    # A scheduler whose lines we only copy has nothing but their order to go by.
    placed = [(Priority(Layer.JOB_OPTIONS), x) for x in _as_lines(job.options, Layer.JOB_OPTIONS)]
    left_out: list[str] = []
    for resource in resources:
        if resource.spelling is not None or resource.name in catalogue.templates:
            lines, idle = _fill_resource(context, resource)
            placed += ((_place_of(line, resource), line) for line in lines)
            left_out += idle
        elif _has_a_lost_value(context, resource):
            unused.report_unknown(resource, catalogue.templates, context.findings)
    if line := _line_for_nodes(context):
        placed.append((Priority(line.origin.layer), line))
    for option in context.options:
        if line := job_values.in_option(context, option):
            placed.append((Priority(Layer.DEFAULTS), line))
    for index, line in enumerate(_as_lines(job.cli_options, Layer.COMMAND_LINE)):
        placed.append((Priority(Layer.COMMAND_LINE, position=index), line))
    placed.sort(key=lambda entry: entry[0])
    options = (*_as_lines(job.access, Layer.ACCESS), *(line for _, line in placed))
    if not all(line.text.isprintable() for line in options):
        options = tuple(_one_per_line(context, options))
    if any('(' in line.text for line in options):
        places = context.syntax.relative_places
        options = tuple(line._replace(text=as_one_word(line.text, places)) for line in options)
    return options, tuple(left_out)


def _line_for_nodes(context: Context) -> Line | None:
    """A job with a layout gets exactly its nodes. A flexible one has been counted by now."""
    job, option = context.job, context.syntax.node_option
    if not job.shape or not job.shape.nodes_origin or not option or not job.num_tasks:
        return None
    nodes = divide_up(job.num_tasks, job.num_tasks_per_node or job.num_tasks)
    text = option(nodes)
    origin = job.shape.nodes_origin._replace(template=text.replace(str(nodes), '{nodes}'))
    return Line(text, origin) if text else None


def _as_lines(texts: tuple[str, ...], layer: Layer) -> tuple[Line, ...]:
    return tuple(Line(text, Origin(layer)) for text in texts)


def _place_of(line: Line, resource: ResourceValues) -> Priority:
    """The lines of a test and of its environment keep stock ReFrame's order among themselves."""
    if not line.origin.is_override:
        return Priority(Layer.DEFAULTS if resource.top.layer is Layer.DEFAULTS else Layer.TEST)
    is_typed = line.origin.layer is Layer.COMMAND_LINE
    return Priority(line.origin.layer, position=resource.top.position if is_typed else 0)


def _one_per_line(context: Context, options: Iterable[Line]) -> Iterator[Line]:
    """An option may end in a newline, or go on with further directives, as it may without us."""
    start = f'{context.syntax.prefix} -'
    for line in options:
        texts = [line.text]
        with context.findings.catching(line.origin.layer.label, line):
            check_option_text(line.text)
            first, *others = (text.rstrip(LINE_END) for text in line.text.split('\n'))
            texts = [first] if first or not others else []
            texts += (
                text[len(start) - 1 :] if text.startswith(start) else text
                for text in others
                if text.strip()
            )
        # Each line needs an origin of its own, because PBS's parser tells the lines apart by that.
        yield from (Line(text, line.origin._replace()) for text in texts)


def _fill_resource(context: Context, resource: ResourceValues) -> Filled:
    catalogue, name, texts = context.catalogue, resource.name, resource.spelling
    if texts is None:
        texts = _templates_for(context, resource)
        filler = Filler(context, resource, name in catalogue.portable, catalogue.optional(name))
        lines = filler.lines(texts)
        unused.report_stray_keys(resource, catalogue.meaningful(name), context.findings)
    else:
        lines = Filler(context, resource, portable=True).lines(texts)
    used = {line.origin.template for line in lines}
    return lines, [f'{text!r}, with {resource}' for text in texts if text not in used]


def _templates_for(context: Context, resource: ResourceValues) -> tuple[str, ...]:
    texts, typed = context.catalogue.templates[resource.name], context.syntax.portable.typed_gpu
    is_portable_gpu = resource.name == 'gpu' and resource.name in context.catalogue.portable
    if not (is_portable_gpu and texts and resource.has('type')):
        return texts
    if not typed and resource.values.get(GPU_COUNT):
        context.findings.add(
            'dropped-request',
            'gpu',
            f'{resource.mention("type")} has no effect: this scheduler has no standard name for '
            'a type of GPU. Give the partition a gpu template of its own.',
            [resource.mention('type')],
        )
    return typed or texts


def _has_a_lost_value(context: Context, resource: ResourceValues) -> bool:
    """Tell whether a resource that has no template has a value that the job so goes without.

    That isn't so if `access` gives the same value to an option of that name. Nor is it for
    memory.max, which needs no template, and which an alias may have left behind alone.
    """
    if resource.top.layer is Layer.DEFAULTS:
        return False
    given = _given_by(context.job.access, context.scheduler)
    for key in resource.values.keys() - context.catalogue.meaningful(resource.name):
        named = (given.get(str(name).replace('_', '-')) for name in (resource.name, key))
        if resource.has(key) and resource.text(key) not in named:
            return True
    return False


@lru_cache(maxsize=1024)
def _given_by(access: tuple[str, ...], scheduler: Scheduler) -> dict[str, str]:
    """Give the value of each option in `access`, by its name without dashes."""
    lines = _as_lines(access, Layer.ACCESS)
    preamble = tuple(as_emitted(line, scheduler.syntax.prefix) for line in lines)
    options = scheduler.dialect.merge(Request(Job(), lines, preamble), Findings(), None).options
    # The options count as they were typed too, for a scheduler whose lines we only copy.
    pairs = [*(text.partition('=')[::2] for text in access), *((o.name, o.text) for o in options)]
    return {
        name.rpartition(' ')[2].lstrip('-').replace('_', '-'): value
        for name, value in pairs
        if value
    }
