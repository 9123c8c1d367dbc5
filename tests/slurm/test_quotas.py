from support.quotas import BOTH_POLICIES, events, peak, prepare, started, wait_until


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
