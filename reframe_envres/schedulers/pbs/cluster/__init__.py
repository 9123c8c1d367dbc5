"""A PBS cluster, and what it would do with a job."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ....model.cluster import NodeSize, Obstacle, Outlook, in_any_queue, none_such
from ....model.diagnostics import Fault
from ....model.job import JobSpec
from ....model.layers import Layer
from ....model.relative import Room
from ....model.resolution import Directive
from ....model.survey import QueueLimits
from ...cluster import KnownCluster
from ...header import Header
from .. import values
from ..table import PLACE, TORQUE_NODES
from . import queues, room, survey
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
        is_stray = any(command.lstrip().startswith('#PBS') for command in job.commands)
        if is_stray or TORQUE_NODES in given:
            return Outlook()
        return self._judge(tuple(given.items()), node, job.is_queued)

    def room(
        self, directives: Sequence[Directive], job: JobSpec, node: NodeSize, part: int
    ) -> Room | None:
        with suppress(Fault):  # reported already
            return room.room_in(
                self.facts, self.passing, self._hosts, _given(directives), node, part
            )
        return None

    def _judge_job(
        self, options: tuple[tuple[str, str], ...], node: NodeSize, is_queued: bool
    ) -> Outlook:
        given, known = dict(options), self.facts['queues']
        name = queues.local_name(self.facts, given.get('-q', ''))
        if not name or is_reservation(name):
            return Outlook()
        if is_queued:  # then the server has admitted it, and only the scheduler can be in its way
            return self._in_scheduler(name, given, node)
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

    def _in_scheduler(self, name: str, given: Given, node: NodeSize) -> Outlook:
        if name in self.facts['queues'] and 'routes' not in self.facts['queues'][name]:
            with suppress(Fault):
                outlook = self._hosts.outlook(name, given, node)
                broken = queues.broken_limits(self.facts, name, given)
                doubts = tuple(obstacle for obstacle in broken if not obstacle.is_proven)
                return outlook._replace(obstacles=outlook.obstacles + doubts)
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

    def keep_defaults(self, header: Header, job: JobSpec) -> None:
        """A `place` replaces the queue's whole, and stock writes none for exclusive_access."""
        places = header.ranked(PLACE) if job.exclusive else []
        if not places or any(line.origin.layer is not Layer.DERIVED for line in places[-1].sources):
            return
        named = header.ranked('-q')
        defaults = set(self._default_places(named[-1].text if named else '', ()))
        parts = defaults.pop().split(':') if len(defaults) == 1 else []
        kept = [part for part in parts if part and values.place_facet(part) != 'sharing']
        if places[-1].text == 'excl':
            placement = ':'.join([*kept, 'exclhost' if 'exclhost' in parts else 'excl'])
            places[-1].adjust(placement, "with the queue's default placement")

    def _default_places(self, queue: str, seen: tuple[str, ...]) -> Iterator[str]:
        name = queues.local_name(self.facts, queue)
        if name not in self.facts['queues']:
            yield ''
        elif routes := queues.destinations(self.facts, self.passing, name, seen):
            for to in routes:
                yield from self._default_places(to, (*seen, name))
        else:
            yield queues.setting(self.facts, name, 'resources_default').get('place', '')


def _given(directives: Sequence[Directive]) -> dict[str, str]:
    ranked = sorted(directives, key=lambda directive: directive.on_command_line)
    return {d.name: d.value or '' for d in ranked if d.name.startswith(('-l ', '-q'))}
