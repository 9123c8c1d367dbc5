"""Read and merge the options of qsub, in PBS and in Torque."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ...model.allocation import Allocation, RequestedAmount
from ...model.binding import Tasks
from ...model.bounds import OPENING
from ...model.findings import Fault, Findings, suggestion
from ...model.forecast import Forecast
from ...model.job import Job, Request
from ...model.layers import Layer, Line, Origin
from ...model.layout import Stated
from ...model.relative import WORD, EligibleNodes
from ..collisions import changes_from_stock, report_changes, with_repeats
from ..dialect import HELPER_FILE, Dialect, Effective, Portable, Syntax
from ..header import Header, Option
from ..nodes import NodeLookup
from ..parsing import as_emitted
from ..warnings import check_empty, check_lowered
from . import allocation, binding, merging, parsing, quoting, stated, stock, table, values
from .relative import RelativeAmounts
from .table import SELECT, TORQUE_NODES

_RESOURCE = re.compile(r'(?:^-l|^|[ ,:+])(\w+)=')
_DEPENDS_ON_NODE = re.compile(
    rf'(?i:{"|".join(table.RELATIVE)}) *= *["\']*(?:{WORD}(?!\w)|{OPENING})|mem=.*{table.PER_CPU}'
)

_RELATIVE_PLACES = re.compile(rf"""(?:^|-l *["']?|[,:+])(?i:{'|'.join(table.RELATIVE)})=["']*""")


class PbsDialect(Dialect):
    syntax = Syntax(
        prefix=parsing.PREFIX,
        parses_header=True,
        parses_options=True,
        bare_memory_unit=1,
        portable=Portable(
            memory=('mem={size}',),  # vmem would limit the address space, and not the use.
            memory_per_cpu=('mem={per_cpu}' + table.PER_CPU,),
            time=('-l walltime={limit}',),
            gpu=('ngpus={num_gpus_per_node}',),
        ),
        attributes=table.WRITTEN_FOR,
        naming_options=('-N', '-o', '-e'),
        queue_options=frozenset(('-A', '-P', '-q')),
        relative_places=_RELATIVE_PLACES,
        node_option=lambda nodes: f'{table.PLACE}=scatter' if nodes > 1 else '',
        tells_memory=re.compile(r'(?<![\w.-])qstat\s+-|\bPBS_RESC'),
        # Each runs in a subshell that ends at once, so that the job's own `wait` passes it over.
        watchdog_helper=f'(sh {HELPER_FILE}.sh $$ </dev/null >/dev/null 2>&1 &)',
        peak_helper=f'(sh {HELPER_FILE}.peak.sh $$ </dev/null >/dev/null 2>&1 &)',
    )
    _reader = parsing.Reader(table.FLAGS, table.WITH_VALUE)
    _is_torque = False

    @property
    def _statement(self) -> str:
        return TORQUE_NODES if self._is_torque else SELECT

    def read(self, request: Request, findings: Findings) -> Header:
        return self._reader.read(request, findings)

    def settle(
        self, header: Header, request: Request, findings: Findings, nodes: NodeLookup | None
    ) -> None:
        check_empty((o for o in header.options if ' ' not in o.name and o.known), (), findings)
        merging.normalise(header, self._is_torque, findings)
        relative = [line for line in request.lines if _DEPENDS_ON_NODE.search(line.text)]
        runs_in_stock = not header.touched and all(line.origin.by_policy for line in relative)
        in_stock = stock.effective(header) if runs_in_stock else None

        shaper = merging.merge(header, request, self._statement, findings)
        if shaper and relative and nodes:
            RelativeAmounts(header, nodes).compute(findings)
        if shaper:
            shaper.check_slots()
        if nodes and (
            request.job.exclusive or (request.job.shape and request.job.shape.attributes)
        ):
            merging.keep_default_placement(header, nodes, findings)
        if in_stock and header.touched:
            report_changes(changes_from_stock(header, in_stock, stock.same), findings)
        merging.keep_per_node(header, request, findings)

    def warn(self, header: Header, request: Request, findings: Findings) -> None:
        for option in header.ranked('-l walltime'):
            self._check_walltime(option, request.job, findings)
        if request.job.shape and request.job.shape.attributes and not self._is_torque:
            stated.check_chunks(header, findings)

    def _check_walltime(self, option: Option, job: Job, findings: Findings) -> None:
        if job.states_time:
            check_lowered(option, values.seconds, 'less time', findings)
        with suppress(Fault):  # The fault has been reported already.
            if not self._is_torque and not values.seconds(option.text):
                findings.add(
                    'zero-walltime',
                    option.name,
                    f'{option} does not mean unlimited: PBS kills the job at once. Give it a time.',
                    [option],
                )

    def allocation(self, header: Header, request: Request, forecast: Forecast) -> Allocation:
        return allocation.allocation_of(header, request.job, forecast, self._is_torque)

    def set(self, header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
        return allocation.set_amount(header, asked, amount, why)

    def eligible_nodes(self, header: Header, nodes: NodeLookup) -> EligibleNodes:
        return RelativeAmounts(header, nodes).eligible(0)

    def stated_shape(self, header: Header) -> Stated:
        return stated.shape_of(header)

    def tasks(self, header: Header, job: Job) -> Tasks | None:
        return binding.tasks_of(header, job)

    def tell_threads(self, header: Header, threads: int, origin: Origin) -> None:
        if not self._is_torque:
            binding.tell_threads(header, threads, origin)

    def quote(self, pieces: Sequence[str]) -> str:
        return quoting.fill(pieces)

    def accepts(self, text: str) -> bool:
        option = f'{self._statement}=1:{text}' if parsing.is_fragment(text) else text
        line, findings = Line(option, Origin(Layer.JOB_OPTIONS)), Findings()
        request = Request(Job(), (line,), (as_emitted(line, parsing.PREFIX),))
        header = self.merge(request, findings, None)
        return not findings.refuses and not header.touched and not _DEPENDS_ON_NODE.search(text)

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        if not parsing.is_fragment(text) and not text.startswith('-l'):
            return []
        known = table.RESOURCES - {'ngpus' if self._is_torque else 'gpus'}
        names = (name for name in _RESOURCE.findall(text) if name.lower() not in known)
        return [(name, hint) for name in names if (hint := suggestion(name, known, 0.84))]

    def effective(self, request: Request) -> Effective | None:
        header = self._reader.read(request, Findings())
        if not (read := stock.effective(header)):
            return read
        in_force = (o for o in header.options if read.get((0, o.name)) == o.text)
        others = (o for o in in_force if o.name not in (SELECT, TORQUE_NODES, table.PLACE))
        if not all(self.accepts(option.line.text) for option in others):
            return None
        return with_repeats(read, header, table.ACCUMULATING)

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        return stock.same(option, before, after)


class TorqueDialect(PbsDialect):
    syntax = PbsDialect.syntax._replace(
        portable=PbsDialect.syntax.portable._replace(
            memory=('-l mem={size}', '-l vmem={max}'),
            memory_per_cpu=('-l mem={per_cpu}' + table.PER_CPU,),
            gpu=('gpus={num_gpus_per_node}',),
        ),
        expanded_options=('-o', '-e'),
        node_option=None,  # Its statement counts nodes already.
    )
    _reader = parsing.Reader(table.TORQUE_FLAGS, table.TORQUE_WITH_VALUE)
    _is_torque = True
