"""The dialects of PBS and of Torque."""

import re
import shlex
from collections.abc import Iterable, Sequence

from ...diagnostics import Findings, suggestion
from ...footprint import Measurement
from ...layers import Layer, Line, Origin
from ...request import Request
from ..attribution import as_emitted
from ..base import Dialect
from ..draft import Draft, Option
from ..stock import report_changes
from . import measuring, merging, parsing, per_node, quoting, stock, table
from .shape import NODES, SELECT

_RESOURCE = re.compile(r'(?:^-l|^|[ ,:+])(\w+)=')
_KILLED = re.compile(
    r'PBS: job killed: (walltime|p?v?mem) [^\n]{0,80}exceeded limit|Cgroup mem\w* limit exceeded'
)
_KILLED_WITH = {-26: 'memory', -27: 'memory', -29: 'time'}


class Pbs(Dialect):
    name = 'pbs'
    prefix = parsing.PREFIX
    _reader = parsing.Reader(table.FLAGS, table.WITH_VALUE)
    _statement = SELECT
    bare_memory_unit = 1
    portable_memory = ('mem={size}', 'vmem={max}')
    portable_gpu = ('ngpus={num_gpus_per_node}',)

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        if not parsing.is_fragment(text) and not text.startswith('-l'):
            return []
        known = table.RESOURCES - {'ngpus' if self._statement == NODES else 'gpus'}
        names = (name for name in _RESOURCE.findall(text) if name.lower() not in known)
        return [(name, hint) for name in names if (hint := suggestion(name, known, 0.84))]

    def fill(self, pieces: Sequence[str]) -> str:
        return quoting.fill(pieces)

    def accepts(self, text: str) -> bool:
        option = f'{self._statement}=1:{text}' if parsing.is_fragment(text) else text
        line = Line(option, Origin(Layer.JOB_OPTIONS))
        findings = Findings()
        draft = self.merge(Request((line,), (as_emitted(line, self.prefix),)), findings)
        return not draft.touched and all(found.code == 'tiny-memory' for found in findings)

    def merge(self, request: Request, findings: Findings) -> Draft:
        draft = self._reader.read(request, findings)
        merging.normalise(draft, findings)
        before = None if draft.touched else stock.reading(draft)
        merging.merge(draft, request, self._statement, findings)
        if before and draft.touched:
            report_changes(draft, before, stock.same, findings)
        per_node.keep(draft, request, findings)
        return draft

    def measure(self, draft: Draft, request: Request) -> Measurement:
        return measuring.measure(draft, request, torque=self._statement == NODES)

    def cause_of_death(self, state: str, exit_code: int | None, output: str) -> str | None:
        # A job-wide memory limit leaves exit status 271, as qdel does: only the message tells.
        if killed := _KILLED.search(output):
            return 'time' if killed[1] == 'walltime' else 'memory'
        return _KILLED_WITH.get(exit_code or 0)

    def spell(self, option: Option) -> str:
        letter, _, key = option.name.partition(' ')
        word = f'{key}={option.text}' if key and option.value is not None else key or option.text
        return f'{letter} {(shlex.quote if option.on_command_line else quoting.quote)(word)}'


class Torque(Pbs):
    name = 'torque'
    _reader = parsing.Reader(table.TORQUE_FLAGS, table.TORQUE_WITH_VALUE)
    _statement = NODES
    portable_memory = ('-l mem={size}', '-l vmem={max}')
    portable_gpu = ('gpus={num_gpus_per_node}',)
