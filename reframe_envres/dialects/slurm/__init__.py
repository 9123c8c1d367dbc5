"""Slurm's dialect."""

import re
import shlex
from collections.abc import Sequence

from ...diagnostics import Fault, Findings
from ...layers import Line
from ...request import Request
from ..attribution import DERIVED
from ..base import Dialect
from ..draft import Draft, Option
from ..stock import report_changes
from . import merging, parsing, quoting, stock, values

_CONSTRAINT = re.compile(r'\s*(?:-C|--cons)')


class Slurm(Dialect):
    prefix = parsing.PREFIX

    def shield(self, text: str) -> str:
        # The backend drops and rewrites constraints, but not in a line that has its prefix.
        return f'{self.prefix} {text}' if _CONSTRAINT.match(text) else text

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
        return draft

    def spell(self, option: Option) -> str:
        if option.value is None:
            return option.name
        quote = shlex.quote if option.on_command_line else quoting.quote
        return f'{option.name}={quote(option.value) if option.value else ""}'
