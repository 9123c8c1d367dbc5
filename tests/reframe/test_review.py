"""`explain --write` and `--against` show what a change does to the jobs."""

import datetime
import shutil

import pytest
from support.runs import Site
from support.suites import plain, suite

ACCESS = ['--account=bench', '--export=ALL,TOKEN=hunter2']
SMALL = {'num_tasks': 4, 'num_tasks_per_node': 2, 'time_limit': '10m'}


def explain(site, *arguments, **variables):
    return site.tool('explain', '-c', 'checks.py', *arguments, **variables)


def write_suite(site, access=ACCESS, count=150, **changed):
    site.configure(access=access)
    site.checks(plain(A={'n': range(count), **SMALL}, B={'n': range(count), **SMALL, **changed}))


def test_each_seeded_change_fails_and_is_named_in_a_few_lines(site):
    write_suite(site)
    assert explain(site, '--write=headers.txt').output == 'Wrote headers.txt, with 300 case(s).\n'
    assert 'hunter2' not in (site.folder / 'headers.txt').read_text()

    def changes(**given):
        write_suite(site, **given)
        done = explain(site, '--against=headers.txt')
        assert done.status == 1
        return [' '.join(line.split()) for line in done.output.splitlines()[1:-1]]

    assert changes(access=ACCESS[1:]) == [
        '300 case(s): --account=bench is dropped, as in A %n=0 on site:part+env'
    ]
    assert changes(time_limit='10h') == [
        '150 case(s): --time=0:10:0 becomes --time=10:0:0, as in B %n=0 on site:part+env',
        'Node-hours that the jobs ask for: 100.00 before, and 3,050.00 now (+2,950.00).',
    ]
    assert changes(num_tasks=400) == [
        '150 case(s): --ntasks=4 becomes --ntasks=400, as in B %n=0 on site:part+env',
        'Node-hours that the jobs ask for: 100.00 before, and 5,050.00 now (+4,950.00).',
    ]


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'sge', 'local'])
def test_another_folder_user_and_host_are_no_change(tmp_path, scheduler):
    first, second = Site(tmp_path / 'a' / 'suite'), Site(tmp_path / 'b' / 'other name')
    templates = {'files': ['#DW stage_in {job.stagedir}']}
    first.configure(scheduler=scheduler, templates=templates)
    first.checks(suite('machine_bound'))
    assert explain(first, '--write=headers.txt', LOGNAME='ada').status == 0
    stored = (first.folder / 'headers.txt').read_text()
    assert str(tmp_path) not in stored and 'ada' not in stored
    assert f'{datetime.date.today()}' not in stored

    shutil.copytree(first.folder, second.folder)
    elsewhere = Site(tmp_path)
    files = ('-C', 'b/other name/site.py', '-c', 'b/other name/checks.py')
    for user in ('grace', 'test', 'ntasks', 'build'):
        arguments = ('--against=b/other name/headers.txt', '--write=again.txt')
        done = elsewhere.tool('explain', *arguments, files=files, LOGNAME=user, HOME='/home/x y')
        assert (done.status, (tmp_path / 'again.txt').read_text()) == (0, stored), done.output


def test_a_flexible_test_does_not_depend_on_the_idle_nodes(site):
    site.configure()
    site.checks(plain(T={'num_tasks': -4, 'num_tasks_per_node': 2}))
    site.program('scontrol', 'touch asked; exit 1')
    assert explain(site, '--write=headers.txt').complaints == ''
    assert '--ntasks=4\n' in (site.folder / 'headers.txt').read_text()
    assert not (site.folder / 'asked').exists()


@pytest.fixture
def stored(site):
    write_suite(site, count=2)
    explain(site, '--write=headers.txt')
    return site.folder / 'headers.txt'


def test_cases_that_come_go_or_are_refused(site, stored):
    refused = {'n': range(2), **SMALL, 'extra_resources': {'layout': {'nodes': 0}}}
    site.checks(plain(A=refused, C=SMALL))
    compared = explain(site, '--against=headers.txt', '--format=json').json
    (change,) = compared['changes']
    assert (change['before'], change['after']) == ('(submitted)', '(refused) invalid-value')
    assert (compared['new'], len(compared['gone'])) == (['C on site:part+env'], 2)
    assert compared['node_hours'] == {'before': 1.33, 'after': 0.33}


def test_many_different_changes_of_one_option_show_the_largest(site):
    site.configure()
    site.checks(plain(**{f'T{n}': {'time_limit': '10m'} for n in range(20)}))
    explain(site, '--write=headers.txt')
    site.checks(
        plain(**{f'T{n}': {'time_limit': f'{600 if n == 7 else 11 + n}m'} for n in range(20)})
    )
    lines = explain(site, '--against=headers.txt').output.splitlines()
    assert 'becomes --time=10:0:0, in T7' in lines[1] and '17 other changes of --time' in lines[4]
    assert explain(site, '--against=headers.txt', '-v').output.count('becomes') == 20


def test_a_narrower_selection_has_lost_no_case(site, stored):
    done = explain(site, '--against=headers.txt', '-n', 'A')
    assert done.status == 0 and '2 case(s) of the file are not selected' in done.output
    explain(site, '--write=headers.txt', '-x', 'Z')
    site.checks(plain(A={'n': range(2), **SMALL}))
    assert explain(site, '--against=headers.txt', '-x', 'Z').status == 1


@pytest.mark.parametrize(
    'save',
    [
        lambda text: text.replace('\n', '\r\n'),
        lambda text: f'\ufeff{text}\n\n',
        lambda text: text.replace('[B', '# Gruß!\n[B', 1),
        lambda text: text.replace('    ', '\t').replace('\n', ' \n').rstrip(),
    ],
)
def test_a_file_as_git_or_an_editor_saves_it(site, stored, save):
    stored.write_bytes(save(stored.read_text()).encode())
    assert explain(site, '--against=headers.txt').status == 0


@pytest.mark.parametrize(
    ('damage', 'words'),
    [
        (lambda text: text[: len(text) // 2], 'is cut short'),
        (lambda text: '', 'is not a header file'),
        (lambda text: text.replace('version 2', 'version 3'), 'Upgrade reframe-envres'),
        (lambda text: text.replace('[B', '<<<<<<< HEAD\n[B', 1), 'is left from a merge'),
        (lambda text: text.replace('[B', '[A'), "the line '[A %n=0 on site:part+env]' is out of"),
        (lambda text: text + ' ' * (64 << 20), 'larger than the 64 MiB'),
    ],
)
def test_a_damaged_file_gets_a_clear_error(site, stored, damage, words):
    stored.write_text(damage(stored.read_text()))
    done = explain(site, '--against=headers.txt')
    assert (done.status, done.output) == (2, '') and words in done.complaints


def test_it_replaces_no_other_file_and_stores_no_empty_suite(site, stored):
    before, checks = stored.read_text(), (site.folder / 'checks.py').read_text()
    assert explain(site, '--write=checks.py').status == 2
    assert explain(site, '--write=headers.txt', '-n', 'Nobody').status == 2
    assert (stored.read_text(), (site.folder / 'checks.py').read_text()) == (before, checks)
