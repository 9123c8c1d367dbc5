"""Schedulers whose grammar we don't know: their lines pass through."""

from collections.abc import Sequence

from ..diagnostics import Findings
from ..footprint import CPUS, GPUS, MEMORY, NODES, TIME, Amounts, Demand, Measurement, divide_up
from ..layers import Line
from ..request import Request
from .attribution import DERIVED
from .base import Dialect
from .draft import Draft, Entry, Option

_ATTRIBUTES = ('test attributes',)


class Passthrough(Dialect):
    reads_directives = False

    def fill(self, pieces: Sequence[str]) -> str:
        return ''.join(pieces)

    def accepts(self, text: str) -> bool:
        return True

    def merge(self, request: Request, findings: Findings) -> Draft:
        options = []
        for text in (text for text in request.preamble if text.startswith('#')):
            given = (line.origin for line in reversed(request.lines) if text.endswith(line.text))
            name = [*text.split(), ''][1]
            options.append(Option(name, None, Line(text, next(given, DERIVED)), known=False))
        return Draft([Entry(list(request.preamble), options)])

    def measure(self, draft: Draft, request: Request) -> Measurement:
        """By the test's attributes and its memory and GPU bindings."""
        tasks = request.num_tasks or 1
        per_task, memory, gpus = (
            request.num_cpus_per_task or 1,
            request.memory,
            request.gpus_per_node,
        )
        on_node = tasks if self.is_local else min(tasks, request.num_tasks_per_node or 1)
        most = divide_up(tasks, on_node)
        fewest = most if request.num_tasks_per_node else 1
        demands = [
            Demand(NODES, fewest, _ATTRIBUTES),
            Demand(CPUS, on_node * per_task, _ATTRIBUTES),
            Demand(GPUS, gpus, ('num_gpus_per_node',)),
        ]
        if memory.size:
            demands.append(Demand(MEMORY, memory.size, (memory.size_source,)))
        if request.time_limit:
            demands.append(Demand(TIME, request.time_limit, ('time_limit',)))

        def total(nodes: int) -> Amounts:
            return Amounts(tasks * per_task, gpus * nodes, (memory.size or 0) * nodes, nodes, 1)

        return Measurement(demands, total(fewest), total(most), watchable=self.is_local)

    def spell(self, option: Option) -> str:
        return option.line.text


class Local(Passthrough):
    """No directives at all: the watchdog enforces the memory."""

    name = 'local'
    is_local = True
    portable_memory = portable_gpu = ()

    def cause_of_death(self, state: str, exit_code: int | None, output: str) -> str | None:
        return 'time' if state == 'TIMEOUT' else None
