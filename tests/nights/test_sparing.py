"""Samples that are left to Slurm's accounts cost no evidence.

Each night is played twice: by default, and with the `sample_every` that takes every sample. The
fake prints what sstat and sacct would, and the code that asks and reads them is real.
"""

import json
import time
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from support.clock import SteppedClock
from support.fake import FakeScheduler
from support.night import Night

from reframe_envres.model.units import MIB
from reframe_envres.schedulers.commands import Refusal
from reframe_envres.schedulers.slurm import kernel_peak
from reframe_envres.schedulers.slurm.control import SlurmControl
from reframe_envres.schedulers.status import KernelReading


class Step(NamedTuple):
    name: str
    start: int
    end: int
    mib: int
    spike: tuple = (0, 0, 0)  # From one second of the job to another, it holds this much.

    def held(self, second):
        return (self.spike[2] if self.spike[0] <= second < self.spike[1] else self.mib) * MIB

    def peak(self, until):
        return max(map(self.held, range(self.start, min(until, self.end - 1) + 1)))


class SlurmWithSteps(FakeScheduler):
    def __init__(self, clock, steps, every=1, has_accounts=True, lag=0, fails_from=None):
        super().__init__(clock)
        self.steps, self.lag, self.fails_from, self.samples = steps, lag, fails_from, 0
        self.config = (
            f'JobAcctGatherType = jobacct_gather/linux\nJobAcctGatherFrequency = {every}\n'
            f'AccountingStorageType = {"accounting_storage/slurmdbd" if has_accounts else "none"}'
        )
        commands = SimpleNamespace(run=self.run, environment={})
        real = SlurmControl(SimpleNamespace(environment={}, within=lambda _: commands))
        self.usage, self.coverage, self.method = real.usage, real.coverage, real.probe.method
        self.may_be_covered = real.may_be_covered
        if has_accounts:
            self.accounting = real.accounting

    def run(self, program, *words, **variables):
        job = self.jobs['1']
        age = int(self.clock.wall() - job.started)
        if program == 'sstat':
            self.samples += 1
            running = (step for step in self.steps if step.start <= age < step.end)
            return ''.join(f'1.{x.name}|n1|{x.peak(age)}|mem={x.held(age)}\n' for x in running)
        if program == 'sacct':
            if self.fails_from is not None and age >= self.fails_from:
                raise Refusal('sacct failed.')
            return self.accounts(int(job.started), age - self.lag, words[words.index('-o') + 1])
        return self.config if program == 'scontrol' else ''

    def accounts(self, zero, age, fields):
        rows = []
        for step in (self.steps[0]._replace(name=''), *self.steps):
            is_over = step.end <= age
            peak = step.peak(age) if is_over and step.name else ''
            row = {
                'JobID': f'1.{step.name}'.rstrip('.'),
                'Submit': int(time.time()),
                'NodeList': 'n1',
                'Start': zero + step.start,
                'End': zero + step.end if is_over else 'Unknown',
                'MaxRSS': peak,
                'TRESUsageInTot': peak and f'mem={peak}',
                'AllocTRES': 'cpu=1,node=1',
                'TotalCPU': '00:05',
                'Elapsed': time.strftime('%H:%M:%S', time.gmtime(step.end - step.start)),
            }
            rows += ['|'.join(str(row[x]) for x in fields.split(',')) + '\n'] * (step.start <= age)
        return ''.join(rows)


@pytest.fixture
def play(tmp_path_factory):
    def play(steps, record=(), options=(), rules=(), memory=None, kernel=None, **slurm):
        """Give the job's entry without its samples, and the number of calls of sstat."""
        clock, folder = SteppedClock(), tmp_path_factory.mktemp('night')
        policy = {'record': {'path': str(folder / 'run.json'), **dict(record)}, 'rules': [*rules]}
        night = Night(clock, folder, policy)
        night.scheduler = SlurmWithSteps(clock, steps, **slurm)
        night.scheduler.kernel_reading = lambda job: kernel
        night.add('T', ['-t 2:00:00', *options], memory=memory, seconds=steps[0].end)
        try:
            assert night.play().results == {'T': 'pass'}
        finally:
            clock.close()
        (job,) = json.loads((folder / 'run.json').read_text())['jobs']
        del job['samples']  # Advice reads all of an entry but these.
        return job, night.scheduler.samples

    return play


EVERY_SAMPLE = {'sample_every': '10s'}
PLAIN = [Step('batch', 0, 600, 100)]
SCRIPT = Step('batch', 0, 600, 8)
SHORT_STEPS = [Step(str(n), 300 + n, 301 + n, 200) for n in range(299)]
# Each has its steps, its peak in MiB, and the most samples that it may cost.
JOBS = {
    'short': ([Step('batch', 0, 8, 100)], 100, 0),
    'long': (PLAIN, 100, 2),
    'late spike': ([Step('batch', 0, 600, 100, spike=(590, 597, 900))], 900, 2),
    'one srun': ([SCRIPT, Step('0', 1, 600, 500)], 508, 2),
    'one after the other': ([SCRIPT, Step('0', 1, 200, 300), Step('1', 200, 600, 500)], 508, 3),
    'side by side': ([SCRIPT, Step('0', 1, 600, 300), Step('1', 400, 420, 500)], 808, 45),
    'large script': ([Step('batch', 0, 600, 300), Step('0', 1, 600, 500)], 800, 120),
    'short steps': ([SCRIPT, *SHORT_STEPS], 208, 62),
}


@pytest.mark.parametrize('name', JOBS)
def test_the_entry_is_the_same_with_fewer_samples(play, name):
    steps, mib, most_samples = JOBS[name]
    (spared, samples), (whole, all_samples) = play(steps), play(steps, EVERY_SAMPLE)
    assert spared == whole
    assert (spared['peak'], spared['peak_doubts']['too_low']) == (mib * MIB, None)
    assert samples <= most_samples
    assert all_samples >= steps[0].end // 10


def test_a_spike_in_a_step_is_bounded_together_with_the_script(play):
    steps = [SCRIPT, Step('0', 1, 600, 100, spike=(200, 220, 900))]
    (spared, _), (whole, _) = play(steps), play(steps, EVERY_SAMPLE)
    assert (spared['peak'], whole['peak']) == (900 * MIB, 908 * MIB)
    assert spared | {'peak': whole['peak']} == whole


def test_advice_allows_for_a_script_that_grows_beside_its_step_between_two_samples(play):
    steps = [SCRIPT._replace(spike=(100, 150, 400)), Step('0', 1, 300, 500)]
    assert play(steps)[0]['peak_at_most'] == play(steps, EVERY_SAMPLE)[0]['peak'] == 900 * MIB


@pytest.mark.parametrize(
    'more',
    [
        {'has_accounts': False},
        {'every': 30},
        {'every': 0},
        {'fails_from': 0},
        {'options': ['--acctg-freq=task=0']},
        {
            'rules': [{'portable': True, 'memory_oversubscription': True}],
            'memory': {'size': '100Mi', 'max': '400Mi'},
        },
    ],
    ids=str,
)
def test_no_sample_is_spared_where_nothing_replaces_it_or_the_watchdog_needs_it(play, more):
    spared = play(PLAIN, **more)
    assert spared == play(PLAIN, EVERY_SAMPLE, **more)
    assert spared[1] >= 60


def test_accounts_that_lag_are_asked_again(play):
    job, samples = play([Step('batch', 0, 8, 100)], lag=7)
    assert (job['peak'], job['peak_doubts']['too_low'], samples) == (100 * MIB, None, 0)


def test_a_spared_sample_is_no_evidence_if_the_accounts_fail_in_the_end(play):
    job, _ = play(PLAIN, fails_from=590)
    assert 'there was no new figure' in job['peak_doubts']['too_low']


@pytest.mark.parametrize('is_whole', [True, False])
def test_a_job_that_reads_the_kernels_mark_needs_no_sample(play, monkeypatch, is_whole):
    monkeypatch.setattr(kernel_peak, 'is_being_read', lambda job: True)
    more = {'every': 30, 'kernel': KernelReading((130 * MIB,), is_whole, ((1, 100 * MIB),))}
    spared, samples = play(PLAIN, **more)
    assert (spared, samples) == (play(PLAIN, EVERY_SAMPLE, **more)[0], 0)
    assert (spared['peak'], spared['peak_doubts']['too_low']) == (130 * MIB, None)
