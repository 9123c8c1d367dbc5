"""What the monitor relies on. The fake scheduler has to answer as Slurm and PBS do."""

import os
import time
from pathlib import Path

import pytest
from support.fake import FakeScheduler, Work
from support.pbs_recordings import recording

from reframe_envres.schedulers import scheduler_named
from reframe_envres.schedulers.commands import Commands
from reframe_envres.schedulers.status import JobRef

LONG = 600


class OnFake:
    user = 'me'

    def __init__(self, clock):
        self.control, self.sleep = FakeScheduler(clock), clock.sleep
        self.script = '/stage/job.sh'

    def submit(self, seconds, held=False):
        options = {'--hold': None} if held else {}
        return JobRef(self.control.submit(options, Work(seconds), self.script).id)

    def requeue_and_hold(self, job):
        self.control.requeue(job.id)
        self.control.jobs[job.id].options['--hold'] = None


class OnRealScheduler:
    sleep = staticmethod(time.sleep)

    def __init__(self, name, cluster, folder):
        self.cluster, self.script = cluster, str(Path(folder, 'job.sh'))
        self.control = scheduler_named(name).control(Commands(os.environ | cluster.environment))
        self.user = cluster.call('id', '-un').strip()

    def write(self, seconds):
        Path(self.script).write_text(f'#!/bin/sh\nsleep {seconds}\n')
        return self.script


class OnSlurm(OnRealScheduler):
    def submit(self, seconds, held=False):
        options = ['--parsable', '--requeue', *(['--hold'] if held else [])]
        return JobRef(self.cluster.call('sbatch', *options, self.write(seconds)).strip())

    def requeue_and_hold(self, job):
        self.cluster.call('scontrol', 'requeuehold', job.id)


class OnPbs(OnRealScheduler):
    def submit(self, seconds, held=False):
        options = ['-o', f'{self.script}.out', *(['-h'] if held else [])]
        return JobRef(self.cluster.call('qsub', *options, self.write(seconds)).strip())

    def requeue_and_hold(self, job):
        self.cluster.call('qalter', '-h', 'u', job.id)
        self.cluster.call('qrerun', job.id, who='admin')


def wait_for(bench, answer):
    for _ in range(240):
        if found := answer():
            return found
        bench.sleep(0.25)
    raise AssertionError('that has not happened within a minute')


def status_of(bench, job):
    return bench.control.statuses([job]).get(job.id)


def running_job(bench):
    job = bench.submit(LONG)
    wait_for(bench, lambda: status_of(bench, job).is_running)
    return job


def held_job(bench):
    job = bench.submit(LONG, held=True)
    wait_for(bench, lambda: status_of(bench, job).reason.is_hold)
    return job


class Contract:
    """Each subclass gives `bench` for one scheduler."""

    def test_a_job_either_waits_with_a_reason_or_runs(self, bench):
        running, held = running_job(bench), held_job(bench)
        statuses = bench.control.statuses([running, held])
        assert (statuses[running.id].reason, statuses[running.id].granted.nodes) == (None, 1)
        assert (statuses[held.id].is_running, statuses[held.id].has_run) == (False, False)
        assert bench.control.ends([running, held]) == {}
        assert wait_for(bench, lambda: bench.control.usage([running, held])).keys() == {running.id}

    def test_a_job_that_has_finished_is_no_longer_listed_but_has_an_account(self, bench):
        job, held = bench.submit(1), held_job(bench)
        wait_for(bench, lambda: not status_of(bench, job))
        assert bench.control.statuses([job, held]).keys() == {held.id}
        assert bench.control.ends([job])[job.id].has_finished

        def ended_parts():
            account = bench.control.accounting([job]).get(job.id)
            return [part for part in account.parts if part.ended] if account else []

        (part,) = wait_for(bench, ended_parts)
        assert (len(part.nodes), part.started <= part.ended) == (1, True)

    def test_an_unknown_id_is_no_error(self, bench):
        unknown = [JobRef('9876543')]
        assert (bench.control.statuses(unknown), bench.control.ends(unknown)) == ({}, {})

    def test_cancel_pending_spares_a_job_that_runs(self, bench):
        running, held = running_job(bench), held_job(bench)
        assert bench.control.cancel_pending([running, held]) == {held.id}
        assert wait_for(bench, lambda: not status_of(bench, held))
        assert not bench.control.ends([held])[held.id].has_finished
        assert status_of(bench, running).is_running

    def test_cancel_stops_a_job_that_runs(self, bench):
        job = running_job(bench)
        bench.control.cancel(job)
        assert wait_for(bench, lambda: not status_of(bench, job))
        assert bench.control.usage([job]) == {}

    def test_a_requeued_job_waits_again_and_has_run(self, bench):
        job = running_job(bench)
        bench.requeue_and_hold(job)
        wait_for(bench, lambda: status_of(bench, job).reason)
        assert status_of(bench, job).has_run

    def test_a_living_job_is_found_by_its_script(self, bench):
        job, search = held_job(bench), bench.control.search
        assert search.view().cluster
        assert search.submitted_from(bench.script, bench.user, '') == [job.id]
        assert search.submitted_from('/elsewhere/job.sh', bench.user, '') == []


class RealContract(Contract):
    def test_a_job_with_another_name_and_folder_is_a_stranger(self, bench):
        job, search = held_job(bench), bench.control.search
        folder = os.path.dirname(bench.script)
        stranger = job._replace(name='other', folder=folder[:-1])
        own = [stranger._replace(name='job.sh'), stranger._replace(folder=folder)]
        assert search.strangers([stranger]) == {stranger}
        assert [search.strangers([ref]) for ref in own] == [set(), set()]


class TestFake(Contract):
    @pytest.fixture
    def bench(self, clock):
        return OnFake(clock)


class TestSlurm(RealContract):
    @pytest.fixture
    def bench(self, slurm, tmp_path):
        yield OnSlurm('slurm', slurm, tmp_path)
        slurm.drain()


class TestPbs(RealContract):
    @pytest.fixture
    def bench(self, pbs, pbs_site):
        return OnPbs('pbs', pbs, pbs_site.folder)


class TestRecordedPbs(RealContract):
    @pytest.fixture
    def bench(self, request):
        with recording(request) as pbs:
            bench = OnPbs('pbs', pbs, pbs.folder)
            bench.sleep = pbs.sleep
            yield bench
