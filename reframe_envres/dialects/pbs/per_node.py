"""Keep a portable or default amount per node, where PBS counts per chunk and Torque per job."""

from contextlib import suppress

from ...diagnostics import Fault, Findings
from ...layers import Layer, Line
from ...request import Request
from ..draft import Draft
from . import values
from .statement import Statement

_AMOUNTS = ('mem', 'vmem', 'ngpus', 'gpus')


def keep(draft: Draft, request: Request, findings: Findings) -> None:
    if not any(line.origin.by_policy for line in request.lines):
        return
    statement = Statement.of(draft)
    job_wide = [
        option for option in draft.ranked('-l mem', '-l vmem') if option.line.origin.portable
    ]
    if statement.is_one_chunk_per_task(request):
        keys = statement.chunks[0].keys
        owners = [statement.owner(key) for key in _AMOUNTS if keys.get(key, '0') != '0']
        for line in filter(_is_per_node, [*owners, *(option.line for option in job_wide)]):
            findings.add(
                'multiplied-request',
                line.origin.resource or '',
                f'{line} is meant per node, but with no num_tasks_per_node each of the '
                f'{request.num_tasks} tasks gets a chunk of its own, and that amount with it. '
                'Set num_tasks_per_node in the test.',
            )
    if statement.nodes > 1:
        for option in job_wide:
            with suppress(Fault):  # reported already
                whole = values.spell_memory(values.size_of(option.text) * statement.nodes)
                option.adjust(whole, f'multiplied by {statement.nodes} nodes, as it is job-wide')


def _is_per_node(line: Line) -> bool:
    return line.origin.portable or line.origin.layer is Layer.DEFAULTS
