"""A submit filter of a real Slurm changes some jobs. Each of them is named, and no other."""

import json
import re
from pathlib import Path

import pytest
from support import grants
from support.grants import CUTS, HARMLESS, MIB
from support.records import DAY, moved
from support.runs import Site
from support.slurm import Slurm
from support.suites import asking

# A job's comment says what to do to it.
FILTER = Path(__file__).with_suffix('.suites').joinpath('job_submit.lua').read_text()
SETTINGS = 'JobSubmitPlugins=lua\nPartitionName=other Nodes=n[1-4]'


@pytest.fixture(params=['with-accounts', 'without-accounts'])
def filtered(request, tmp_path, cluster, slurm_prefix):
    slurm = cluster(Slurm, slurm_prefix, request.param == 'with-accounts', SETTINGS, '', '', FILTER)
    site = Site(tmp_path, slurm.environment, scheduler='squeue', max_jobs=30)
    site.has_accounts = request.param == 'with-accounts'
    yield site
    slurm.drain()


def test_every_job_that_was_changed_is_named_with_its_figures(filtered):
    changes = [x for x in (*CUTS, *HARMLESS) if filtered.has_accounts or x != 'qos']
    tests = grants.draw(changes, 24)
    kinds = {id(request): kind for request, kind in tests.values()}

    def options_of(request):
        gpus = [f'--gres=gpu:{request["gpus"]}'] * bool(request['gpus'])
        return [f'--mem={request["mib"]}M', f'--comment={kinds[id(request)]}', *gpus]

    filtered.configure(policy={'record': {}})
    filtered.checks(grants.checks(tests, options_of))
    run = filtered.reframe('-r')
    jobs = grants.assert_named(filtered, run, tests, 'main', 'other')
    assert 'submit filter (JobSubmitPlugins=lua)' in run.output
    for name, (request, kind) in tests.items():
        granted = jobs[name]['allocation']['granted']
        if request['exclusive'] and not kind:  # It has all GPUs, and Slurm may not tell how many.
            assert granted['gpus'] == (4 * request['nodes'] if filtered.has_accounts else None)
        if kind == 'memory':
            assert jobs[name]['memory']['size'] == (request['mib'] - 100) * MIB


CUT = ['--gres=gpu:2', '--comment=gpus']


@pytest.mark.any_release
def test_with_no_policy_a_failed_test_is_compared_and_those_that_pass_cost_no_query(filtered):
    filtered.program('squeue', 'echo "$*" >>~/asked; PATH=${PATH#*:}; exec squeue "$@"')
    filtered.configure()
    passing = {f'Passes{index}': [] for index in range(5)}
    filtered.checks(asking(Fails={'options': CUT, 'executable': 'true'}, **passing))
    run = filtered.reframe('-r')
    assert run.results == {'Fails': 'fail', **dict.fromkeys(passing, 'pass')}
    assert re.search(r'got-less: Fails on .* asked for 2 GPUs, and got 1\.', run.output)
    assert '* Its job asked for 2 GPUs, and got 1.' in run.output
    asked = (filtered.folder / 'asked').read_text().splitlines()
    assert sum('-t all' in line for line in asked) <= 1


@pytest.mark.any_release
def test_as_an_error_it_fails_each_such_test_after_its_hooks(filtered):
    filtered.configure(policy={'diagnostics': {'got-less:gpus': 'error'}, 'record': {}})
    shorter = {'options': ['--comment=time'], 'time_limit': '10m'}
    hook = "    @run_after('run')\n    def note(self):\n        os.mknod(self.stagedir + '/ran')\n"
    filtered.checks(asking(Whole=CUT[:1], Shorter=shorter, First=CUT, Second=CUT) + hook)
    run = filtered.reframe('-r')
    assert run.results == {'Whole': 'pass', 'Shorter': 'pass', 'First': 'fail', 'Second': 'fail'}
    assert 'got-less: Second on' in run.cases['Second']['fail_reason']
    assert run.file('Second', 'ran') == '' and run.output.count('WARNING: got-less') == 1
    endings = json.loads((filtered.folder / 'envres-run.json').read_text())['not_passed']
    assert [x['code'] for x in endings] == ['got-less'] * 2


@pytest.mark.any_release
@pytest.mark.parametrize('launcher', ['local', 'srun'])
def test_a_kill_at_the_filters_cap_is_not_ours_and_brings_no_raise(filtered, launcher):
    advice = {
        'overrides': {'memory': {'size': '200Mi'}},
        'advice_for': {'memory': '1Gi', 'nodes': 1, 'tasks': 1, 'cpus': 1},
    }
    policy = {'rules': [{'portable': True}, advice], 'record': {}}
    filtered.configure(policy=policy, launcher=launcher)
    holds = 'python3 -c "import time; b = bytes([1]) * (150 << 20); time.sleep(9)" && echo done'
    own = {'extra_resources': {'memory': {'size': '1Gi'}}, 'executable': holds}
    filtered.checks(asking(Hog={**own, 'options': ['--comment=memory']}))
    run = filtered.reframe('-r')
    assert run.results == {'Hog': 'fail'} and 'RERUN' not in run.output
    assert 'at its limit of 100 MiB' in run.cases['Hog']['fail_reason']
    (row,) = filtered.tool('report', 'envres-run.json', '--format=json', files=()).json['jobs']
    assert (row['groups'], row['hard_limit'], row['suggested']) == (
        ['killed', 'changed'],
        100 * MIB,
        None,
    )
    assert 'the cluster has cut' in row['no_advice_because']


@pytest.mark.any_release
def test_arrays_components_and_jobs_that_never_start(filtered):
    filtered.configure(policy={'record': {}})
    components = ['--mem=300M', '#SBATCH hetjob', '--ntasks=2', '--mem=200M', '--gres=gpu:1']
    filtered.checks(
        asking(
            Array=['--array=1-3', '--gres=gpu:1'],
            CutArray=['--array=1-3', *CUT],
            Components=components,
            ByTasks={'num_tasks': 4, 'options': ['--ntasks-per-gpu=2']},
            Waits={'options': ['--hold', *CUT], 'max_pending_time': 2},
        )
    )
    run = filtered.reframe('-r')
    assert [name for name, result in run.results.items() if result != 'pass'] == ['Waits']
    record = json.loads((filtered.folder / 'envres-run.json').read_text())
    jobs = {job['test']: job for job in record['jobs']}
    assert {name: len(job['differences']) for name, job in jobs.items() if job['differences']} == {
        'CutArray': 1
    }
    assert jobs['Waits']['allocation']['granted'] is None
    assert jobs['Components']['allocation']['granted']['memory'] == 500 * MIB
    assert jobs['ByTasks']['allocation']['granted']['gpus'] in (2, None)
    assert record['not_passed'][0]['cause'].startswith('Its job never started.')


@pytest.mark.any_release
def test_under_warn_as_error_each_such_test_fails(filtered):
    filtered.configure()
    filtered.checks(asking(Whole=CUT[:1], First=CUT, Second=CUT))
    run = filtered.reframe('-r', '--warn-as-error')
    assert run.results == {'Whole': 'pass', 'First': 'fail', 'Second': 'fail'}


@pytest.mark.any_release
def test_all_of_a_nodes_memory_is_compared_where_the_cluster_is_known(filtered):
    filtered.configure(policy={'rules': [{'cluster': 'live'}], 'record': {}})
    filtered.checks(asking(Whole=['--mem=0'], Capped=['--mem=0', '--comment=cap']))
    assert 'asked for 64 GiB of memory in all, and got 100 MiB' in filtered.reframe('-r').output
    rows = filtered.tool('report', 'envres-run.json', '--format=json', files=()).json['jobs']
    assert [(x['test'], x['hard_limit'] / MIB) for x in rows] == [('Capped', 100), ('Whole', 65536)]


@pytest.mark.any_release
def test_what_the_clusters_own_settings_add_is_no_difference(slurm_site):
    slurm_site.configure(policy={'record': {}})
    slurm_site.checks(asking(Whole=['-p pexcl'], MoreCpus=['-p pmpc', '--mem-per-cpu=3G']))
    slurm_site.reframe('-r').passed()
    jobs = json.loads((slurm_site.folder / 'envres-run.json').read_text())['jobs']
    assert [(x['allocation']['granted']['cpus'] > 1, x['differences']) for x in jobs] == [
        (True, [])
    ] * 2


@pytest.mark.any_release
def test_a_distributed_test_that_has_lost_all_of_its_nodes_has_shrunk(slurm_site, slurm):
    slurm_site.configure(policy={'record': {'path': 'runs/a.json'}}, access=['-p small'])
    slurm_site.checks(asking(Each=[]))
    slurm_site.reframe('-r', '--distribute=avail').passed()
    path = slurm_site.folder / 'runs' / 'a.json'
    path.write_text(json.dumps(moved(json.loads(path.read_text()), -DAY)))
    slurm.call('scontrol', 'update', 'node=n[1-2]', 'state=drain', 'reason=repair')
    try:
        slurm_site.reframe('-r', '--distribute=avail')
    finally:
        slurm.call('scontrol', 'update', 'node=n[1-2]', 'state=resume')
    done = slurm_site.tool('report', 'runs', '--brief', '--fail-on=shrunk', files=())
    assert (done.status, 'n[1-2], which are now down or drained' in done.output) == (1, True)
