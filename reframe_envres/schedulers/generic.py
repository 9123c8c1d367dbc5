"""Copy the lines of the schedulers that we don't support, and change none of them."""

from ..model.allocation import Allocation, RequestedAmount
from ..model.findings import Findings
from ..model.forecast import Forecast
from ..model.job import Request
from ..model.layers import DERIVED, Line
from ..model.resources import CPUS, GPUS, MEMORY, NODES, TIME, Amounts
from ..model.units import divide_up
from .base import Scheduler
from .dialect import Dialect, Syntax
from .header import Entry, Header, Option
from .nodes import NodeLookup
from .warnings import report_long_option

_ATTRIBUTES = ('test attributes',)
_LONG_OPTIONS = ('#$ --', '#BSUB --')  # Grid Engine and LSF refuse these.


class Generic(Dialect):
    syntax = Syntax(
        naming_options=('--job-name', '--output', '--error', '-N', '-J', '-o', '-e', '-wd'),
    )

    def read(self, request: Request, findings: Findings) -> Header:
        options = []
        for text in (text for text in request.preamble if text.startswith('#')):
            given = (line.origin for line in reversed(request.lines) if text.endswith(line.text))
            name = [*text.split(), ''][1]
            options.append(Option(name, None, Line(text, next(given, DERIVED)), known=False))
        for line in (option.line for option in options):
            if line.origin.by_policy and line.text.startswith(_LONG_OPTIONS):
                report_long_option(line, findings)
        return Header([Entry(list(request.preamble), options)], '', lambda option: option.line.text)

    def settle(
        self, header: Header, request: Request, findings: Findings, nodes: NodeLookup | None
    ) -> None:
        """The lines stay as they are."""

    def allocation(self, header: Header, request: Request, forecast: Forecast) -> Allocation:
        """Go by the test's attributes and its values for memory and GPUs."""
        job, memory, gpus = request.job, request.memory, request.gpus_per_node
        tasks, per_task = job.num_tasks or 1, job.num_cpus_per_task or 1
        on_node = tasks if job.is_local else min(tasks, job.num_tasks_per_node or 1)
        most = divide_up(tasks, on_node)
        fewest = most if job.num_tasks_per_node else 1
        requested = [
            RequestedAmount(NODES, fewest, _ATTRIBUTES),
            RequestedAmount(CPUS, on_node * per_task, _ATTRIBUTES),
            RequestedAmount(GPUS, gpus, ('num_gpus_per_node',)),
        ]
        if memory.size:
            requested.append(RequestedAmount(MEMORY, memory.size, (memory.size_source,)))
        if job.time_limit:
            requested.append(RequestedAmount(TIME, job.time_limit, ('time_limit',)))

        def total(nodes: int) -> Amounts:
            on_each = Amounts(gpus=gpus, memory=memory.size or 0, nodes=1)
            return on_each.times(nodes)._replace(cpus=tasks * per_task, jobs=1)

        least = total(fewest)
        return Allocation(tuple(requested), least, total(most), least, can_query=job.is_local)


UNSUPPORTED = Scheduler('other', Generic())
