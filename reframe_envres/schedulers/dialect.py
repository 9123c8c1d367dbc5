"""A dialect reads, merges and changes a scheduler's header. It handles text and nothing else."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..model.allocation import Allocation, RequestedAmount
from ..model.binding import Tasks
from ..model.findings import Findings
from ..model.forecast import Forecast
from ..model.job import Job, Request
from ..model.layers import Origin
from ..model.layout import Placement, Stated
from ..model.relative import EligibleNodes, NodeType
from .header import Header
from .nodes import NodeLookup
from .warnings import check_foreign_lines, check_stray_directives, check_variables

# The files of our helpers in a job's folder have names that start like this.
HELPER_FILE = '.envres-{phase}'

# This has the value that the scheduler goes by, for each component and option.
Effective = dict[tuple[int, str], str]


class Portable(NamedTuple):
    """These are the templates that a rule's `portable` adds.

    None means that we know no such option.
    """

    memory: tuple[str, ...] | None = None
    memory_per_cpu: tuple[str, ...] | None = None
    time: tuple[str, ...] = ()  # With no template, ReFrame is given the time limit to write.
    gpu: tuple[str, ...] | None = None
    typed_gpu: tuple[str, ...] | None = None


class Syntax(NamedTuple):
    """These are the plain facts about a scheduler's options."""

    prefix: str = ''  # Each directive that we parse starts with this, such as '#SBATCH'.
    # Each of the next three hands the dialect duties. Otherwise `resolve` does those for it, on the
    # resource values, before they fill the templates.
    # `allocation` reads the job's memory and time from the header, and `set` can change them.
    parses_header: bool = False
    # `merge` computes relative amounts, and `allocation` counts the GPUs in the options.
    parses_options: bool = False
    parses_time: bool = False  # As `parses_header`, for the time alone. It needs `portable.time`.
    bare_memory_unit: int | None = None  # A size with no unit counts in this many bytes.
    portable: Portable = Portable()
    attributes: Mapping[str, str] = {}  # ReFrame writes each of these options for a test attribute.
    naming_options: tuple[
        str, ...
    ] = ()  # These name the job and its files. The first is the job's.
    queue_options: frozenset[str] = frozenset()  # Their values only name a queue or the like.
    expanded_options: tuple[str, ...] = ()  # The scheduler expands the variables in these.
    timed_options: tuple[str, ...] = ()  # These count back from the job's time limit.
    deadline_option: str = ''
    heeds_max_pending_time: bool = True  # ReFrame's backend cancels a job that waits for longer.
    user_option: str = ''  # This submits the job as another user.
    accepts_none: re.Pattern[str] | None = None  # In such a line, the text None has a meaning.
    relative_places: re.Pattern[str] | None = None  # A relative amount may follow each match.
    node_option: Callable[[int], str] | None = None  # This gives a job exactly so many nodes.
    per_cpu_templates: re.Pattern[str] | None = None  # These give their size to each CPU.
    # A script can learn the job's memory from these variables and commands.
    tells_memory: re.Pattern[str] | None = None
    # A job runs these commands itself, with its phase in the place of {phase}.
    watchdog_helper: str = ''  # This gives the watchdog an exact reading.
    peak_helper: str = ''  # This notes the job's own readings for the record.

    def is_verbatim(self, text: str) -> bool:
        """Tell whether a line is for another reader than the scheduler, as a `#DW` line is."""
        return text.startswith('#') and not text.startswith(self.prefix)


class Dialect(ABC):
    """A new dialect needs `syntax`, `read`, `settle` and `allocation`.

    Each of the other methods adds a feature. Whatever a job asks for has to change the job or give
    a finding, and tests/contract/test_dialect.py checks that for every dialect in the registry.
    """

    syntax: Syntax

    def merge(self, request: Request, findings: Findings, nodes: NodeLookup | None) -> Header:
        """Without `nodes`, relative amounts stay as they were typed."""
        header = self.read(request, findings)
        self.settle(header, request, findings, nodes)
        if self.syntax.parses_options:
            literal = (x for x in header.options if x.name not in self.syntax.expanded_options)
            check_variables(literal, findings)
            check_stray_directives(request, self.syntax.prefix, findings)
        if self.syntax.prefix:
            check_foreign_lines(request, self.syntax.prefix, findings)
        self.warn(header, request, findings)
        return header

    @abstractmethod
    def read(self, request: Request, findings: Findings) -> Header:
        """Parse the lines that ReFrame's backend has written."""

    @abstractmethod
    def settle(
        self, header: Header, request: Request, findings: Findings, nodes: NodeLookup | None
    ) -> None:
        """Correct the spelling of the options, and settle every collision among them."""

    def warn(self, header: Header, request: Request, findings: Findings) -> None:  # noqa: B027
        """Warn of what the scheduler takes, though it does not do what its author expects."""

    @abstractmethod
    def allocation(self, header: Header, request: Request, forecast: Forecast) -> Allocation:
        """Work out what a merged header asks for, and what the job gets."""

    def set(self, header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
        """Make the header ask for `amount` at the target of `asked`. Return False if it can't."""
        return False

    def limit_nodes(self, header: Header, nodes: int, why: str = '') -> bool:
        """Let the job spread over no more than these nodes. Return False if it can't be told so."""
        return False

    def write_memory_per_cpu(
        self, header: Header, request: Request, nodes: NodeLookup, findings: Findings
    ) -> bool:
        """Turn memory per node into memory per CPU. Return True if the header has changed."""
        return False

    def eligible_nodes(self, header: Header, nodes: NodeLookup) -> EligibleNodes:
        """Find the nodes that the job's first component or chunk may get."""
        job, tasks = nodes.job, nodes.job.tasks_on_a_node
        cpus = tasks and tasks * (job.num_cpus_per_task or 1)
        return nodes.eligible((), 0, NodeType(job.node, cpus, is_whole=job.exclusive))

    def stated_shape(self, header: Header) -> Stated:
        """Read the tasks, CPUs, GPUs and nodes in the options of the first component or chunk."""
        return Stated()

    def tasks(self, header: Header, job: Job) -> Tasks | None:
        """Tell what the header gives each task. None, if tasks differ or we cannot read that."""
        if not job.is_local:
            return None
        count = job.num_tasks or 1
        return Tasks(count, count, job.num_cpus_per_task, one_cpu_per_core=not job.uses_threads)

    def keep_in_sockets(  # noqa: B027
        self, header: Header, placement: Placement, nodes: NodeLookup, origin: Origin
    ) -> None:
        """Ask for those cores of a node that let each task stay within one socket."""

    def tell_threads(self, header: Header, threads: int, origin: Origin) -> None:  # noqa: B027
        """Tell a scheduler that sets OMP_NUM_THREADS itself how many threads a task has."""

    def memory_of_steps(self, script: str, allocation: Allocation) -> float:
        """Give the most that a step in the script asks for on a node. math.inf is unknown."""
        return 0

    def quote(self, pieces: Sequence[str]) -> str:
        """Join a template's text and its `Value`s, so that each value stays one value."""
        return ''.join(pieces)

    def accepts(self, text: str) -> bool:
        """Tell whether the scheduler would take this option as it stands, as far as we know."""
        return True

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        """Find the names in an option or a template that look misspelt, each with a hint."""
        return ()

    def effective(self, request: Request) -> Effective | None:
        """Tell what the scheduler makes of a header, or give None if it refuses or misreads it."""
        return {(0, 'lines'): '\n'.join((*request.job.access, *request.preamble))}

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        """Tell whether two values of an option are the same to the scheduler."""
        return False
