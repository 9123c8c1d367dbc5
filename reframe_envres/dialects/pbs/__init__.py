"""The dialects of PBS and of Torque."""

import shlex
from collections.abc import Sequence

from ...diagnostics import Findings
from ...layers import Layer, Line, Origin
from ...request import Request
from ..attribution import as_emitted
from ..base import Dialect
from ..draft import Draft, Option
from ..stock import report_changes
from . import merging, parsing, quoting, stock, table
from .shape import NODES, SELECT


class Pbs(Dialect):
    prefix = parsing.PREFIX
    _reader = parsing.Reader(table.FLAGS, table.WITH_VALUE)
    _statement = SELECT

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
        return draft

    def spell(self, option: Option) -> str:
        letter, _, key = option.name.partition(' ')
        word = f'{key}={option.text}' if key and option.value is not None else key or option.text
        return f'{letter} {(shlex.quote if option.on_command_line else quoting.quote)(word)}'


class Torque(Pbs):
    _reader = parsing.Reader(table.TORQUE_FLAGS, table.TORQUE_WITH_VALUE)
    _statement = NODES
