"""ReFrame runs jobs on a real Grid Engine."""

import json

from support.suites import suite

ACCESS = ['-pe smp 2', '-q all.q', '-A site', '-l h_vmem=512Mi', '-v A=site,B=site']


def told(run):
    return {name: run.file(name, 'rfm_job.out').split()[1:] for name in run.cases}


def test_what_passes_without_access_passes_with_it_and_the_tests_options_win(sge_site):
    harmful = ['-N other', '-wd /', '-j y', '-terse', '--partition=x']
    sge_site.configure(access=[*ACCESS, *harmful])
    sge_site.checks(suite('sge_jobs'))
    stock = told(sge_site.reframe('-r', '-x', 'Slow', REFRAME_ENVRES='off').passed())
    assert stock['Plain'][0] == '1'
    assert told(sge_site.reframe('-r', '-x', 'Slow').passed()) == {
        'Plain': ['2', 'all.q', 'site', str(1 << 20), 'site', 'site'],
        'Own': [*stock['Own'][:4], 'site', 'own'],
        'InCommands': [*stock['InCommands'][:2], 'site', str(3 << 19), 'site', 'site'],
    }


def test_the_time_in_access_does_not_kill_a_test_that_has_its_own(sge_site):
    sge_site.configure(access=['-l h_rt=1'])
    sge_site.checks(suite('sge_jobs'))
    sge_site.reframe('-r', '-n', 'Slow').passed()


def test_the_record_has_the_slots_and_the_clamped_memory_that_the_job_got(sge_site):
    policy = {
        'rules': [{'limits': {'memory_per_node': '768Mi'}, 'over_limit': 'clamp'}],
        'quotas': {'capacity': {'cpus': 2}},
        'record': {'path': 'record.json'},
    }
    sge_site.configure(access=ACCESS, policy=policy)
    sge_site.checks(suite('sge_jobs'))
    slots, _, _, kib, *_ = told(sge_site.reframe('-r', '-n', 'Plain').passed())['Plain']
    text = (sge_site.folder / 'record.json').read_text()
    (job,) = json.loads(text)['jobs']
    least = job['allocation']['least']
    assert (least['cpus'], least['memory']) == (int(slots), int(kib) << 10) == (2, 768 << 20)
    assert 'A=site' not in text
