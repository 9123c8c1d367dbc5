"""Find what only several runs of a case can show: growth, a collapse, or advice that failed."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import chain, pairwise
from typing import NamedTuple

from ..model.advice import ADVISED_KEYS, Excuse
from ..model.as_json import from_number
from ..model.resources import MEMORY, TIME, Resource
from ..model.units import MIB
from .record import RecordedJob
from .verdicts import CLOSE, amount_had, has_passed, held


class _Noise(NamedTuple):
    """A resource's use varies by so much without a cause."""

    amount: float
    growth: float  # Use that has risen to so many times its start is growing.
    collapse: float  # Use that has fallen to this part of what it was has collapsed.
    start_up: float  # A shell, modules and an interpreter may take up to this much.


_NOISE = {MEMORY: _Noise(16 * MIB, 1.1, 0.7, 128 * MIB), TIME: _Noise(60, 1.3, 0.5, 120)}
_PART_OF_REQUEST = 0.05
FAILED = ('fail', 'xpass')
_STEP = 1.03  # In quick growth, each of the last three runs is so much above the one before.
_FEWEST_FOR_SLOW_GROWTH, _MOST_FOR_SLOW_GROWTH = 6, 15


def use_of(job: RecordedJob, resource: Resource) -> float:
    return (job['elapsed'] if resource is TIME else job['peak']) or 0


def advised(amounts: dict[str, float], resource: Resource) -> float:
    """Give the amount that advice had for this resource, or 0."""
    return max(amounts.get(key, 0) for key in ADVISED_KEYS[resource])


def is_growing(nights: Sequence[Sequence[RecordedJob]], resource: Resource) -> bool:
    """`nights` has the jobs of each record, the oldest first."""
    passed = ([use_of(job, resource) for job in jobs if has_passed(job)] for jobs in nights)
    uses = [max(night) for night in passed if any(night)]
    noise, last = _NOISE[resource], nights[-1][-1] if nights else None
    own = from_number((last['own_request'] or {}).get(resource)) if last else None
    # Use that would fill a small request is mere start-up beside a large one.
    least = min(_PART_OF_REQUEST * (own or 0), noise.start_up)

    def has_risen(start: float) -> bool:
        return uses[-1] >= max(noise.growth * start, start + noise.amount, least)

    is_rising = len(uses) >= 3 and all(b >= _STEP * a for a, b in pairwise(uses[-3:]))
    if is_rising and uses[-1] == max(uses) and has_risen(uses[-3]):
        return True
    # Slow growth shows where each third of the recent runs lies wholly above the one before.
    for count in range(_FEWEST_FOR_SLOW_GROWTH, min(len(uses), _MOST_FOR_SLOW_GROWTH) + 1, 3):
        recent, size = uses[-count:], count // 3
        thirds = [recent[start : start + size] for start in range(0, count, size)]
        if has_risen(min(thirds[0])) and all(min(b) > max(a) for a, b in pairwise(thirds)):
            return True
    return False


class Collapse(NamedTuple):
    resource: Resource
    own: float  # The case uses at least this much at its own request.
    advised: float  # It has used at most this much under advice.
    is_confirmed: bool  # Its use was as high again, once it had its own request back.


def find_collapse(jobs: Sequence[RecordedJob]) -> Collapse | None:
    """A test that sizes itself from its allocation does less work under advice.

    A first run that happened to be large looks the same, until a run at its own request is small.
    """
    passed = list(filter(has_passed, jobs))
    # A second attempt needs more than the other copies of its test, and more than it used to.
    own = [job for job in passed if not job['advised'] and not job['too_tight']]
    shortest = min((use_of(job, TIME) for job in own), default=0)
    for resource, noise in _NOISE.items():
        cut = [x for x in passed if advised(x['advised'], resource) and _part_kept(x, resource) < 1]
        baseline = [job for job in own if resource is TIME or job['is_well_sampled']]
        if resource is MEMORY:  # A job that has shrunk may also be too short for its samples.
            cut = [job for job in cut if job['is_well_sampled'] or 2 * use_of(job, TIME) < shortest]
        if not baseline or not cut:
            continue
        uses, after = (
            [use_of(job, resource) for job in baseline],
            max(use_of(job, resource) for job in cut),
        )
        before, kept = min(uses), min(_part_kept(job, resource) for job in cut)
        # After a small cut, the fall is small too. It still has to stand out from the noise.
        is_deep = after < before * max(noise.collapse, (1 + kept) / 2 if resource is MEMORY else 0)
        if is_deep and before - after > max(noise.amount, max(uses) - before):
            places = {id(job): index for index, job in enumerate(passed)}
            is_confirmed = places[id(baseline[-1])] > places[id(cut[0])]
            return Collapse(resource, before, after, is_confirmed)
    return None


def _part_kept(job: RecordedJob, resource: Resource) -> float:
    """Tell which part of its own request a job has had."""
    own = from_number((job['own_request'] or {}).get(resource))
    return min(1, (amount_had(job, resource) or 0) / own) if own else 0


def has_a_say(job: RecordedJob) -> bool:
    """Tell whether the test's result says anything about this job's request."""
    return not job['outcome']['excuse'] and job['outcome']['result'] not in (None, 'abort')


def lowered(job: RecordedJob) -> list[Resource]:
    """Give the resources of which advice has given the job less than it asks for."""
    return [x for x in ADVISED_KEYS if advised(job['advised'], x) and 0 < _part_kept(job, x) < 1]


class Blame(Enum):
    """How far advice that lowers a request is to blame for a test's failure."""

    NONE = auto()
    SUSPECTED = auto()  # The test has failed under it, and has not run at its own request since.
    CONFIRMED = auto()  # It has then passed at its own request, and no kill explains that.


class Failures(NamedTuple):
    too_little: dict[Resource, float]  # A job was killed at these values of an override.
    blame: Blame


def failures_of(nights: Iterable[Sequence[RecordedJob]], is_suspected: bool) -> Failures:
    """`is_suspected` stands for a failure whose record may be gone."""
    nights = list(nights)
    suspects = _suspects(nights)
    blame = Blame.SUSPECTED if is_suspected and not suspects else Blame.NONE
    too_little: dict[Resource, float] = {}
    failed = None
    for job in chain(*nights):
        if id(job) in suspects:
            blame, failed = Blame.SUSPECTED, job
        elif has_passed(job) and (lacked := _lacked(failed, job)):
            blame, failed = Blame.NONE, None
            too_little |= {x: max(amount, too_little.get(x, 0)) for x, amount in lacked.items()}
        elif lowered(job) or not has_a_say(job):
            continue
        elif job['outcome']['result'] in FAILED:
            blame, failed = Blame.NONE, None
        elif job['outcome']['result'] == 'pass' and (blame is Blame.SUSPECTED or job['too_tight']):
            return Failures(too_little, Blame.CONFIRMED)
    return Failures(too_little, blame)


def _suspects(nights: Sequence[Sequence[RecordedJob]]) -> set[int]:
    """Give the identities of the jobs whose failure a lowered request may have caused."""
    found, has_worked, refused_in = set(), [], set[int]()
    for night, jobs in enumerate(nights):
        for job in filter(lowered, jobs):
            result, excuse = job['outcome']['result'], job['outcome']['excuse']
            if has_passed(job):
                has_worked.append(job['advised'])
                refused_in.clear()
            if excuse == Excuse.NOT_SUBMITTED and result in FAILED:
                refused_in.add(night)
                # On one night the scheduler may be down. On two, a submit filter may want more.
                is_suspect = len(refused_in) > 1
            else:
                # A test that only ever skips itself under advice would be lost in silence.
                is_lost = result == 'skip' and job['advised'] not in has_worked
                is_suspect = not excuse and (result in FAILED or is_lost)
            if is_suspect:
                found.add(id(job))
    return found


def _lacked(failed: RecordedJob | None, passed: RecordedJob) -> dict[Resource, float]:
    """Give the advice that has got a job killed, if the job that passed after it confirms that."""
    confirmed = passed['too_tight']
    if confirmed:
        amounts, died = confirmed['advised'], confirmed['died']
    elif failed:
        amounts, died = failed['advised'], failed['outcome']['died']
    else:
        return {}
    return {
        resource: amount
        for resource in ADVISED_KEYS
        if died == f'out-of-{resource.counts_as}' and (amount := advised(amounts, resource))
        if confirmed or (resource not in lowered(passed) and _needs(passed, resource, amount))
    }


def _needs(job: RecordedJob, resource: Resource, value: float) -> bool:
    times = job['resizing'][resource]['times'] if job['resizing'] else 1
    return (use_of(job, TIME) if resource is TIME else held(job)) >= CLOSE * value * times
