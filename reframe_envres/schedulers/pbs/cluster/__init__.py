"""A PBS cluster, and what it would do with a job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ....model.cluster import (
    Diagnosis,
    NodeSize,
    Obstacle,
    Outlook,
    Reason,
    in_any_queue,
    none_such,
)
from ....model.diagnostics import Fault
from ....model.job import JobSpec
from ....model.relative import Room
from ....model.resolution import Directive
from ....model.survey import QueueLimits
from ...cluster import KnownCluster
from ...pitfalls import stray_directives
from ..table import PLACE, TORQUE_NODES
from . import queues, room, survey, waiting
from .facts import Facts, Passing, is_reservation
from .nodes import Hosts
from .queues import Given


class PbsCluster(KnownCluster):
    def __init__(
        self, facts: Facts, passing: Passing | None = None, gaps: tuple[str, ...] = ()
    ) -> None:
        self.facts, self.passing, self.gaps = facts, passing or Passing(), gaps
        self._hosts = Hosts(facts, self.passing)
        self._judge = lru_cache(maxsize=4096)(self._judge_job)

    @property
    def lasting_facts(self) -> Mapping[str, Any]:
        return self.facts

    def survey(self, access: Mapping[str, str]) -> QueueLimits:
        return survey.survey(self.facts, self.passing, self._hosts, access, ())

    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        given = _given(directives)
        is_stray = stray_directives(job.commands, '#PBS')
        if is_stray or TORQUE_NODES in given:
            return Outlook()
        return self._judge(tuple(given.items()), node)

    def diagnose(self, request: Mapping[str, str], reason: Reason) -> Diagnosis:
        with suppress(Fault):
            return waiting.diagnose(self.facts, self.passing, self._hosts, request, reason)
        return Diagnosis()

    def room(
        self, directives: Sequence[Directive], job: JobSpec, node: NodeSize, part: int
    ) -> Room | None:
        with suppress(Fault):  # reported already
            return room.room_in(
                self.facts, self.passing, self._hosts, _given(directives), node, part
            )
        return None

    def why_no_room(self, directives: Sequence[Directive], job: JobSpec, part: int) -> str:
        queue = _given(directives).get('-q', '')
        name = queues.local_name(self.facts, queue)
        if not name and '@' in queue:
            return 'the job goes to another server.'
        if not name:
            return 'the job names no queue, and PBS has no default one. Name one in access.'
        if name not in self.facts['queues']:
            return f'PBS shows no queue {name!r} that has hosts. Correct the name.'
        return super().why_no_room(directives, job, part)

    def _judge_job(self, options: tuple[tuple[str, str], ...], node: NodeSize) -> Outlook:
        given, known = dict(options), self.facts['queues']
        name = queues.local_name(self.facts, given.get('-q', ''))
        if not name or is_reservation(name):
            return Outlook()
        asked = f'the queue {name!r}'
        if name not in known:
            return Outlook((Obstacle('queue', asked, ('-q',), none_such('PBS', name, known)),))
        if known[name].get('from_route_only'):
            return Outlook((Obstacle('queue', asked, ('-q',), 'that takes only routed jobs'),))
        with suppress(Fault):  # reported already
            if obstacles := tuple(queues.misplaced(self.facts, given)):
                return Outlook(obstacles)
            return self._in_queue(name, given, node, ())
        return Outlook()

    def _in_queue(self, queue: str, given: Given, node: NodeSize, seen: tuple[str, ...]) -> Outlook:
        facts, name = self.facts, queues.local_name(self.facts, queue)
        if not name:
            return Outlook()
        broken = Outlook(tuple(queues.broken_limits(facts, name, given)))
        if broken.proof:
            return broken
        routes = queues.destinations(facts, self.passing, name, seen)
        if not routes:
            outlook = self._hosts.outlook(name, given, node)
        elif facts['queues'][name].keys() & {'default_chunk', 'resources_default'}:
            return Outlook()  # the job may take those along
        else:
            seen = (*seen, name)
            outlook = in_any_queue([self._in_queue(to, given, node, seen) for to in routes])
        outlook = outlook._replace(obstacles=outlook.obstacles + broken.obstacles)
        if name in self.passing.disabled | self.passing.stopped:
            state = 'disabled' if name in self.passing.disabled else 'stopped'
            return outlook._replace(delay=f"PBS's queue {name!r} is {state}")
        return outlook

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        given = {name: text for name, text in _given(directives).items() if name != PLACE}
        with suppress(Fault):  # reported already
            if queue := self._destination(given.get('-q', ''), given, ()):
                return queues.setting(self.facts, queue, 'resources_default').get('place', '')
        return None

    def _destination(self, queue: str, given: Given, seen: tuple[str, ...]) -> str:
        """PBS sends a job to the first of a routing queue's destinations that admits it."""
        name = queues.local_name(self.facts, queue)
        if name not in self.facts['queues']:
            return ''
        routes = queues.destinations(self.facts, self.passing, name, seen)
        for to in routes:
            own = queues.local_name(self.facts, to)
            if not own or not Outlook(tuple(queues.broken_limits(self.facts, own, given))).proof:
                return self._destination(to, given, (*seen, name))
        return '' if routes else name


def _given(directives: Sequence[Directive]) -> dict[str, str]:
    ranked = sorted(directives, key=lambda directive: directive.on_command_line)
    return {d.name: d.value or '' for d in ranked if d.name.startswith(('-l ', '-q'))}
