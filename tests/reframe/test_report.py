"""The records in records/ were written by runs on a real Slurm. Every release must open them."""

import json
import re
from pathlib import Path

import pytest
from support.runs import ROOT

RECORDS = ROOT / 'tests' / 'records'
GIB = 1024**3


def fixture(name):
    return json.loads((RECORDS / f'v1-{name}.json').read_text())


def report(site, record, *arguments):
    site.write('run.json', record if isinstance(record, str) else json.dumps(record))
    return site.tool('report', 'run.json', *arguments, files=())


def test_a_version_1_record(site):
    found = report(site, fixture('oversubscribed'), '--format=json').json
    assert [
        (job['test'], job['verdict'], list(job['suggested'] or ())) for job in found['jobs']
    ] == [
        ('Over', 'out of memory', ['max']),
        ('Close', 'close to its limit', ['max']),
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


def test_the_table_shows_the_effective_limit_and_never_an_ignored_max(site):
    output = report(site, fixture('max-ignored')).output
    assert re.search(
        r'TwoNodes .* 4 GiB +4 GiB \(left to the scheduler\), max ignored +3\d\d MiB', output
    )
    assert '40 GiB' not in output
    assert 'hard limits of' not in output


def test_jobs_that_follow_each_other_on_a_node_do_not_add_up(site):
    record = fixture('oversubscribed')
    for index, job in enumerate(record['jobs']):
        job['parts'][0].update(started=100 + index, ended=101 + index)
    nodes = report(site, record, '--format=json').json['nodes']
    assert [(node['hard'], node['jobs'], node['oversubscribed']) for node in nodes] == [
        (40 * GIB, 1, False)
    ] * 2


def damaged(change):
    record = fixture('oversubscribed')
    change(record)
    return record


@pytest.mark.parametrize(
    ('record', 'words'),
    [
        ((RECORDS / 'v1-oversubscribed.json').read_text()[:3000], 'is cut short'),
        ('', 'is cut short'),
        ('[]', 'is not a run record'),
        (damaged(lambda r: r.update(version=3)), 'Upgrade reframe-envres'),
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
    assert report(site, fixture('oversubscribed'), '-o', page).status == 2
    assert json.loads((site.folder / 'run.json').read_text()) == fixture('oversubscribed')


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
    site.write('nights/starting.json', '')
    done = site.tool('report', 'nights', NIGHTS[0], '--format=json', files=())
    assert '2 file(s) in nights are not run records' in done.complaints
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
