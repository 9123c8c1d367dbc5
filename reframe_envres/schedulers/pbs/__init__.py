"""PBS and Torque."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ...model.allocation import Measurement
from ...model.findings import Fault, Findings, Level, suggestion
from ...model.forecast import Forecast
from ...model.job import Job, Request
from ...model.layers import Layer, Line, Origin
from ...model.relative import WORD, EligibleNodes
from ..base import Reading, Scheduler
from ..collisions import changes_from_stock, report_changes, with_repeats
from ..header import Header, Option
from ..parsing import as_emitted
from ..sizer import Sizer
from ..warnings import check_empty, check_lines, check_lowered, check_variables
from . import allocation, merging, parsing, quoting, stock, table, values
from .control import PbsClient
from .table import SELECT, TORQUE_NODES

if TYPE_CHECKING:
    from ..clients import Client, Commands
    from ..cluster import KnownCluster
    from .relative import RelativeAmounts

_RESOURCE = re.compile(r'(?:^-l|^|[ ,:+])(\w+)=')
_DEPENDS_ON_NODE = re.compile(
    rf'(?i:{"|".join(table.RELATIVE)}) *= *["\']*{WORD}(?!\w)|mem=.*{table.PER_CPU}'
)
_KILLED = re.compile(
    r'PBS: job killed: (walltime|p?v?mem) [^\n]{0,80}exceeded limit|Cgroup mem\w* limit exceeded'
)
_KILLED_WITH = {-26: 'memory', -27: 'memory', -29: 'time'}


class Pbs(Scheduler):
    name = 'pbs'
    prefix = parsing.PREFIX
    _reader = parsing.Reader(table.FLAGS, table.WITH_VALUE)
    _statement = SELECT
    cluster_kind = 'pbs'
    attributes = table.WRITTEN_FOR
    bare_memory_unit = 1
    naming_options = ('-N', '-o', '-e')
    portable_memory: tuple[str, ...] = ('mem={size}',)  # vmem would limit address space, not use
    portable_memory_per_cpu = ('mem={per_cpu}' + table.PER_CPU,)
    portable_time = ('-l walltime={limit}',)
    portable_gpu = ('ngpus={num_gpus_per_node}',)

    def value_is_a_name(self, option: str) -> bool:
        return option in ('-A', '-P', '-q')

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        if not parsing.is_fragment(text) and not text.startswith('-l'):
            return []
        known = table.RESOURCES - {'ngpus' if self._statement == TORQUE_NODES else 'gpus'}
        names = (name for name in _RESOURCE.findall(text) if name.lower() not in known)
        return [(name, hint) for name in names if (hint := suggestion(name, known, 0.84))]

    def fill(self, pieces: Sequence[str]) -> str:
        return quoting.fill(pieces)

    def accepts(self, text: str) -> bool:
        option = f'{self._statement}=1:{text}' if parsing.is_fragment(text) else text
        line = Line(option, Origin(Layer.JOB_OPTIONS))
        findings = Findings()
        header = self.merge(Request(Job(), (line,), (as_emitted(line, self.prefix),)), findings)
        is_valid = all(found.level is not Level.ERROR for found in findings)
        return is_valid and not header.touched and not _DEPENDS_ON_NODE.search(text)

    def merge(self, request: Request, findings: Findings, sizer: Sizer | None = None) -> Header:
        header, is_torque = self._reader.read(request, findings), self._statement == TORQUE_NODES
        check_empty((o for o in header.options if ' ' not in o.name and o.known), (), findings)
        merging.normalise(header, is_torque, findings)
        relative = [line for line in request.lines if _DEPENDS_ON_NODE.search(line.text)]
        is_stocks = not header.touched and all(line.origin.by_policy for line in relative)
        before = stock.reading(header) if is_stocks else None
        shaper = merging.merge(header, request, self._statement, findings)
        if shaper and relative and sizer:
            self._amounts(header, sizer).work_out(findings)
        if shaper:
            shaper.check_slots()
        if sizer and request.job.exclusive:
            default = partial(sizer.default_placement, header.directives(self.prefix, self.spell))
            merging.keep_default_placement(header, default, findings)
        if before and header.touched:
            report_changes(changes_from_stock(header, before, stock.same), findings)
        merging.keep_per_node(header, request, findings)
        expanded = ('-o', '-e') if is_torque else ()
        check_variables((o for o in header.options if o.name not in expanded), findings)
        check_lines(request, self.prefix, findings)
        for option in header.ranked('-l walltime'):
            self._check_walltime(option, request.job, findings)
        return header

    def reading(self, request: Request) -> Reading | None:
        header = self._reader.read(request, Findings())
        read = stock.reading(header)
        for option in header.options:
            is_in_force = read and read.get((0, option.name)) == option.text
            if (
                is_in_force
                and option.name not in (SELECT, TORQUE_NODES, table.PLACE)
                and not self.accepts(option.line.text)
            ):
                return None
        return read and with_repeats(read, header, table.ACCUMULATING)

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        return stock.same(option, before, after)

    def _amounts(self, header: Header, sizer: Sizer) -> 'RelativeAmounts':
        from .relative import RelativeAmounts  # most jobs have none that depends on the node

        return RelativeAmounts(
            header, sizer, lambda merged: merged.directives(self.prefix, self.spell)
        )

    def room(self, header: Header, sizer: Sizer) -> EligibleNodes:
        return self._amounts(header, sizer).room(0)

    def _check_walltime(self, option: Option, job: Job, findings: Findings) -> None:
        if job.states_time:
            check_lowered(option, values.seconds, 'less time', findings)
        with suppress(Fault):  # reported already
            if self._statement == SELECT and not values.seconds(option.text):
                findings.add(
                    'zero-walltime',
                    option.name,
                    f'{option} does not mean unlimited: PBS kills the job at once. Give it a time.',
                )

    def measure(self, header: Header, request: Request, forecast: Forecast) -> Measurement:
        return allocation.measure(header, request, forecast, self._statement == TORQUE_NODES)

    def cluster_of(self, facts: Any) -> 'KnownCluster':
        from .cluster import PbsCluster

        return PbsCluster(facts)

    def kill_reason(self, state: str, exit_code: int | None) -> str | None:
        return _KILLED_WITH.get(exit_code or 0)

    def claimed_kill(self, output: str, errors: str) -> str | None:
        # A job-wide memory limit leaves exit status 271, as qdel does: only the message tells.
        limits = _KILLED.findall(errors)
        return ('time' if limits[-1] == 'walltime' else 'memory') if limits else None

    def probe_commands(self, phase: str) -> list[str]:
        # In a subshell that ends at once, so that the job's own `wait` doesn't wait for it.
        return [f'(sh {table.PROBE_FILE.format(phase)}.sh $$ </dev/null >/dev/null 2>&1 &)']

    def spell(self, option: Option) -> str:
        letter, _, key = option.name.partition(' ')
        word = f'{key}={option.text}' if key and option.value is not None else key or option.text
        return f'{letter} {(shlex.quote if option.on_command_line else quoting.quote)(word)}'

    def client(self, commands: 'Commands') -> 'Client':
        return PbsClient(commands, is_torque=self._statement == TORQUE_NODES)


class Torque(Pbs):
    name = 'torque'
    cluster_kind = ''  # it prints no JSON
    _reader = parsing.Reader(table.TORQUE_FLAGS, table.TORQUE_WITH_VALUE)
    _statement = TORQUE_NODES
    portable_memory = ('-l mem={size}', '-l vmem={max}')
    portable_memory_per_cpu = ('-l mem={per_cpu}' + table.PER_CPU,)
    portable_gpu = ('gpus={num_gpus_per_node}',)
