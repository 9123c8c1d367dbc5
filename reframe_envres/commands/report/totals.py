"""Add jobs up: for a night and its parts, for each node, and for each pool."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from ...history.record import Record, RecordedJob, node_memory, system_of
from ...history.verdicts import hard_limit, has_max, reserved
from ...model.as_json import Json

When = TypeVar('When', float, tuple[float, int])


def sums(jobs: list[RecordedJob]) -> list[Json]:
    """Give the sums of all, and then those of each partition and environment."""
    submitted = [job for job in jobs if job['times']['submitted']]
    places = defaultdict(list)
    for job in submitted:
        places[f'{job["partition"]}+{job["environ"]}'].append(job)
    return [_sum(None, submitted), *(_sum(name, places[name]) for name in sorted(places))]


def _sum(name: str | None, jobs: list[RecordedJob]) -> Json:
    soft = hard = 0.0
    for job in jobs:
        memory, request = job['memory'], job['request']
        nodes = (
            sum(len(part['nodes']) for part in job['parts'])
            or request['nodes'] * request['at_once']
        )
        soft += nodes * (reserved(memory) or 0)
        hard += nodes * (hard_limit(job) or reserved(memory) or 0)
    return {
        'name': name,
        'jobs': len(jobs),
        'reserved': soft,
        'hard': hard if any(has_max(job['memory']) for job in jobs) else None,
        'max_ignored': sum(job['memory']['max_ignored'] for job in jobs),
        'without_amount': sum(not reserved(job['memory']) for job in jobs),
        'not_measured': sum(not job['peak'] for job in jobs),
    }


def _levels(
    spans: Iterable[tuple[When, When, tuple[float, ...]]],
) -> Iterator[tuple[When, list[float]]]:
    """Add up the amounts of (start, end, amounts), after each moment at which the sum changes."""
    changes: dict[When, list[tuple[float, ...]]] = defaultdict(list)
    for start, end, amounts in spans:
        changes[start].append(amounts)
        changes[end].append(tuple(-amount for amount in amounts))
    level: list[list[float]] = []
    for when in sorted(changes):
        level = [[sum(column) for column in zip(*level, *changes[when], strict=True)]]
        yield when, level[0]


class Stay(NamedTuple):
    """This is one job's time on one node."""

    start: float
    end: float
    hard: float
    soft: float
    job: RecordedJob


class BusiestMoment(NamedTuple):
    fields: Json  # The JSON has them in this form.
    stays: list[Stay]  # The node had these at its busiest moment. The largest comes first.


def _jobs(records: Sequence[Record]) -> Iterator[tuple[RecordedJob, float]]:
    """A job that was not seen to end counts until its record was last written."""
    return ((job, record['run']['updated']) for record in records for job in record['jobs'])


def nodes(records: Sequence[Record]) -> list[BusiestMoment]:
    """Give each node at the moment when its jobs' hard limits add up highest.

    The fullest is first.
    """
    stays = defaultdict(list)
    for job, last_written in _jobs(records):
        soft = reserved(job['memory']) or 0
        hard = hard_limit(job) or soft
        for part in job['parts']:
            start = part['started'] or job['times']['submitted'] or 0
            end = max(part['ended'] or last_written, start)
            for name, count in Counter(part['nodes']).items():
                stays[system_of(job['partition']), name].append(
                    Stay(start, end, hard * count, soft * count, job)
                )
    sizes = node_memory(records)
    found = [_node(*key, sizes.get(key), own) for key, own in stays.items()]

    def fullness(node: BusiestMoment) -> tuple[float, str]:
        memory = node.fields['memory']
        return -(node.fields['hard'] / memory if memory else 0), node.fields['name']

    return sorted(found, key=fullness)


def _span(stay: Stay, index: int) -> tuple[tuple[float, int], tuple[float, int], int]:
    """A scheduler counts whole seconds, and within one we cannot show that two jobs have met.

    So the ends come first, then one after another the jobs that end as they start, then the starts.
    """
    if stay.start == stay.end:
        return (stay.start, 2 * index), (stay.end, 2 * index + 1), index
    return (stay.start, sys.maxsize), (stay.end, -1), index


def _node(system: str, name: str, memory: float | None, stays: list[Stay]) -> BusiestMoment:
    spans = {_span(stay, index): stay for index, stay in enumerate(stays)}
    levels = _levels((start, end, (x.hard, x.soft, 1)) for (start, end, _), x in spans.items())
    moment, (hard, soft, jobs) = max(levels, key=lambda level: level[1])
    there = [stay for (start, end, _), stay in spans.items() if start <= moment < end]
    when, there = moment[0], sorted(there, key=lambda stay: -stay.hard)
    fields = {
        'name': name,
        'system': system,
        'partitions': sorted({stay.job['partition'] for stay in stays}),
        'jobs': jobs,
        'soft': soft,
        'hard': hard,
        'memory': memory,
        'oversubscribed': hard > memory if memory else None,
        'busiest_at': when,
        'held_by': [
            {
                'test': stay.job['test'],
                'partition': stay.job['partition'],
                'environ': stay.job['environ'],
                'id': stay.job['id'],
                'soft': stay.soft,
                'hard': stay.hard,
            }
            for stay in there
        ],
    }
    return BusiestMoment(fields, there)


def pools(records: Sequence[Record]) -> list[Json]:
    """Return how much of each pool's resources was queued or running over time, on each system."""
    by_system = defaultdict(list)
    for record in records:
        by_system[record['run']['system']].append(record)
    return [row for system, own in by_system.items() for row in _pools(system, own)]


def _pools(system: str, records: Sequence[Record]) -> list[Json]:
    start, end = records[0]['run']['started'], max(x['run']['updated'] for x in records)
    members = defaultdict(list)
    for job, last_written in _jobs(records):
        quota, submitted = job['quota'], job['times']['submitted']
        if quota and submitted:
            released = job['times']['released'] or last_written
            members[quota['pool']].append(
                (submitted, max(released, submitted + 0.001), quota['charge'])
            )
    rows = []
    for pool in {pool['name']: pool for record in records for pool in record['pools']}.values():
        jobs = members[pool['name']]
        # For a pool without a maximum, the number of jobs is shown.
        for resource in (pool['max'] or ['jobs']) if jobs else ():
            spans = ((since, until, (charge.get(resource, 1),)) for since, until, charge in jobs)
            use = [
                (0, 0.0),
                *((round(when - start, 1), level[0]) for when, level in _levels(spans)),
            ]
            use.append((round(end - start, 1), 0))
            peak = max(amount for _, amount in use)
            deserved = pool['deserved'].get(resource)
            if peak:
                rows.append(
                    {
                        'pool': pool['name'],
                        'system': system,
                        'started': start,
                        'resource': resource,
                        'deserved': deserved,
                        'max': pool['max'].get(resource),
                        'peak': peak,
                        'use': use,
                        'borrowed': 0 if deserved is None else max(0, peak - deserved),
                        'borrowed_for': 0 if deserved is None else _time_above(deserved, use),
                    }
                )
    return rows


def _time_above(level: float, use: list[tuple[float, float]]) -> float:
    return round(
        sum(end - start for (start, amount), (end, _) in pairwise(use) if amount > level), 1
    )
