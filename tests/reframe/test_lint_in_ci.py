"""`lint --strict` passes on what is meant, fails on what isn't, and can accept an old suite."""

import json

import pytest
from support.inprocess import site_of
from support.runs import ROOT
from support.suites import asking, plain, suite

TEMPLATES = {'memory': ['--mem={size}']}


def lint(site, *arguments, tests=('-c', 'checks.py')):
    done = site.tool('lint', '--strict', '--format=json', *tests, *arguments)
    done.found = [f for f in done.json['findings'] if f['level'] != 'note']
    return done


def assert_healthy(site):
    done = lint(site)
    assert (done.status, done.found) == (0, [])


def two_systems(**partition):
    config = site_of(**partition)
    config['systems'].append(json.loads(json.dumps(config['systems'][0])) | {'name': 'other'})
    return config


def line_of(site, found):
    return (site.folder / found['file']).read_text().splitlines()[found['line'] - 1]


@pytest.mark.parametrize(
    ('scheduler', 'access', 'option'),
    [
        ('slurm', '--mem-per-cpu=1G', '--mem=2G'),
        ('slurm', '--qos=normal', '--qos=debug'),
        ('slurm', '--gres=gpu:1', '--gpus-per-node=2'),
        ('pbs', 'mem=1gb', 'mem=2gb'),
        ('pbs', '-l walltime=00:10:00', '-l walltime=01:00:00'),
    ],
)
def test_a_test_may_override_the_partitions_default(site, scheduler, access, option):
    site.configure(scheduler=scheduler, access=[access])
    site.checks(asking(T=[option]))
    assert_healthy(site)


def test_access_that_contradicts_itself_is_a_warning(site):
    site.configure(access=['--qos=a', '--qos=b'])
    assert [found['code'] for found in lint(site, tests=()).found] == ['layer-conflict']


@pytest.mark.parametrize(
    ('scheduler', 'access', 'is_given'),
    [
        ('slurm', '--gres=gpu:a100:4', True),
        ('slurm', '--gpus-per-node=2', True),
        ('slurm', '--gpus=2', True),
        ('slurm', '--exclusive', True),
        ('pbs', 'ngpus=2', True),
        ('sge', '-l gpu=2', True),
        ('slurm', '--gres=gpu:1', False),
        ('slurm', '--gres=nvme:2', False),
    ],
)
def test_gpus_that_access_gives(site, scheduler, access, is_given):
    site.configure(scheduler=scheduler, access=[access])
    site.checks(plain(T={'num_gpus_per_node': 2}))
    done = lint(site)
    assert [found['code'] for found in done.found] == ([] if is_given else ['unused-gpu-request'])
    assert is_given or 'num_gpus_per_node' in line_of(site, done.found[0])


def test_a_test_with_an_empty_parameter(site):
    rules = [{'tests': 'Empty', 'tags': 'modules', 'limits': {'nodes': 1}}]
    site.configure(policy={'rules': rules}, templates=TEMPLATES)
    site.checks(suite('empty_parameter'))
    assert_healthy(site)


@pytest.mark.parametrize('folder', ['.', '../elsewhere-of-the-backends'])
def test_backends_that_a_test_file_or_its_library_registers(site, folder):
    site.configure(config=two_systems())
    site.write('library.py', suite('own_backends', NAME='shared'))
    site.checks(
        suite('finds_the_library'),
        suite('own_backends'),
        suite('uses_own_launchers'),
    )
    moved = site.write(f'{folder}/moved.py', (site.folder / 'checks.py').read_text())
    done = lint(site, tests=('-c', moved))
    assert (done.status, done.found) == (0, [])


@pytest.mark.parametrize(('stage', 'skips'), [('init', True), ('init', False), ('setup', True)])
def test_a_template_whose_only_user_skips_itself(site, stage, skips):
    site.configure(templates={**TEMPLATES, 'spare': ['--qos={name}']})
    site.write('library.py', suite('library_of_hooks'))
    site.checks(suite('finds_the_library'), suite('only_user_skips', STAGE=stage, SKIPS=skips))
    assert [(f['code'], f['subject']) for f in lint(site).found] == [('unused-template', 'spare')]


@pytest.mark.parametrize('command', ['lint', 'explain'])
@pytest.mark.parametrize(
    ('arguments', 'words'),
    [
        (('-c', 'top'), 'there is no test in top. Check the path of -c. To search its folders'),
        (('-c', 'site.py'), 'there is no test in site.py'),
        (('-c', 'checks.py', '-n', 'Typo'), 'none of the 1 test(s) in checks.py is both selected'),
    ],
)
def test_finding_no_test_is_an_error(site, command, arguments, words):
    site.configure()
    site.checks(plain(T={}))
    site.write('top/below/checks.py', (site.folder / 'checks.py').read_text())
    done = site.tool(command, *arguments)
    assert (done.status, f'error: no-tests: {words}' in done.output) == (1, True)


@pytest.mark.parametrize('tests', [(), ('-c', 'checks.py')])
@pytest.mark.parametrize(
    ('fault', 'words'),
    [
        ({'environs': ['gone']}, 'gone'),
        ({'scheduler': 'slrum'}, 'slrum'),
        ({'launcher': 'nope'}, 'nope'),
        ({'max_jobs': 'many'}, "partitions/0/max_jobs: 'many' is not of type"),
    ],
)
def test_a_broken_system_hides_no_other(site, tests, fault, words):
    config = two_systems(access=['--time=soon'])
    config['systems'][1]['partitions'][0] |= fault
    site.configure(config=config)
    site.checks(plain(T={}))
    done = lint(site, tests=tests)
    found = {found['code']: found for found in done.found}
    assert (done.status, found.keys()) == (1, {'broken-system', 'invalid-value'})
    broken = found['broken-system']
    assert (broken['subject'], words in broken['message'], broken['line']) == ('other', True, 3)


@pytest.mark.parametrize('selection', [(), ('-x', 'Other')])
def test_a_template_that_the_scheduler_needs(site, selection):
    policy = {'diagnostics': {'unused-template:mpi': 'error'}}
    site.configure(scheduler='sge', policy=policy, templates={'mpi': ['-pe mpi {slots}']})
    site.checks(suite('with_and_without_a_resource'))
    (found,) = lint(site, *selection).found
    assert (found['level'], found['code']) == ('error', 'unused-template')


def test_each_finding_about_a_test_has_its_line(site):
    site.configure(templates=TEMPLATES, policy={'rules': [{'limits': {'time': '1h'}}]})
    site.write('more/syntax.py', 'import reframe\ndef (')
    site.write('more/imports.py', 'import reframe\nimport no_such_module')
    site.checks(suite('faults_on_lines'))
    found = lint(site, '-c', 'more').found
    assert sorted(line_of(site, one).strip() for one in found) == [
        'def (',
        "extra_resources = {'memory': {'size': 'lots'}}",
        'import no_such_module',
        "raise KeyError('init')",
        'return 1 / 0',
        "time_limit = '2h'",
    ]


def misspelt(cases):
    return {'i': range(cases), 'extra_resources': {'memroy': {'size': '1G'}}}


def test_a_baseline_accepts_todays_findings_and_no_others(site):
    site.configure(access=['--partiton=a'], environment={'qso': {'name': 'a'}})
    site.checks(plain(Old=misspelt(2)))
    assert len(lint(site).found) == 3
    assert lint(site, '--write-baseline=accepted.json').status == 0

    # Lines move, a test gains a case, and a sound test meets the site's old faults.
    site.configure('\n\n', access=['--partiton=a'], environment={'qso': {'name': 'a'}})
    site.checks(plain(Sound={}, Old=misspelt(3)))
    done = lint(site, '--baseline=accepted.json')
    assert (done.status, done.found, done.json['accepted']) == (0, [], 3)

    site.configure(config=two_systems(access=['--partiton=a']))
    site.checks(plain(Old=misspelt(3), New=misspelt(1)))
    done = lint(site, '--baseline=accepted.json')
    assert {(found['code'], found['where'][0].split()[0]) for found in done.found} == {
        ('misspelt-option', 'other:part'),
        ('unknown-resource', 'New'),
    }
    assert (done.status, done.json['accepted_but_gone']) == (1, 1)


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        (None, 'cannot read'),
        ('{"form', 'cut short'),
        ('[]', 'not a baseline'),
        ('{"format": "reframe-envres lint baseline", "version": 3}', 'Upgrade'),
        ('{"format": "reframe-envres lint baseline", "version": 1, "accepted": [1]}', 'damaged'),
    ],
)
def test_a_wrong_baseline(site, text, words):
    site.configure()
    if text:
        site.write('accepted.json', text)
    done = site.tool('lint', '--baseline=accepted.json')
    assert (done.status, words in done.complaints) == (2, True)


def test_a_lint_of_no_test_writes_no_baseline(site):
    site.configure()
    done = site.tool('lint', '--write-baseline=accepted.json', '-c', 'site.py')
    assert (done.status, 'Did not write accepted.json' in done.output) == (1, True)
    assert not (site.folder / 'accepted.json').exists()


def test_a_baseline_accepts_a_finding_only_on_the_partitions_where_it_was(site):
    def configure(compute):
        config = site_of(name='login')
        partitions = config['systems'][0]['partitions']
        partitions.append({**partitions[0], 'name': 'compute', 'resources': compute})
        site.configure(config=config)

    def lint(*arguments):
        return site.tool('lint', '-c', 'checks.py', '--strict', '--format=json', *arguments)

    configure([{'name': 'disk', 'options': ['--tmp={size}']}])
    site.checks(plain(T={'extra_resources': {'disk': {'size': '1G'}}}))
    lint('--write-baseline=accepted.json')
    assert lint('--baseline=accepted.json').status == 0

    configure([])
    done = lint('--baseline=accepted.json')
    (found,) = done.json['findings']
    assert (done.status, found['code']) == (1, 'unknown-resource')
    assert (found['where'], done.json['accepted']) == (['T on site:compute+env'], 1)


def test_a_test_that_a_run_skips_as_impossible_fails_a_strict_lint(site):
    rule = {'cluster': str(ROOT / 'config' / 'slurm_cluster.json')}
    site.configure(policy={'rules': [rule], 'diagnostics': {'cannot-run': 'skip'}})
    site.checks(plain(T={'num_cpus_per_task': 99}))
    assert site.reframe('--dry-run').results == {'T': 'skip'}
    assert site.tool('lint', '-c', 'checks.py').status == 0
    assert site.tool('lint', '-c', 'checks.py', '--strict').status == 1

    site.configure(policy={'rules': [{'limits': {'cpus_per_node': 8}, 'over_limit': 'skip'}]})
    assert site.tool('lint', '-c', 'checks.py', '--strict').status == 0


def test_notes_are_only_about_selected_tests_and_quiet_prints_none(site):
    def notes(*arguments):
        found = site.tool('lint', '-c', 'checks.py', '--format=json', *arguments).json['findings']
        return [finding['subject'] for finding in found if finding['level'] == 'note']

    site.configure()
    site.checks(plain(Good={}, Empty={'n': range(0)}))
    assert notes() == notes('-n', 'Good|Empty') == ['Empty']
    assert notes('-n', 'Good') == notes('--quiet') == []
