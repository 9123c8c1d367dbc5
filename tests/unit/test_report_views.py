"""The text, the JSON and the page's data give the same figures and verdicts for any records."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from support.effort import tries
from support.records import DAY, moved, stored
from support.two_clusters import run_on, week

from reframe_envres.commands import advice_text
from reframe_envres.commands.report import page, summary
from reframe_envres.commands.report.groups import GROUPS
from reframe_envres.commands.report.runs import Runs
from reframe_envres.history.migration import upgrade
from reframe_envres.history.rounding import rounded

MIB = 1 << 20
SEEDS = [stored(name) for name in ('morning-1', 'morning-4', 'night-3', 'oversubscribed')]


@st.composite
def records(draw):
    """Real records, of which some jobs have used other amounts, or have ended otherwise."""
    seed, found = draw(st.sampled_from(SEEDS)), []
    for night in range(draw(st.integers(1, 4))):
        record = {'not_passed': [], **moved(seed, night * DAY)}
        record['jobs'] = record['jobs'][draw(st.integers(0, 3)) :]
        for job in record['jobs']:
            if job['peak'] and draw(st.booleans()):
                job['peak'] = job['peak_at_most'] = draw(st.integers(MIB, 5000 * MIB))
                job['outcome'] = draw(
                    st.fixed_dictionaries(
                        {
                            'result': st.sampled_from(['pass', 'pass', 'fail', 'skip', None]),
                            'died': st.sampled_from([None, None, 'out-of-memory', 'out-of-time']),
                        }
                    )
                )
        found.append(upgrade(record))
    return found


def on_the_page(html):
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])
    fields = data['fields']['job']
    return [
        {
            name: data['texts'][x] if is_text else x
            for (name, is_text), x in zip(fields, job, strict=True)
        }
        for job in data['jobs']
    ]


@settings(max_examples=tries(150))
@given(records())
def test_all_views_agree(nights):
    runs = Runs(nights)
    document, html = summary.document(runs), page.render(runs)
    text = '\n'.join(line for line, _ in summary.lines(runs))
    table = text.partition('\ntest  ')[2].partition('\n\n')[0].splitlines()[1:]
    shown = [job for job in on_the_page(html) if job['reserved']]
    for row, line, job in zip(document['jobs'], table, shown, strict=True):
        names = ('test', 'where', 'result', 'reserved', 'limit', 'peakText', 'time', 'verdict')
        assert re.split('  +', line)[:8] == [job[name] for name in names]

        peak = (row['died'] == 'out-of-memory' and row['needs_more_than']) or row['peak']
        for amount, mib, words in (
            (peak, 'peak', 'peakText'),
            (row['hard_limit'], 'hard', 'limit'),
        ):
            assert bool(amount) == bool(job[mib])
            assert not amount or rounded(amount) == rounded(job[mib] * MIB)
            assert not amount or rounded(amount) in job[words]
        group = GROUPS[job['group']]
        assert group.key == row['group']
        assert row['verdict'] == 'fits' or row['verdict'] in job['verdict']
        assert group.key == 'fine' or any(
            x in job['verdict'] for x in group.verdicts or [group.name]
        )
        values = [*(row['suggested'] or {}).values(), *filter(None, [row['time_suggested']])]
        is_per_cpu = 'per_cpu=' in job['advice']  # The JSON has the size of a node then.
        told = [x for x in values if not (is_per_cpu and x == row['suggested']['size'])]
        assert all(value in job['advice'] and value in line for value in told)
        assert values or not group.wants_advice or row['no_advice_because']
        assert group.key != 'fine' or not values

    for group in (group for group in GROUPS if group.key in document['counts']):
        count = document['counts'][group.key]
        assert f'{count} {group.name}' in text and f'<b>{count}</b> {group.name}' in html
    assert len(on_the_page(html)) - len(shown) == len(document['without_job'])


def views_of(stored_records):
    runs = Runs(list(map(upgrade, stored_records)))
    text = '\n'.join(line for line, _ in summary.lines(runs))
    return runs, text, json.loads(json.dumps(summary.document(runs)))


def row_in(document, test):
    return next(x for x in document['jobs'] if (x['test'], x['attempt']) == (test, 1))


def test_the_saving_and_what_it_leaves_out_add_up_to_the_nights_total():
    runs, text, document = views_of(week())
    parts = document['left_out']['memory']
    counted = document['saving']['memory']['before'] + sum(x['amount'] for x in parts)
    assert counted == document['totals'][0]['reserved']
    assert (parts[0]['amount'], parts[0]['cases'][0]['test']) == (60 << 30, 'WholeNode')
    why = '60 GiB for WholeNode on alps:main+gnu, because it is exclusive'
    assert why in text and why in advice_text.summary(runs.advice, 8)[1]


def test_a_case_of_an_earlier_night_is_not_in_the_saving():
    alone = views_of([run_on('alps')])[2]
    assert views_of([moved(run_on('jura'), -DAY), run_on('alps')])[2]['saving'] == alone['saving']


def test_advice_and_its_absence_each_name_their_resource():
    _, text, document = views_of(week())
    assert 'Try time.limit=5m. There is no advice on memory, because no run shows' in text
    assert 'time.limit=5m, none on memory' in text
    assert 'time.limit=5m. There is no advice on memory, because it is exclusive' in text
    assert list(row_in(document, 'WholeNode')['no_advice']) == ['memory']


def test_a_kill_at_the_reservation_is_the_cause_whatever_the_watchdog_doubted():
    assert 'trust: scheduler' in json.dumps(week())
    _, text, document = views_of(week())
    assert 'trust: scheduler' not in text + json.dumps(document)
    assert row_in(document, 'Leaps')['max_not_in_effect_because'].startswith('PBS kills at the')


def test_a_max_that_is_not_in_effect_is_among_the_things_to_do():
    things_to_do = views_of(week())[1].partition('To look into')[0]
    assert 'with a max that is not in effect: MaxIgnored on alps:main+gnu' in things_to_do
    assert 'Leaps on jura:main+gnu; BelowMax on jura:main+gnu\n    PBS kills at' in things_to_do
