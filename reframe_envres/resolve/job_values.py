"""Fill the placeholders, such as {job.tasks} and {node.cpus}, that tell of a job and its node."""

import re
from collections.abc import Iterable

from ..model.findings import Fault, suggestion
from ..model.job import MAX
from ..model.layers import Line, Source
from ..model.relative import is_relative, unknown_layout
from ..model.resources import Resource
from ..model.secrets import masked
from ..model.templates import JOB_VALUE, JOB_VALUES, Value, check_option_text
from ..model.units import divide_up
from .context import Context
from .values import ResourceValues

_LOOKS_LIKE_ONE = re.compile(r'\{((?:job|node)\.\w{1,30})\}')
_OF_A_NODE = re.compile(r'[{<]node\.')


def depend_on_nodes(context: Context, resources: Iterable[ResourceValues]) -> bool:
    """Tell whether the templates may need the job's nodes before they can be filled.

    A dialect computes the relative amounts in the options that it parses by itself, and later.
    """
    catalogue, texts = context.catalogue, [line.text for line in context.settings.options]
    for resource in resources:
        texts += catalogue.templates.get(resource.name, ())
        for key, value in resource.values.items():
            texts += _texts_in(value)
            is_ours = not context.syntax.parses_options or (resource.name, key) in (
                MAX,
                catalogue.max,
            )
            if is_ours and isinstance(value, str) and is_relative(value):
                return True
    return any('node.' in text and _OF_A_NODE.search(text) for text in texts)


def value_of(context: Context, name: str) -> int | str:
    job = context.job
    if name == 'job.stagedir':
        return job.stagedir
    if name.startswith('node.'):
        resource = Resource(name.removeprefix('node.'))
        # Any number will do for the trial header.
        return context.eligible.smallest(resource)[0] if context.eligible else 1
    if name == 'job.cpus_per_task':
        return job.num_cpus_per_task or 1
    on_a_node = job.tasks_on_a_node
    tasks = job.num_tasks or (on_a_node if job.scope.phase == 'build' else None)
    if name != 'job.tasks_per_node' and not tasks:
        raise Fault('unknown-amount', f'{{{name}}} needs the tasks. Set num_tasks in the test.')
    if name in ('job.tasks', 'job.cpus'):
        return (tasks or 1) * ((job.num_cpus_per_task or 1) if name == 'job.cpus' else 1)
    if not on_a_node:
        raise unknown_layout('tasks')
    return divide_up(tasks or 1, on_a_node) if name == 'job.nodes' else on_a_node


def insert(context: Context, resources: Iterable[ResourceValues]) -> None:
    """Replace the job values in the resources' own values."""
    for resource in resources:
        for key, value in list(resource.values.items()):
            if any('{' in text for text in _texts_in(value)) and (
                resource.spelling is not None or key in context.catalogue.meaningful(resource.name)
            ):
                _insert_into(context, resource, key)


def in_option(context: Context, line: Line) -> Line | None:
    """Replace the job values in one of the policy's options. Give None if that fails."""
    used: dict[str, str] = {}
    with context.findings.catching(subject := masked(line.text), line):
        pieces = _pieces(context, line.text, used, subject, line)
        if not used:
            return line
        check_option_text(''.join(pieces))
        is_verbatim = context.syntax.is_verbatim(line.text)
        text = ''.join(pieces) if is_verbatim else context.dialect.quote(pieces)
        return Line(text, line.origin._replace(job_values=tuple(used.items())))
    return None


def _texts_in(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else (value,)
    return [item for item in items if isinstance(item, str)]


def _insert_into(context: Context, resource: ResourceValues, key: str) -> None:
    value, source = resource.values[key], resource.mention(key)
    items = value if isinstance(value, list | tuple) else [value]
    used: dict[str, str] = {}
    filled = None
    with context.findings.catching(resource.name, source):
        filled = [
            ''.join(_pieces(context, item, used, resource.name, source))
            if isinstance(item, str)
            else item
            for item in items
        ]
    if used or filled is None:
        resource.values[key] = filled if items is value else filled and filled[0]
        resource.job_values[key], resource.by_policy = used, True


def _pieces(
    context: Context, text: str, used: dict[str, str], subject: str, source: Source
) -> list[str]:
    """Split a text at its job values and fill those in. Each is also noted in `used`."""
    for name in set(_LOOKS_LIKE_ONE.findall(text)).difference(JOB_VALUES):
        if hint := suggestion(name, JOB_VALUES, likeness=0.8):
            message = f'{source}: {{{name}}} is no job value, so it stays text.{hint}'
            context.findings.add('unknown-key', subject, message, [source])
    pieces = JOB_VALUE.split(text)
    for index in range(1, len(pieces), 2):
        name = pieces[index]
        pieces[index] = used[name] = Value(value_of(context, name))
    return pieces
