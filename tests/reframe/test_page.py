"""Open the report's page in Chromium. Runs on a real Slurm and a real PBS wrote its records."""

import json
import re

import pytest
from support.records import mornings, moved, stored

from reframe_envres.history.rounding import rounded

NIGHTS = ('night-1', 'night-2', 'night-3')


@pytest.fixture
def open_page(site, chromium):
    from playwright.sync_api import sync_playwright

    def open_page(*records, width=1240):
        for index, record in enumerate(records):
            text = json.dumps(stored(record) if isinstance(record, str) else record)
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


def test_it_leads_with_what_went_wrong_and_copies_what_suggest_prints(site, open_page):
    page = open_page('night-1')
    assert page.locator('h2').first.text_content() == 'What needs doing'
    assert re.match(
        r'killed: Dies .*Slurm killed it .* 200 MiB. Try memory.size=416Mi',
        page.locator('#urgent li').first.text_content(),
    )
    page.get_by_text('Copy the policy').press('Enter')
    page.get_by_text('Copied.').wait_for()
    page.get_by_text('Copied.').wait_for(state='detached')
    printed = site.tool('suggest', 'runs', files=()).output
    assert page.evaluate('navigator.clipboard.readText()') == printed.partition('\n\n')[0] + '\n'
    assert (site.folder / 'page.html').stat().st_size < 300_000


def test_a_job_shows_its_limits_its_time_its_use_and_its_layers(open_page):
    job = opened(open_page('night-1'), '.job', 'Idle')
    text = ' '.join(job.inner_text().split())
    assert 'Reserved 4 GiB Hard limit 4 GiB (left to the scheduler) Peak 320 MiB' in text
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
    assert {'hard limit 340 MiB', 'reserved 200 MiB'} <= set(texts_of(close.locator('.chart')))
    assert close.locator('.beyond').bounding_box()['width'] > 0
    over, other = opened(page, '.node', 'n1'), opened(page, '.node', 'n2')
    assert 'oversubscribed by' in over.inner_text()
    assert 'not oversubscribed' in other.inner_text()
    assert {'Burst', 'TwoNodes'} <= set(over.locator('.link').all_text_contents())
    over.get_by_text('Burst').press('Enter')
    page.locator('.job[open] .name', has_text='Burst').wait_for()
    assert page.evaluate('document.activeElement.querySelector(".name").textContent') == 'Burst'


def test_an_ignored_max_is_shown_as_no_limit(open_page):
    page = open_page('max-ignored')
    whole = page.locator('.sum').first.inner_text()
    assert ('max ignored for 4' in whole, 'hard limit' in whole) == (True, False)
    assert (
        '4 GiB (left to the scheduler), max of 40 GiB not in effect'
        in opened(page, '.job', 'TwoNodes').inner_text()
    )


def test_a_pool_shows_what_it_borrowed_and_who_waited(open_page):
    pool = open_page('night-3').locator('.pool')
    assert '3 CPUs beyond the 6 CPUs that are guaranteed to it, for 17s' in pool.inner_text()
    assert {'max 10', 'guaranteed 6'} <= set(texts_of(pool.locator('.chart')))
    test, waited, why = pool.locator('tbody tr').first.locator('td').all_text_contents()
    assert (test, waited, "the pool 'nightly' allows 10 CPUs" in why) == ('Idle', '14s', True)


def test_a_wait_in_the_queue_shows_its_reasons(open_page):
    record = stored('night-1')
    job = record['jobs'][0]
    reason = {'since': job['times']['submitted'] + 2, 'text': 'Licenses', 'meaning': 'none is free'}
    job['queue'] = {'seconds': 95, 'reasons': [reason]}
    text = ' '.join(opened(open_page(record), '.job', job['test']).inner_text().split())
    assert 'In the queue 1m35s After 2s: none is free (Licenses).' in text


def test_night_to_night(open_page):
    page = open_page(*NIGHTS)
    assert '320 MiB to 920 MiB, up' in page.locator('#nights tbody tr').first.inner_text()
    job = opened(page, '.job', 'Idle')
    assert '✕' in texts_of(job.locator('.chart').nth(1))
    assert 'sizes.yaml, rule 8' in job.inner_text()
    rows = job.locator('tbody').last.locator('tr')
    assert [row.locator('td').all_text_contents()[1:3] for row in rows.all()] == [
        *(['920 MiB', '416 MiB'], ['320 MiB', '416 MiB'], ['320 MiB', '4 GiB'])
    ]


def test_no_samples_and_no_jobs(open_page):
    record = stored('oversubscribed')
    for job in record['jobs']:
        job.update(samples=[], peak=None, parts=[])
    page = open_page(record)
    assert 'Not measured' in opened(page, '.job', 'Burst').inner_text()
    assert 'The record names no node' in page.inner_text('#nodes')
    assert 'There are no job(s)' in open_page({**record, 'jobs': []}).inner_text('#jobs')


def test_names_stay_text(site, open_page):
    name = '</script><img src=x onerror="document.title=1"><b>\x1b[2J'
    record = stored('night-3')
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
    assert (page.locator('img').count(), page.title()[:6]) == (0, 'The ru')
    for command in ('report', 'suggest'):
        assert '\x1b' not in site.tool(command, 'runs', files=()).output


def test_a_long_list_is_searched_filtered_and_extended_by_keyboard(open_page):
    record = stored('night-1')
    record['jobs'] = [
        {**job, 'test': f'{job["test"]} %n={n}'} for n in range(40) for job in record['jobs']
    ]
    page = open_page(record)
    for _ in range(60):
        page.keyboard.press('Tab')
        if page.evaluate('document.activeElement.id') == 'search':
            break
    page.keyboard.type('CLOSE main')
    assert '25 of 40 job(s)' in page.inner_text('#job-list')
    page.locator('#job-list').get_by_text('Show more').press('Enter')
    assert (len(names(page)), {name[:5] for name in names(page)}) == (40, {'Close'})
    assert page.evaluate('document.activeElement.tagName') == 'SUMMARY'
    page.get_by_role('link', name='40 killed').press('Enter')
    page.wait_for_function('() => document.getElementById("group").value')
    assert {name[:4] for name in names(page)} == {'Dies'}
    page.select_option('#group', '')
    page.select_option('#order', 'peak')
    assert names(page)[0].startswith('Multi')


@pytest.mark.parametrize('records', [NIGHTS, ('oversubscribed',), mornings()])
def test_nothing_overflows_a_narrow_window(open_page, records):
    page = open_page(*records, width=340)
    page.locator('.job summary').first.click()
    page.locator('.node summary').first.click()
    page.locator('.job svg').first.wait_for()
    assert page.evaluate('document.documentElement.scrollWidth') <= 340


def test_the_morning_after_on_slurm_and_pbs(open_page):
    page = open_page(*mornings())
    kinds = [text.partition(':')[0] for text in page.locator('#urgent li').all_text_contents()]
    assert list(dict.fromkeys(kinds)) == [
        *('killed', 'failed', 'refused', 'skipped', 'growing', 'oversubscribed')
    ]
    assert 'no job' in opened(page, '.job', 'TooLarge').inner_text()
    assert 'far too big' not in opened(page, '.job', 'WholeNode').inner_text()
    assert '→' not in opened(page, '.job', 'Grows').locator('summary').inner_text()
    assert 'site:pbs' in page.inner_text('#hours')


def test_a_job_that_the_scheduler_killed_below_its_max(open_page):
    page = open_page(*mornings())
    job = opened(page, '.job', 'BelowMax')
    limit = '256 MiB (killed by PBS), max of 512 MiB not in effect'
    assert limit in job.locator('summary').inner_text()
    drawn = set(texts_of(job.locator('.chart').first))
    assert {'✕', 'limit 256 MiB', 'peak at least 256 MiB'} <= drawn
    assert {'12-25', '12-31'} <= set(texts_of(job.locator('.chart').nth(1)))
    assert limit in opened(page, '.node', 'cpu0').inner_text()


def test_search_finds_what_the_page_shows_or_says_that_nothing_matches(open_page):
    page = open_page(*mornings())
    for words, first in {
        'memory_oversubscription is off': 'MaxIgnored',
        'max of 2 GiB': 'MaxIgnored',
        'licence server': 'Skips',
        '640Mi': 'Killed',
        '--gres=gpu:2': 'Gpus',
        'leaving cpus idle': 'Gpus',
    }.items():
        page.fill('#search', words)
        assert names(page)[0].startswith(first), words
    page.fill('#search', 'zebra')
    assert 'No job matches “zebra”.' in page.inner_text('#job-list')
    page.fill('#node-search', 'zebra')
    assert 'No node matches' in page.inner_text('#node-list')
    page.fill('#node-search', 'roomy')
    assert page.locator('.node .name').all_text_contents() == ['cpu0']


def test_the_filters_are_those_that_the_address_names(open_page):
    def state():
        page.wait_for_timeout(100)
        return *(page.input_value(f'#{x}') for x in ('search', 'group', 'order')), len(names(page))

    page = open_page(*mornings())
    everything = state()
    page.get_by_role('link', name='3 skipped').click()
    assert state() == ('', 'skipped', 'urgency', 3)
    page.fill('#search', 'large')
    page.select_option('#order', 'name')
    page.reload()
    assert state() == ('large', 'skipped', 'name', 1)
    page.locator('#urgent').get_by_text('Grows', exact=True).click()
    assert state()[:3] == ('Grows', '', 'urgency')
    page.go_back()
    assert state() == ('large', 'skipped', 'name', 1)
    page.locator('nav').get_by_text('Jobs').click()
    assert state() == everything
    page.goto(page.url + '?group=nonsense&order=x&open=999')
    assert state() == everything


def test_a_list_that_is_sorted_by_wait_shows_it(open_page):
    page = open_page(*mornings())
    page.select_option('#order', 'wait')
    rows = page.locator('.job summary').all_text_contents()
    waits = [int(found[1]) for row in rows if (found := re.search(r'waited (\d+)s', row))]
    assert waits == sorted(waits, reverse=True) and waits[0] > 0
    assert len(waits) + sum('wait not known' in row for row in rows) == len(rows)


def test_two_runs_in_one_minute_have_different_labels(open_page):
    record = stored('night-1')
    start = record['run']['started'] % 60
    job = opened(open_page(*(moved(record, x - start) for x in (1, 20, 20.5))), '.job', 'Idle')
    labels = job.locator('tbody').last.locator('td:first-child').all_text_contents()
    assert len(set(labels)) == 3


def test_the_script_writes_each_size_as_the_text_does(open_page):
    mibs = [*range(1, 4200), *range(4200, 1 << 22, 997)]
    written = open_page('night-1').evaluate('(mibs) => mibs.map((mib) => size(mib))', mibs)
    assert written == [rounded((mib << 20) - 1) for mib in mibs]
