"""Compare what we foresee for random requests with what a real scheduler does with them."""

import os
import random
from collections import Counter
from typing import NamedTuple

from reframe_envres.clock import Clock
from reframe_envres.model import grant
from reframe_envres.model.grant import Change
from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.commands import Commands
from reframe_envres.schedulers.live import LiveClusters
from reframe_envres.schedulers.status import JobRef

from .inprocess import script

REQUESTS = int(os.environ.get('REQUESTS', '300'))
FIRST_SEED = int(os.environ.get('REQUESTS_FROM', '0'))
POLICY = {'rules': [{'cluster': 'live'}], 'diagnostics': {'cannot-run': 'warning'}}


class Liveness(NamedTuple):
    kind: str  # This is 'refused', 'pends' or 'ran'.
    why: str = ''
    held: dict | None = None
    id: str = ''


def each(start, words):
    return [start + word for word in words.split()]


def live(kind, scheduler):
    clusters, commands = LiveClusters(Clock()), Commands({**os.environ, **scheduler.environment})
    assert clusters.of(scheduler_named(kind).clusters).read(commands).gaps == ()
    return clusters


def false_differences(kind, scheduler, clusters, outcomes, fates):
    """The cluster has no filter, so no job may seem to have got less, or to have been moved."""
    commands, own = Commands({**os.environ, **scheduler.environment}), scheduler_named(kind)
    ran = {fate.id: x for fate, x in zip(fates, outcomes, strict=True) if fate.id}
    grants = own.control(commands).grants(list(map(JobRef, ran))) if ran else {}
    for job_id, outcome in ran.items():
        granted, resolution = grants[job_id], outcome.resolution
        cluster = clusters.of(own.clusters).read(commands)
        found = grant.differences(resolution.allocation, granted)
        found += grant.moves(cluster.destinations(resolution.directives, resolution.job), granted)
        yield from (f'{outcome.lines} {x}' for x in found if x.change is not Change.MORE)


def compare(kind, scheduler, request, fates_of):
    """`request` makes the keywords of a job from a `Random`; `fates_of` submits headers."""
    clusters, outcomes, seed = live(kind, scheduler), {}, FIRST_SEED
    while len(outcomes) < REQUESTS:
        given = request(random.Random(seed))
        outcome = script(scheduler=kind, policy=POLICY, clusters=clusters, **given)
        if not outcome.error and 'contradictory-shape' not in outcome.codes:
            outcomes[seed] = outcome
        seed += 1
    fates = fates_of([outcome.header for outcome in outcomes.values()])

    tally, missed = Counter(), []
    wrong = list(false_differences(kind, scheduler, clusters, outcomes.values(), fates))
    for (seed, outcome), fate in zip(outcomes.items(), fates, strict=True):
        forecast, allocation = outcome.resolution.forecast, outcome.resolution.allocation
        said = f'{seed}: {" ".join(outcome.lines)}'
        tally[fate.kind] += 1
        if fate.kind != 'ran':
            if not forecast.proof:
                missed.append(f'{said} {fate.kind}: {fate.why}')
            continue
        if forecast.proof:
            wrong.append(f'{said} ran with {fate.held}, but {forecast.proof}')
            continue
        least, most = allocation.least._asdict(), allocation.most._asdict()
        outside = {
            name: (least[name], amount, most[name])
            for name, amount in fate.held.items()
            if not least[name] <= amount <= most[name]
        }
        if outside:
            wrong.append(f'{said} is out of its bounds: {outside}')
        tally['charged exactly'] += all(most[name] == n for name, n in fate.held.items())

    never = tally['refused'] + tally['pends']
    print(f'{dict(tally)}; foreseen: {never - len(missed)} of {never}', *missed, *wrong, sep='\n')
    assert wrong == []
    assert len(missed) <= 0.03 * never
    assert tally['ran'] >= REQUESTS / 5
    return tally


def assert_typical(tally):
    """Where nodes differ, more jobs have a range; where limits are enforced, fewer pend."""
    assert tally['pends'] >= (tally['refused'] + tally['pends']) / 5
    assert tally['charged exactly'] >= 0.7 * tally['ran']
