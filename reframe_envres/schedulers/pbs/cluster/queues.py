"""Work out what a queue makes of a request, and what it refuses."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ....model.forecast import Violation, none_such
from ....model.resources import Limit, Resource
from ....model.units import describe_duration
from .. import chunks as syntax
from .. import table, values
from ..table import PLACE, SELECT
from . import fitting
from .facts import CurrentState, Facts, Resources
from .fitting import FilledChunk

Given = Mapping[str, str]

_TIMES = {'walltime': ('walltime', 'min_walltime', 'max_walltime')}


def local_name(facts: Facts, queue: str) -> str:
    """Give the queue of `name@server`, or the default one.

    It is empty for one on another server.
    """
    name, _, server = queue.partition('@')
    host = server.replace(':', '.').partition('.')[0]
    return (name or facts['default_queue']) if host in ('', facts['name'].partition('.')[0]) else ''


class Route(NamedTuple):
    """A queue, and the queues to which it may pass a job on."""

    typed: str  # This is the queue as it was named, perhaps with its server.
    name: str  # This is empty for a queue on another server.
    onward: tuple['Route', ...] = ()

    def paths(self) -> Iterator[tuple[str, ...]]:
        """Give each series of queues through which a job may pass, up to the one that runs it."""
        if not self.onward:
            yield (self.name,)
        for route in self.onward:
            yield from ((self.name, *path) for path in route.paths())


def route_from(facts: Facts, state: CurrentState, queue: str, seen: tuple[str, ...] = ()) -> Route:
    """Follow the routing queues. A job never comes back to one of those that it has `seen`."""
    name, known = local_name(facts, queue), facts['queues']
    routes = {to: local_name(facts, to) for to in known.get(name, {}).get('routes', ())}
    unseen = known.keys() - {*seen, name}
    usable = [to for to, there in routes.items() if not there or there in unseen]
    enabled = [to for to in usable if routes[to] not in state.disabled] or usable
    return Route(queue, name, tuple(route_from(facts, state, to, (*seen, name)) for to in enabled))


def setting(facts: Facts, queue: str, name: str) -> Resources:
    """Give the queue's setting. If it has none and keeps the job, give the server's."""
    server, own = (part.get(name, {}) for part in (facts['server'], facts['queues'][queue]))
    assert isinstance(server, dict) and isinstance(own, dict)
    return {**own} if 'routes' in facts['queues'][queue] else {**server, **own}


def amounts(facts: Facts, queue: str, name: str) -> dict[str, float]:
    """Give the numbers in one of a queue's settings, such as resources_max."""
    found = {
        key: fitting.amount(facts, key, text) for key, text in setting(facts, queue, name).items()
    }
    return {key: number for key, number in found.items() if number is not None}


def maxima(facts: Facts, queue: str) -> dict[Resource, Limit]:
    """Give the queue's limits on a job. They hold for the sums over all of its chunks."""
    most = amounts(facts, queue, 'resources_max')
    return {
        resource: Limit(resource, int(most[key]), f'resources_max.{key}')
        for key, resource in fitting.RESOURCE_OF.items()
        if key in most
    }


def placement(facts: Facts, queue: str, given: Given) -> dict[str, str]:
    """Give the parts of a job's `place` by what each is about, such as its arrangement."""
    default = setting(facts, queue, 'resources_default').get('place', '')
    return {values.place_facet(part): part for part in given.get(PLACE, default).lower().split(':')}


def job_wide(given: Given) -> Resources:
    return {name[3:]: text for name, text in given.items() if name.startswith('-l ')}


def in_chunk(facts: Facts, key: str) -> bool:
    own = (facts['resources'] or {}).get(key)
    return own['in_chunk'] if own else key in table.CHUNK_RESOURCES


def chunks_of(facts: Facts, queue: str, given: Given) -> list[FilledChunk]:
    """With no `select`, PBS makes one chunk, in which a maximum is a default too."""
    defaults = setting(facts, queue, 'default_chunk')
    if SELECT not in given:
        wide = setting(facts, queue, 'resources_max') | setting(facts, queue, 'resources_default')
        own = {key: text for key, text in (wide | job_wide(given)).items() if in_chunk(facts, key)}
        return [FilledChunk.of(facts, 1, defaults | own)]
    copies = int(fitting.amount(facts, 'nchunk', defaults.pop('nchunk', '')) or 1)
    return [
        FilledChunk.of(
            facts,
            chunk.copies if chunk.count else copies,
            defaults | {key: text or '' for key, text in chunk.keys.items()},
        )
        for chunk in syntax.parse(given[SELECT], torque=False)
        if chunk.copies
    ]


def with_defaults(facts: Facts, queue: str, given: Given) -> Given:
    """Give the request as it stands once this queue has filled in its defaults."""
    wide, for_chunks = (setting(facts, queue, x) for x in ('resources_default', 'default_chunk'))
    for_chunks.pop('nchunk', None)
    own = {
        f'-l {key}': x for key, x in wide.items() if not (SELECT in given and in_chunk(facts, key))
    }
    filled = {**own, **given}
    if for_chunks and SELECT in given:
        chunks = syntax.parse(given[SELECT], torque=False)
        filled[SELECT] = syntax.spell(
            [syntax.Chunk(x.count, {**for_chunks, **x.keys}) for x in chunks]
        )
    elif for_chunks:
        filled = {f'-l {key}': text for key, text in for_chunks.items()} | filled
    return filled


def misplaced(facts: Facts, given: Given) -> Iterator[Violation]:
    """Find the site's own resources that are unknown or in the wrong place.

    Only the server knows them.
    """
    known = facts['resources']
    if known is None:
        return
    statement = syntax.parse(given[SELECT], torque=False) if SELECT in given else []
    uses = [(key, SELECT) for chunk in statement for key in chunk.keys]
    for key, option in [*uses, *((key, f'-l {key}') for key in job_wide(given))]:
        is_inside = option == SELECT and key != 'select'
        # Outside a chunk, PBS takes a name in any letter case.
        name = key if is_inside else {name.lower(): name for name in known}.get(key.lower(), key)
        if name not in known:
            if name.lower() not in table.BUILT_IN:
                limit = none_such('PBS', name, known)
                yield Violation(key, f'the resource {key!r}', (option,), limit)
        elif statement and known[name]['in_chunk'] != is_inside:
            fix = f'put -l before {name}' if is_inside else f'leave out the -l before {name}'
            where = 'for the whole job' if is_inside else 'only in a chunk'
            yield Violation(key, f'the resource {key!r}', (option,), f'PBS takes it {where}: {fix}')


def broken_limits(facts: Facts, queue: str, given: Given) -> Iterator[Violation]:
    """Find the limits that the job breaks. They hold for the sums over its chunks."""
    chunks = chunks_of(facts, queue, given)
    asked = totals(facts, given, chunks)
    place = f"PBS's queue {queue!r}"
    for name in ('resources_max', 'resources_min', 'resources_available'):
        is_minimum = name == 'resources_min'
        for key, bound in amounts(facts, queue, name).items():
            for own in _TIMES.get(key, (key,)):
                if own not in asked:
                    continue
                if asked[own] < bound if is_minimum else asked[own] > bound:
                    verb = 'requires at least' if is_minimum else 'allows'
                    yield Violation(
                        fitting.SUBJECTS.get(key, key),
                        describe(facts, key, asked[own]),
                        (f'-l {own}',) if f'-l {own}' in given else (SELECT,),
                        f'{place} {verb} {describe(facts, key, bound)} ({name}.{key})',
                        is_minimum=is_minimum,
                        # We can't read whether the scheduler counts a site's own resource.
                        is_proven=name != 'resources_available',
                    )


def totals(facts: Facts, given: Given, chunks: Sequence[FilledChunk]) -> dict[str, float]:
    summed = fitting.packed(facts, chunks).amounts
    stated = {key: fitting.amount(facts, key, text) for key, text in job_wide(given).items()}
    return {
        **{key: total for key, total in summed.items() if fitting.is_consumed(facts, key)},
        'nodect': sum(chunk.copies for chunk in chunks),
        **{key: number for key, number in stated.items() if number is not None and key != 'select'},
    }


def describe(facts: Facts, key: str, number: float) -> str:
    if key in table.DURATIONS:
        return describe_duration(number)
    if key == 'nodect':
        return f'{number:.0f} chunk(s)'
    return fitting.describe(facts, key, number) + (' in all' if in_chunk(facts, key) else '')
