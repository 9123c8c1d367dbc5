"""Read and merge the options of Grid Engine's qsub."""

import re

from ...model.allocation import Allocation, RequestedAmount
from ...model.findings import Findings
from ...model.forecast import Forecast
from ...model.job import Request
from ...model.relative import EligibleNodes, NodeType
from ..base import Scheduler
from ..dialect import Dialect, Effective, Portable, Syntax
from ..header import Header
from ..nodes import NodeLookup
from . import allocation, merging, parsing, table, values


class SgeDialect(Dialect):
    syntax = Syntax(
        prefix=table.PREFIX,
        # Each site has its own names for memory and GPUs, so their values are settled before
        # they fill its templates.
        parses_time=True,
        portable=Portable(time=(table.TIME_LIMIT + '={limit}',)),
        attributes={table.TIME_LIMIT: 'time_limit'},
        naming_options=('-N', '-o', '-e', '-wd'),
        per_cpu_templates=re.compile(rf'^(?:{"|".join(table.MEMORY_OF_A_SLOT)})='),
        heeds_max_pending_time=False,
    )

    def read(self, request: Request, findings: Findings) -> Header:
        return merging.read(request, findings)

    def settle(
        self, header: Header, request: Request, findings: Findings, nodes: NodeLookup | None
    ) -> None:
        merging.merge(header, request, findings)
        allocation.divide_relative_memory(header, request, findings)
        allocation.check_shape(header, request.job, findings)

    def allocation(self, header: Header, request: Request, forecast: Forecast) -> Allocation:
        return allocation.allocation_of(header, request)

    def set(self, header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
        return allocation.set_amount(header, asked, amount, why)

    def eligible_nodes(self, header: Header, nodes: NodeLookup) -> EligibleNodes:
        slots = allocation.slots_of(header, nodes.job)
        return nodes.eligible((), 0, NodeType(nodes.job.node, slots.on_a_node))

    def effective(self, request: Request) -> Effective | None:
        header = parsing.read(request, Findings())
        read = None if header.touched else merging.as_read(header.options)
        others = (text for entry in header.entries if not entry.options for text in entry.lines)
        return None if read is None else read | {(0, 'lines'): '\n'.join(others)}

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        if option in table.QUEUE_LISTS:
            return {*before.split(',')} == {*after.split(',')}
        is_amount = option in table.DURATIONS or option in table.SIZES
        return is_amount and values.seconds(before) == values.seconds(after)


SGE = Scheduler('sge', SgeDialect())
