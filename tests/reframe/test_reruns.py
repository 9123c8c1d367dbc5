"""A test gets a second attempt only on proof. Slurm is a fake here, unless the job is local."""

import signal
from collections import Counter

import pytest
import yaml
from support import instant_slurm
from support.memory import record_of
from support.quotas import BOTH_POLICIES, wait_until
from support.runs import REFRAME_VERSION, ROOT, WITH_CHECKS
from support.suites import plain, suite

OUTGROWN = ('Long', 'Large', 'Raises', 'Skips', 'Tight')
ASKED = {'memory': '1Gi', 'time': '1h', 'nodes': 1, 'tasks': 1, 'cpus': 1}
RECORD = {'path': 'run.json'}


def advise(site, asked=ASKED, size='128Mi', limit='5m', rules=(), scheduler='slurm', **policy):
    rule = {'overrides': {'memory': {'size': size}, 'time': {'limit': limit}}}
    site.write(
        'sizes.yaml', yaml.safe_dump({'rules': [rule | {'advice_for': asked} if asked else rule]})
    )
    policy = {'include': 'sizes.yaml', 'rules': [{'portable': True}, *rules], **policy}
    site.configure(scheduler=scheduler, policy=policy)
    site.checks(suite('under_advice'))
    instant_slurm.install(site)


def run_of(site, names, *options, **variables):
    return site.reframe('-r', '-n', f'^({"|".join(names.split())})$', *options, **variables)


def jobs(site):
    return Counter(order_of(site))


def order_of(site):
    return (site.folder / 'jobs').read_text().split()


@BOTH_POLICIES
def test_a_kill_at_the_advice_costs_one_job_and_no_result(site, policy):
    advise(site, record=RECORD, diagnostics={'out-of-memory': 'ignore'})
    names = 'Long Large Raises Skips Steady Dependent WithFixture'
    run = run_of(site, names, '--maxfail=1', policy).passed()
    assert len(run.attempts) == 1 and len(run.cases) == 9
    once = dict.fromkeys(('Steady', 'Dependent', 'WithFixture', 'Counted'), 1)
    assert jobs(site) == dict.fromkeys(OUTGROWN, 2) | once
    assert '[     FAIL ]' not in run.output and '(9/9)' in run.output
    assert (
        'advice-too-tight: Long on site:part+env has passed at its own request, so the advice of '
        'sizes.yaml, rule 1 (memory 128 MiB in place of 1 GiB, time 5m in place of 1h) was too'
    ) in run.output
    first, second = (job for job in record_of(site)['jobs'] if job['test'] == 'Large')
    assert [(x['attempt'], x['outcome']['result']) for x in (first, second)] == [
        (1, 'fail'),
        (2, 'pass'),
    ]
    assert (first['too_tight'], second['too_tight']['died']) == (None, 'out-of-memory')
    assert first['peak'] == 300 << 20  # Only Slurm's message has this figure.
    assert len(list(site.folder.glob('stage/*/*/*/*_first_attempt/rfm_job.out'))) == len(OUTGROWN)
    (log,) = site.folder.glob('perflogs/*/*/Large.log')
    assert len(log.read_text().splitlines()) == 2 and 'P: largest: 300' in run.output


@BOTH_POLICIES
def test_every_other_failure_stands_and_its_report_names_the_advice(site, policy):
    advise(site, record=RECORD)
    run = run_of(site, 'Hiccups Cancelled', policy)
    assert (run.status, jobs(site)) == (1, {'Hiccups': 1, 'Cancelled': 1})
    line = (
        '\n  * Its job had the advice of sizes.yaml, rule 1 (memory 128 MiB in place of 1 GiB, '
        'time 5m in place of 1h). To run it without advice, set REFRAME_ENVRES_ADVICE=off.\n'
    )
    assert run.output.count(line) == 2
    reason = "sanity error: pattern 'done' not found in 'rfm_job.out'"
    assert run.cases['Hiccups']['fail_reason'] == reason
    excuses = {job['test']: job['outcome']['excuse'] for job in record_of(site)['jobs']}
    assert excuses == {'Hiccups': None, 'Cancelled': 'cancelled'}
    run = run_of(site, 'Long', REFRAME_ENVRES_ADVICE='off').passed()
    assert (run.cases['Long']['time_limit'], jobs(site)['Long']) == (3600, 1)


@BOTH_POLICIES
def test_a_job_that_hangs_once_is_reported_with_its_own_files(site, policy):
    advise(site, record=RECORD)
    run = run_of(site, 'Hangs', policy)
    case = run.cases['Hangs']
    assert (run.status, case['result'], case['jobid'], case['time_limit']) == (1, 'fail', '1', 300)
    assert 'out-of-time' in case['fail_reason'] and run.file('Hangs', 'hung') == ''
    assert 'it has needed only 1s, and was killed at 5m before' in run.output
    assert 'advice-too-tight' not in run.output and run.output.count('[     FAIL ]') == 1
    report = site.tool('report', 'run.json', '--fail-on=failed', files=())
    assert report.status == 1 and 'later attempt' not in report.output


@pytest.mark.parametrize(('level', 'result'), [(None, 'fail'), ('warning', 'pass')])
def test_a_hang_that_the_sanity_check_misses_counts_as_a_kill(site, level, result):
    advise(site, diagnostics={'out-of-time': level} if level else {})
    run = run_of(site, 'HangsAtItsEnd')
    assert run.results == {'HangsAtItsEnd': result}
    assert 'out-of-time: HangsAtItsEnd' in run.output and 'advice-too-tight' not in run.output


@pytest.mark.parametrize('options', [(), ('--dont-restage',)])
def test_the_second_attempt_has_none_of_the_firsts_files(site, options):
    advise(site)
    assert run_of(site, 'LeavesAFile', *options).results == {'LeavesAFile': 'fail'}
    assert jobs(site) == {'LeavesAFile': 2}


@pytest.mark.parametrize(
    'options',
    [
        ('--skip-sanity-check',),
        ('--skip-performance-check',),
        ('--skip-sanity-check', '--skip-performance-check'),
    ],
)
def test_a_killed_job_runs_again_where_nothing_checks_its_output(site, options):
    advise(site, diagnostics={'out-of-memory': 'ignore'})
    assert 'size=300' in run_of(site, 'Large', *options).passed().file('Large', 'rfm_job.out')


@pytest.mark.parametrize(
    ('option', 'counts'),
    [
        ('--max-retries=2', {'Long': 2, 'Hiccups': 2}),
        ('--reruns=1', {'Long': 3, 'Hiccups': 2}),
        ('--repeat=2', {'Long': 4, 'Hiccups': 2}),
    ],
)
def test_reframes_own_repetitions_come_on_top(site, option, counts):
    advise(site)
    run = run_of(site, 'Long Hiccups', option)
    assert (run.status, jobs(site)) == (int('retries' not in option), counts)


@pytest.mark.parametrize('quotas', [None, {}, {'shared': 'quota'}])
def test_it_goes_ahead_of_the_waiting_cases(site, quotas):
    site.partition['max_jobs'] = 1 if quotas is None else 9
    advise(site, **{} if quotas is None else {'quotas': {'capacity': {'jobs': 1}, **quotas}})
    site.checks(suite('under_advice'), plain('Counted', Waits={'x': range(5)}))
    site.reframe('-r', '-n', 'Long', '-n', 'Waits', '--exec-order=name').passed()
    # A quota has given the first attempt's room to the next job by the time of the second.
    assert order_of(site)[: 2 if quotas is None else 3].count('Long') == 2


def test_what_advice_has_raised_stays_for_the_second_attempt(site):
    advise(site, size='2Gi')
    script = run_of(site, 'Long').passed().file('Long')
    assert '--mem=2G' in script and '--time=1:0:0' in script


def test_a_job_that_is_killed_at_a_raise_does_not_run_again(site):
    advise(site, asked=ASKED | {'memory': '100Mi'}, size='200Mi')
    site.checks(suite('under_advice').replace("'1Gi'", "'100Mi'").replace('done size', 'size'))
    run = run_of(site, 'Large')
    assert jobs(site) == {'Large': 1}
    assert '200 MiB per node. That is the advice of sizes.yaml' in run.cases['Large']['fail_reason']


def test_a_sites_own_override_stays_binding(site):
    advise(site, asked=None)
    assert run_of(site, 'Long').results == {'Long': 'fail'} and jobs(site) == {'Long': 1}


@pytest.mark.skipif(REFRAME_VERSION < (4, 10), reason='--warn-as-error came with 4.10')
def test_its_warning_fails_no_test(site):
    advise(site)
    run_of(site, 'Long Large', '--warn-as-error').passed()


def locally(site, work):
    advise(site, limit='1s' if 'sleep' in work else '5m', scheduler='local')
    fills = 'import sys, time; b = bytes([1]) * (int(sys.argv[1]) << 20); time.sleep(2)'
    site.program('hog', f"exec python3 -c '{fills}' $1")
    site.checks(suite('under_advice'), plain('Counted', T={'work': work}))


@pytest.mark.parametrize(
    ('work', 'result'),
    [
        ('sleep 2', 'pass'),
        ('once && sleep 60', 'fail'),
        ('hog 300', 'pass'),
        ('if once; then hog 300; else hog 10; fi', 'fail'),
        ('once && hog 300', 'fail'),
    ],
)
def test_on_this_machine_both_time_and_memory_have_to_be_confirmed(site, work, result):
    locally(site, work)
    assert (run_of(site, 'T').results, jobs(site)) == ({'T': result}, {'T': 2})


@BOTH_POLICIES
def test_the_first_failure_counts_if_the_run_is_stopped(site, policy):
    locally(site, 'sleep 60')
    process = site.start_reframe('-r', '-n', '^T$', policy)
    wait_until(lambda: (site.folder / 'jobs').exists() and jobs(site)['T'] == 2)
    process.send_signal(signal.SIGINT)
    run = site.finish(process)
    assert (run.status, run.results) == (1, {'T': 'fail'})
    assert 'out-of-time' in run.cases['T']['fail_reason']


def test_the_first_failure_counts_if_the_duration_is_over(site):
    locally(site, 'sleep 60')
    run = run_of(site, 'T', '--duration=4s', '--report-junit=junit.xml')
    assert (run.status, run.results) == (1, {'T': 'fail'})
    assert 'failures="1"' in (site.folder / 'junit.xml').read_text()


@pytest.mark.parametrize(
    ('asked', 'rule', 'why'),
    [
        (ASKED | {'time': '30m'}, {}, 'its time has changed from 30m to 1h'),
        (ASKED | {'gpus': 1}, {}, 'its number of GPUs has changed from 1 to none'),
        (ASKED | {'tasks': 2}, {}, 'its number of tasks has changed from 2 to 1'),
        (ASKED, {'resize': False}, 'a rule has resize: false'),
    ],
)
def test_advice_lapses_without_a_warning(site, asked, rule, why):
    advise(site, asked=asked, rules=[rule])
    assert 'WARNING' not in run_of(site, 'Long').passed().output and jobs(site) == {'Long': 1}
    assert why in site.tool('explain', '-n', 'Long', files=WITH_CHECKS).output


def test_advice_that_would_be_refused_is_no_finding(site):
    advise(site, limit='3h', rules=[{'limits': {'time': '2h'}}])
    assert run_of(site, 'Steady').passed().cases['Steady']['time_limit'] == 3600
    assert site.tool('lint', '--strict', '-n', 'Steady', files=WITH_CHECKS).status == 0


def suggested(site):
    assert site.tool('suggest', 'run.json', '-o', 'sizes.yaml', files=()).status == 0
    (site.folder / 'run.json').unlink()
    text = (site.folder / 'sizes.yaml').read_text()
    return {rule['tests']['exact'] for rule in yaml.safe_load(text)['rules']}, text


def test_the_advice_of_release_0_1_applies_and_may_be_replaced(site):
    advise(site, record=RECORD, scheduler='local')
    site.write('sizes.yaml', (ROOT / 'tests/advice/v0.1.yaml').read_text())
    assert run_of(site, 'Steady').passed().cases['Steady']['time_limit'] == 300
    assert suggested(site)[0] == {'Steady'}


def test_a_failure_withdraws_advice_for_good_though_each_record_is_removed(site):
    advise(site, record=RECORD)
    run_of(site, 'Hiccups Cancelled Steady')
    site.write('sizes.yaml', 'rules: []')
    names, text = suggested(site)
    assert names == {'Cancelled', 'Steady'} and '# taken back: ["Hiccups"' in text
    for tests in ('Steady', 'Hiccups', 'Steady', 'Hiccups'):
        run_of(site, tests).passed()
        names, text = suggested(site)
        assert 'Hiccups' not in names
    assert '# withdrawn: ["Hiccups"' in text
