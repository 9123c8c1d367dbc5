"""Every step of `resolve` works with a context."""

from dataclasses import dataclass, field, replace

from ..model.allocation import Allocation
from ..model.findings import Findings
from ..model.forecast import Forecast
from ..model.job import Job, Request
from ..model.layers import Line
from ..model.relative import ComputedAmount, EligibleNodes
from ..policy.rules import Settings
from ..schedulers.base import Scheduler
from ..schedulers.dialect import Dialect, Syntax
from ..schedulers.header import Header
from ..schedulers.nodes import NodeLookup
from .catalogue import Catalogue


@dataclass(frozen=True)
class Context:
    """This has one job's inputs, and the two lists in which the steps leave their news."""

    job: Job
    scheduler: Scheduler
    settings: Settings  # These come from the rules that match the job.
    catalogue: Catalogue
    nodes: NodeLookup
    findings: Findings
    computed: list[ComputedAmount] = field(default_factory=list)  # No directive holds these.
    eligible: EligibleNodes | None = None  # This is known once a first header has been made.

    @property
    def dialect(self) -> Dialect:
        return self.scheduler.dialect

    @property
    def syntax(self) -> Syntax:
        return self.scheduler.syntax

    @property
    def options(self) -> list[Line]:
        """Give the policy's options, with only the chosen ones of the alternatives."""
        chosen = self.job.chosen
        return [x for x in self.settings.options if not x.origin.is_alternative or x in chosen]

    def for_a_trial(self) -> 'Context':
        """Give a copy in which nothing that a step says reaches the user."""
        return replace(self, findings=Findings(), computed=[])

    def allocation(self, header: Header, request: Request) -> Allocation:
        """Work out the job's size as the header now stands, on its cluster if it has one."""
        cluster = self.nodes.cluster
        if not cluster:
            return self.dialect.allocation(header, request, Forecast())
        forecast = cluster.forecast(header.directives(), self.job, self.settings.node)
        return self.dialect.allocation(header, request, forecast)._replace(forecast=forecast)
