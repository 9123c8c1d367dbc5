"""Memory on a Slurm whose kernel enforces it. Python is slow there, so a run serves many tests."""

from pathlib import Path

import pytest
import yaml
from support.memory import MIB, record_of
from support.suites import suite
from support.vm import VmSite

BIG, SHM = {'size': '1000M'}, '/dev/shm/f$SLURM_JOB_ID'
ON_TWO_NODES = {'num_tasks': 2, 'num_tasks_per_node': 1}
# Each of these needs about 170 MiB, and a sample would show it far less.
HIDDEN_PEAKS = {
    'spike': ('srun hog hold:20 sleep:3 hold:150 free sleep:3 say:done', BIG),
    'tail': ('srun hog hold:20 sleep:3 hold:150 say:done', BIG),
    'ram_disk': (f'hog write:{SHM}:170 say:done; rm {SHM}', BIG),
    'short_step': ('srun hog hold:170 && srun hog hold:20 sleep:5 say:done', BIG),
    'overlap': (
        'srun --overlap hog hold:85 sleep:25 & srun --overlap hog hold:85 sleep:25 say:done; wait',
        BIG,
    ),
    'left_behind': (f'srun hog write:{SHM}:85 && srun hog hold:85 say:done; rm {SHM}', BIG),
    'second_node': (
        """srun sh -c 'hog hold:$((10 + 160 * SLURM_NODEID)) say:done'""",
        BIG,
        ON_TWO_NODES,
    ),
    'grows': ('srun hog hold:${GROWN:-170} say:done', BIG),
}
OTHERS = {
    'writer': ('hog hold:10 write:/scratch/f$SLURM_JOB_ID:300 sleep:3 say:done', {'size': '96M'}),
    'full': ('srun hog hold:365 sleep:40 say:done', {'size': '400M'}),
    'own_trap': ('trap "echo done" EXIT; srun hog hold:20 sleep:3 hold:150', BIG),
    'traced': ('set -eux; echo done; exit 3', {'size': '100M'}),
    'quiet': ('srun hog hold:250 say:done >app.log 2>&1; grep done app.log', {'size': '128M'}),
    'content': ('srun hog hold:250 >app.log 2>&1; echo done', {'size': '128M'}),
    'step': ('srun --mem=50M hog hold:150 say:done', {'size': '400M'}),
    'other_step': ('srun --mem=50M true; srun hog hold:250 say:done', {'size': '128M'}),
    'burst': ('srun hog hold:200 sleep:3 say:done', {'size': '100M', 'max': '400M'}),
    'burst_too': ('srun hog hold:200 say:done', {'size': '120M', 'max': '400M'}),
}


def site_with(vm, scripts, *rules, **policy):
    site = VmSite(vm, scheduler='slurm', max_jobs=6)
    site.configure(policy={'rules': [{'portable': True}, *rules], **policy})
    site.checks(suite('kernel_jobs', SCRIPTS=scripts))
    return site


def short(name):
    return name.removeprefix('T %case=')


class Night:
    def __init__(self, site, record, *arguments, **variables):
        self.run = site.reframe('-r', *arguments, **variables)
        self.cases = {short(name): case for name, case in self.run.cases.items()}
        self.every_job = record_of(site, record)['jobs']
        self.jobs = {short(job['test']): job for job in self.every_job}
        rows = site.tool('report', record, '--format=json', files=()).json['jobs']
        self.rows = {short(row['test']): row for row in rows}
        assert site.tool('suggest', 'runs', '-o', 'sizes.yaml', files=()).status == 0
        self.text = (site.folder / 'sizes.yaml').read_text()
        rules = yaml.safe_load(self.text)['rules']
        self.advice = {short(rule['tests']['exact']): rule['overrides'] for rule in rules}


@pytest.fixture(scope='module')
def site(vm):
    soft = {'tests': 'T %case=burst*', 'memory_oversubscription': True}
    record = {'path': 'runs/run.json', 'sample_every': '5s'}
    site = site_with(vm, HIDDEN_PEAKS | OTHERS, soft, include='sizes.yaml', record=record)
    site.write('sizes.yaml', 'rules: []')
    return site


@pytest.fixture(scope='module')
def first(site):
    return Night(site, 'runs/run.json')


@pytest.fixture(scope='module')
def second(site, first):
    chosen = f'-n=case=({"|".join(HIDDEN_PEAKS)})$'
    return Night(site, 'runs/run-2.json', chosen, GROWN=330)


@pytest.mark.parametrize('name', HIDDEN_PEAKS)
def test_the_peak_is_the_whole_jobs_and_advice_covers_it(first, name):
    job = first.jobs[name]
    assert (job['peak_is_kernels'], job['peak_doubts']['too_low']) == (True, None)
    assert 170 <= job['peak'] / MIB <= 240
    assert job['peak'] / MIB < int(first.advice[name]['memory']['size'].removesuffix('Mi')) <= 320


def test_the_second_night_loses_nothing_and_only_the_grown_test_runs_again(second):
    second.run.passed()
    sizes = [(short(job['test']), job['memory']['size'] // MIB) for job in second.every_job]
    assert [name for name, size in sizes if size > 320] == ['grows']
    assert len(sizes) == len(HIDDEN_PEAKS) + 1
    assert second.jobs['grows']['too_tight']['died'] == 'out-of-memory'
    if advice := second.advice.get('grows'):
        assert int(advice['memory']['size'].removesuffix('Mi')) > 400
    else:  # Its peak is about a third of its own request, which is where a cut is no longer made.
        assert 'so it gets its own request back' in second.text


def test_the_page_cache_is_no_reason_for_more(first):
    assert first.jobs['writer']['peak'] > 90 * MIB
    assert (first.rows['writer']['verdict'], first.advice.get('writer')) == ('fits', None)


def test_a_job_that_fills_its_limit_is_close_to_it_and_not_above(first):
    job = first.jobs['full']
    assert max(job['peak'], *(size for _, size in job['samples'])) <= 400 * MIB
    assert first.rows['full']['verdict'] == 'close to its limit'
    assert int(first.advice['full']['memory']['size'].removesuffix('Mi')) > 400


def test_a_job_whose_own_trap_replaces_ours_passes_and_is_not_lowered(first):
    assert first.cases['own_trap']['result'] == 'pass'
    assert "could not read the kernel's" in first.jobs['own_trap']['peak_doubts']['too_low']
    assert 'own_trap' not in first.advice


def test_the_reading_changes_neither_the_exit_status_nor_the_output(first):
    stage = Path(first.cases['traced']['stagedir'])
    assert first.jobs['traced']['peak_doubts']['too_low'] is None
    assert first.cases['traced']['job_exitcode'] == 3
    assert (stage / 'rfm_job.out').read_text() == 'done\n'
    assert (stage / 'rfm_job.err').read_text() == '+ echo done\n+ exit 3\n'


@pytest.mark.parametrize('name', ['quiet', 'content', 'other_step'])
def test_a_kill_that_only_the_steps_state_shows_is_named(first, name):
    assert first.jobs[name]['outcome']['died'] == 'out-of-memory'
    assert first.rows[name]['needs_more_than'] == 128 * MIB
    assert f'out-of-memory: T %case={name} on' in first.run.output


def test_a_steps_own_limit_is_not_the_jobs(first):
    assert 'at its own limit of 50 MiB' in first.cases['step']['fail_reason']
    assert (first.jobs['step']['outcome']['died'], first.advice.get('step')) == (None, None)


def test_a_job_reserves_its_max_and_the_run_says_so_once(first):
    assert first.run.output.count('max-reserved') == 1
    assert 'ConstrainRAMSpace=yes' in first.run.output
    for name in ('burst', 'burst_too'):
        memory = first.jobs[name]['memory']
        assert first.cases[name]['result'] == 'pass'
        assert (memory['size'], memory['hard']) == (400 * MIB, 400 * MIB)


def test_the_watchdog_counts_a_file_in_a_ram_disk(vm):
    memory = {'size': '100M', 'max': '200M'}
    scripts = {
        'above': (f'srun hog write:{SHM}:300; sleep 600; echo done', memory),
        'cached': ('hog write:/scratch/f$SLURM_JOB_ID:300 sleep:30 say:done', memory),
    }
    site = site_with(vm, scripts, {'memory_oversubscription': True})
    vm.constrain_memory('no')
    try:
        run = site.reframe('-r')
    finally:
        vm.call('rm -f /dev/shm/f*')
        vm.constrain_memory('yes')
    assert run.results == {'T %case=above': 'fail', 'T %case=cached': 'pass'}
    assert 'the watchdog stopped job' in run.cases['T %case=above']['fail_reason']
    assert 'WARNING' not in run.output
