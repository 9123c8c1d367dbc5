"""What the steps of `resolve` work with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..model.allocation import Allocation
from ..model.findings import Fault, Findings
from ..model.forecast import Forecast
from ..model.job import Choice, Job, Request
from ..model.layers import Line
from ..model.relative import ComputedAmount, EligibleNodes
from ..model.resources import Resource
from ..policy.rules import Policy, Settings
from ..schedulers.base import Scheduler
from ..schedulers.cluster import Cluster
from ..schedulers.dialect import Dialect, Syntax
from ..schedulers.generic import UNSUPPORTED
from ..schedulers.header import Header
from ..schedulers.nodes import NodeLookup
from .catalogue import Catalogue

# This has ReFrame's backend write a header from a job's options, with lines of its own among them.
Backend = Callable[[Request], Iterable[str]]


class Attempt(NamedTuple):
    """One way in which a job might be resolved."""

    job: Job
    policy: Policy  # With all of its advice, a part of that, or none.
    choice: Choice | None = None  # With None, first_fit has yet to choose.
    takes_caps: bool = True  # The caps of its queue bound its relative amounts.
    cluster: Cluster | None = None
    # With no cluster in the policy, a run still reads it to keep our own directives harmless.
    read_cluster: Callable[[], Cluster] | None = None


@dataclass(frozen=True)
class Context:
    """The inputs of one attempt. The steps add to `findings`, `computed` and `relative`."""

    job: Job
    scheduler: Scheduler
    settings: Settings  # These come from the rules that match the job.
    choice: Choice
    catalogue: Catalogue
    nodes: NodeLookup
    findings: Findings
    computed: list[ComputedAmount] = field(default_factory=list)  # No directive holds these.
    relative: set[Resource] = field(default_factory=set)  # Some of those were relative amounts.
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
        return [x for x in self.settings.options if not x.origin.is_alternative or x in self.choice]

    def for_a_trial(self) -> 'Context':
        """Give a copy in which nothing that a step says reaches the user."""
        return replace(self, findings=Findings(), computed=[], relative=set())

    def allocation(self, header: Header, request: Request) -> Allocation:
        """Work out the job's size as the header now stands, on its cluster if it has one."""
        cluster, forecast = self.nodes.cluster, Forecast()
        if cluster:
            forecast = cluster.forecast(header.directives(), self.job, self.settings.node)
        try:
            allocation = self.dialect.allocation(header, request, forecast)
        except Fault as fault:  # The dialect has not checked that value while it merged.
            self.findings.add(fault.code, 'header', f'its header cannot be read: {fault}')
            allocation = UNSUPPORTED.dialect.allocation(header, request, forecast)
        return allocation._replace(forecast=forecast) if cluster else allocation
