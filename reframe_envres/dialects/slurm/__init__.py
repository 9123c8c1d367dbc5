"""Slurm's dialect."""

import re
import shlex
from collections.abc import Iterable, Sequence

from ...diagnostics import Fault, Findings
from ...footprint import Measurement
from ...layers import Line
from ...quantities import MIB
from ...request import Request
from ..attribution import DERIVED
from ..base import Dialect
from ..draft import Draft, Option
from ..stock import report_changes
from . import measuring, merging, parsing, quoting, stock, table, values

_CONSTRAINT = re.compile(r'\s*(?:-C|--cons)')
_LONG_OPTION = re.compile(r'(?<!\S)--[\w-]+(?![^\s=])')
_QUOTED = re.compile(r'"[^"]*"|\'[^\']*\'')
_KILLED_FOR_MEMORY = re.compile(
    r'error: (?:Exceeded job memory limit|\S+ ?\S* exceeded (?:virtual )?memory limit'
    r'|Detected \d+ oom[-_]kill event|\S+ tasks? \S+ Out Of Memory)'
)
_KILLED_FOR_TIME = re.compile(r'\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT')


class Slurm(Dialect):
    name = 'slurm'
    prefix = parsing.PREFIX
    bare_memory_unit = MIB
    portable_memory = ('--mem={size}',)
    portable_gpu = ('--gres=gpu:{num_gpus_per_node}',)
    portable_typed_gpu = ('--gres=gpu:{type}:{num_gpus_per_node}',)

    def shield(self, text: str) -> str:
        # The backend drops and rewrites constraints, but not in a line that has its prefix.
        return f'{self.prefix} {text}' if _CONSTRAINT.match(text) else text

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        names = _LONG_OPTION.findall(_QUOTED.sub('', text)) * (not self.is_verbatim(text))
        return [(name, hint) for name in names if (hint := table.likely_meant(name))]

    def fill(self, pieces: Sequence[str]) -> str:
        return quoting.fill(pieces)

    def accepts(self, text: str) -> bool:
        if self.is_verbatim(text):
            return True
        try:
            words = quoting.split(text.removeprefix(self.prefix))
            options = list(parsing.parse(words, Line(text, DERIVED)))
            for option in options:
                values.normalise(option)
        except Fault:
            return False
        return not any(option.rewritten for option in options)

    def merge(self, request: Request, findings: Findings) -> Draft:
        draft = parsing.read(request, findings)
        all_valid = merging.normalise(draft, findings)
        before = stock.reading(draft) if all_valid else None
        merging.merge(draft, findings)
        if before and draft.touched:
            report_changes(draft, before, stock.same, findings)
        for variable in sorted(request.submit_variables):
            for option in draft.ranked(table.VARIABLES.get(variable, ''))[-1:]:
                if not option.on_command_line:
                    findings.add(
                        'overriding-variable',
                        variable,
                        f'{variable} is set, and sbatch takes it in place of {option}. Unset it.',
                    )
        return draft

    def measure(self, draft: Draft, request: Request) -> Measurement:
        return measuring.measure(draft, request)

    def cause_of_death(self, state: str, exit_code: int | None, output: str) -> str | None:
        # The squeue backend knows no final state, and OverMemoryKill leaves just FAILED.
        if 'OUT_OF_MEMORY' in state or _KILLED_FOR_MEMORY.search(output):
            return 'memory'
        return 'time' if 'TIMEOUT' in state or _KILLED_FOR_TIME.search(output) else None

    def spell(self, option: Option) -> str:
        if option.value is None:
            return option.name
        quote = shlex.quote if option.on_command_line else quoting.quote
        return f'{option.name}={quote(option.value) if option.value else ""}'
