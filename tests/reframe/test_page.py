"""Open the report's page in Chromium. Runs on a real Slurm wrote its records."""

import json
import re

import pytest
from support.runs import ROOT

RECORDS = ROOT / 'tests' / 'records'
NIGHTS = ('night-1', 'night-2', 'night-3')


def fixture(name):
    return json.loads((RECORDS / f'v1-{name}.json').read_text())


@pytest.fixture
def open_page(site, chromium):
    from playwright.sync_api import sync_playwright

    def open_page(*records, width=1240):
        for index, record in enumerate(records):
            text = json.dumps(fixture(record) if isinstance(record, str) else record)
            site.write(f'runs/{index}.json', text)
        assert site.tool('report', 'runs', '-o', 'page.html', files=()).status == 0
        page = browser.new_page(
            viewport={'width': width, 'height': 900},
            permissions=['clipboard-read', 'clipboard-write'],
        )
        page.on('pageerror', lambda error: faults.append(error))
        page.on('console', lambda message: faults.append(message.text))
        page.on('request', lambda sent: sent.url.startswith('file:') or faults.append(sent.url))
        page.goto((site.folder / 'page.html').as_uri())
        return page

    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_page
    assert faults == []


def opened(page, kind, name):
    row = page.locator(kind).filter(has=page.locator('.name').get_by_text(name, exact=True)).first
    row.locator('summary').press('Enter')
    row.locator('.detail').wait_for()
    return row


def texts_of(chart):
    chart.locator('svg').wait_for()
    return chart.locator('text').all_text_contents()


def names(page):
    return page.locator('.job .name').all_text_contents()


def test_it_leads_with_what_to_change_and_copies_what_suggest_prints(site, open_page):
    page = open_page('night-1')
    assert page.locator('h2').first.text_content() == 'What to change'
    assert re.match(
        r'Dies .*out of memory → memory.size: 416Mi',
        page.locator('#urgent li').first.text_content(),
    )
    page.get_by_text('Copy the policy').press('Enter')
    page.get_by_text('Copied.').wait_for()
    printed = site.tool('suggest', 'runs', files=()).output
    assert page.evaluate('navigator.clipboard.readText()') == printed.partition('\n\n')[0] + '\n'
    assert (site.folder / 'page.html').stat().st_size < 300_000


def test_a_job_shows_its_limits_its_time_its_use_and_its_layers(open_page):
    job = opened(open_page('night-1'), '.job', 'Idle')
    text = ' '.join(job.inner_text().split())
    assert 'Soft limit 4 GiB Hard limit 4 GiB (left to the scheduler) Peak 320 MiB' in text
    assert 'Time 11s of 30m' in text
    assert '#SBATCH -p main partition access' in text
    assert 'counts a shared page once for each process' in text
    labels = texts_of(job.locator('.chart'))
    assert {'256 MiB', '↑ off the scale: limit 4 GiB'} <= set(labels)
    assert job.locator('.use').bounding_box()['height'] > 60


def test_oversubscription(open_page):
    page = open_page('oversubscribed')
    assert re.search(
        r'9.5 GiB reserved\s+121.5 GiB hard limit', page.locator('.sum').first.inner_text()
    )
    close = opened(page, '.job', 'Close')
    assert {'hard limit 340 MiB', 'soft limit 200 MiB'} <= set(texts_of(close.locator('.chart')))
    assert close.locator('.beyond').bounding_box()['width'] > 0
    over, other = opened(page, '.node', 'n1'), opened(page, '.node', 'n2')
    assert 'oversubscribed by' in over.inner_text()
    assert 'not oversubscribed' in other.inner_text()
    assert {'Burst', 'TwoNodes'} <= set(over.locator('.link').all_text_contents())
    over.get_by_text('Burst').press('Enter')
    assert page.evaluate('document.activeElement.querySelector(".name").textContent') == 'Burst'


def test_an_ignored_max_is_shown_as_no_limit(open_page):
    page = open_page('max-ignored')
    whole = page.locator('.sum').first.inner_text()
    assert ('max ignored for 4' in whole, 'hard limit' in whole) == (True, False)
    assert (
        '4 GiB (left to the scheduler), max ignored'
        in opened(page, '.job', 'TwoNodes').inner_text()
    )


def test_a_pool_shows_what_it_borrowed_and_who_waited(open_page):
    pool = open_page('night-3').locator('.pool')
    assert '3 CPUs beyond the 6 CPUs that are guaranteed to it, for 17s' in pool.inner_text()
    assert {'max 10', 'deserved 6'} <= set(texts_of(pool.locator('.chart')))
    test, waited, why = pool.locator('tbody tr').first.locator('td').all_text_contents()
    assert (test, waited, "the pool 'nightly' allows 10 CPUs" in why) == ('Idle', '14s', True)


def test_a_wait_in_the_queue_shows_its_reasons(open_page):
    record = fixture('night-1')
    job = record['jobs'][0]
    reason = {'since': job['times']['submitted'] + 2, 'text': 'Licenses', 'meaning': 'none is free'}
    job['queue'] = {'seconds': 95, 'reasons': [reason]}
    text = ' '.join(opened(open_page(record), '.job', job['test']).inner_text().split())
    assert 'In the queue 1m35s After 2s: none is free (Licenses).' in text


def test_night_to_night(open_page):
    page = open_page(*NIGHTS)
    assert '320 MiB to 920 MiB, ↑ up 600 MiB' in page.locator('#nights tbody tr').first.inner_text()
    job = opened(page, '.job', 'Idle')
    assert '✕' in texts_of(job.locator('.chart').nth(1))
    assert 'sizes.yaml, rule 8' in job.inner_text()
    rows = job.locator('tbody').last.locator('tr')
    assert [row.locator('td').all_text_contents()[1:3] for row in rows.all()] == [
        *(['920 MiB', '416 MiB'], ['320 MiB', '416 MiB'], ['320 MiB', '4 GiB'])
    ]


def test_no_samples_and_no_jobs(open_page):
    record = fixture('oversubscribed')
    for job in record['jobs']:
        job.update(samples=[], peak=None, parts=[])
    page = open_page(record)
    assert 'Not measured' in opened(page, '.job', 'Burst').inner_text()
    assert 'The record names no node' in page.inner_text('#nodes')
    assert '0 of 0 job(s)' in open_page({**record, 'jobs': []}).inner_text('#jobs')


def test_names_stay_text(site, open_page):
    name = '</script><img src=x onerror="document.title=1"><b>\x1b[2J'
    record = fixture('night-3')
    record['pools'][0]['name'] = name
    for job in record['jobs']:
        job.update(test=name + job['test'], partition=name, held_because=name)
        job['quota']['pool'], job['parts'][0]['nodes'] = name, [name]
        job['directives'][-1]['line'] = name
    page = open_page(record)
    page.locator('.job summary').first.click()
    page.locator('.node summary').first.click()
    page.locator('.node .detail').wait_for()
    assert (names(page)[0], page.text_content('.node .name')) == (f'{name}Idle', name)
    assert (page.locator('img').count(), page.title()[:6]) == (0, 'Memory')
    for command in ('report', 'suggest'):
        assert '\x1b' not in site.tool(command, 'runs', files=()).output


def test_a_long_list_is_searched_filtered_and_extended_by_keyboard(open_page):
    record = fixture('night-1')
    record['jobs'] = [
        {**job, 'test': f'{job["test"]} %n={n}'} for n in range(40) for job in record['jobs']
    ]
    page = open_page(record)
    for _ in range(40):
        page.keyboard.press('Tab')
        if page.evaluate('document.activeElement.id') == 'search':
            break
    page.keyboard.type('CLOSE main')
    assert '25 of 40 job(s)' in page.inner_text('#job-list')
    page.locator('#job-list').get_by_text('Show more').press('Enter')
    assert (len(names(page)), {name[:5] for name in names(page)}) == (40, {'Close'})
    assert page.evaluate('document.activeElement.tagName') == 'SUMMARY'
    page.get_by_role('button', name='40 killed').press('Enter')
    assert {name[:4] for name in names(page)} == {'Dies'}
    page.select_option('#group', '')
    page.select_option('#order', 'peak')
    assert names(page)[0].startswith('Multi')


@pytest.mark.parametrize('records', [NIGHTS, ('oversubscribed',)])
def test_nothing_overflows_a_narrow_window(open_page, records):
    page = open_page(*records, width=340)
    page.locator('.job summary').first.click()
    page.locator('.node summary').first.click()
    page.locator('.job svg').first.wait_for()
    assert page.evaluate('document.documentElement.scrollWidth') <= 340
