"""Read and merge the options of sbatch."""

import re
from collections.abc import Iterable, Sequence

from ...model.allocation import Allocation, RequestedAmount
from ...model.binding import Tasks
from ...model.findings import Fault, Findings
from ...model.forecast import Forecast
from ...model.job import Job, Request
from ...model.layers import DERIVED, Layer, Line, Origin
from ...model.layout import Placement, Stated
from ...model.relative import EligibleNodes
from ...model.units import MIB
from ..collisions import changes_from_stock, report_changes, with_repeats
from ..dialect import HELPER_FILE, Dialect, Effective, Portable, Syntax
from ..header import Header, Option
from ..nodes import NodeLookup
from ..warnings import check_empty
from . import (
    allocation,
    binding,
    changes,
    merging,
    parsing,
    quoting,
    shape,
    steps,
    stock,
    table,
    values,
    warnings,
)
from .components import components_of
from .relative import RelativeAmounts

_LONG_OPTION = re.compile(r'(?<!\S)--[\w-]+(?![^\s=])')
_QUOTED = re.compile(r'"[^"]*"|\'[^\']*\'')

_RELATIVE_PLACES = re.compile(
    rf"""(?<!\S)(?:(?:{'|'.join(table.RELATIVE)})[= ]+|-c *)["']?"""
    rf"""|(?<!\S)(?:{'|'.join(table.RELATIVE_LISTS)})[= ]+["']?(?:[^\s(]*[:=]["']?)?"""
)


class SlurmDialect(Dialect):
    syntax = Syntax(
        prefix=table.PREFIX,
        parses_header=True,
        parses_options=True,
        bare_memory_unit=MIB,
        portable=Portable(
            memory=('--mem={size}',),
            memory_per_cpu=('--mem-per-cpu={per_cpu}',),
            time=('--time={limit}',),
            gpu=('--gres=gpu:{num_gpus_per_node}',),
            typed_gpu=('--gres=gpu:{type}:{num_gpus_per_node}',),
        ),
        attributes=table.WRITTEN_FOR,
        naming_options=('--job-name', '--output', '--error'),
        queue_options=table.NAMES,
        timed_options=('--signal',),
        deadline_option='--deadline',
        user_option='--uid',
        accepts_none=re.compile(r'--(?:export|gres|mail-type|profile|\w+-bind)[= ]None'),
        relative_places=_RELATIVE_PLACES,
        node_option='--nodes={}'.format,
        tells_memory=re.compile(
            r'\bSLURM_MEM_PER_|\bscontrol\b.*\bshow\s+job|(?<![\w.-])squeue\s+-'
        ),
        peak_helper=f'. "$SLURM_SUBMIT_DIR/{HELPER_FILE}.start" 2>/dev/null || :',
    )

    def read(self, request: Request, findings: Findings) -> Header:
        return parsing.read(request, findings)

    def settle(
        self, header: Header, request: Request, findings: Findings, nodes: NodeLookup | None
    ) -> None:
        check_empty(header.options, table.MAY_BE_EMPTY, findings)
        merging.round_up_nodes(header)
        all_valid = merging.normalise(header, findings)
        relative = [option for option in header.options if values.relative_amounts(option)]
        runs_in_stock = all_valid and all(option.line.origin.by_policy for option in relative)
        in_stock = stock.effective(header) if runs_in_stock else None

        merging.merge(header, request.job, findings)
        if relative and nodes:
            RelativeAmounts(header, nodes).compute(findings)
        header.dropped_attributes = _dropped_attributes(header)

        for given in components_of(header.options):
            shape.check_shape(given, findings)
        if in_stock and header.touched:
            changed = changes_from_stock(header, in_stock, stock.same)
            if changed and not stock.is_refused(in_stock):
                report_changes(changed, findings)

    def warn(self, header: Header, request: Request, findings: Findings) -> None:
        warnings.check(header, request.job, request.writes_memory_per_cpu, findings)

    def allocation(self, header: Header, request: Request, forecast: Forecast) -> Allocation:
        return allocation.allocation_of(header, request.job, forecast)

    def set(self, header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
        return changes.set_amount(header, asked, amount, why)

    def limit_nodes(self, header: Header, nodes: int, why: str = '') -> bool:
        return changes.limit_nodes(header, nodes, why)

    def write_memory_per_cpu(
        self, header: Header, request: Request, nodes: NodeLookup, findings: Findings
    ) -> bool:
        return RelativeAmounts(header, nodes).write_per_cpu(request.memory.hard, findings)

    def eligible_nodes(self, header: Header, nodes: NodeLookup) -> EligibleNodes:
        return RelativeAmounts(header, nodes).eligible(0)

    def stated_shape(self, header: Header) -> Stated:
        return shape.stated(components_of(header.options)[0])

    def tasks(self, header: Header, job: Job) -> Tasks | None:
        return binding.tasks_of(header, job)

    def keep_in_sockets(
        self, header: Header, placement: Placement, nodes: NodeLookup, origin: Origin
    ) -> None:
        binding.keep_in_sockets(header, placement, nodes, origin)

    def quote(self, pieces: Sequence[str]) -> str:
        return quoting.fill(pieces)

    def accepts(self, text: str) -> bool:
        if self.syntax.is_verbatim(text):
            return True
        try:
            words = quoting.split(text.removeprefix(table.PREFIX))
            options = list(parsing.parse(words, Line(text, DERIVED)))
            for option in options:
                values.normalise(option)
        except Fault:
            return False
        return not any(option.rewritten or values.relative_amounts(option) for option in options)

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        names = [] if self.syntax.is_verbatim(text) else _LONG_OPTION.findall(_QUOTED.sub('', text))
        return [(name, hint) for name in names if (hint := table.likely_meant(name))]

    def effective(self, request: Request) -> Effective | None:
        header = parsing.read(request, Findings())
        read = stock.effective(header)
        in_force = {(option.component, option.name): option for option in header.options}
        is_taken = all(self.accepts(option.line.text) for option in in_force.values())
        is_read = all(self.accepts(e.lines[0]) for e in header.entries if not e.options)
        if read is None or stock.is_refused(read) or not (is_taken and is_read):
            return None
        # An option that only some versions of Slurm ignore has to count too.
        read = {key: option.text for key, option in in_force.items()} | read
        return with_repeats(read, header, table.ACCUMULATING)

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        return stock.same(option, before, after)

    def memory_of_steps(self, script: str, allocation: Allocation) -> float:
        return steps.memory_of_steps(script, allocation)


def _dropped_attributes(header: Header) -> tuple[Option, ...]:
    own = [o for o in header.all_options if o.name in table.ATTRIBUTES and not o.component]
    in_force = {option.name for option in own if not option.dropped}
    return tuple(o for o in own if o.layer is Layer.DERIVED and o.name not in in_force)
