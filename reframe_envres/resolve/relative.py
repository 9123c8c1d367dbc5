"""Compute a relative amount that no parsed option holds. A dialect computes those that one does."""

from ..model.findings import Fault
from ..model.relative import check, describe_part
from ..model.resources import Resource
from .context import Context
from .values import ResourceValues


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
    return found.amount
