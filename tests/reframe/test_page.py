"""Open the report's page in Chromium. Runs on a real Slurm and a real PBS wrote its records."""

import json
import re

import pytest
from support.records import DAY, mornings, moved, stored
from support.two_clusters import job_of, night, run_on, week, with_copies

from reframe_envres.history.rounding import rounded

NIGHTS = ('night-1', 'night-2', 'night-3')


@pytest.fixture
def open_page(site, chromium):
    from playwright.sync_api import sync_playwright

    def open_page(*records, width=1240, options=(), status=0):
        for old in (site.folder / 'runs').glob('[0-9]*.json'):
            old.unlink()
        for index, record in enumerate(records):
            text = json.dumps(stored(record) if isinstance(record, str) else record)
            site.write(f'runs/{index}.json', text)
        assert site.tool('report', 'runs', '-o', 'page.html', *options, files=()).status == status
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


def flat(locator):
    return ' '.join(locator.inner_text().split())


def open_rows(page):
    return page.eval_on_selector_all('details[open]', 'rows => rows.map((x) => x.dataset.name)')


def all_listed(page, section='jobs'):
    while (more := page.locator(f'#{section} > div > p > button')).is_visible():
        more.click()
    return page.locator(f'#{section} .name').all_text_contents()


def names(page):
    return page.locator('.job .name').all_text_contents()


def test_it_leads_with_what_went_wrong(site, open_page):
    page = open_page('night-1')
    assert page.locator('h2').first.text_content() == 'What needs doing'
    assert re.match(
        r'killed: Dies .*Slurm killed it .* 200 MiB. Try memory.size=416Mi',
        page.locator('#urgent li').first.text_content(),
    )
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
    assert (test, waited, "the pool 'nightly' allows 10 CPUs" in why) == (
        'Idle sl:main+gnu',
        '14s',
        True,
    )


def test_a_wait_in_the_queue_shows_its_reasons(open_page):
    record = stored('night-1')
    job = record['jobs'][0]
    reason = {'since': job['times']['submitted'] + 2, 'text': 'Licenses', 'meaning': 'none is free'}
    job['queue'] = {'seconds': 95, 'reasons': [reason]}
    text = ' '.join(opened(open_page(record), '.job', job['test']).inner_text().split())
    assert 'In the queue 1m35s After 2s: none is free (Licenses).' in text


@pytest.mark.parametrize('word', ['None', 'no comment'])
def test_a_wait_for_which_the_scheduler_names_no_reason(open_page, word):
    record = run_on('alps')
    job = job_of(record, 'Steady')
    reason = {'since': job['times']['submitted'], 'text': word, 'meaning': 'it comes next'}
    job['queue'] = {'seconds': 3, 'reasons': [reason]}
    assert 'queue 3s At first: it comes next. ' in flat(opened(open_page(record), '.job', 'Steady'))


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
    assert (page.locator('img').count(), page.title()[:6]) == (0, 'Run of')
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


@pytest.mark.parametrize('records', [NIGHTS, ('oversubscribed',), mornings(), week()])
def test_all_can_be_read_in_a_narrow_window(open_page, records):
    page = open_page(*records, width=320)
    page.eval_on_selector_all('details', 'rows => rows.forEach((row) => { row.open = true; })')
    page.locator('.job svg').first.wait_for()
    assert page.evaluate('document.documentElement.scrollWidth') <= 320
    broken_too_often = """(all) => all.filter((one) => {
        const range = document.createRange();
        range.selectNodeContents(one);
        const lines = new Set([...range.getClientRects()].map((box) => Math.round(box.top))).size;
        return lines > 2 + one.textContent.length / 12;
    }).map((one) => one.textContent)"""
    assert page.eval_on_selector_all('.link, .name, code, td > span', broken_too_often) == []
    assert not re.search(
        r'\b(None|null|undefined|NaN|Infinity)\b(?<!/null)', page.inner_text('main')
    )


def test_the_morning_after_on_slurm_and_pbs(open_page):
    page = open_page(*mornings())
    kinds = [text.partition(':')[0] for text in page.locator('#urgent li').all_text_contents()]
    assert list(dict.fromkeys(kinds)) == [
        *('killed', 'failed', 'refused', 'skipped', 'growing', 'oversubscribed'),
        'with a max that is not in effect',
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
    assert 'out of memory at 256 MiB, then pass' in flat(job)
    assert {'✕', '12-25', '12-31'} <= set(texts_of(job.locator('.chart').first))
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
    assert state()[:3] == ('Grows', '', 'name')
    page.go_back()
    assert state() == ('large', 'skipped', 'name', 1)
    page.goto(page.url.partition('#')[0] + '#jobs?group=nonsense&order=x&open=1&more=x')
    assert state() == everything
    assert 'no such cases as the link names' in page.inner_text('#job-notice')
    assert page.locator('.job[open]').count() == 0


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


def test_a_night_names_its_runs_and_its_damaged_records(site, open_page):
    site.write('runs/broken.json', '{"format": ')
    page = open_page(*week(), status=2)
    assert re.fullmatch('Night of .* UTC, with 2 runs', page.inner_text('h1'))
    runs = page.locator('.runs li').all_text_contents()
    assert [text.partition(' in ')[0] for text in runs] == ['alps: 10 case(s)', 'jura: 5 case(s)']
    assert 'This record is left out: runs/broken.json' in page.inner_text('header .alert')


def test_a_night_with_no_run_does_not_look_like_a_good_one(open_page):
    page = open_page(*(moved(x, -20000 * DAY) for x in week()), options=('--since', '24h'))
    assert page.inner_text('h1').startswith('No run has started in that time.')
    assert 'Nothing is known of this night' in page.inner_text('#attention')
    assert page.locator('h2').all_text_contents()[1:-1] == ['Not in this night']
    assert '10 of 16 case(s)' in page.inner_text('#earlier')


def test_a_case_of_an_earlier_night_is_shown_apart(open_page):
    page = open_page(moved(run_on('alps', 1), -DAY), run_on('alps'))
    assert flat(page.locator('#earlier tbody')).startswith('Dropped alps:main+gnu 20')
    assert 'Dropped' not in page.inner_text('#attention') + page.inner_text('#jobs')
    page.goto(page.url + '#jobs?job=Dropped @alps:main%2Bgnu')
    page.get_by_text('This night has no job of Dropped @alps:main+gnu. Its last run').wait_for()


def test_a_failure_has_what_it_takes_to_look_into_it(open_page):
    record = run_on('alps')
    failure = next(x for x in record['not_passed'] if x['test'] == 'Fails')
    folder = failure['stage_folder']
    page = open_page(record)
    job = opened(page, '.job', 'Fails')
    for what, text in {
        'the stage folder': folder,
        'rfm_job.err': f'{folder}/rfm_job.err',
        'the options that run it again': failure['rerun'],
    }.items():
        job.get_by_label(f'Copy {what}').press('Enter')
        page.wait_for_function('async (x) => await navigator.clipboard.readText() === x', arg=text)
        assert page.evaluate('navigator.clipboard.readText()') == text


def test_a_job_shows_what_it_asked_for_and_what_it_got(open_page):
    page = open_page(*night())
    cut = flat(opened(page, '.job', 'Cut'))
    assert 'Granted It asked for 2 GPUs, and got 1.' in cut
    assert 'got 1 node, 1 CPU, 1 GPU, 256 MiB of memory, a time limit of 1h.' in cut
    assert not re.search('Padded|Moved', page.inner_text('#urgent'))
    page.get_by_role('link', name='2 given more, or moved').click()
    padded, moved_job = page.locator('.job summary').all_text_contents()
    assert 'asked for 256 MiB of memory in all, and got 1 GiB' in padded
    assert "ran in 'small', and its header leads to 'main'" in moved_job


def test_two_systems_may_have_the_same_names_for_nodes_and_pools(open_page):
    alps, jura = night()
    page = open_page(json.loads(json.dumps(alps).replace('"n1"', '"cpu0"')), jura)
    assert page.locator('.pool h3').all_text_contents() == ['nightly on alps', 'nightly on jura']
    assert page.locator('.node .name').all_text_contents().count('cpu0') == 2
    page.locator('#urgent').get_by_role('link', name='cpu0').click()
    assert open_rows(page) == ['cpu0 @jura']
    assert 'Roomy' in page.inner_text('.node .detail')


def test_the_saving_names_what_it_leaves_out(open_page):
    page = open_page(*week())
    text = flat(page.locator('#saving'))
    assert '(8.8 GiB to 2 GiB)' in text and '72.8 GiB reserved' in flat(page.locator('#sums'))
    assert '64 GiB of the 72.8 GiB of reserved memory would stay as it is. 60 GiB: Whole' in text
    assert 'Its memory stays, because it is exclusive' in text


def test_nothing_on_the_page_can_replace_the_nightly_advice(site, open_page):
    page = open_page(*week())
    job = opened(page, '.job', 'Killed')
    html = (site.folder / 'page.html').read_text()
    assert not re.search('advice_for|overrides:|sizes.yaml|download', html)
    assert 'leave its file as it is' in page.inner_text('#saving')
    job.get_by_label('Copy the options that try the advice').click()
    page.get_by_text('Copied.').wait_for()
    assert page.evaluate('navigator.clipboard.readText()') == '-J memory.size=672Mi'


def test_the_watchdogs_doubts_do_not_hide_that_pbs_killed_at_the_reservation(open_page):
    page = open_page(*week())
    assert 'PBS kills at the reservation' in flat(opened(page, '.job', 'Leaps'))
    assert not re.search('trust: scheduler|That is no proof', page.inner_text('main'))


def amounts_at(chart, marks):
    """Read the marks' amounts off the chart's own scale, in MiB."""
    chart.locator('svg').wait_for()
    return chart.evaluate(
        """(chart, marks) => {
        const ticks = [...chart.querySelectorAll('.grid')].map((line) => [
            line.getBBox().y, parseFloat(line.nextSibling.textContent)]);
        const [[zero], [y, amount]] = ticks;
        const yOf = (mark) => mark.getAttribute('cy') ?? mark.getAttribute('y') - 5;
        return [...chart.querySelectorAll(marks)].map((mark) => Math.round(
            (zero - yOf(mark)) / (zero - y) * amount));
    }""",
        marks,
    )


def test_a_kill_is_drawn_at_the_figure_of_the_text(open_page):
    records = week()
    roomy = job_of(records[-1], 'Roomy')
    roomy['memory'].update(max=600 << 20, hard=600 << 20)
    roomy['outcome'].update(result='fail', died='out-of-memory', killed_by='watchdog')
    page = open_page(*records)
    job = opened(page, '.job', 'Roomy')
    assert 'at least 600 MiB of 256 MiB' in flat(job)
    assert [amounts_at(job.locator('.chart').nth(n), '.kill') for n in (0, 1)] == [[600], [600]]
    job = opened(page, '.job', 'Leaps, attempt 2')
    assert amounts_at(job.locator('.chart').nth(1), '.kill') == [256, 617]
    assert 'out of memory at 256 MiB and 617 MiB' in flat(job)


def test_no_sample_is_drawn_above_the_peak_and_no_chart_is_empty(open_page):
    record = run_on('alps')
    killed = job_of(record, 'Killed')
    start = killed['times']['started']
    killed['samples'] = [[start, 100 << 20], [start + 1, 500 << 20]]
    job = opened(open_page(record), '.job', 'Killed')
    assert {'limit 256 MiB', 'peak at least 256 MiB'} <= set(texts_of(job.locator('.chart')))
    assert amounts_at(job.locator('.chart'), '.point, .kill') == [100, 256]
    assert '1 sample(s) above the peak are not drawn' in flat(job)

    killed.update(samples=[], elapsed=None, elapsed_at_most=None)
    job = opened(open_page(moved(record, -DAY), record), '.job', 'Killed')
    assert 'There is no sample to draw. The job was killed, out of memory' in flat(job)
    assert 'Its time was not measured in any of these runs.' in flat(job)
    assert job.locator('.chart').count() == 1


def test_a_max_that_is_not_in_effect_is_a_thing_to_do_and_can_be_filtered(open_page):
    page = open_page(*night())
    assert 'not in effect: MaxIgnored' in flat(page.locator('#urgent'))
    page.select_option('#group', label='with a max that is not in effect')
    assert names(page) == ['Leaps', 'BelowMax', 'MaxIgnored']


def test_a_link_opens_the_same_case_on_the_next_days_page(open_page):
    today = open_page(*night())
    tomorrow = [moved(with_copies(run_on('alps'), 'Killed', 30), DAY), moved(run_on('jura'), DAY)]
    links = []
    for link in (x for x in today.locator('#urgent .link').all() if x.inner_text() != 'Killed'):
        link.click()
        links.append((today.url, *open_rows(today)))
    page = open_page(*tomorrow)
    for url, name in links:
        page.goto('about:blank')
        page.goto(url)
        assert [x.partition(' #')[0] for x in open_rows(page)] == [name.partition(' #')[0]]
    assert {'Fails @alps:main+gnu', 'Fails @jura:main+gnu'} <= {name for _, name in links}


def test_each_count_opens_what_it_counts(open_page):
    records = week()
    cut = job_of(records[-2], 'Cut')
    cut['outcome'].update(result='fail', died='out-of-time', killed_by='scheduler')
    records[-2] = with_copies(with_copies(records[-2], 'Killed', 30), 'Fails', 5)
    page, listed = open_page(*records), {}
    for link in page.locator('.groups a, #saving .lead a').all():
        count, _, name = link.inner_text().partition(' ')
        link.click()
        listed[name] = all_listed(page)
        assert len(listed[name]) == int(count), name
    assert (len(listed['killed']), listed['missing']) == (33, ['Killed', 'Fails', 'Dropped'])
    assert 'Cut' in listed['killed'] and listed['given less than asked for'] == ['Cut']

    counts = []
    for item in page.locator('#attention li', has_text=re.compile(r', \d+ more')).all():
        *named, more = item.get_by_role('link').all_text_contents()
        item.get_by_role('link').last.click()
        counts.append(len(rest := all_listed(page)))
        assert more == f'{len(rest)} more'
        assert '%n=' not in named[0] or named[0] not in rest
    assert counts[:2] == [27, 3]
    page.get_by_text('Show all jobs').click()
    assert '25 of 53 job(s)' in page.inner_text('#job-list')


def test_more_oversubscribed_nodes_open_just_those(open_page):
    record = run_on('jura')
    roomy = job_of(record, 'Roomy')
    hosts = [f'big{n}' for n in range(4)]
    roomy['parts'][0]['nodes'] = hosts
    record['nodes'] += [{**record['nodes'][0], 'name': x} for x in (*hosts, 'big4')]
    record['jobs'].append(
        {**roomy, 'test': 'Big', 'parts': [{**roomy['parts'][0], 'nodes': ['big4']}]}
    )
    page = open_page(record)
    page.locator('#urgent').get_by_role('link', name='2 more').click()
    assert all_listed(page, 'nodes') == ['big3', 'big4']


def test_links_to_sections_back_and_a_reload_keep_the_state(open_page):
    def state():
        controls = ('search', 'group', 'order', 'node-search')
        return [page.input_value(f'#{x}') for x in controls], names(page), open_rows(page)

    page = open_page(*week())
    page.get_by_role('link', name='3 killed').click()
    page.fill('#search', 'pbs')
    page.select_option('#order', 'name')
    page.fill('#node-search', 'jura')
    opened(page, '.job', 'BelowMax')
    node = opened(page, '.node', 'cpu0')
    before = state()
    assert (len(before[1]), len(before[2])) == (2, 2)
    for link in page.locator('nav a').all():
        link.click()
        assert state() == before
    assert abs(page.locator('#sums').bounding_box()['y']) < 900
    link = node.get_by_role('link', name='Roomy')
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate('scrollY')
    link.click()
    assert open_rows(page) == ['Roomy @jura:main+gnu', 'cpu0 @jura']
    page.go_back()
    page.locator('.job[open]', has_text='BelowMax').wait_for()
    assert (state(), page.evaluate('scrollY')) == (before, scrolled)
    page.reload()
    assert state() == before


def test_the_nights_hours_stand_beside_those_of_all_records(open_page):
    spans = open_page(*week()).locator('#hours .columns > div').all()
    assert [span.locator('h3').inner_text() for span in spans] == ['This night', 'All 8 record(s)']
    assert [flat(span.locator('tbody').first) for span in spans] == [
        'alps:main 10 0.03 0.02 jura:main 7 0.02 0',
        'alps:main 43 0.13 0.08 jura:main 22 0.06 0',
    ]


def test_cases_without_a_job_are_counted_and_opened_too(open_page):
    record = run_on('alps')
    place = {'partition': 'alps:main', 'environ': 'gnu'}
    skip = {'result': 'skip', 'stage': 'run', 'code': 'over-limit', 'reason': 'it is too large'}
    record['run'].update(state='interrupted')
    record['other_cases'].append({'test': 'Late', **place, 'result': None})
    record['not_passed'].append({'test': 'Huge', **place, **skip, 'is_intended': True})
    page = open_page(record)
    assert 'on alps was stopped before its end' in page.inner_text('header')
    for count, test, why in (
        ('1 unfinished', 'Late', 'Its run has ended before'),
        ('1 skipped as too large', 'Huge', 'over-limit: it is too large'),
    ):
        page.get_by_role('link', name=count).click()
        assert names(page) == [test]
        assert why in flat(opened(page, '.job', test))
