"""Schedulers whose grammar we don't know: their lines pass through."""

from collections.abc import Sequence

from ..diagnostics import Findings
from ..request import Request
from .base import Dialect
from .draft import Draft, Entry, Option


class Passthrough(Dialect):
    def fill(self, pieces: Sequence[str]) -> str:
        return ''.join(pieces)

    def accepts(self, text: str) -> bool:
        return True

    def merge(self, request: Request, findings: Findings) -> Draft:
        # A backend may ignore a layer (SGE ignores access), so only emitted lines count.
        options = [
            Option(line.text, None, line, known=False)
            for line in request.lines
            if any(emitted.endswith(line.text) for emitted in request.preamble)
        ]
        return Draft([Entry(list(request.preamble), options)])

    def spell(self, option: Option) -> str:
        return option.line.text
