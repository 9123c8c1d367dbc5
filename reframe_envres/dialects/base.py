"""What the rest of the package needs from a scheduler's dialect."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..diagnostics import Findings
from ..request import Request
from .draft import Draft, Option


class Dialect(ABC):
    prefix = ''

    def is_verbatim(self, text: str) -> bool:
        """Whether `text` is a line for another reader, such as `#DW`."""
        return text.startswith('#') and not text.startswith(self.prefix)

    def shield(self, text: str) -> str:
        """A job option in the form in which ReFrame's backend emits it unaltered."""
        return text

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
    def spell(self, option: Option) -> str:
        """The text of an option whose value was rewritten."""
