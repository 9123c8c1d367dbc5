import math

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.effort import tries
from support.inprocess import script

from reframe_envres.model.allocation import Charge
from reframe_envres.model.resources import Amounts
from reframe_envres.policy.document import PolicyError
from reframe_envres.policy.loading import load_policy
from reframe_envres.quota.admission import Admission, Claim, SlotLimit

GIB = 1024**3
SHARED = {
    'capacity': {'gpus': 8, 'cpus': 16},
    'pools': [
        {'deserved': {'gpus': 2, 'jobs': 3}, 'max': {'gpus': 6}},
        {'weight': 2},
        {'weight': 1, 'max': {'cpus': 8}},
    ],
}
APART = {'pools': [{'deserved': {'gpus': 4}}, {'max': {'cpus': 4}}]}


def quotas_of(entry):
    return load_policy({'quotas': entry}).quotas


class Queue:
    def __init__(self, entry):
        self.quotas = quotas_of(entry)
        self.admission = Admission(self.quotas)
        self.running = []

    def add(self, pool, count=1, gates=(), **amounts):
        charge = Charge(self.quotas.shares[pool], Amounts(jobs=1, **amounts))
        claims = [Claim(charge, gates) for _ in range(count)]
        for claim in claims:
            self.running += self.admission.request(claim)
        return claims

    def end(self, claim=None):
        claim = claim or self.running[0]
        if claim.admitted:
            self.running.remove(claim)
        self.running += self.admission.release(claim)


@settings(max_examples=tries(50), stateful_step_count=60)
class AnyOrderOfEvents(RuleBasedStateMachine):
    GATES = (SlotLimit('slots', 3), SlotLimit('n1', 1), SlotLimit('n2', 1))

    @initialize(entry=st.sampled_from([SHARED, APART]))
    def start(self, entry):
        self.queue, self.claims = Queue(entry), []

    @rule(
        pool=st.integers(-1, 1),
        count=st.sampled_from([1, 1, 2, 40]),
        gates=st.lists(st.sampled_from(GATES), unique=True).map(tuple),
        gpus=st.integers(0, 8),
        cpus=st.integers(1, 16),
    )
    def arrive(self, pool, count, gates, gpus, cpus):
        cap = self.queue.quotas.shares[pool].cap
        self.claims += self.queue.add(
            pool, count, gates, gpus=min(gpus, cap.gpus), cpus=min(cpus, cap.cpus)
        )

    @precondition(lambda self: self.claims)
    @rule(index=st.integers(0), running=st.booleans())
    def end_or_withdraw(self, index, running):
        among = self.queue.running if running else self.claims
        claim = among[index % len(among)]
        self.claims.remove(claim)
        self.queue.end(claim)

    @invariant()
    def no_cap_is_exceeded(self):
        running, quotas = self.queue.running, self.queue.quotas
        for name, most in quotas.capacity.items():
            assert sum(getattr(claim.charge.amounts, name) for claim in running) <= most
        for share in quotas.shares:
            own = [claim.charge.amounts for claim in running if claim.charge.share is share]
            for index, most in enumerate(share.cap):
                assert sum(amounts[index] for amounts in own) <= most
        for gate in self.GATES:
            assert sum(gate in claim.slot_limits for claim in running) <= gate.room

    def teardown(self):
        if not hasattr(self, 'queue'):
            return
        while self.queue.running:
            self.queue.end()
        assert all(claim.admitted for claim in self.claims)
        admission = self.queue.admission
        assert not any(admission.in_use)
        assert not any(any(account.in_use) for account in admission.accounts.values())


TestAnyOrderOfEvents = AnyOrderOfEvents.TestCase


def test_shares_and_caps():
    first, second, third, no_pool = quotas_of(SHARED).shares
    assert (first.cap.gpus, first.cap.cpus, first.cap.jobs, first.cap.nodes) == (6, 16, 3, math.inf)
    assert (second.deserved['gpus'], third.deserved['gpus'], third.cap.cpus) == (4, 2, 8)
    assert no_pool.cap == Amounts(16, 8, math.inf, math.inf, math.inf)


def test_a_pool_borrows_idle_capacity_and_gives_way():
    queue = Queue({'capacity': {'gpus': 8}, 'pools': [{'weight': 1}, {'weight': 1}]})
    first = queue.add(0, 20, gpus=1)
    assert queue.running == first[:8]
    second = queue.add(1, 20, gpus=2)
    for claim in first[:4]:
        queue.end(claim)
    assert queue.running == first[4:8] + second[:2]


@pytest.mark.parametrize('small_pool', [0, 1])
def test_a_large_job_is_not_starved_by_an_endless_stream_of_small_ones(small_pool):
    queue = Queue({'capacity': {'gpus': 4}, 'pools': [{'weight': 1}, {'weight': 9}]})
    queue.add(small_pool, 4, gpus=1)
    (large,) = queue.add(0, gpus=4)
    for _ in range(8):
        queue.add(small_pool, 2, gpus=1)
        queue.end()
    assert large.admitted


def test_a_queue_for_gpus_or_for_a_node_holds_up_no_other_job():
    queue = Queue(APART)
    queue.add(0, 100, gpus=4)
    queue.add(0, 100, (SlotLimit('n1', 1),), cpus=1)
    assert queue.add(0, 1, (SlotLimit('n2', 1),), cpus=1)[0].admitted


@pytest.mark.parametrize(
    ('entry', 'words'),
    [
        (
            {'capacity': {'gpus': 4}, 'pools': [{'weight': 1, 'deserved': {'gpus': 1}}]},
            'never both',
        ),
        ({'pools': [{'weight': 1}]}, 'Add quotas.capacity'),
        (
            {'pools': [{'deserved': {'memory': '8Gi'}, 'max': {'memory': '4Gi'}}]},
            "more than the pool's max",
        ),
        (
            {'capacity': {'gpus': 4}, 'pools': [{'deserved': {'gpus': 3}}] * 2},
            'guaranteed 6 GPUs in all',
        ),
        ({'pools': [{'name': 'a'}] * 2}, 'Rename one'),
        ({'capacity': {'gpu': 4}}, "Did you mean 'gpus'"),
        ({'capacity': {'memory': 4}}, 'ambiguous'),
    ],
)
def test_wrong_quotas(entry, words):
    with pytest.raises(PolicyError, match=words):
        quotas_of(entry)


@pytest.mark.parametrize(
    ('scheduler', 'options', 'node_cpus', 'want'),
    [
        ('slurm', '-n4;--ntasks-per-node=2;-c3;--gres=gpu:2;--mem=1G', None, (12, 4, 2, 2, 1)),
        ('slurm', '-n4;--gres=gpu:1;--mem=1G', None, (4, 4, 4, 4, 1)),
        ('slurm', '-n40;--gres=gpu:1;--mem=1G', None, (40, 20, 20, 20, 1)),  # It is bounded.
        ('slurm', '-n40;--gres=gpu:1;--mem=1G', 32, (40, 20, 20, 20, 1)),  # It may be spread.
        ('slurm', '-n40;--gres=gpu:1;--mem=1G;--exclusive', 32, (64, 20, 2, 2, 1)),
        ('slurm', '-n4;--gpus-per-task=2;--mem-per-cpu=1G;-N1', None, (4, 8, 4, 1, 1)),
        ('slurm', '--exclusive;--mem=0', None, (100, 0, 64, 1, 1)),
        ('slurm', '--exclusive;--gres=gpu:1', 32, (32, 20, 0, 1, 1)),
        ('slurm', '--exclusive;--mem-per-cpu=1G', 32, (32, 0, 32, 1, 1)),
        ('slurm', '--array=0-9:2,20;--gres=gpu:1', None, (6, 6, 0, 6, 6)),
        ('slurm', '--array=0-99%2;--gres=gpu:1', None, (2, 2, 0, 2, 2)),
        ('slurm', '--mem=1G;hetjob;-N2;-G3', None, (3, 3, 3, 3, 1)),
        ('pbs', '-l select=1:ncpus=2:mem=1gb+2:ncpus=4:ngpus=2:mem=2gb', None, (10, 4, 5, 3, 1)),
        ('pbs', '-J 1-4;ngpus=1', None, (4, 4, 0, 4, 4)),
        ('pbs', '-l place=excl', 32, (32, 0, 0, 1, 1)),
        ('torque', '-l nodes=2:ppn=4:gpus=1;-l mem=3gb;-t 1-4%2', None, (16, 4, 6, 4, 2)),
    ],
)
def test_what_a_job_is_charged(scheduler, options, node_cpus, want):
    policy = {'quotas': {'capacity': {'cpus': 100, 'gpus': 20, 'memory': '64Gi'}}}
    processor = {'num_cpus': node_cpus} if node_cpus else {}
    outcome = script(
        policy=policy, scheduler=scheduler, job_options=options.split(';'), processor=processor
    )
    charged = outcome.resolution.charge.amounts
    assert (outcome.error, charged._replace(memory=charged.memory / GIB)) == ('', want)
    assert ('unstated-memory' in outcome.codes) == (not charged.memory)


def test_a_job_that_can_never_fit_fails_with_the_numbers():
    policy = {'quotas': {'pools': [{'name': 'small', 'deserved': {'gpus': 4}}]}}
    error = script(policy=policy, job_options=['-n2', '-N2', '--gres=gpu:3']).error
    assert "it needs 6 GPUs, but the pool 'small' never allows more than 4 GPUs" in error


def test_an_exclusive_job_is_charged_the_gpus_of_its_nodes():
    devices = [{'type': 'gpu', 'arch': 'sm_80', 'num_devices': 4}]
    outcome = script(
        policy={'quotas': {'capacity': {'gpus': 20}}},
        devices=devices,
        job_options=['--exclusive', '-n2', '-N2'],
    )
    assert outcome.resolution.charge.amounts.gpus == 8


@pytest.mark.parametrize(
    ('options', 'lines'),
    [
        ('-n8', '-n8;--nodes=1-3;--use-min-nodes'),
        ('-n8;-N2-8', '-n8;--nodes=2-3'),
        ('-n8;--spread-job', '-n8;--spread-job;--nodes=1-3'),
        ('-n8;-w n[1-3]', '-n8;-w n[1-3];--nodes=3;--use-min-nodes'),
        ('-n8;--array=1-2', '-n8;--array=1-2;--nodes=1;--use-min-nodes'),
        ('-n3', '-n3'),
        ('-n8;--ntasks-per-node=4', '-n8;--ntasks-per-node=4'),
        ('-n8;-m arbitrary', '-n8;-m arbitrary'),
    ],
)
def test_a_job_that_could_spread_beyond_the_cap_is_bounded_and_told(options, lines):
    policy = {'quotas': {'capacity': {'gpus': 7}}}
    outcome = script(policy=policy, access=['--gres=gpu:2'], job_options=options.split(';'))
    assert outcome.lines == ['--gres=gpu:2', *lines.split(';')]
    assert outcome.codes == ([] if lines == options else ['nodes-bounded'])
