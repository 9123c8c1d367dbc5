"""Bring a stored record to the one form that the rest of the package reads.

Version 1 of the record has no `own_request`. Its first form has no `resizing` either. Each lacks
several other fields too, and version 2 has no `cautions`. No other module knows that.
"""

import math
from collections.abc import Iterator
from copy import copy
from functools import cache
from itertools import pairwise
from typing import cast

from ..model.advice import Excuse
from ..model.as_json import ALL, Json, Number, from_number, number
from ..model.job import LOCAL
from ..model.resources import CPUS, GPUS, HARD_MEMORY, MEMORY, NODES, TIME, Resource
from ..model.shapes import later_fields
from . import verdicts
from .ranges import ALL_OF_A_NODE, NO_REQUEST, AllowedRange
from .record import (
    FAILURES,
    Caution,
    NotPassedJson,
    RangeJson,
    Record,
    RecordedJob,
    RunJson,
    StoredJob,
    StoredRecord,
    place_of,
    system_of,
)
from .verdicts import ENOUGH_SAMPLES, NO_FIGURE, gap_in_sampling
from .what_if import RESIZED

_SLOWEST_POLL = 120  # PBS polls a job every so many seconds by default.
# Version 1 tells this only in words. They are in the files, however we may word it today.
_WHOLE_NODE_IN_V1 = "it asks for all of a node's memory"


@cache
def _defaults(kind: type) -> Json:
    return {name: x.default for name, x in later_fields(kind).items() if x.default is not ...}


def _complete(stored: Json, kind: type) -> None:
    stored |= {name: copy(value) for name, value in _defaults(kind).items() if name not in stored}


def upgrade(stored: Json) -> Record:
    """Complete a record in place."""
    has_endings = 'not_passed' in stored
    _complete(stored, StoredRecord)
    _complete(stored['run'], RunJson)
    jobs = [upgrade_job(job, stored['run']['sample_every']) for job in stored['jobs']]
    if not has_endings:
        stored['not_passed'] = list(_endings_of(jobs))
    for ending in stored['not_passed']:
        _complete(ending, NotPassedJson)
    systems = (system_of(case['partition']) for case in (*jobs, *stored['not_passed']))
    stored['run'].setdefault('system', next(systems, ''))
    if without_attempt := [x for x in stored['not_passed'] if 'attempt' not in x]:
        _add_attempts(without_attempt, jobs)
    return cast(Record, stored)


def _endings_of(jobs: list[RecordedJob]) -> Iterator[Json]:
    """Each job has its test's result, but not the stage in which that has ended."""
    for (test, partition, environ), job in {place_of(job): job for job in jobs}.items():
        if (result := job['outcome']['result']) in (*FAILURES, 'skip'):
            stage = 'compile' if job['phase'] == 'build' else ''
            case = {'test': test, 'partition': partition, 'environ': environ}
            yield {**case, 'result': result, 'stage': stage, 'code': None, 'reason': ''}


def _add_attempts(endings: list[NotPassedJson], jobs: list[RecordedJob]) -> None:
    """A case's last job has decided its result, with one exception.

    If the case has failed though that job has not, then that was a second attempt which does not
    count, and the job that was killed is the cause.
    """
    last = {place_of(job): job for job in jobs}
    killed = {place_of(job): job for job in jobs if job['outcome']['died']}
    for ending in endings:
        job = last.get(place_of(ending))
        has_failed = ending['result'] in FAILURES and ending['stage'] != 'cleanup'
        if job and has_failed and job['outcome']['result'] not in FAILURES:
            job = killed.get(place_of(ending), job)
        ending['attempt'] = job['attempt'] if job else 1


def upgrade_job(stored: Json, interval: float) -> RecordedJob:
    """`interval` is its run's sample_every."""
    is_first_form, job = 'resizing' not in stored, cast(RecordedJob, stored)
    _complete(stored, StoredJob)
    if is_first_form:
        _add_figures(job, interval)
        job['is_well_sampled'] = len(job['samples']) >= ENOUGH_SAMPLES or job['peak_is_accounted']
        job['assumed_resizing'] = {name: _unchecked_range(job, name) for name in RESIZED}
    else:
        unended = 'its job did not run, or was not seen to end'
        job['is_well_sampled'] = not job['peak_doubts']['too_low']
        job['assumed_resizing'] = {name: _no_range(name, unended) for name in RESIZED}
    if 'own_request' not in stored:
        _add_fields_of_version_2(job)
    if 'killed_by' not in job['outcome']:
        job['outcome']['killed_by'] = _likely_killer(job)
    is_off = 'memory_oversubscription was off.' if job['memory']['max_ignored'] else None
    stored.setdefault('max_ignored_because', is_off)
    if 'cautions' not in stored:
        _add_fields_of_version_3(job)
    return job


def _add_fields_of_version_3(job: RecordedJob) -> None:
    has_started = job['parts'] or job['elapsed'] is not None
    excuse = Excuse.NOT_STARTED if job['id'] else Excuse.NOT_SUBMITTED
    job['outcome']['excuse'], job['cautions'] = None if has_started else excuse.value, []
    if ranges := job['resizing']:
        for resource in RESIZED:
            ranges[resource]['with_max'] = False
    if job['scheduler'] in ('pbs', 'torque'):  # Such a job had no exact readings yet.
        job['cautions'].append(Caution.UNCOUNTED.value)
    if granted := job['allocation'] and job['allocation']['granted']:
        granted.update({'seconds': None, 'is_exclusive': None, 'partition': None, 'qos': None})
        lines = (x['line'] for x in job['directives'] if x['name'] == '-l place')
        if any('excl' in line for line in lines):  # These were the largest node's, and not PBS's.
            granted.update({'cpus': None, 'gpus': None})


def _add_fields_of_version_2(job: RecordedJob) -> None:
    job.update({'peak_is_kernels': False, 'peak_at_least': None, 'too_tight': None})
    job.update({'is_exempt': False, 'own_request': _own_request(job)})
    doubts = job['peak_doubts']
    if 'jobacct_gather/cgroup' in (doubts['too_high'] or ''):
        doubts['too_low'] = "its record lacks the kernel's high-water mark"
        job['is_well_sampled'], job['peak_at_least'] = False, 0


def _own_request(job: RecordedJob) -> dict[str, Number] | None:
    """Without `resizing`, only a first attempt with no advice shows the test's own request."""
    request, ranges = job['request'], job['resizing']
    if not ranges and (job['attempt'] > 1 or job['advised']):
        return None
    own = {
        str(x): from_number(ranges[x]['own']) if ranges else verdicts.amount_had(job, x)
        for x in RESIZED
    }
    cpus, times = from_number(request['cpus_per_node']), ranges[MEMORY]['times'] if ranges else 1
    if job['memory']['size'] == ALL or (ranges and ranges[MEMORY]['obstacle'] == _WHOLE_NODE_IN_V1):
        own[MEMORY] = math.inf
    elif (memory := own[MEMORY]) and cpus and times > 1:  # It may have got more CPUs on a node.
        own[MEMORY] = memory / times * cpus
    own |= {NODES: request['nodes'], CPUS: cpus, GPUS: from_number(request['gpus_per_node'])}
    return {str(key): number(amount) for key, amount in own.items() if amount}


def _add_figures(job: RecordedJob, interval: float) -> None:
    """Work out the later fields, as far as the others tell them."""
    times, peak = job['times'], job['peak']
    submitted, started, ended = times['submitted'], times['started'], times['ended']
    elapsed = max(0, ended - started) if started and ended else None
    # If the scheduler gave no account of the job, its start was that of its first sample.
    is_exact = job['scheduler'] == LOCAL or (started and started == int(started))
    at_most = max(0, ended - submitted) if submitted and ended and not is_exact else elapsed
    nodes = max((len(part['nodes']) for part in job['parts']), default=1)
    job.update(
        {
            'held_because': None,
            'peak_at_most': peak and peak * max(nodes, job['request']['nodes']),
            'peak_doubts': {
                'too_high': 'its record does not tell how it was measured' if peak else None,
                'too_low': _why_too_low(job, elapsed, interval) if peak else NO_FIGURE,
            },
            'elapsed': elapsed and round(elapsed, 1),
            'elapsed_at_most': at_most and round(at_most, 1),
            'cpu_seconds': None,
            'cpu_is_accounted': False,
            'queue': {
                'seconds': round(max(0, started - submitted), 1) if started and submitted else None,
                'reasons': [],
            },
            'advised': {},
            'resizing': None,
        }
    )


def _why_too_low(job: RecordedJob, elapsed: float | None, interval: float) -> str | None:
    if elapsed is None:
        return 'the job had not ended'
    if len(job['samples']) < ENOUGH_SAMPLES:
        return 'the job had too few samples'
    if job['scheduler'] not in ('slurm', 'local'):
        unknown = gap_in_sampling(_SLOWEST_POLL, elapsed, interval)
        if unknown or elapsed < _SLOWEST_POLL:
            return 'its record does not tell how often the scheduler polled'
    started, ended = job['times']['started'] or 0, job['times']['ended'] or 0
    moments = started, *(when for when, _ in job['samples']), ended
    return gap_in_sampling(max(b - a for a, b in pairwise(moments)), elapsed, interval)


def _no_range(resource: Resource, why: str) -> RangeJson:
    """Most jobs have no max, so there is nothing to say about one that cannot be resized."""
    return AllowedRange(None, obstacle='' if resource is HARD_MEMORY else why).as_json()


def _unchecked_range(job: RecordedJob, resource: Resource) -> RangeJson:
    own = verdicts.amount_had(job, resource)
    if not own and resource is not TIME:
        return _no_range(resource, ALL_OF_A_NODE if job['memory']['size'] else NO_REQUEST)
    if resource is MEMORY and job['request']['nodes'] > 1 and job['scheduler'] != 'slurm':
        why = 'its record has no resizing field, and so does not tell how to resize it'
        return _no_range(resource, why)
    return AllowedRange(own, RESIZED[resource]).as_json()


def _likely_killer(job: RecordedJob) -> str | None:
    """The watchdog stops a job only above its hard limit. Below that, the scheduler came first."""
    memory, died = job['memory'], job['outcome']['died']
    if died != 'out-of-memory' or memory['enforced_by'] != 'watchdog':
        return died and 'scheduler'
    is_within = verdicts.reserved(memory) and (job['peak'] or 0) <= (memory['hard'] or 0)
    return 'scheduler' if is_within and job['scheduler'] != LOCAL else 'watchdog'
