"""Everything that a job asks for, before merging."""

from dataclasses import dataclass

from .layers import Layer, Line


@dataclass(frozen=True)
class Request:
    lines: tuple[Line, ...]  # access, resources, job.options and -J, in stock's order
    preamble: tuple[str, ...]  # what the backend emitted for them
    access_in_submit: bool = False
    num_tasks: int | None = None
    num_tasks_per_node: int | None = None
    exclusive: bool = False

    def goes_on_command_line(self, line: Line) -> bool:
        return self.access_in_submit and line.origin.layer is Layer.ACCESS

    @property
    def script_lines(self) -> list[Line]:
        return [line for line in self.lines if not self.goes_on_command_line(line)]

    @property
    def argument_lines(self) -> list[Line]:
        return [line for line in self.lines if self.goes_on_command_line(line)]
