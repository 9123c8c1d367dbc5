"""Tell what a PBS cluster would do with a job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ....model.findings import Fault
from ....model.forecast import Diagnosis, Forecast, Reason, Violation, in_any_queue, none_such
from ....model.grant import Destinations
from ....model.job import Job
from ....model.queue_limits import QueueLimits
from ....model.relative import EligibleNodes
from ....model.resolution import Directive, has_alternative
from ....model.resources import NodeSize
from ...cluster import KnownCluster
from ...warnings import stray_directives
from ..table import PLACE, TORQUE_NODES
from . import admitting, discovery, eligible, queues, waiting
from .facts import CurrentState, Facts, is_reservation
from .nodes import Hosts
from .queues import Given, Route


class PbsCluster(KnownCluster):
    def __init__(
        self, facts: Facts, state: CurrentState | None = None, gaps: tuple[str, ...] = ()
    ) -> None:
        self.facts, self.state, self.gaps = facts, state or CurrentState(), gaps
        self._hosts = Hosts(facts, self.state)
        self._judge = lru_cache(maxsize=4096)(self._judge_job)

    def snapshot(self) -> Mapping[str, Any]:
        return self.facts

    @property
    def unavailable_nodes(self) -> frozenset[str]:
        return self.state.unavailable

    def limits(self, access: Mapping[str, str]) -> QueueLimits:
        return discovery.limits_of(self.facts, self._hosts, access, self._route(access))

    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        given = _given(directives)
        is_stray = stray_directives(job.commands, '#PBS')
        if is_stray or TORQUE_NODES in given:
            return Forecast()
        forecast = self._judge(tuple(given.items()), node)
        return self._with_access(forecast, directives) if has_alternative(directives) else forecast

    def _with_access(self, forecast: Forecast, directives: Sequence[Directive]) -> Forecast:
        given = _given(directives, '-J', '-P', '-W group_list')
        facts, route = self.facts, self._route(given)
        with suppress(Fault):  # The merge has reported that already.
            closed = admitting.why_closed(facts, route, given)
            return forecast._replace(closed=closed, can_fill=admitting.can_fill(facts, route))
        return forecast

    def diagnose(self, request: Mapping[str, str], reason: Reason) -> Diagnosis:
        with suppress(Fault):
            return waiting.diagnose(self.facts, self.state, self._hosts, request, reason)
        return Diagnosis()

    def eligible_nodes(
        self, directives: Sequence[Directive], job: Job, node: NodeSize, part: int
    ) -> EligibleNodes | None:
        with suppress(Fault):  # The merge has reported that already.
            given = _given(directives)
            return eligible.eligible_nodes(
                self.facts, self._hosts, given, self._route(given), node, part, job.may_grow
            )
        return None

    def why_no_nodes(self, directives: Sequence[Directive], job: Job, part: int) -> str:
        queue = _given(directives).get('-q', '')
        name = queues.local_name(self.facts, queue)
        if not name and '@' in queue:
            return 'the job goes to another server.'
        if not name:
            return 'the job names no queue, and PBS has no default one. Name one in access.'
        if name not in self.facts['queues']:
            return f'PBS shows no queue {name!r} that has hosts. Correct the name.'
        return super().why_no_nodes(directives, job, part)

    def _judge_job(self, options: tuple[tuple[str, str], ...], node: NodeSize) -> Forecast:
        given, known = dict(options), self.facts['queues']
        name = queues.local_name(self.facts, given.get('-q', ''))
        if not name or is_reservation(name):
            return Forecast()
        asked = f'the queue {name!r}'
        if name not in known:
            return Forecast((Violation('queue', asked, ('-q',), none_such('PBS', name, known)),))
        if known[name].get('from_route_only'):
            return Forecast((Violation('queue', asked, ('-q',), 'that takes only routed jobs'),))
        with suppress(Fault):  # The merge has reported that already.
            if violations := tuple(queues.misplaced(self.facts, given)):
                return Forecast(violations)
            return self._in_queue(self._route(given), given, node)
        return Forecast()

    def _in_queue(self, route: Route, given: Given, node: NodeSize) -> Forecast:
        facts, name = self.facts, route.name
        if not name:
            return Forecast()
        broken = Forecast(tuple(queues.broken_limits(facts, name, given)))
        if broken.proof:
            on_hosts = () if route.onward else self._hosts.forecast(name, given, node).violations
            told = {violation.subject for violation in broken.violations}
            return Forecast(broken.violations + tuple(x for x in on_hosts if x.subject not in told))
        if not route.onward:
            forecast = self._hosts.forecast(name, given, node)
        else:
            forecast = self._routed(route, given, node)
            # The job may take the routing queue's defaults along, so it has to fit either way.
            if (along := queues.with_defaults(facts, name, given)) != given:
                other = self._routed(route, along, node)
                is_open = not forecast.violations and not other.violations
                forecast = in_any_queue([forecast, other]) if is_open else Forecast()
        forecast = forecast._replace(violations=forecast.violations + broken.violations)
        if name in self.state.disabled | self.state.stopped:
            state = 'disabled' if name in self.state.disabled else 'stopped'
            return forecast._replace(delay=f"PBS's queue {name!r} is {state}")
        return forecast

    def _routed(self, route: Route, given: Given, node: NodeSize) -> Forecast:
        """A job goes no further than the first destination that is sure to admit it."""
        forecasts = []
        for to in route.onward:
            forecasts.append(forecast := self._in_queue(to, given, node))
            is_open = forecast.bounds and not forecast.violations and not forecast.delay
            if is_open and admitting.takes_any_number(self.facts, to):
                break
        return in_any_queue(forecasts)

    def destinations(self, directives: Sequence[Directive], job: Job) -> Destinations:
        names = {path[-1] for path in self._route(_given(directives)).paths()}
        return Destinations(names if all(names) else ())

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        given = {name: text for name, text in _given(directives).items() if name != PLACE}
        with suppress(Fault):  # The merge has reported that already.
            if queue := self._destination(self._route(given), given):
                return queues.setting(self.facts, queue, 'resources_default').get('place', '')
        return None

    def _destination(self, route: Route, given: Given) -> str:
        """PBS sends a job to the first of a routing queue's destinations that admits it."""
        if not route.onward:
            return route.name if route.name in self.facts['queues'] else ''
        for to in route.onward:
            broken = queues.broken_limits(self.facts, to.name, given) if to.name else ()
            if not Forecast(tuple(broken)).proof:
                return self._destination(to, given)
        return ''

    def _route(self, given: Given) -> Route:
        return queues.route_from(self.facts, self.state, given.get('-q', ''))


def _given(directives: Sequence[Directive], *more: str) -> dict[str, str]:
    ranked = sorted(directives, key=lambda directive: directive.on_command_line)
    return {d.name: d.value or '' for d in ranked if d.name.startswith(('-l ', '-q', *more))}
