"""Simulate mixed jobs under a quota: how long they take, and what admission costs."""

import heapq
import random
import time
from collections import deque

from measuring import report

from reframe_envres.model.allocation import Charge
from reframe_envres.model.resources import Amounts
from reframe_envres.policy.loading import load_policy
from reframe_envres.quota.admission import Admission, Claim, SlotLimit

GIB = 1024**3
CAPACITY = {'gpus': 64, 'cpus': 2048, 'memory': '8Ti'}
POLICIES = {
    'one pool': {'pools': [{'deserved': CAPACITY}]},
    'three pools': {'capacity': CAPACITY, 'pools': [{'weight': weight} for weight in (2, 1, 1)]},
}
# Mostly small tests, some of a whole node, and a few of four nodes: (GPUs, CPUs, GiB), weight.
SHAPES = {
    (0, 1, 2): 20,
    (0, 32, 64): 10,
    (1, 8, 32): 35,
    (2, 16, 64): 15,
    (4, 32, 256): 15,
    (8, 64, 512): 4,
    (16, 128, 1024): 1,
}


def workload(count, seed=1):
    """Give each job's amounts, its seconds, and a number that picks its pool."""
    chance = random.Random(seed)
    shapes = chance.choices(list(SHAPES), list(SHAPES.values()), k=count)
    return [
        (Amounts(cpus, gpus, gib * GIB, 1, 1), 60 * chance.lognormvariate(0, 0.8), chance.random())
        for gpus, cpus, gib in shapes
    ]


def under_quota(jobs, quotas, gates=()):
    """Give the makespan, and the CPU time of admission."""
    admission, pools = Admission(quotas), quotas.shares[:-1]
    seconds = {
        Claim(Charge(pools[int(pick * len(pools))], amounts), gates): length
        for amounts, length, pick in jobs
    }
    now, running, started = 0, [], time.process_time()

    def start(claims):
        for claim in claims:
            heapq.heappush(running, (now + seconds[claim], claim.arrival, claim))

    for claim in seconds:
        start(admission.request(claim))
    while running:
        now, _, claim = heapq.heappop(running)
        start(admission.release(claim))
    assert all(claim.admitted for claim in seconds)
    return now, time.process_time() - started


def under_max_jobs(jobs, max_jobs, cap):
    """Give the makespan in ReFrame's own order, or None if that exceeds the quota on the way."""
    now, running, used, waiting = 0, [], Amounts(), deque(jobs)
    while waiting or running:
        if waiting and len(running) < max_jobs:
            amounts, length, _ = waiting.popleft()
            used = used.plus(amounts)
            if any(amount > most for amount, most in zip(used, cap, strict=True)):
                return None
            heapq.heappush(running, (now + length, amounts))
        else:
            now, amounts = heapq.heappop(running)
            used = used.plus(amounts.times(-1))
    return now


def lower_bound(jobs, cap):
    """Give the total work over the capacity, on the scarcest resource."""
    return max(
        sum(amounts[index] * length for amounts, length, _ in jobs) / most
        for index, most in enumerate(cap)
    )


def main():
    jobs = workload(10_000)
    tight = load_policy({'quotas': {'pools': [{'deserved': {'gpus': 16}}]}}).quotas
    report(
        'quota, one pool as small as the largest job: makespan over the lower bound',
        under_quota(jobs, tight)[0] / lower_bound(jobs, tight.shares[0].cap),
        at_most=1.10,
    )
    for name, entry in POLICIES.items():
        quotas = load_policy({'quotas': entry}).quotas
        cap = quotas.shares[0].cap
        bound = lower_bound(jobs, cap)
        makespan, cost = min(under_quota(jobs, quotas) for _ in range(3))
        tenth = min(under_quota(jobs[:1000], quotas)[1] for _ in range(3))
        report(
            f'quota, {name}: makespan of 10,000 jobs over the lower bound',
            makespan / bound,
            at_most=1.10,
        )
        report(f'quota, {name}: admission time of 10,000 jobs over 1,000', cost / tenth, at_most=12)
    report(
        "quota, three pools, max_jobs at ReFrame's default of 8: makespan over the lower bound",
        under_quota(jobs, quotas, (SlotLimit('max_jobs', 8),))[0] / bound,
    )
    safe = {count: under_max_jobs(jobs, count, cap) for count in range(1, 65)}
    largest = max(count for count, makespan in safe.items() if makespan)
    report(
        f'max_jobs={largest}, the largest within the quota: makespan over the lower bound',
        safe[largest] / bound,
    )


if __name__ == '__main__':
    main()
