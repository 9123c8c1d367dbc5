"""Everything that a job asks for, before merging."""

from typing import NamedTuple

from .layers import Layer, Line


class MemoryWish(NamedTuple):
    """What the bindings of memory.size and memory.max say, in bytes per node."""

    size: float | None = None
    size_source: str = ''
    max: float | None = None  # as configured
    max_source: str = ''
    hard: float | None = None  # the max that is in force
    oversubscription: bool = False
    max_has_line: bool = False
    max_yields: bool = False  # it is a default, which a larger reservation lifts
    by_policy: bool = False


class Request(NamedTuple):
    lines: tuple[Line, ...]  # access, resources, job.options and -J, in stock's order
    preamble: tuple[str, ...]  # what the backend emitted for them
    access_in_submit: bool = False
    num_tasks: int | None = None
    num_tasks_per_node: int | None = None
    exclusive: bool = False
    num_cpus_per_task: int | None = None
    time_limit: float | None = None
    node_cpus: int | None = None  # from the partition's processor data
    node_gpus: int = 0  # from its devices
    submit_variables: frozenset[str] = frozenset()  # those of sbatch's that reach it
    gpus_per_node: int = 0
    memory: MemoryWish = MemoryWish()
    left_out: tuple[str, ...] = ()

    def goes_on_command_line(self, line: Line) -> bool:
        return self.access_in_submit and line.origin.layer is Layer.ACCESS

    @property
    def script_lines(self) -> list[Line]:
        return [line for line in self.lines if not self.goes_on_command_line(line)]

    @property
    def argument_lines(self) -> list[Line]:
        return [line for line in self.lines if self.goes_on_command_line(line)]
