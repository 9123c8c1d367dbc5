"""Run the examples of the manual, and hold what it says to the code."""

import re

import pytest
from support.inprocess import script
from support.night import Night
from support.pages import BLOCK, DOCS, NEEDS_SLURM, PAGES, follow_from_the_start, name_of
from support.runs import ROOT

from reframe_envres.policy.loading import load_policy

WITH_COMMANDS = [page for page in PAGES if '```console' in page.read_text()]
WITHOUT_SLURM = [page for page in WITH_COMMANDS if NEEDS_SLURM not in page.read_text()]


@pytest.mark.parametrize('page', WITHOUT_SLURM, ids=name_of)
def test_commands_print_what_the_page_shows_and_exit_as_it_says(site, page):
    follow_from_the_start(page, site)


@pytest.mark.parametrize(
    'block',
    [
        '$ false\n',
        '$ echo a; false\na\n',
        '$ true\n$ echo $?\n1\n',
        '$ echo a\nb\n',
        '$ echo a\n$ exit 2;\n$ echo $?\n1\n',
    ],
)
def test_an_example_with_another_output_or_status_fails(site, block):
    with pytest.raises(AssertionError):
        follow_from_the_start(site.write('tutorial.md', f'```console\n{block}```\n'), site)


def fragments_of_policy():
    for page in (page for page in PAGES if page.name != 'recipes.md'):  # Those have their own test.
        for language, title, body in BLOCK.findall(page.read_text()):
            if language == 'yaml' and not title and not body.startswith('repos:'):
                yield pytest.param(body, id=name_of(page))


@pytest.mark.parametrize('text', list(fragments_of_policy()))
def test_a_policy_that_no_command_uses_loads_too(site, text):
    policy = load_policy(site.write('envres.yaml', text), '', None, pytest.fail)
    assert policy.rules or policy.levels


def merge_rows():
    pbs = (DOCS / 'reference' / 'pbs.md').read_text().split('\n## ')
    for section in ('slurm ' + (DOCS / 'reference' / 'slurm.md').read_text(), *pbs):
        table = section.partition('| Result |\n|---|---|---|---|\n')[2].partition('\n\n')[0]
        for row in table.splitlines():
            rule, *cells = row.strip('|').split('|')
            options = [re.findall('`(.*?)`', cell) for cell in cells]
            yield pytest.param(section.split()[0].lower(), *options, id=rule.strip())


@pytest.mark.parametrize(('scheduler', 'access', 'options', 'result'), list(merge_rows()))
def test_the_merge_tables_are_true(scheduler, access, options, result):
    assert script(scheduler=scheduler, access=access, job_options=options).lines == result


def test_the_readmes_before_and_after():
    blocks = BLOCK.findall((ROOT / 'README.md').read_text())
    before, after = (body.splitlines() for language, _, body in blocks if language == 'text')
    case = {
        'access': ['--mem-per-cpu=512M'],
        'templates': {
            'disk': ['--gres=nvme:1'],
            'memory': ['--mem={size}'],
            'gpu': ['--gres=gpu:{n}'],
        },
        'environment': {'disk': {}, 'memory': {'size': '1.5Gi'}},
        'extra_resources': {'gpu': {'n': 2}},
    }
    assert script(stock=True, **case).header[4:] == before
    assert script(**case).header[4:] == after


@pytest.mark.parametrize('name', ['architecture.md', 'tests.md'])
def test_the_pages_for_developers_use_the_codes_own_names(name):
    page, package = (DOCS / 'development' / name).read_text(), ROOT / 'reframe_envres'
    code = ''.join(p.read_text() for root in (package, ROOT / 'tests') for p in root.rglob('*.py'))
    for path in re.findall(r'`([a-z_]+/[\w/.-]*)`', page):
        assert (package / path).exists() or (ROOT / path).exists(), path
    for kind in re.findall(r'`([A-Z][a-z]\w+)[.`]', page):
        assert f'class {kind}' in code, kind


def test_the_steps_of_resolve_are_those_of_its_page():
    code = (ROOT / 'reframe_envres' / 'resolve' / 'steps.py').read_text()
    page = (DOCS / 'development' / 'architecture.md').read_text()
    assert re.findall(r'^\| (\d\. .*?) \|', page, re.M) == re.findall(r'# (\d\. [^.]*)', code)


def test_the_example_of_a_night(clock, tmp_path):
    blocks = BLOCK.findall((DOCS / 'development' / 'tests.md').read_text())
    (code,) = (body for language, _, body in blocks if language == 'python')
    names = {'Night': Night, 'clock': clock, 'folder': tmp_path}
    exec(code, names)
    assert names['night'].seconds > 600


def test_the_administrators_page_names_each_command_of_a_scheduler_that_we_run():
    code = ''.join(p.read_text() for p in (ROOT / 'reframe_envres' / 'schedulers').rglob('*.py'))
    programs = set(re.findall(r"(?:run[(,]\s*|ask\('\w+', |= \(|, \()'([a-z]+)'", code))
    programs = {name for name in programs if re.match('s[a-z]+$|q[a-z]+$|pbs', name)}
    assert {'sbatch', 'scontrol', 'sacctmgr', 'srun', 'qmgr', 'qrls', 'pbsnodes'} <= programs
    assert programs <= set(re.findall('`([a-z]+)', (DOCS / 'cluster-admins.md').read_text()))
