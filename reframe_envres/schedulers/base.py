"""What the rest of the package needs from a scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model.allocation import Measurement
from ..model.findings import Findings
from ..model.forecast import Forecast
from ..model.job import Job, Request
from ..model.layers import Line
from ..model.relative import EligibleNodes
from ..model.resolution import Directive, Resolution
from .header import Header, Option
from .sizer import Sizer

if TYPE_CHECKING:
    from .clients import Client, Commands
    from .cluster import KnownCluster

Reading = dict[tuple[int, str], str]  # the values, by component and option


class NodeChoice(NamedTuple):
    """What a merged request says about the nodes on which its job may run."""

    options: tuple[str, ...]  # all of them, as ReFrame's filter of nodes reads options
    selecting: tuple[str, ...]  # those that rule nodes out, less the job's own list of nodes
    sources: tuple[Line, ...]  # of all that select nodes
    # Tests of a node's features. If there are any, all of the job's nodes must pass the same one.
    groups: tuple[Callable[[Collection[str]], bool], ...]


class Scheduler(ABC):
    name = 'other'
    prefix = ''
    unread_prefix = ''  # in place of that, where the directives pass through
    cluster_kind = ''  # the scheduler whose cluster its jobs go to, if we can read that
    attributes: Mapping[str, str] = {}  # of a test, by the option that ReFrame writes for each
    is_local = False
    reads_directives = True
    knows_options = True  # and so finds the relative amounts in them
    bare_memory_unit: int | None = None  # what a size with no unit counts in
    naming_options: tuple[str, ...] = ()  # they name a job and its files
    timed_options: tuple[str, ...] = ()  # they count back from the job's time limit
    deadline_option = ''
    # The templates of `portable`; None where we know no spelling.
    portable_memory: tuple[str, ...] | None = None
    portable_memory_per_cpu: tuple[str, ...] | None = None
    portable_time: tuple[str, ...] = ()  # with none, ReFrame is given the time limit
    portable_gpu: tuple[str, ...] | None = None
    portable_typed_gpu: tuple[str, ...] | None = None

    def is_verbatim(self, text: str) -> bool:
        """Whether `text` is a line for another reader, such as `#DW`."""
        return text.startswith('#') and not text.startswith(self.prefix)

    def value_is_a_name(self, option: str) -> bool:
        """Whether its value only names something, such as a queue or an account."""
        return False

    def accepts_none(self, text: str) -> bool:
        """Whether `None`, as stock writes it for an unset value, means something in this line."""
        return False

    def protect(self, text: str) -> str:
        """A job option in the form in which ReFrame's backend emits it unaltered."""
        return text

    def kill_reason(self, state: str, exit_code: int | None) -> str | None:
        """'memory' or 'time', if the scheduler's word on a job's end shows a lack of it."""
        return None

    def claimed_kill(self, output: str, errors: str) -> str | None:
        """The same by the tails of its files, which may as well quote another job's."""
        return None

    def step_limit(self, output: str, job: Job, resolution: Resolution) -> str:
        """Describe the limit, if a step of the job was killed at a memory limit of its own."""
        return ''

    def size_shares(self, template: str, job: Job) -> int:
        """Where we enforce a size ourselves: how many times its template gives it to the job."""
        return 1

    def probe_commands(self, phase: str) -> list[str]:
        """What a job has to start itself, so that the watchdog can read its memory exactly."""
        return []

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        """The names in an option or a template that look like slips, each with a hint."""
        return ()

    def submit_variables(
        self, variables: Mapping[str, str], backend_option: Callable[[str], Any]
    ) -> tuple[tuple[str, str], ...]:
        """Those of the environment's `variables` that reach the submit command and steer it."""
        return ()

    def reading(self, request: Request) -> Reading | None:
        """What the scheduler itself makes of a header. None if it refuses or misreads it."""
        return {(0, 'lines'): '\n'.join((*request.job.access, *request.preamble))}

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        return False

    def dropped_attributes(self, header: Header) -> tuple[str, ...]:
        """Those of the test that lost to an option of another name, and would fail a launcher."""
        return ()

    def write_memory_per_cpu(
        self, header: Header, request: Request, sizer: Sizer, findings: Findings
    ) -> bool:
        """In place of its memory per node. True if the header has changed."""
        return False

    def bound_nodes(self, header: Header, nodes: int, why: str = '') -> bool:
        """Let the scheduler spread a job over no more than these. False if it can't be told."""
        return False

    def node_choice(self, directives: Sequence[Directive]) -> NodeChoice | None:
        """None where ReFrame can't choose among the scheduler's nodes."""
        return None

    def node_satisfies(self, constraint: str, has: Collection[str]) -> bool:
        """Whether a node that `has` these features can be one of the job's."""
        return True

    def client(self, commands: 'Commands') -> 'Client | None':
        """None where we don't know the scheduler's commands."""
        return None

    def cluster_name(self, options: Mapping[str, str]) -> str:
        """If they send a job to another cluster than this host's."""
        return ''

    def cluster_of(self, facts: Any) -> 'KnownCluster | None':
        """From its section of a snapshot."""
        return None

    @abstractmethod
    def fill(self, pieces: Sequence[str]) -> str:
        """Join a template's text and its `Value`s so that each value stays one value."""

    @abstractmethod
    def accepts(self, text: str) -> bool:
        """Whether the scheduler would take this option as it stands, as far as we know."""

    @abstractmethod
    def merge(self, request: Request, findings: Findings, sizer: Sizer | None = None) -> Header:
        """Parse the request's header and settle every collision in it.

        With no `sizer`, relative amounts stay as typed."""

    @abstractmethod
    def room(self, header: Header, sizer: Sizer) -> EligibleNodes:
        """Of the job's first component or chunk."""

    @abstractmethod
    def measure(self, header: Header, request: Request, forecast: Forecast) -> Measurement:
        """What a merged header asks for, and what it gets."""

    @abstractmethod
    def spell(self, option: Option) -> str:
        """The text of an option whose value was rewritten."""
