"""Sums over jobs: for the run and its parts, for each node, and for each pool."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ...model.as_json import Json
from ...record.advice import has_max, reserved


def sums(record: Json) -> list[Json]:
    """The whole run first, then each partition and environment."""
    submitted = [job for job in record['jobs'] if job['times']['submitted']]
    places = defaultdict(list)
    for job in submitted:
        places[f'{job["partition"]}+{job["environ"]}'].append(job)
    return [_sum(None, submitted), *(_sum(name, places[name]) for name in sorted(places))]


def _sum(name: str | None, jobs: list[Json]) -> Json:
    soft = hard = 0.0
    for job in jobs:
        memory, request = job['memory'], job['request']
        nodes = (
            sum(len(part['nodes']) for part in job['parts'])
            or request['nodes'] * request['at_once']
        )
        soft += nodes * (reserved(memory) or 0)
        hard += nodes * (memory['hard'] or reserved(memory) or 0)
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
    spans: Iterable[tuple[float, float, tuple[float, ...]]],
) -> Iterator[tuple[float, list[float]]]:
    """The sums of the amounts of (start, end, amounts), after each moment at which they change."""
    changes: dict[float, list[tuple[float, ...]]] = defaultdict(list)
    for start, end, amounts in spans:
        changes[start].append(amounts)
        # A scheduler counts whole seconds, so a short job may end as it starts.
        changes[max(end, start + 0.001)].append(tuple(-amount for amount in amounts))
    level: list[list[float]] = []
    for when in sorted(changes):
        level = [[sum(column) for column in zip(*level, *changes[when], strict=True)]]
        yield when, level[0]


def nodes(record: Json) -> list[Json]:
    """Each node at the moment when its jobs' hard limits add up highest, fullest first."""
    spans, partitions = defaultdict(list), defaultdict(set)
    for job in record['jobs']:
        soft = reserved(job['memory']) or 0
        amounts = (job['memory']['hard'] or soft, soft, 1)
        for part in job['parts']:
            for name, count in Counter(part['nodes']).items():
                key = job['scheduler'], name
                start = part['started'] or job['times']['submitted'] or 0
                held = (amounts[0] * count, amounts[1] * count, 1)
                spans[key].append((start, part['ended'] or record['run']['updated'], held))
                partitions[key].add(job['partition'])
    sizes = {(node['scheduler'], node['name']): node['memory'] for node in record['nodes']}
    rows = []
    for key, own in spans.items():
        hard, soft, jobs = max(level for _, level in _levels(own))
        memory = sizes.get(key)
        rows.append(
            {
                'name': key[1],
                'partitions': sorted(partitions[key]),
                'jobs': jobs,
                'soft': soft,
                'hard': hard,
                'memory': memory,
                'oversubscribed': hard > memory if memory else None,
            }
        )
    return sorted(
        rows, key=lambda row: (-(row['hard'] / row['memory'] if row['memory'] else 0), row['name'])
    )


def pools(record: Json) -> list[Json]:
    """For each pool and bounded resource, what was in flight over time."""
    members = defaultdict(list)
    for job in record['jobs']:
        if job['quota'] and job['times']['submitted']:
            members[job['quota']['pool']].append(job)
    start, end = record['run']['started'], record['run']['updated']
    rows = []
    for pool in record['pools']:
        jobs = members[pool['name']]
        for resource, most in (pool['max'] or {'jobs': None}).items() if jobs else ():
            spans = (
                (
                    job['times']['submitted'],
                    job['times']['released'] or end,
                    (job['quota']['charge'].get(resource, 1),),
                )
                for job in jobs
            )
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
                        'resource': resource,
                        'deserved': deserved,
                        'max': most,
                        'peak': peak,
                        'use': use,
                    }
                )
    return rows
