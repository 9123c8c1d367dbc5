"""Run one seeded night twice, with advice and without, and compare what ReFrame reports."""

import json
import random
from xml.etree import ElementTree

import yaml

from .suites import suite

FAILING = (
    'broken',
    'io-error',
    'slow',
    'hangs',
    'cancelled',
    'never-starts',
    'outgrows-and-breaks',
)
HARMLESS = ('fine', 'skips', 'outgrows-time', 'outgrows-memory', 'outgrows-but-reports')
# With the first three, the set of jobs does not depend on their timing.
OPTIONS = ('--max-retries=0', '--max-retries=2', '--reruns=1', '--duration=3s', '--maxfail=2')
POLICIES = ('--exec-policy=async', '--exec-policy=serial')


def draw(seed, option, count=7, left_out=()):
    """Give the tests' fates, and which of them depend on another. Some nights have no failure."""
    chance = random.Random(seed)
    kinds = [*HARMLESS, *(FAILING if seed % 4 else ())]
    kinds = [kind for kind in kinds if kind not in left_out]
    deck = chance.sample(kinds * 3 * count, 3 * count) if count < len(kinds) else kinds * 3 * count
    fates = {f'T{index}': deck[index::count][:3] for index in range(count)}
    if 'duration' in option:  # The two sides may get through other numbers of runs.
        fates = {name: [own[0], 'fine'] for name, own in fates.items()}
    return fates, {f'T{count - 1}': f'T{chance.randrange(count - 1)}'}


def prepare(site, night, is_advised, limit='2h', advised_limit='5m', long=400, **partition):
    advice = {
        'overrides': {'memory': {'size': '128Mi'}, 'time': {'limit': advised_limit}},
        'advice_for': {'memory': '1Gi', 'time': limit, 'nodes': 1, 'tasks': 1, 'cpus': 1},
    }
    site.write('sizes.yaml', yaml.safe_dump({'rules': [advice] * is_advised}))
    policy = {'include': 'sizes.yaml', 'rules': [{'portable': True}]}
    site.configure(policy=policy, **{'scheduler': 'slurm', 'max_jobs': 3, **partition})
    site.checks(suite('fated', FATES=night[0], DEPENDS_ON=night[1], LIMIT=limit, LONG=long))


def arguments(*options):
    return '-r', '--report-junit=junit.xml', *options


def results_of(run):
    """Give each case's result and its failing stage, by ReFrame's run and the test's name."""
    runs = json.loads((run.folder / 'report.json').read_text())['runs']
    return {
        (index, case['case']): (case['result'], case['fail_phase'])
        for index, one in enumerate(runs)
        for case in one['testcases']
    }


def junit_of(run):
    suites = ElementTree.parse(run.folder / 'junit.xml').getroot()
    return [
        (
            one.get('tests'),
            one.get('failures'),
            {x.get('name'): len(x) for x in one.iter('testcase')},
        )
        for one in suites
    ]


def assert_same(plain, advised, night, option):
    assert 'RERUN' not in plain.output
    assert 'skipping test' not in plain.output
    assert advised.status == plain.status, advised.output
    results = results_of(advised)
    for (index, name), (result, _) in results.items():
        fates = night[0][name]
        if fates[min(index, len(fates) - 1)] in FAILING:
            assert result != 'pass', (index, name, advised.output)
    if option in OPTIONS[:3]:
        differing = sorted(set(results.items()) ^ set(results_of(plain).items()), key=str)
        assert not differing, f'{differing}\n{advised.output}'
        assert junit_of(advised) == junit_of(plain)
