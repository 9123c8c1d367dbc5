"""Quotas through ReFrame itself. Each job notes its own start and end."""

import signal
import time

import pytest
from support.inprocess import site_of

BOTH_POLICIES = pytest.mark.parametrize('policy', ['--exec-policy=async', '--exec-policy=serial'])
NOTING = """
class Noting(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    seconds = variable(float, value=0.4)
    executable = 'echo done'
    sanity_patterns = sn.assert_true(1)

    @run_before('run', always_last=True)
    def note(self):
        name = self.display_name.replace(' ', '')
        line = f'{name} {self.num_gpus_per_node or 1} $(date +%s.%N) >>$HOME/events'
        self.prerun_cmds = [f'echo start {line}', f'sleep {self.seconds}']
        self.postrun_cmds = [f'echo end {line}']

Base = Noting
"""


def prepare(site, checks, quotas=None, **partition):
    quotas = quotas or {'pools': [{'name': 'one', 'deserved': {'jobs': 1}}]}
    site.configure(
        policy={'rules': [{'portable': True}], 'quotas': quotas},
        **{'scheduler': 'local', **site.partition, **partition},
    )
    site.checks(NOTING, checks)


def events(site):
    path = site.folder / 'events'
    rows = map(str.split, path.read_text().splitlines() if path.exists() else [])
    return [
        (kind, name, int(size))
        for kind, name, size, _ in sorted(rows, key=lambda row: float(row[3]))
    ]


def started(site):
    return [name for kind, name, _ in events(site) if kind == 'start']


def peak(site, prefix=''):
    levels = [0]
    for kind, name, size in events(site):
        levels.append(levels[-1] + (size if kind == 'start' else -size) * name.startswith(prefix))
    return max(levels)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@BOTH_POLICIES
def test_jobs_stay_within_the_quota_and_say_once_why_they_wait(site, policy):
    prepare(site, 'class T(Base):\n    i = parameter(range(5))', {'capacity': {'cpus': 2}})
    run = site.reframe('-r', policy).passed()
    waits = 3 if 'async' in policy else 0
    assert peak(site) == (2 if waits else 1)
    assert run.output.count('it needs 1 CPU, and the capacity allows 2 CPUs') == waits
    assert run.output.count('by 3 job(s)') == bool(waits)


def test_with_no_quotas_there_is_no_word_of_them(site):
    site.configure(scheduler='local', policy={'rules': []})
    site.checks('class T(Base):\n    pass')
    assert 'uota' not in site.reframe('-r').passed().output.replace(str(site.folder), '')


def test_held_jobs_use_no_slot_and_max_jobs_holds_on_release(site):
    pools = [{'tags': 'a', 'deserved': {'gpus': 4}}, {'deserved': {'jobs': 9}}]
    prepare(
        site,
        """
        class A0(Base):
            tags, num_gpus_per_node, seconds = {'a'}, 4, 2.0
        class A1(Base):
            i = parameter(range(4))
            tags, num_gpus_per_node = {'a'}, 1
        class B(Base):
            pass
        """,
        {'pools': pools},
        max_jobs=2,
    )
    site.reframe('-r', '--exec-order=name').passed()
    assert set(started(site)[:2]) == {'A0', 'B'}
    assert peak(site, 'A1') == 2


def test_a_later_pool_gets_its_turn_when_max_jobs_is_full_too(site):
    pools = [{'tags': 'a', 'weight': 1}, {'weight': 1}]
    checks = (
        "class A(Base):\n    i = parameter(range(6))\n    tags = {'a'}\nclass B(Base):\n    pass"
    )
    prepare(site, checks, {'capacity': {'cpus': 2}, 'pools': pools}, max_jobs=2)
    site.reframe('-r', '--exec-order=name').passed()
    assert started(site).index('B') <= 3


@BOTH_POLICIES
@pytest.mark.parametrize('hook', ["run_before('run')", "run_after('run')", "run_before('sanity')"])
def test_a_failed_hook_leaks_nothing(site, policy, hook):
    checks = f"""
        class Bad(Base):
            i = parameter(range(2))
            @{hook}
            def fail(self):
                sn.assert_true(False).evaluate()
        class Good(Base):
            pass
    """
    prepare(site, checks, max_jobs=1)
    run = site.reframe('-r', policy, '--exec-order=name')
    assert list(run.results.values()) == ['fail', 'fail', 'pass']


@BOTH_POLICIES
def test_dependencies_fixtures_and_retries(site, policy):
    checks = """
        class Shared(Base):  # not a test
            pass
        class Flaky(Base):
            needs = fixture(Shared, scope='session')
            @run_after('run')
            def fail_once(self):
                sn.assert_true('retry' in self.stagedir).evaluate()
        class Other(Base):
            pass
        class Last(Base):
            @run_after('init')
            def order(self):
                self.depends_on('Other')
    """
    prepare(site, checks)
    run = site.reframe('-r', policy, '--max-retries=1')
    assert run.status == 0, run.output
    assert (len(started(site)), peak(site)) == (5, 1)


@BOTH_POLICIES
def test_no_held_job_is_submitted_after_maxfail(site, policy):
    prepare(
        site, 'class T(Base):\n    i = parameter(range(4))\n    sanity_patterns = sn.assert_true(0)'
    )
    run = site.reframe('-r', policy, '--maxfail=1')
    assert 'maximum number of failures' in run.output
    # One more may go between the end of the failing job and its sanity check.
    assert len(started(site)) <= 2


@BOTH_POLICIES
def test_duration_ends_a_run_with_held_jobs(site, policy):
    prepare(site, 'class T(Base):\n    i = parameter(range(3))')
    run = site.reframe('-r', policy, '--duration=5s')
    assert 'maximum session duration exceeded' in run.output
    assert len(started(site)) > 3
    assert peak(site) == 1


@BOTH_POLICIES
@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_no_held_job_is_submitted_after_a_signal(site, policy, number):
    prepare(site, 'class T(Base):\n    i = parameter(range(3))\n    seconds = 20.0')
    process = site.start_reframe('-r', policy)
    wait_until(lambda: started(site))
    time.sleep(0.5)
    process.send_signal(number)
    run = site.finish(process)
    assert run.status != 0
    assert len(list(site.folder.glob('stage/*/*/*/*/rfm_job.out'))) == 1
    assert 'time waited' in run.output


def test_partitions_of_different_schedulers_share_a_quota(mock_pbs_site):
    config = site_of('pbs')
    config['systems'][0]['partitions'] += site_of('local', name='here')['systems'][0]['partitions']
    prepare(mock_pbs_site, 'class T(Base):\n    i = parameter(range(2))', config=config)
    mock_pbs_site.reframe('-r').passed()
    assert (len(started(mock_pbs_site)), peak(mock_pbs_site)) == (4, 1)


def test_a_pool_on_slurm_peaks_at_what_it_deserves(slurm_site):
    checks = """
        class T(Base):
            shape = parameter(enumerate([1, 3, 4, 2, 1, 2, 3]), fmt=lambda shape: shape[0])
            seconds = 2.0
            @run_before('run')
            def ask(self):
                self.num_gpus_per_node = self.shape[1]
    """
    prepare(slurm_site, checks, {'pools': [{'deserved': {'gpus': 4}}]})
    slurm_site.reframe('-r').passed()
    assert (len(started(slurm_site)), peak(slurm_site)) == (7, 4)


def test_a_pool_on_slurm_borrows_and_gives_way(slurm_site):
    checks = """
        class A(Base):
            i = parameter(range(8))
            tags, num_gpus_per_node, seconds = {'a'}, 4, 2.0
        class B(Base):
            i = parameter(range(2))
            num_gpus_per_node, seconds = 4, 2.0
    """
    pools = [{'tags': 'a', 'deserved': {'gpus': 4}}, {'deserved': {'gpus': 12}}]
    prepare(slurm_site, checks, {'capacity': {'gpus': 16}, 'pools': pools})
    run = slurm_site.reframe('-r', '--exec-order=name').passed()
    order = ''.join(
        name[0] for name in sorted(run.cases, key=lambda name: int(run.cases[name]['jobid']))
    )
    assert (order[:4], order[4:8].count('B'), peak(slurm_site, 'A')) == ('AAAA', 2, 16)
    assert '12 GPUs' in run.output.partition('pool 1  ')[2].splitlines()[0]


@BOTH_POLICIES
def test_a_refused_submission_fails_its_own_test_and_waiting_is_not_pending(slurm_site, policy):
    checks = """
        class A(Base):
            seconds = 5.0
        class Refused(Base):
            @run_before('run')
            def ask(self):
                self.job.options = ['--partition=nowhere']
        class Z(Base):
            max_pending_time = '4s'
    """
    prepare(slurm_site, checks)
    run = slurm_site.reframe('-r', policy, '--exec-order=name')
    assert run.results == {'A': 'pass', 'Refused': 'fail', 'Z': 'pass'}
    assert 'invalid partition' in run.cases['Refused']['fail_reason']
    assert started(slurm_site) == ['A', 'Z']


@BOTH_POLICIES
def test_a_job_cancelled_from_outside_frees_its_share(slurm_site, slurm, policy):
    prepare(slurm_site, 'class A(Base):\n    seconds = 600.0\nclass B(Base):\n    pass')
    process = slurm_site.start_reframe('-r', policy, '--exec-order=name')
    wait_until(lambda: started(slurm_site))
    slurm.call('scancel', *slurm.call('squeue', '-h', '-o', '%A').split())
    slurm_site.finish(process)
    assert events(slurm_site)[-1] == ('end', 'B', 1)


def test_remote_builds_are_held_too(slurm_site):
    checks = """
        @rfm.simple_test
        class Built(rfm.RegressionTest):
            i = parameter(range(2))
            valid_systems = valid_prog_environs = ['*']
            build_locally, build_system, sourcesdir, executable = False, 'CustomBuild', None, 'true'
            sanity_patterns = sn.assert_true(1)
            @run_before('compile')
            def commands(self):
                note = 'build 1 $(date +%s.%N) >>$HOME/events'
                self.build_system.commands = [f'echo start {note}', 'sleep 1', f'echo end {note}']
    """
    prepare(slurm_site, checks)
    assert '(build job): it needs 1 job' in slurm_site.reframe('-r').passed().output
    assert (len(started(slurm_site)), peak(slurm_site)) == (2, 1)


def test_jobs_per_pinned_node(slurm_site):
    prepare(
        slurm_site,
        'class T(Base):\n    i = parameter(range(2))\n    seconds = 1.0',
        {'jobs_per_pinned_node': 1},
    )
    run = slurm_site.reframe('-r', '--distribute=all').passed()
    assert [run.output.count(f'the pinned node n{n} allows 1 job') for n in range(1, 5)] == [1] * 4
    assert (len(started(slurm_site)), peak(slurm_site)) == (8, 4)
