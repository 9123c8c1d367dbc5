"""A test that fails under advice runs again at its own request, in the same run."""

from collections import Counter

import pytest
import yaml
from support.memory import record_of
from support.quotas import BOTH_POLICIES
from support.runs import REFRAME_VERSION, ROOT, WITH_CHECKS
from support.suites import plain, suite

TIGHT = ('FailsSanity', 'Slow', 'Raises', 'Skips', 'Tight')
ASKED = {'time': '1h', 'nodes': 1, 'tasks': 1, 'cpus': 1}


def advise(site, *names, asked=ASKED, limit='5m', **policy):
    rules = [{'tests': x, 'overrides': {'time': {'limit': limit}}} for x in names]
    rules = [rule | {'advice_for': asked} if asked else rule for rule in rules]
    site.write('sizes.yaml', yaml.safe_dump({'rules': rules}))
    site.configure(scheduler='local', policy={'include': 'sizes.yaml', **policy})
    site.checks(suite('under_advice'))


def jobs(site):
    return Counter((site.folder / 'jobs').read_text().split())


@BOTH_POLICIES
def test_any_failure_costs_one_job_and_no_result(site, policy):
    advise(site, *TIGHT, 'Steady', record={'path': 'run.json'})
    run = site.reframe('-r', '-x', 'Broken', '--maxfail=1', policy).passed()
    assert len(run.attempts) == 1 and len(run.cases) == 8
    assert jobs(site) == {**dict.fromkeys(TIGHT, 2), 'Steady': 1, 'Dependent': 1, 'WithFixture': 1}
    assert '[     FAIL ]' not in run.output and '(8/8)' in run.output
    assert (
        'advice-too-tight: Slow on site:part+env has passed at its own request, so the advice of '
        'sizes.yaml, rule 2 (time 5m in place of 1h) was too tight' in run.output
    )
    first, second = (job for job in record_of(site)['jobs'] if job['test'] == 'Slow')
    assert [(x['attempt'], x['outcome']['result']) for x in (first, second)] == [
        (1, 'fail'),
        (2, 'pass'),
    ]
    assert (first['too_tight'], second['too_tight']['rule']) == (None, 'sizes.yaml, rule 2')
    assert len(list(site.folder.glob('stage/*/*/*/*_first_attempt/rfm_job.out'))) == len(TIGHT)
    (log,) = site.folder.glob('perflogs/*/*/Slow.log')
    assert len(log.read_text().splitlines()) == 2


@BOTH_POLICIES
@pytest.mark.parametrize('is_advised', [True, False])
def test_a_real_failure_is_still_reported_once(site, policy, is_advised):
    advise(site, 'FailsSanity', *['Broken'] * is_advised)
    run = site.reframe('-r', '-n', 'Broken', '-n', 'Dependent', policy)
    assert run.status == 1
    assert run.results == {'Broken': 'fail', 'FailsSanity': 'pass', 'Dependent': 'pass'}
    assert (run.output.count('FAILURE INFO for'), run.output.count('advice-too-tight')) == (1, 1)
    assert jobs(site)['Broken'] == 1 + is_advised


@pytest.mark.parametrize(
    ('option', 'counts'),
    [
        ('--max-retries=2', {'FailsSanity': 2, 'Broken': 4}),
        ('--reruns=1', {'FailsSanity': 3, 'Broken': 3}),
        ('--repeat=2', {'FailsSanity': 4, 'Broken': 4}),
        ('--dont-restage', {'FailsSanity': 2, 'Broken': 2}),
    ],
)
def test_reframes_own_repetitions_come_on_top(site, option, counts):
    advise(site, 'FailsSanity*', 'Broken*')
    run = site.reframe('-r', '-n', 'Broken', '-n', 'FailsSanity', option)
    assert (run.status, jobs(site)) == (1, counts)
    cases = (case for attempt in run.attempts for case in attempt.values())
    assert {(case['name'][:6], case['result']) for case in cases} == {
        ('Broken', 'fail'),
        ('FailsS', 'pass'),
    }


def test_it_keeps_neither_a_slot_nor_its_quota(site):
    site.partition['max_jobs'] = 1
    advise(site, *TIGHT, quotas={'capacity': {'jobs': 1}})
    site.reframe('-r', '-x', 'Broken').passed()


@pytest.mark.skipif(REFRAME_VERSION < (4, 10), reason='--warn-as-error came with 4.10')
def test_its_warning_fails_no_test(site):
    advise(site, 'FailsSanity')
    site.reframe('-r', '-n', 'FailsSanity', '--warn-as-error').passed()


def test_a_sites_own_override_stays_binding(site):
    advise(site, 'FailsSanity', asked=None)
    assert site.reframe('-r', '-n', 'FailsSanity').results == {'FailsSanity': 'fail'}
    assert jobs(site) == {'FailsSanity': 1}


def test_a_job_that_is_killed_at_a_raise_does_not_run_again(site):
    advise(site, 'T', asked=ASKED | {'time': '1s'}, limit='2s')
    site.checks(plain(T={'time_limit': '1s', 'executable': 'sleep 30'}))
    run = site.reframe('-r')
    assert 'RERUN' not in run.output
    assert 'limit of 2s. That is the advice of sizes.yaml' in run.cases['T']['fail_reason']


@pytest.mark.parametrize(
    ('asked', 'rule', 'why'),
    [
        (ASKED | {'time': '30m'}, {}, 'its time has changed from 30m to 1h'),
        (ASKED | {'memory': '1Gi'}, {}, 'its memory has changed from 1Gi to none'),
        (ASKED | {'tasks': 2}, {}, 'its number of tasks has changed from 2 to 1'),
        (ASKED, {'resize': False}, 'a rule has resize: false'),
    ],
)
def test_advice_lapses_without_a_warning(site, asked, rule, why):
    advise(site, 'FailsSanity', asked=asked, rules=[rule])
    run = site.reframe('-r', '-n', 'FailsSanity').passed()
    assert 'WARNING' not in run.output and jobs(site) == {'FailsSanity': 1}
    assert why in site.tool('explain', '-n', 'FailsSanity', files=WITH_CHECKS).output


def test_advice_that_would_be_refused_or_has_no_test_is_no_finding(site):
    advise(site, 'Steady', 'Retired', limit='3h', rules=[{'limits': {'time': '2h'}}])
    site.checks(plain(Steady={'time_limit': '1h'}))
    assert site.reframe('-r').passed().cases['Steady']['time_limit'] == 3600
    assert site.tool('lint', '--strict', files=WITH_CHECKS).status == 0


def test_the_advice_of_release_0_1_costs_no_result_and_may_be_replaced(site):
    advise(site, record={'path': 'run.json'})
    site.write('sizes.yaml', (ROOT / 'tests/advice/v0.1.yaml').read_text())
    site.reframe('-r', '-n', 'FailsSanity', '-n', 'Steady').passed()
    assert jobs(site) == {'FailsSanity': 2, 'Steady': 1}
    assert site.tool('suggest', 'run.json', '-o', 'sizes.yaml', files=()).status == 0
    (rule,) = yaml.safe_load((site.folder / 'sizes.yaml').read_text())['rules']
    assert (rule['tests'], rule['advice_for']) == ({'exact': 'Steady'}, ASKED)


def test_advice_that_has_failed_is_not_offered_again_once_its_record_is_gone(site):
    advise(site, 'FailsSanity', record={'path': 'run.json'})
    for night in range(2):
        site.reframe('-r', '-n', 'FailsSanity').passed()
        if not night:
            site.write('sizes.yaml', 'rules: []')
        assert site.tool('suggest', 'run.json', '-o', 'sizes.yaml', files=()).status == 0
        (site.folder / 'run.json').unlink()
        text = (site.folder / 'sizes.yaml').read_text()
        assert yaml.safe_load(text)['rules'] == [] and 'it failed under advice' in text
