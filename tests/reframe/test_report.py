"""The records in records/ were written by runs on real schedulers. Every release must open them."""

import json
import re
from pathlib import Path

import pytest
from support.records import RECORDS, mornings, stored
from support.suites import plain

GIB = 1024**3


def report(site, record, *arguments):
    site.write('run.json', record if isinstance(record, str) else json.dumps(record))
    return site.tool('report', 'run.json', *arguments, files=())


def test_a_version_1_record(site):
    found = report(site, stored('oversubscribed'), '--format=json').json
    assert [
        (job['test'], job['verdict'], list(job['suggested'] or ())) for job in found['jobs']
    ] == [
        ('Over', 'out of memory', ['max']),
        ('Close', 'close to its limit', []),
        ('Burst', 'above its reservation', []),
        ('TwoNodes', 'far too big', ['size']),
        ('Short', 'not measured', []),
    ]
    whole = found['totals'][0]
    assert (whole['reserved'], whole['hard']) == (9 * GIB + (500 << 20), 121 * GIB + (540 << 20))
    assert [(node['name'], node['oversubscribed']) for node in found['nodes']] == [
        ('n1', True),
        ('n2', False),
    ]
    assert [(row['pool'], row['peak'], row['deserved'], row['max']) for row in found['pools']] == [
        ('gpu', 3, 2, 3)
    ]


def test_the_table_shows_the_effective_limit_and_why_a_max_is_not(site):
    output = report(site, stored('max-ignored')).output
    assert re.search(r'TwoNodes .* 4 GiB \(left to the scheduler\), max of 40 GiB not in', output)
    assert re.search('is not in effect: .*\n    memory_oversubscription was off', output)
    assert 'hard limits of' not in output


def test_jobs_that_follow_each_other_on_a_node_do_not_add_up(site):
    record = stored('oversubscribed')
    for index, job in enumerate(record['jobs']):
        job['parts'][0].update(started=100 + index, ended=101 + index)
    nodes = report(site, record, '--format=json').json['nodes']
    assert [(node['hard'], node['jobs'], node['oversubscribed']) for node in nodes] == [
        (40 * GIB, 1, False)
    ] * 2


def damaged(change):
    record = stored('oversubscribed')
    change(record)
    return record


@pytest.mark.parametrize(
    ('record', 'words'),
    [
        ((RECORDS / 'v1-oversubscribed.json').read_text()[:3000], 'is cut short'),
        ('', 'is cut short'),
        ('[]', 'is not a run record'),
        (damaged(lambda r: r.update(version=99)), 'Upgrade reframe-envres'),
        (damaged(lambda r: r['jobs'][1].pop('memory')), 'damaged at $.jobs[1]'),
        (damaged(lambda r: r['jobs'][0]['samples'].append(['a'])), 'damaged at $.jobs[0].samples'),
    ],
    ids=['truncated', 'empty', 'other', 'newer', 'incomplete', 'samples'],
)
def test_a_wrong_record(site, record, words):
    done = report(site, record)
    assert (done.status, done.output) == (2, '')
    assert words in done.complaints


@pytest.mark.parametrize('page', ['run.json', 'no/such/page.html'])
def test_a_page_that_cannot_be_written(site, page):
    assert report(site, stored('oversubscribed'), '-o', page).status == 2
    assert json.loads((site.folder / 'run.json').read_text()) == stored('oversubscribed')


NIGHTS = [str(RECORDS / f'v1-night-{number}.json') for number in (1, 2, 3)]


def test_time_and_cpu_verdicts_are_fields_of_their_own(site):
    rows = {
        row['test']: row
        for row in site.tool('report', NIGHTS[0], '--format=json', files=()).json['jobs']
    }
    names = ('verdict', 'suggested', 'time_verdict', 'time_suggested', 'cpu_verdict')
    assert [rows['Idle'][name] for name in names] == [
        *('far too big', {'size': '416Mi'}, 'far too long', '5m', 'mostly idle')
    ]
    # Slurm's figure may count a page twice.
    assert (rows['Close']['verdict'], rows['Close']['suggested']) == ('close to its limit', None)


def test_a_folder_shows_each_case_as_it_last_ran(site):
    for name, path in zip('cab', NIGHTS, strict=True):
        site.write(f'nights/{name}.json', Path(path).read_text())
    site.write('nights/reframe.json', '{"runs": []}')
    done = site.tool('report', 'nights', NIGHTS[0], '--format=json', files=())
    assert '1 file(s) in nights are not run records' in done.complaints
    first, retry = (row for row in done.json['jobs'] if row['test'] == 'Idle')
    assert (len(done.json['runs']), first['died'], retry['attempt']) == (3, 'out-of-memory', 2)
    assert [night['reserved'] >> 20 for night in first['history']] == [4096, 416, 416]


@pytest.mark.parametrize('command', ['report', 'suggest'])
@pytest.mark.parametrize(
    ('content', 'words'), [(None, 'holds no run record'), ('{"for', 'cut short')]
)
def test_a_wrong_folder_leaves_the_output_as_it_was(site, command, content, words):
    site.write('nights/a.json' if content else 'nights/notes.txt', content or '')
    site.write('kept', 'as it was')
    done = site.tool(command, 'nights', '-o', 'kept', files=())
    assert (done.status, words in done.complaints) == (2, True)
    assert (site.folder / 'kept').read_text() == 'as it was'


def test_advice_from_a_released_record(site):
    done = site.tool('suggest', RECORDS / 'v1-oversubscribed.json', '--format=json', files=())
    cases = {case['test']: case for case in done.json['cases']}
    assert {name: case['overrides'] for name, case in cases.items() if case['overrides']} == {
        'Over': {'memory': {'max': '416Mi'}},
        'TwoNodes': {'memory': {'size': '832Mi'}},  # All of it may be on one node.
    }
    assert 'not measured' in cases['Short']['no_advice']['memory']


def test_the_saving_comes_first(site):
    first = site.tool('suggest', NIGHTS[0], files=()).output.splitlines()[0]
    assert first.startswith(
        '# In all, this saves 24.8 GiB of reserved memory (28.2 GiB to 3.4 GiB)'
    )


@pytest.fixture
def week(site):
    for index, record in enumerate(mornings()):
        site.write(f'runs/{index}.json', json.dumps(record))
    return lambda *arguments: site.tool('report', *arguments, files=())


def test_the_text_leads_with_what_went_wrong(week):
    head, urgent, *_ = sections = week('runs').output.split('\n\n')
    assert '3 killed, 1 failed, 1 refused, 3 skipped, 1 growing' in head
    kinds = [line.partition(':')[0] for line in urgent.splitlines()[::2]]
    assert kinds == [
        *['killed'] * 3,
        'failed',
        'refused',
        *['skipped'] * 3,
        'growing',
        'oversubscribed',
        *['with a max that is not in effect'] * 2,
    ]
    assert 'cannot-run: it asks for 2h' in urgent and 'over-limit' in urgent
    assert re.search(r'Grows .* 111 MiB to 231 MiB, up', sections[-2])


@pytest.mark.parametrize(
    ('nights', 'failing'),
    [
        ((0,), {'failed', 'refused', 'skipped'}),
        ((0, 1, 2), {'failed', 'refused', 'skipped', 'growing'}),
        ((3,), {'killed', 'failed', 'refused', 'skipped'}),
    ],
)
def test_fail_on(week, nights, failing):
    files = [f'runs/{night}.json' for night in nights]
    kinds = ('killed', 'failed', 'refused', 'skipped', 'growing')
    assert {kind for kind in kinds if week(*files, f'--fail-on={kind}').status == 1} == failing
    assert week(*files).status == 0


def test_fail_on_goes_by_the_night_and_by_each_tests_last_attempt(site):
    def status(records, kinds):
        return site.tool('report', *records, '--fail-on', kinds, files=()).status

    # These three runs have followed each other within minutes.
    assert [status(some, 'killed,failed') for some in (NIGHTS[:2], NIGHTS[1:2])] == [1, 0]
    assert [status(NIGHTS[2:], kinds) for kinds in ('failed', 'Killed, failed', 'kiled')] == [
        0,
        1,
        2,
    ]


def test_hours_by_partition_and_by_test(week):
    jobs = [job for record in mornings() for job in record['jobs']]
    used = week('runs', '--format=json').json['hours_in_all']
    seconds = sum(job['elapsed'] for job in jobs if job['test'] == 'Gpus')
    (gpus,) = (one for one in used['by_test'] if one['name'] == 'Gpus')
    assert (gpus['node_hours'], gpus['gpu_hours']) == pytest.approx(
        (2 * seconds / 3600, 4 * seconds / 3600), abs=1e-5
    )
    for key in ('by_partition', 'by_test', 'by_run'):
        assert sum(one['jobs'] for one in used[key]) == len(jobs)
        assert sum(x['node_hours'] for x in used[key]) == pytest.approx(
            used['node_hours'], abs=1e-4
        )


def test_only_a_saving_that_is_still_to_be_had_counts(week):
    first, second = (week(*files, '--format=json').json for files in (NIGHTS[:1], NIGHTS[:2]))
    assert first['saving']['memory']['saved'] > 24 * GIB
    assert second['saving']['memory']['saved'] == 0
    assert 'this saves 25m of requested time (30m to 5m).' in week(*NIGHTS[:2]).output


def test_a_run_records_the_cases_that_had_no_job(site):
    rule = {'tests': 'Large', 'limits': {'time': '1h'}, 'over_limit': 'skip'}
    site.configure(policy={'rules': [rule], 'record': {}}, scheduler='local')
    wrong = {'extra_resources': {'layout': {'nodes': 0}}}
    site.checks(plain(Large={'time_limit': '2h'}, Wrong=wrong, Fails={'executable': 'true'}))
    site.reframe('-r', '--max-retries=1')
    done = site.tool('report', 'envres-run.json', '--format=json', files=()).json
    assert [(x['test'], x['group'], x['code']) for x in done['without_job']] == [
        ('Wrong', 'refused', 'invalid-value'),
        ('Large', 'skipped', 'over-limit'),
    ]
    assert done['counts'] == {'failed': 1, 'refused': 1, 'skipped': 1}


def test_a_record_whose_whole_numbers_have_a_point_gives_the_same_report(site):
    clean = RECORDS / 'v2-morning-4.json'
    site.write('points.json', json.dumps(json.loads(clean.read_text(), parse_int=float)))
    shown = site.tool('report', 'points.json', files=()).output
    assert 'Killed, attempt 2 on' in shown
    assert shown == site.tool('report', str(clean), files=()).output
