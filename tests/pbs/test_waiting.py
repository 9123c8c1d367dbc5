"""Jobs that a real OpenPBS keeps waiting, and the cluster as it tells it."""

import tempfile
from pathlib import Path

from support.memory import record_of
from support.runs import Site
from support.waiting import REMOTE_BUILD, asking, assert_never_start, finish_after, read_until


def test_a_suite_ends_by_itself(pbs_site, pbs):
    pbs_site.configure(max_jobs=20)
    pbs_site.checks(
        asking(
            Busy='ncpus=16',
            Behind='ncpus=16',
            Wide='ncpus=17',
            Model='model=h100',
            Unlisted='bigmem=true',
            Apart='-l place=scatter',
        ).replace('class Apart(Base):', 'class Apart(Base):\n    num_tasks = 4')
    )
    process = pbs_site.start_reframe('-r', '--exec-order=rname', PYTHONUNBUFFERED='1')
    run = finish_after(pbs_site, process, 'FAIL ]', 4)
    assert_never_start(run, Wide='has 16 CPU(s)', Model='h100', Unlisted='bigmem', Apart='only 3')
    assert pbs.call('qselect') == ''


def test_a_build_that_reframe_waits_for_in_one_call(pbs_site):
    pbs_site.configure(access=['ngpus=5'])
    pbs_site.checks(REMOTE_BUILD)
    assert_never_start(pbs_site.reframe('-r', '--exec-policy=serial'), Build='has 4 GPU(s)')


def test_a_refusal_gets_our_explanation_beside_that_of_pbs(pbs_site):
    pbs_site.configure()
    pbs_site.checks(asking(Fat='-q limited;mem=9gb'))
    reason = pbs_site.reframe('-r').cases['Fat']['fail_reason']
    assert 'resources_max.mem' in reason
    assert 'Job violates queue and/or server resource limits' in reason


def test_an_offline_host_is_waited_for_and_a_default_placement_is_kept(own_pbs):
    own_pbs.manage('set queue workq resources_default.place=scatter\nset node gpu0 state=offline')
    with tempfile.TemporaryDirectory(prefix='envres-site-', dir='/tmp') as folder:
        Path(folder).chmod(0o777)
        site = Site(Path(folder), own_pbs.environment, umask=0, scheduler='pbs')
        site.configure(policy={'rules': [{'cluster': 'live'}], 'record': {'path': 'run.json'}})
        whole = 'class Whole(Base):\n    num_tasks, exclusive_access = 2, True'
        site.checks(asking(Gpu='ngpus=1;-q chunkdef'), whole)
        process = site.start_reframe('-r', PYTHONUNBUFFERED='1')
        said = read_until(process, 'OK ]', 1)
        own_pbs.manage('set node gpu0 state=free')
        run = site.finish(process).passed()
        jobs = {job['test']: job for job in record_of(site)['jobs']}
        assert [name for name, _ in own_pbs.allocation(run.cases['Whole']['jobid'])] == [
            'cpu0',
            'cpu1',
        ]
    assert 'nodes-unavailable: Gpu on site:part+env: it needs some of gpu0' in said
    assert jobs['Gpu']['allocation']['granted'] == {
        'nodes': 1,
        'cpus': 1,
        'gpus': 1,
        'memory': 2**29,
    }
