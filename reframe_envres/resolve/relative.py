"""Find a job's relative amounts, and compute those that the dialect does not."""

import re

from ..model import bounds
from ..model.allocation import Allocation
from ..model.findings import Fault
from ..model.layout import LAYOUT, has_relative_gpus
from ..model.relative import WORD, EligibleNodes, check, describe_part, is_relative
from ..model.resources import GPUS, Resource
from ..schedulers.header import Header
from .context import Context
from .values import ResourceValues

_RELATIVE = re.compile(rf'{WORD}(?!\w)|{bounds.OPENING}')


def nodes_for(context: Context, header: Header) -> EligibleNodes:
    """Nothing reserves the GPUs of this machine. So if none is stated, a part of them is none."""
    found = context.dialect.eligible_nodes(header, context.nodes)
    if not context.job.is_local or found.types[0].size.gpus is not None:
        return found
    types = tuple(node._replace(size=node.size._replace(gpus=0)) for node in found.types)
    return found._replace(types=types)


def compute(context: Context, values: ResourceValues, key: str, resource: Resource) -> int | None:
    """Give the amount. It is 0 while the job's nodes are not known, and None after a fault."""
    text, source = values.text(key), values.mention(key)
    try:
        check(text, resource)
        if not context.eligible:
            return 0
        found = context.eligible.compute(text, resource)
    except Fault as fault:
        # A scheduler that we don't support may understand the word itself.
        is_sure = context.job.is_local or context.syntax.parses_options
        tell = context.findings.add if is_sure else context.findings.warn
        tell(fault.code, values.name, f'{source}: {fault}', [source])
        return None
    told = f'{source} is {describe_part(resource, found.amount)}: {found.text}'
    context.computed.append(found._replace(text=told))
    context.relative.add(resource)
    return found.amount


def has_gpus(context: Context, header: Header) -> bool:
    """Tell whether a relative amount has a say in the job's GPUs."""
    adjusted = (line for option in header.options if option.adjustments for line in option.sources)
    return GPUS in context.relative or any(has_relative_gpus(line.text) for line in adjusted)


def is_part_of_a_node(context: Context, header: Header, allocation: Allocation) -> bool:
    """Tell whether the job's author has meant a part of a node, and not a fixed amount."""
    job, places = context.job, context.syntax.relative_places
    if job.exclusive or allocation.is_exclusive or context.eligible:
        return True
    of_layout = (x for b in job.bindings if b.resource == LAYOUT for x in b.values.values())
    if any(is_relative(str(value)) for value in of_layout):
        return True
    # Working a relative amount out has adjusted its option, or one that it was merged into.
    if not places or not any(option.adjustments for option in header.options):
        return False
    texts = (line.text for option in header.options for line in option.sources)
    return any(_RELATIVE.match(x, place.end()) for x in texts for place in places.finditer(x))
