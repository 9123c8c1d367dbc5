"""The records in records/ were written by runs on a real Slurm. Every release must open them."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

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
        (damaged(lambda r: r.update(version=2)), 'Upgrade reframe-envres'),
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


LOOK = """
<script>
const errors = [];
addEventListener('error', (event) => errors.push(event.message));
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const look = () => ({
  errors,
  title: document.title,
  sum: all('.sum')[0].innerText,
  shown: document.getElementById('shown').textContent,
  tiles: all('.tiles li').map((tile) => tile.innerText),
  pools: all('.pool-chart').map((chart) => all('.annotation', chart).map((a) => a.textContent)),
  jobs: all('#job-list details').map((row) => ({
    name: row.querySelector('[data-label=test]').textContent,
    text: row.querySelector('.chart').textContent,
    top: row.querySelector('.chart').layout?.yaxis.range[1],
    lines: all('.annotation', row).map((a) => a.textContent),
    striped: row.querySelector('.beyond').getBoundingClientRect().width > 0,
  })),
});
const tell = () => console.log('SEEN' + encodeURI(JSON.stringify(look())) + 'END');
addEventListener('load', () => setTimeout(() => { ACTION; setTimeout(tell, 500); }, 500));
</script>
"""


@pytest.fixture
def open_page(site, chromium):
    def open_page(record, action=''):
        assert report(site, record, '-o', 'page.html').status == 0
        page = site.folder / 'page.html'
        page.write_text(
            page.read_text().replace('<body>', '<body>' + LOOK.replace('ACTION', action), 1)
        )
        flags = (
            '--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking'
        )
        flags += ' --disable-component-update --disable-sync --enable-logging=stderr --dump-dom'
        flags += ' --virtual-time-budget=5000 --window-size=1240,1000' + ' --no-sandbox' * (
            os.geteuid() == 0
        )
        command = [
            chromium,
            *flags.split(),
            f'--user-data-dir={site.folder}/profile',
            page.as_uri(),
        ]
        log = subprocess.run(
            command, capture_output=True, text=True, timeout=120, check=True
        ).stderr
        assert 'Content Security Policy' not in log  # it asks for nothing from outside
        seen = json.loads(unquote(re.search('SEEN(.*)END', log)[1]))
        assert seen['errors'] == []
        return seen

    return open_page


def test_the_page_with_oversubscription(open_page):
    seen = open_page(fixture('oversubscribed'))
    assert re.search(r'9.5 GiB reserved\s+121.5 GiB hard limit', seen['sum'])
    over, close, _, too_big, _ = seen['jobs']
    assert (over['name'], over['top'], close['top']) == ('Over', 200, 340)
    assert close['lines'] == ['hard limit 340 MiB (watchdog)', 'soft limit 200 MiB']
    assert (close['striped'], too_big['striped']) == (True, False)
    assert ['oversubscribed' in tile for tile in seen['tiles']] == [True, False]
    assert seen['pools'] == [['deserved 2', 'max 3']]


def test_the_page_without_oversubscription(open_page):
    seen = open_page(fixture('max-ignored'))
    assert 'max ignored for 4' in seen['sum']
    assert 'hard limit' not in seen['sum']
    assert seen['jobs'][0]['lines'] == ['hard limit 100 MiB (left to the scheduler), max ignored']


def test_the_page_with_no_samples(open_page):
    record = fixture('oversubscribed')
    for job in record['jobs']:
        job.update(samples=[], peak=None, parts=[])
    seen = open_page(record)
    assert seen['jobs'][0]['text'].startswith('Not measured')
    assert (seen['tiles'], '5 not measured' in seen['sum']) == ([], True)


def test_names_stay_text(site, open_page):
    name = '</script><img src=x onerror="document.title=1"><b>\x1b[2J'
    record = fixture('oversubscribed')
    record['pools'][0]['name'] = name
    for job in record['jobs']:
        job.update(test=name, partition=name)
        job['quota']['pool'], job['parts'][0]['nodes'] = name, [name]
    seen = open_page(record)
    assert (seen['jobs'][0]['name'], seen['title'][:6]) == (name, 'Memory')
    assert seen['tiles'][0].startswith('</script><img')
    assert '\x1b' not in report(site, record).output


def test_a_long_list_comes_in_parts_and_can_be_filtered(open_page):
    record = fixture('oversubscribed')
    record['jobs'] *= 120
    action = "search.value = 'close'; search.dispatchEvent(new Event('input')); more.click()"
    seen = open_page(record, action)
    assert (seen['shown'], {job['name'] for job in seen['jobs']}) == (
        '100 of 120 job(s).',
        {'Close'},
    )
