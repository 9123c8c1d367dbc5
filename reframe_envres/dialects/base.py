"""What the rest of the package needs from a scheduler's dialect."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from ..diagnostics import Findings
from ..footprint import Measurement
from ..request import Request
from .draft import Draft, Option


class Dialect(ABC):
    name = 'other'
    prefix = ''
    is_local = False
    reads_directives = True
    bare_memory_unit: int | None = None  # what a size with no unit counts in
    # The templates of `portable`; None where we know no spelling.
    portable_memory: tuple[str, ...] | None = None
    portable_gpu: tuple[str, ...] | None = None
    portable_typed_gpu: tuple[str, ...] | None = None

    def is_verbatim(self, text: str) -> bool:
        """Whether `text` is a line for another reader, such as `#DW`."""
        return text.startswith('#') and not text.startswith(self.prefix)

    def shield(self, text: str) -> str:
        """A job option in the form in which ReFrame's backend emits it unaltered."""
        return text

    def cause_of_death(self, state: str, exit_code: int | None, output: str) -> str | None:
        """'memory' or 'time', if a job's end or the tail of its output shows a lack of it."""
        return None

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        """The names in an option or a template that look like slips, each with a hint."""
        return ()

    @abstractmethod
    def fill(self, pieces: Sequence[str]) -> str:
        """Join a template's text and its `Value`s so that each value stays one value."""

    @abstractmethod
    def accepts(self, text: str) -> bool:
        """Whether the scheduler would take this option as it stands, as far as we know."""

    @abstractmethod
    def merge(self, request: Request, findings: Findings) -> Draft:
        """Parse the request's header and settle every collision in it."""

    @abstractmethod
    def measure(self, draft: Draft, request: Request) -> Measurement:
        """What a merged draft asks for."""

    @abstractmethod
    def spell(self, option: Option) -> str:
        """The text of an option whose value was rewritten."""
