"""A PBS cluster, and what it would do with a job."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

from ....model.allocation import Amounts
from ....model.cluster import Bounds, NodeSize, Obstacle, Outlook, in_any_queue, none_such, smallest
from ....model.diagnostics import CommandError, Fault, suggestion
from ....model.job import JobSpec
from ....model.layers import Layer
from ....model.quantities import divide_up
from ....model.resolution import Directive
from ....model.survey import QueueLimits, widest
from ... import hosts
from ...cluster import KnownCluster
from ...header import Header
from .. import values
from ..table import PLACE, SELECT, TORQUE_NODES
from . import placing, queues
from .facts import Facts, Passing, is_reservation
from .placing import Chunk, Pool
from .queues import Given

_PER_CHUNK = {'ncpus': 'cpus_per_node', 'mem': 'memory_per_node', 'ngpus': 'gpus_per_node'}


class PbsCluster(KnownCluster):
    def __init__(
        self, facts: Facts, passing: Passing | None = None, gaps: tuple[str, ...] = ()
    ) -> None:
        self.facts, self.passing, self.gaps = facts, passing or Passing(), gaps
        self._judge = lru_cache(maxsize=4096)(self._judge_job)
        self._pool = cache(partial(placing.pool_of, facts))
        # The scheduler's own list can't be read. We take it to hold what the admins put on vnodes.
        vnodes = (vnode for kind in facts['hosts'] or () for vnode in kind['vnodes'])
        offers = {item for vnode in vnodes for item in vnode['resources'].items()}
        self._scheduled = {key for key, _ in offers}
        self._named = {key for key, text in offers if placing.amount(facts, key, text) is None}

    @property
    def lasting_facts(self) -> Mapping[str, Any]:
        return self.facts

    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        ranked = sorted(directives, key=lambda directive: directive.on_command_line)
        given = {d.name: d.value or '' for d in ranked if d.name.startswith(('-l ', '-q'))}
        is_stray = any(command.lstrip().startswith('#PBS') for command in job.commands)
        if is_stray or TORQUE_NODES in given:
            return Outlook()
        return self._judge(tuple(given.items()), node)

    def _judge_job(self, options: tuple[tuple[str, str], ...], node: NodeSize) -> Outlook:
        given, known = dict(options), self.facts['queues']
        name = self._queue_of(given)
        if not name or is_reservation(name) or queues.is_elsewhere(self.facts, given.get('-q', '')):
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

    def _queue_of(self, given: Given) -> str:
        return given.get('-q', '').partition('@')[0] or self.facts['default_queue']

    def _destinations(self, name: str, seen: tuple[str, ...]) -> list[str]:
        routes = [
            to
            for to in self.facts['queues'][name].get('routes', ())
            if to.partition('@')[0] in self.facts['queues'] or queues.is_elsewhere(self.facts, to)
            if to.partition('@')[0] not in (*seen, name) or queues.is_elsewhere(self.facts, to)
        ]
        return [to for to in routes if to.partition('@')[0] not in self.passing.disabled] or routes

    def _in_queue(self, queue: str, given: Given, node: NodeSize, seen: tuple[str, ...]) -> Outlook:
        if queues.is_elsewhere(self.facts, queue):
            return Outlook()
        name = queue.partition('@')[0]
        broken = Outlook(tuple(queues.broken_limits(self.facts, name, given)))
        if routes := self._destinations(name, seen):
            # The server's limits hold only for what the last queue leaves open.
            own = self.facts['queues'][name]
            if broken.proof and not self.facts['server'].keys() & {
                'resources_max',
                'resources_min',
            }:
                return broken
            if own.keys() & {'default_chunk', 'resources_default'}:
                return Outlook()
            outlook = in_any_queue(
                [self._in_queue(to, given, node, (*seen, name)) for to in routes]
            )
        elif broken.proof:
            return broken
        else:
            outlook = self._on_hosts(name, given, node)
            outlook = outlook._replace(obstacles=outlook.obstacles + broken.obstacles)
        if name in self.passing.disabled | self.passing.stopped:
            state = 'disabled' if name in self.passing.disabled else 'stopped'
            return outlook._replace(delay=f"PBS's queue {name!r} is {state}")
        return outlook

    def _on_hosts(self, queue: str, given: Given, node: NodeSize) -> Outlook:
        facts, pool, place = self.facts, self._pool(queue), f"PBS's queue {queue!r}"
        defaults = queues.setting(facts, queue, 'resources_default')
        placement = given.get(PLACE, defaults.get('place', '')).lower().split(':')
        arrangement = next((p for p in placement if values.place_facet(p) == 'arrangement'), '')
        stated = queues.chunks_of(facts, queue, given)
        if not pool or not stated:
            return Outlook()
        chunks = [self._scheduled_part(chunk) for chunk in stated]
        if obstacles := tuple(placing.misfit(facts, chunks, arrangement, pool, place)):
            return Outlook(obstacles)
        doubts = placing.misfit(facts, stated, arrangement, pool, place) if stated != chunks else ()
        time = defaults.get('walltime') or queues.setting(facts, queue, 'resources_max').get(
            'walltime'
        )
        has_time = any(name.endswith('walltime') for name in given)
        bounds = self._bounds(stated, chunks, arrangement, placement, pool, node)
        return Outlook(
            tuple(obstacle._replace(is_proven=False) for obstacle in doubts),
            (
                bounds._replace(
                    default_time=values.seconds(time) if time and not has_time else None
                ),
            ),
            self._delay(chunks, arrangement, pool),
        )

    def _scheduled_part(self, chunk: Chunk) -> Chunk:
        counted = self._scheduled - self._named
        return chunk._replace(
            amounts={key: n for key, n in chunk.amounts.items() if key in counted},
            names={key: text for key, text in chunk.names.items() if key in self._scheduled},
        )

    def _delay(self, chunks: Sequence[Chunk], arrangement: str, pool: Pool) -> str:
        away = self.passing.unavailable
        if not away:
            return ''
        left = {kind: count - len(kind.names & away) for kind, count in pool.items()}
        left = {kind: count for kind, count in left.items() if count}
        needed = away.intersection(chunk.host for chunk in chunks)
        if not needed and any(placing.misfit(self.facts, chunks, arrangement, left, '')):
            kinds = (k for chunk in chunks for k in placing.capacities(self.facts, chunk, pool))
            needed = away.intersection(name for kind in kinds for name in kind.names)
        names = hosts.shortened(hosts.fold(needed)) if needed else ''
        return names and f'it needs some of {names}, which are down or offline'

    def _bounds(
        self,
        stated: Sequence[Chunk],
        chunks: Sequence[Chunk],
        arrangement: str,
        placement: Sequence[str],
        pool: Pool,
        node: NodeSize,
    ) -> Bounds:
        facts, copies = self.facts, sum(chunk.copies for chunk in chunks)
        fitted = [placing.packed(facts, chunks)] if arrangement == 'pack' else chunks
        fittings = [placing.capacities(facts, chunk, pool) for chunk in fitted]
        kinds = {kind for fitting in fittings for kind in fitting}
        pairs = list(zip(fitted, fittings, strict=True))
        fewest = max(divide_up(chunk.copies, max(fits.values())) for chunk, fits in pairs)
        most = min(sum(chunk.copies for chunk in fitted), sum(pool[kind] for kind in kinds))
        fewest = copies if arrangement == 'scatter' else fewest

        whole = _amounts(placing.packed(facts, stated))
        least, upper = whole._replace(nodes=fewest), whole._replace(nodes=most)
        largest = Amounts(*map(max, zip(*map(_amounts, stated), strict=True)))
        sharing = {vnode.get('sharing', '') for kind in kinds for vnode in kind.vnodes}
        is_exclusive = any(part.startswith('excl') for part in placement)
        by_host = 'exclhost' in placement
        sizes = [
            node.filled_from(s) for k in kinds for s in ([k.size] if by_host else k.vnode_sizes)
        ]
        small = smallest(sizes)
        if is_exclusive and 'ignore_excl' not in sharing:
            cpus, gpus = fewest * (small.cpus or 0), fewest * (small.gpus or 0)
            least = least._replace(cpus=max(least.cpus, cpus), gpus=max(least.gpus, gpus))
        if is_exclusive or any('excl' in mode for mode in sharing - {'ignore_excl'}):
            if arrangement in ('', 'free') and all(len(kind.vnodes) == 1 for kind in kinds):
                # Whole hosts are empty, so each is filled before the next.
                filled = (divide_up(chunk.copies, min(fits.values())) for chunk, fits in pairs)
                most = min(most, sum(filled))
            offered = [(node.filled_from(kind.size), pool[kind]) for kind in kinds]
            cpus = _on_the_largest(most, [(size.cpus or 0, count) for size, count in offered])
            gpus = _on_the_largest(most, [(size.gpus or 0, count) for size, count in offered])
            upper = Amounts(max(upper.cpus, cpus), max(upper.gpus, gpus), upper.memory, most)
        return Bounds(least, upper, largest, largest, small)

    def keep_defaults(self, header: Header, job: JobSpec) -> None:
        """A `place` replaces the queue's whole, and stock writes none for exclusive_access."""
        place = header.ranked(PLACE) if job.exclusive else []
        if not place or any(line.origin.layer is not Layer.DERIVED for line in place[-1].sources):
            return
        named = {option.name: option.text for option in header.ranked('-q')}
        if queues.is_elsewhere(self.facts, named.get('-q', '')):
            return
        defaults = set(self._default_places(self._queue_of(named), ()))
        parts = defaults.pop().split(':') if len(defaults) == 1 else []
        kept = [part for part in parts if part and values.place_facet(part) != 'sharing']
        sharing = 'exclhost' if 'exclhost' in parts else place[-1].text
        if place[-1].text == 'excl':
            place[-1].adjust(':'.join([*kept, sharing]), "with the queue's default placement")

    def _default_places(self, name: str, seen: tuple[str, ...]) -> Iterator[str]:
        if name not in self.facts['queues']:
            yield ''
        elif routes := self._destinations(name, seen):
            for to in routes:
                own = '' if queues.is_elsewhere(self.facts, to) else to.partition('@')[0]
                yield from self._default_places(own, (*seen, name))
        else:
            yield queues.setting(self.facts, name, 'resources_default').get('place', '')

    def survey(self, access: Mapping[str, str], seen: tuple[str, ...] = ()) -> QueueLimits:
        facts, name = self.facts, self._queue_of(access)
        if queues.is_elsewhere(facts, access.get('-q', '')):
            server = access['-q'].partition('@')[2]
            note = f'Its queue is on the server {server}, but qstat answers for {facts["name"]}.'
            return QueueLimits([note])
        if is_reservation(name):
            return QueueLimits([f'Its queue {name} is that of a reservation, which is not read.'])
        if name not in facts['queues']:
            problem = f'PBS has no queue {name!r}.' if name else 'PBS has no default queue.'
            hint = suggestion(name, facts['queues']) or ' Name a queue with -q in access.'
            raise CommandError(problem + hint)
        if routes := self._destinations(name, seen):
            survey = widest([self.survey({**access, '-q': to}, (*seen, name)) for to in routes])
            survey.notes.insert(0, f"PBS's queue {name}, which routes to others.")
        else:
            survey = QueueLimits([f"PBS's queue {name}."])
            survey.bound_by_nodes(self._host_sizes(name, access))
        most = queues.setting(facts, name, 'resources_max')
        most = facts['queues'][name].get('resources_max', {}) if routes else most
        _bound_by_queue(survey, name, {k: placing.amount(facts, k, most[k]) for k in most})
        return survey

    def _host_sizes(self, queue: str, access: Given) -> Counter[NodeSize]:
        """Names such as model=a100 choose hosts; amounts don't."""
        chunk = queues.chunks_of(self.facts, queue, {SELECT: access.get(SELECT, '1')})[0]
        chunk, pool = self._scheduled_part(chunk)._replace(amounts={}), self._pool(queue)
        sizes: Counter[NodeSize] = Counter()
        for kind in placing.capacities(self.facts, chunk, pool):
            cpus, memory, gpus = kind.size
            if cpus:
                size = NodeSize(cpus, memory or None, gpus if 'ngpus' in self._scheduled else None)
                sizes[size] += placing.allowed(chunk, pool)[kind]
        return sizes


def _amounts(chunk: Chunk) -> Amounts:
    return Amounts(*(int(chunk.amounts.get(key, 0)) for key in ('ncpus', 'ngpus', 'mem')))


def _on_the_largest(count: int, offered: Sequence[tuple[int, int]]) -> int:
    """`offered` has an amount, and the number of hosts that have it."""
    total = 0
    for each, available in sorted(offered, reverse=True):
        total, count = total + each * min(count, available), max(0, count - available)
    return total


def _bound_by_queue(survey: QueueLimits, name: str, most: Mapping[str, float | None]) -> None:
    survey.bound('time', most.get('walltime'), f'resources_max.walltime of {name}')
    survey.bound('nodes', most.get('nodect'), f'resources_max.nodect of {name}')
    summed = [key for key in _PER_CHUNK if key in most]
    for key in summed:
        reason = f'resources_max.{key} of {name}, for all chunks together'
        survey.bound(_PER_CHUNK[key], most[key], reason)
    if summed:
        survey.notes.append(
            f'Its maxima of {", ".join(summed)} are sums over all chunks. A limit per chunk '
            'cannot say that, so PBS may still refuse a job of several chunks.'
        )
