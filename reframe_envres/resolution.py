"""What a job gets, and why: the one value that the script and every tool read."""

from dataclasses import dataclass

from .diagnostics import Diagnostic
from .layers import Line


@dataclass(frozen=True)
class Directive:
    name: str  # canonical, such as '--partition' or '-l select'
    value: str | None
    sources: tuple[Line, ...]  # what it was made from, as typed
    overridden: tuple[Line, ...] = ()  # what lost to it
    component: int = 0  # of a heterogeneous job
    on_command_line: bool = False


@dataclass(frozen=True)
class Resolution:
    header: tuple[str, ...]
    submit_arguments: tuple[str, ...]  # `access`, where it goes on the submit command line
    directives: tuple[Directive, ...]
    diagnostics: tuple[Diagnostic, ...]
