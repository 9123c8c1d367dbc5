"""Fill the placeholders, such as {job.tasks} and {node.cpus}, that tell of a job and its node."""

import re
from collections.abc import Iterable

from ..model import bounds
from ..model.findings import Fault, NeedsATest, suggestion
from ..model.job import MAX, Job
from ..model.layers import Line, Source
from ..model.printing import brief
from ..model.relative import is_part, is_relative, unknown_layout
from ..model.resources import Resource
from ..model.secrets import masked
from ..model.templates import JOB_VALUE, JOB_VALUES, TEST_VALUE, Value, check_option_text, texts_in
from ..model.units import divide_up
from .context import Context
from .values import ResourceValues

_LOOKS_LIKE_ONE = re.compile(r'\{((?:job|node)\.\w{1,30})\}')
_NUMBER = re.compile(r'-?[0-9]{1,20}(?:\.[0-9]{1,20})?')
_SIZE = re.compile(r'[0-9.]+ ?[A-Za-z]{1,3}')
_OF_A_NODE = re.compile(r'[{<]node\.')


def depend_on_nodes(context: Context, resources: Iterable[ResourceValues]) -> bool:
    """Tell whether the templates may need the job's nodes before they can be filled.

    A dialect computes the relative amounts in the options that it parses by itself, and later.
    """
    catalogue, texts = context.catalogue, [line.text for line in context.options]
    for resource in resources:
        texts += catalogue.templates.get(resource.name, ())
        for key, value in resource.values.items():
            texts += texts_in(value)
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
    if name.startswith('test.'):
        return _of_test(job, name.removeprefix('test.'))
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


def _of_test(job: Job, name: str) -> int | str:
    if job.is_stand_in:
        raise NeedsATest(
            'unknown-amount', f'{{test.{name}}} has a value only in the job of a test.'
        )
    if name not in job.test_values:
        fix = 'Correct the name, or give the test that variable.'
        raise Fault('unknown-amount', f'the test has no variable or parameter {name!r}. {fix}')
    value = job.test_values[name]
    if not isinstance(value, str | int | float):
        problem = f"the test's {name} is {brief(value)}, which is neither text nor a number."
        raise Fault('invalid-value', f'{problem} Set it before the setup of the test.')
    return str(value) if isinstance(value, float) else value


def with_test_values(job: Job, value: object) -> object:
    """Fill in {test.NAME} alone, where the job's other values follow from the result."""
    if not isinstance(value, str) or (job.is_stand_in and TEST_VALUE.search(value)):
        return None if isinstance(value, str) else value
    return TEST_VALUE.sub(lambda found: str(_of_test(job, found[1])), value)


def insert(context: Context, resources: Iterable[ResourceValues]) -> None:
    """Replace the job values in the resources' own values."""
    for resource in resources:
        for key, value in list(resource.values.items()):
            if any('{' in text or '(' in text for text in texts_in(value)) and (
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


def _insert_into(context: Context, resource: ResourceValues, key: str) -> None:
    value, source = resource.values[key], resource.mention(key)
    items = value if isinstance(value, list | tuple) else [value]
    used: dict[str, str] = {}
    filled = None
    with context.findings.catching(resource.name, source):
        texts = [
            ''.join(_pieces(context, item, used, resource.name, source))
            if isinstance(item, str)
            else item
            for item in items
        ]
        is_call = isinstance(value, str) and bounds.is_call(value)
        filled = (
            [_computed(str(texts[0]), is_meant=bool(_LOOKS_LIKE_ONE.search(str(value))))]
            if is_call
            else texts
        )
    if used or filled != list(items):
        resource.values[key] = filled if items is value else filled and filled[0]
        resource.job_values[key], resource.by_policy = used, True


def _computed(text: str, is_meant: bool) -> object:
    """Work out max() or min() of numbers. Other such text is a relative amount, or just text.

    It `is_meant` as a call if it has had a job value, and then a wrong argument is a fault.
    """
    try:
        call = bounds.parse(text)
        others = [x for x in bounds.arguments_of(call) if not _NUMBER.fullmatch(x)]
        for argument in (x for x in others if not is_part(x) and not _SIZE.fullmatch(x)):
            fix = 'Write a number, or a job value such as {job.cpus}.'
            raise Fault(
                'invalid-value', f'{brief(argument)} is not an argument for max() or min(). {fix}'
            )
    except Fault:
        if is_meant:
            raise
        return text
    if others:
        return text
    number = bounds.evaluate(call, str, float)
    return float(number) if '.' in number else int(number)


def _pieces(
    context: Context, text: str, used: dict[str, str], subject: str, source: Source
) -> list[str]:
    """Split a text at its job values and fill those in. Each is also noted in `used`."""
    for name in set(_LOOKS_LIKE_ONE.findall(text)).difference(JOB_VALUES):
        if hint := suggestion(name, JOB_VALUES, likeness=0.8):
            message = f'{source}: {{{name}}} is not a job value, so it stays text.{hint}'
            context.findings.add('unknown-key', subject, message, [source])
    pieces = JOB_VALUE.split(text)
    for index in range(1, len(pieces), 2):
        name = pieces[index]
        pieces[index] = used[name] = Value(value_of(context, name))
    return pieces
