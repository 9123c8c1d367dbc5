"""Schedulers whose grammar we don't know: their lines pass through."""

from collections.abc import Sequence

from ..model.allocation import (
    CPUS,
    GPUS,
    MEMORY,
    NODES,
    TIME,
    Amounts,
    Measurement,
    RequestedAmount,
)
from ..model.findings import Findings
from ..model.forecast import Forecast
from ..model.job import Request
from ..model.layers import Line
from ..model.relative import EligibleNodes, NodeType
from ..model.units import divide_up
from .base import Scheduler
from .header import Entry, Header, Option
from .parsing import DERIVED
from .sizer import Sizer

_ATTRIBUTES = ('test attributes',)


class Generic(Scheduler):
    reads_directives = knows_options = False
    naming_options = ('--job-name', '--output', '--error', '-N', '-J', '-o', '-e', '-wd')

    def fill(self, pieces: Sequence[str]) -> str:
        return ''.join(pieces)

    def accepts(self, text: str) -> bool:
        return True

    def merge(self, request: Request, findings: Findings, sizer: Sizer | None = None) -> Header:
        options = []
        for text in (text for text in request.preamble if text.startswith('#')):
            given = (line.origin for line in reversed(request.lines) if text.endswith(line.text))
            name = [*text.split(), ''][1]
            options.append(Option(name, None, Line(text, next(given, DERIVED)), known=False))
        return Header([Entry(list(request.preamble), options)])

    def room(self, header: Header, sizer: Sizer) -> EligibleNodes:
        job = sizer.job
        tasks = job.tasks_on_a_node(self.is_local)
        cpus = tasks and tasks * (job.num_cpus_per_task or 1)
        return sizer.room((), 0, NodeType(job.node, cpus, is_whole=job.exclusive))

    def measure(self, header: Header, request: Request, forecast: Forecast) -> Measurement:
        """By the test's attributes and its memory and GPU bindings."""
        tasks = request.job.num_tasks or 1
        per_task, memory, gpus = (
            request.job.num_cpus_per_task or 1,
            request.memory,
            request.gpus_per_node,
        )
        on_node = tasks if self.is_local else min(tasks, request.job.num_tasks_per_node or 1)
        most = divide_up(tasks, on_node)
        fewest = most if request.job.num_tasks_per_node else 1
        demands = [
            RequestedAmount(NODES, fewest, _ATTRIBUTES),
            RequestedAmount(CPUS, on_node * per_task, _ATTRIBUTES),
            RequestedAmount(GPUS, gpus, ('num_gpus_per_node',)),
        ]
        if memory.size:
            demands.append(RequestedAmount(MEMORY, memory.size, (memory.size_source,)))
        if request.job.time_limit:
            demands.append(RequestedAmount(TIME, request.job.time_limit, ('time_limit',)))

        def total(nodes: int) -> Amounts:
            return Amounts(tasks * per_task, gpus * nodes, (memory.size or 0) * nodes, nodes, 1)

        least, can_query = total(fewest), self.is_local
        return Measurement(demands, asked=least, least=least, most=total(most), can_query=can_query)

    def spell(self, option: Option) -> str:
        return option.line.text
