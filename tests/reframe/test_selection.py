"""The commands choose the cases that `reframe` does."""

import shlex

import pytest
from support.inprocess import site_of
from support.suites import suite


@pytest.fixture
def tagged(site):
    nightly = ['-t nightly', '--exclude-tag=gpu', '-c checks.py', '-J qos=night', '--max-retries 2']
    site.configure(config=site_of() | {'modes': [{'name': 'nightly', 'options': nightly}]})
    site.checks(suite('tagged_and_dependent'))
    return site


def explained(site, *arguments):
    done = site.tool('explain', '--format=json', *arguments)
    return {case['test']: case['header'] for g in done.json['groups'] for case in g['cases']}


@pytest.mark.parametrize(
    'line',
    [
        '-c checks.py -x Weekly%i=1 -xCpu',
        '-c checks.py -T gpu --skip-system-check',
        '-c checks.py --maintainer ops',
        '-c checks.py -E "not num_gpus_per_node" -n Cpu -n Gpu --disable-hook ask',
        '-c checks.py -n Cpu -P size=2,3',
        '--mode nightly',
        '--mode=nightly -S size=4 --performance-report --exec-policy serial -v --prefix out',
    ],
)
def test_a_command_line_selects_what_it_does_in_reframe(tagged, line):
    run = tagged.reframe(*shlex.split(line), '--dry-run', files=('-C', 'site.py'))
    headers = {
        case['display_name']: [x for x in run.file(name).splitlines() if x.startswith('#SBATCH')]
        for name, case in run.cases.items()
    }
    assert headers
    assert explained(tagged, *shlex.split(line), '-r') == headers


def test_the_cases_that_failed(tagged):
    tagged.configure(scheduler='local')
    tagged.reframe('-r', '-n', 'Weekly%i=2', '-n', 'Cpu')
    assert list(explained(tagged, '--restore-session=report.json', '--failed')) == ['Weekly %i=2']


def test_reframes_warnings_come_through(tagged):
    done = tagged.tool('lint', '-c', 'checks.py', '--cpu-only', '-S', 'sise=2', '-S', 'size')
    for words in ('--cpu-only is deprecated', "were not set: 'sise'", '-S size sets nothing'):
        assert words in done.complaints


def test_a_mode_is_each_systems_own(tagged):
    config = site_of()
    config['systems'] += [{**config['systems'][0], 'name': name} for name in ('x', 'y')]
    config['modes'] = [
        {'name': 'night', 'options': ['-c checks.py', '-J time=soon'], 'target_systems': ['site']},
        {'name': 'night', 'options': ['-c checks.py', '-n Cpu'], 'target_systems': ['x']},
    ]
    tagged.configure(config=config)
    done = tagged.tool('lint', '--mode=night', '--format=json')
    (found,) = (f for f in done.json['findings'] if f['level'] == 'error')
    assert all('site:part' in where for where in found['where'])
    assert "y has no mode 'night'" in done.complaints


@pytest.mark.parametrize(
    ('line', 'words'),
    [
        ('--mode nihgtly', "invalid mode: 'nihgtly'"),
        ('--stict', 'unrecognized arguments: --stict'),
        ('-c checks.py --failed', 'needs --restore-session'),
        ('-c checks.py -x "("', 'invalid regex'),
    ],
)
def test_a_wrong_command_line(tagged, line, words):
    done = tagged.tool('lint', *shlex.split(line))
    assert (done.status, done.output, words in done.complaints) == (2, '', True), done.complaints
