"""A night is several runs. The records here are those of real runs on this machine."""

import json
import shlex
import time
from pathlib import Path

import pytest
from support.records import DAY, moved, stored
from support.suites import plain, suite

HOUR = 3600
KINDS = ('killed', 'failed', 'refused', 'unfinished', 'changed', 'shrunk', 'missing', 'growing')
FLAKY = {'executable': 'test -e ~/seen && echo done; touch ~/seen'}


@pytest.fixture
def local(site):
    site.configure(policy={'record': {'path': 'runs/{timestamp}.json'}}, scheduler='local')
    return site


def report(site, *arguments):
    return site.tool('report', 'runs', *arguments, files=())


def kinds_met(site, *arguments):
    """The exit status has to agree with the headline."""
    met = {kind for kind in KINDS if report(site, f'--fail-on={kind}', *arguments).status == 1}
    counts = report(site, '--format=json', *arguments).json['counts']
    assert met - {'failed'} == counts.keys() & set(KINDS) - {'failed'}
    assert report(site, '--fail-on=any', *arguments).status == bool(met)
    return met


def save(site, *records):
    for record in records:
        site.write(f'runs/{len(list(site.folder.glob("runs/*")))}.json', json.dumps(record))


def record_of(site, *arguments):
    """Run ReFrame, and take its record out of the folder."""
    site.reframe('-r', *arguments)
    (path,) = site.folder.glob('runs/2*.json')
    record = json.loads(path.read_text())
    path.unlink()
    return record


@pytest.mark.parametrize(
    ('option', 'counts'),
    [
        ('--reruns=2', {'failed': 1}),
        ('--duration=2s', {'failed': 1}),
        ('--max-retries=1', {'retried': 1}),
    ],
)
def test_failed_is_what_reframe_counts(local, option, counts):
    local.checks(plain(Flaky=FLAKY))
    assert local.reframe('-r', option).status == ('failed' in counts)
    assert report(local, '--format=json').json['counts'] == counts
    assert report(local, '--fail-on=any').status == ('failed' in counts)
    text = report(local).output
    assert ('It has passed later' in text, 'before its end' in text) == ('failed' in counts, False)


def test_a_failure_stands_for_its_night_and_no_longer(local):
    local.checks(plain(Flaky=FLAKY, Gone={}))
    first, second = record_of(local), record_of(local, '-n', 'Flaky')
    save(local, moved(first, -19 * HOUR), second)
    assert kinds_met(local) == {'failed'}
    assert 'It has passed later.' in report(local).output
    assert report(local, '--fail-on=any', '--last=1').status == 0

    local.write('runs/0.json', json.dumps(moved(first, -21 * HOUR)))
    shown = report(local, '--format=json', '--fail-on=any')
    assert (shown.status, [x['test'] for x in shown.json['jobs']]) == (0, ['Flaky'])
    assert [x['test'] for x in shown.json['earlier']] == ['Gone']
    assert report(local, '--fail-on=failed', '--since=24h').status == 1


def test_with_no_run_since_then_only_fail_on_fails(local):
    save(local, moved(stored('oversubscribed'), -400 * DAY))
    for form in ((), ('--brief',), ('--format=json',), ('-o', 'page.html')):
        assert report(local, '--since=24h', *form).status == 0
        assert report(local, '--since=24h', '--fail-on=growing', *form).status == 1
    assert report(local, '--since=24h', '--brief').output.startswith('No run has started')
    assert 'is not a duration' in report(local, '--since=24').complaints


def test_a_case_is_missing_once_and_only_after_three_nights(local):
    local.checks(plain(Stays={}, Leaves={}))
    whole, less = record_of(local, '--repeat=2'), record_of(local, '-n', 'Stays')
    save(local, *(moved(whole, -days * DAY) for days in (2, 1)), less)
    assert report(local, '--fail-on=any').status == 0
    save(local, moved(whole, -3 * DAY))
    assert kinds_met(local, '--last=1') == {'missing'}
    assert report(local, '--brief').output.splitlines()[1] == 'missing: Leaves on site:part+env'
    save(local, moved(less, DAY))
    assert report(local, '--fail-on=any').status == 0


def test_a_run_that_goes_on_is_not_unfinished_until_it_is_killed(local):
    waits = {'executable': 'until [ -e ~/go ]; do sleep 0.2; done'}
    local.checks(plain(First=waits, Second=waits))
    process = local.start_reframe('-r', '--exec-policy=serial')
    try:
        while not any('"samples"' in x.read_text() for x in local.folder.glob('runs/2*.json')):
            assert process.poll() is None
            time.sleep(0.1)
        assert report(local, '--format=json').json['counts'] == {'running': 2}
        assert report(local, '--fail-on=any').status == 0
    finally:
        process.kill()
        local.write('go', '')
        process.communicate()
    assert report(local, '--format=json').json['counts'] == {'unfinished': 2}
    assert kinds_met(local) == {'unfinished'}
    assert 'on site was killed.' in report(local, '--brief').output


def spread(record, nodes, down='', cap=None, name='Flexible'):
    """Make a stored run's first job that of a flexible test."""
    job = record['jobs'][0] | {'test': name, 'nodes': nodes, 'capped_because': cap}
    job |= {'is_flexible': '%' not in name, 'request': {**job['request'], 'nodes': len(nodes)}}
    unavailable = [{'scheduler': 'slurm', 'nodes': down}] * bool(down)
    return record | {'jobs': [job], 'unavailable': unavailable}


@pytest.mark.parametrize(
    ('before', 'now', 'words'),
    [
        ({}, {'nodes': ['n1'], 'down': 'n[2,9]'}, 'it used n2, which is now down'),
        ({}, {'nodes': ['n1'], 'down': 'n9'}, ''),
        ({}, {'nodes': ['n1', 'n2'], 'down': 'n2'}, ''),
        ({}, {'nodes': ['n1'], 'cap': 'the limit is 1.'}, 'It is newly cut: the limit is 1.'),
        ({}, {'nodes': ['n1', 'n2'], 'cap': 'it is 2.'}, ''),
        ({'cap': 'it is 2.'}, {'nodes': ['n1'], 'cap': 'it is 1.'}, 'It is newly cut: it is 1.'),
        ({'cap': 'it is 2.'}, {'nodes': ['n1', 'n3'], 'cap': 'it is 2.', 'down': 'n2'}, ''),
        (
            {'name': 'Each %.part=site:part %.nid=n2', 'nodes': ['n2']},
            {'name': 'Each %.part=site:part %.nid=n1', 'nodes': ['n1'], 'down': 'n2'},
            'shrunk: Each (distributed) on',
        ),
    ],
)
def test_a_test_shrinks_by_a_node_that_is_down_or_by_our_cap(local, before, now, words):
    local.checks(plain(Passes={}))
    record = record_of(local)
    save(local, moved(spread(record, **{'nodes': ['n1', 'n2'], **before}), -DAY))
    save(local, spread(record, **now))
    done = report(local, '--fail-on=shrunk', '--brief', '--last=1')
    assert (done.status, words in done.output) == (bool(words), True)


def test_a_later_run_on_another_system_hides_nothing_of_the_first(local):
    first = stored('oversubscribed')
    other = json.loads(
        json.dumps(moved(first, 2 * HOUR)).replace('"partition": "', '"partition": "x')
    )
    for node in other['nodes']:
        node['memory'] *= 10
    save(local, first)
    alone = report(local, '--format=json').json
    save(local, other)
    both = report(local, '--format=json').json
    assert [x for x in both['nodes'] if x['oversubscribed']] == alone['nodes'][:1]
    assert both['pools'][:1] == alone['pools'] and len(both['pools']) == 2
    assert both['hours']['jobs'] == 2 * alone['hours']['jobs'] == len(both['jobs'])


@pytest.mark.parametrize('text', ['{"format": "reframe-envres run rec', '', None])
def test_a_damaged_record_is_named_and_the_others_are_shown(local, text):
    save(local, sound := stored('oversubscribed'))
    local.write('runs/bad.json', json.dumps(sound | {'jobs': [{}]}) if text is None else text)
    for form in ((), ('--brief',), ('--fail-on=growing',)):
        done = report(local, *form)
        assert (done.status, 'runs/bad.json' in done.output) == (2, True)
        assert 'killed: Over' in done.output
    assert local.tool('suggest', 'runs', files=()).status == (0 if text == '' else 2)


def test_the_mail_stays_short_and_has_every_kind(local):
    record = stored('morning-4')
    refused = next(x for x in record['not_passed'] if x['code'] and x['result'] == 'fail')
    record['not_passed'] += [
        refused | {'test': f'T{n}\x1b[31m\n', 'reason': f'{n} {"x" * 1500}'} for n in range(200)
    ]
    save(local, record)
    done = report(local, '--brief', '--fail-on=any')
    lines = (done.output + done.complaints).splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) < 998 and '\x1b' not in done.output
    named = {line.partition(':')[0] for line in lines}
    assert {'killed', 'failed', 'refused', 'skipped', 'oversubscribed'} <= named


@pytest.mark.parametrize('options', [(), ('--repeat=2',), ('-P', 'num_tasks=1,2')])
def test_each_failure_has_its_files_and_the_options_that_run_it_again(local, options):
    local.checks(suite('failing_in_each_way'))
    endings = record_of(local, *options)['not_passed']
    assert 'secret' not in json.dumps(endings)
    for ending in {x['test'].split()[0]: x for x in endings}.values():
        files = [Path(ending['stage_folder'], name) for name in ending['output_files']]
        if not ending['test'].startswith('User'):  # That one never gets to its setup.
            assert 'secret' in ''.join(file.read_text() for file in files)
        again = record_of(local, *shlex.split(ending['rerun']))
        failed = [x['test'].split()[0] for x in again['not_passed']]
        assert failed.count(ending['test'].split()[0]) == 1 and len(failed) <= 2, ending


def test_a_skip_for_size_needs_no_attention(local):
    local.checks(plain(Wide={'extra_resources': {'layout': {'nodes': 2, 'if_too_large': 'skip'}}}))
    assert local.reframe('-r').results == {'Wide': 'skip'}
    assert report(local, '--format=json').json['counts'] == {'too-large': 1}
    assert report(local, '--fail-on=any,skipped').status == 0


def test_the_options_to_run_it_again_name_the_others_that_it_needs_without_their_values(local):
    local.checks(plain(Fails={'executable': 'true'}))
    save(local, record_of(local, '-S', 'descr=secret'))
    assert 'Also give: the -S options of its run' in report(local).output
    assert 'secret' not in (local.folder / 'runs' / '0.json').read_text()


@pytest.mark.parametrize(
    ('times', 'at_once'),
    [
        ([(9, 10), (10, 10), (10, 10), (10, 12), (12, 12)], 1),
        ([(9, 11), (10, 10)] + [(11, 11)] * 3, 2),
    ],
)
def test_jobs_within_one_second_are_not_taken_to_have_met(local, times, at_once):
    record = stored('oversubscribed')
    for job, (started, ended) in zip(record['jobs'], times, strict=True):
        job['parts'] = [{'nodes': ['n1'], 'started': started, 'ended': ended}]
    save(local, record)
    assert report(local, '--format=json').json['nodes'][0]['jobs'] == at_once
