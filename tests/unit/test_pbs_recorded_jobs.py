"""Replays of jobs on a real OpenPBS: their memory, their ends, and cancelling them."""

import os
import re
import subprocess
import sys

import pytest
from support.inprocess import script
from support.pbs_recordings import recording

from reframe_envres.model.allocation import Granted
from reframe_envres.model.resources import MEMORY, TIME
from reframe_envres.quota.ledger import Liveness
from reframe_envres.quota.lookup import JobFinder
from reframe_envres.schedulers.commands import ClusterError, Refusal
from reframe_envres.schedulers.pbs.control import PbsControl
from reframe_envres.schedulers.status import Ending, JobRef, Usage

MIB = 1 << 20
HOLD_200_MIB = 'import time; held = b"x" * (200 << 20); print(flush=True); time.sleep({})'


@pytest.fixture
def replay(request):
    with recording(request) as pbs:
        yield pbs


@pytest.fixture
def control(replay):
    return PbsControl(replay.commands)


def submit(replay, *options, **more):
    return JobRef(replay.submit(*options, **more), folder=str(replay.folder))


def holding(seconds):
    return f"/usr/bin/python3 -c '{HOLD_200_MIB.format(seconds)}'"


def wait_until_it_runs(replay, control, job):
    replay.wait_for(lambda: control.statuses([job])[job.id].is_running)


def ending_of(replay, control, job):
    """Give what ReFrame has of a job that has ended, from its exit status and its errors."""
    replay.wait_for(lambda: control.ends([job]))
    listing = replay.commands.run('qstat', '-xf', job.id)
    errors = replay.ask('cat job.err', (replay.folder / 'job.err').read_text)
    return Ending('COMPLETED', int(re.search(r'Exit_status = (\S+)', listing)[1]), errors=errors)


def answer_qstat_with(replay, monkeypatch, cached):
    run = replay.run
    monkeypatch.setattr(
        replay, 'run', lambda own, *x, **more: cached if x[0] == 'qstat' else run(own, *x, **more)
    )


def test_a_jobs_memory_while_it_runs_and_afterwards(replay, control):
    job = submit(replay, '-l', 'select=2:ncpus=2:mem=1gb:ngpus=1', runs=holding(10))
    replay.wait_for(lambda: control.usage([job]).get(job.id, Usage(0, 0)).now > 100 * MIB)
    usage = control.usage([job])[job.id]
    assert usage.totals.total / MIB == pytest.approx(210, rel=0.1)
    assert (usage.now, usage.nodes) == (usage.totals.total // 2, ('gpu0', 'gpu0'))
    assert 0 <= usage.polled_at - usage.started_at < 10
    granted = Granted(1, 4, 2, 2048 * MIB, counts_hosts=True, is_exclusive=False, partition='workq')
    assert control.statuses([job])[job.id].granted == granted

    replay.change('the job goes on', lambda: None)
    assert replay.wait_for(lambda: control.ends([job]))[job.id].words.startswith(
        'its exit status is 0'
    )
    account = control.accounting([job])[job.id]
    (part,) = account.parts
    assert account.peak / MIB == pytest.approx(105, rel=0.1)
    assert (control.grants([job])[job.id], part.nodes) == (granted, ('gpu0', 'gpu0'))
    assert 10 <= account.elapsed <= part.ended - part.started + 1
    assert account.cpu_seconds < 5
    assert control.probe.node_memory() == {'cpu0': 8 << 30, 'cpu1': 8 << 30, 'gpu0': 16 << 30}


def test_an_exact_reading_comes_from_the_helper_in_the_job(replay, control):
    """The job's processes are real, and run on this machine."""
    job = submit(replay, '-l', 'select=2:ncpus=1')
    wait_until_it_runs(replay, control, job)
    control.probe.prepare(job)
    (helper,) = replay.folder.glob('.envres*.sh')
    inside = os.environ | {'PBS_JOBID': f'{os.getpid()}.here'}
    command = (sys.executable, '-c', HOLD_200_MIB.format(600))
    with subprocess.Popen(command, env=inside, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with subprocess.Popen(('sh', helper, str(holder.pid)), env=inside) as reader:
            try:
                used = control.probe.measure(job, Usage(1 << 30, 1 << 30), 512 * MIB)
            finally:
                holder.kill()
                reader.kill()
    assert used / MIB == pytest.approx(103, rel=0.1)
    control.cancel(job)
    replay.wait_for(lambda: not control.statuses([job]))
    assert control.probe.measure(job, Usage(1 << 30, 1 << 30), 512 * MIB) is None


def test_only_a_real_kill_is_a_cause_of_death(replay, control):
    resolution = script(scheduler='pbs').resolution

    def cause(*options, runs):
        """ReFrame knows no exit status in some setups, and the cause has to be the same then."""
        job = submit(replay, *options, runs=runs)
        ending, causes = ending_of(replay, control, job), set()
        for known in (ending, ending._replace(exit_code=None)):
            sign = control.find_kill(known, resolution)
            is_sure = sign and (sign.is_certain or control.confirms_kill(job, sign.resource, known))
            causes.add(sign.resource if is_sure else None)
        assert control.ends([job])[job.id].has_finished
        (only,) = causes
        return only

    quote = "echo '=>> PBS: job killed: walltime 9 exceeded limit 5' >&2"
    assert cause('-l', 'select=1:mem=100mb', runs=holding(60)) is MEMORY
    assert cause('-l', 'walltime=2', runs='sleep 60') is TIME
    assert cause(runs=quote) is None
    assert cause(runs=f'{quote}; exit 3') is None
    # This queue's default for the whole job is 1 GiB, and leaves the exit status of a qdel.
    assert cause('-q', 'limited', runs=holding(60).replace('200', '1100')) is MEMORY


def test_a_job_that_is_deleted_was_not_killed(replay, control):
    job = submit(replay)
    wait_until_it_runs(replay, control, job)
    control.cancel(job)
    ending = ending_of(replay, control, job)
    assert ending.exit_code > 256
    assert control.find_kill(ending, script(scheduler='pbs').resolution) is None


def test_a_job_that_waits_is_held_before_it_is_deleted(replay, control):
    job = submit(replay, '-l', 'select=1:ncpus=17')
    assert control.cancel_pending([job]) == {job.id}
    assert control.ends([job])[job.id].words.startswith('it never ran')


def test_a_job_that_runs_is_spared_though_a_cached_qstat_shows_it_waiting(
    replay, control, monkeypatch
):
    busy = submit(replay, '-l', 'select=1:ncpus=16')
    wait_until_it_runs(replay, control, busy)
    queued, held = submit(replay, '-l', 'select=1:ncpus=9'), submit(replay, '-h')
    never = submit(replay, '-l', 'select=1:ncpus=17')
    jobs = [queued, held, never]
    cached = replay.commands.run('qstat', '-f', *(job.id for job in jobs))
    control.cancel(busy)
    replay.call('qrls', held.id)
    for job in (queued, held):
        wait_until_it_runs(replay, control, job)
    with monkeypatch.context() as patch:
        answer_qstat_with(replay, patch, cached)
        assert all(status.reason for status in control.statuses(jobs).values())
        assert control.cancel_pending(jobs) == {never.id}
    running = {job_id: status.is_running for job_id, status in control.statuses(jobs).items()}
    assert running == {queued.id: True, held.id: True}
    assert 'Hold_Types = n' in replay.commands.run('qstat', '-f', queued.id)


def test_no_job_is_deleted_or_left_held_if_qselect_fails(replay, control, monkeypatch):
    job, run = submit(replay, '-l', 'select=1:ncpus=17'), replay.run

    def without_qselect(commands, *command, **more):
        if command[0] == 'qselect':
            raise Refusal('qselect failed.')
        return run(commands, *command, **more)

    monkeypatch.setattr(replay, 'run', without_qselect)
    with pytest.raises(ClusterError, match='qselect'):
        control.cancel_pending([job])
    assert not control.statuses([job])[job.id].reason.is_hold


def test_a_dead_runs_job_counts_while_it_lives_and_is_its_own(replay, control, monkeypatch):
    finder = JobFinder(lambda name: control if name == 'pbs' else None)

    def liveness(job_id, name='rfm_Test', folder=replay.folder):
        locator = {'id': job_id, 'name': name, 'script': f'{folder}/job.sh'}
        (found,) = finder.of('pbs', [locator | {'user': 'pbsuser', 'system': 'other'}], set())
        return found.liveness

    job, gone = submit(replay, '-h', '-N', 'rfm_Test'), submit(replay, '-h')
    control.cancel(gone)
    assert (liveness(job.id), liveness(None)) == (Liveness.LIVES, Liveness.LIVES)
    assert liveness(job.id, 'rfm_LastYear', '/elsewhere') is Liveness.ENDED
    answer_qstat_with(replay, monkeypatch, '')
    assert (liveness(job.id), liveness(None)) == (Liveness.LIVES, Liveness.LIVES)
    assert liveness(gone.id) is Liveness.ENDED


def test_a_grant_has_only_what_pbs_has_handed_out(replay, control):
    routed = submit(
        replay, '-q', 'route', '-l', 'select=2:ncpus=1', '-l', 'walltime=20:00', runs='true'
    )
    whole = submit(replay, '-l', 'select=1:ncpus=1:mem=1gb', '-l', 'place=excl', runs='true')
    held = submit(replay, '-h')
    replay.wait_for(lambda: len(control.ends([routed, whole])) == 2)
    grants = control.grants([routed, whole, held])
    assert grants.keys() == {routed.id, whole.id}
    found = grants[routed.id]  # That queue's maximum of two GPUs stands in the job's totals.
    assert (found.partition, found.cpus, found.gpus, found.seconds) == ('limited', 2, 0, 1200)
    found = grants[whole.id]
    assert (found.is_exclusive, found.cpus, found.gpus, found.memory) == (True, None, None, 1 << 30)
