"""Run the examples in the docs."""

import re
import shutil

import pytest
from support.inprocess import script
from support.night import Night
from support.pages import BLOCK, follow
from support.runs import ROOT

from reframe_envres.model.codes import CODES

PAGES = [ROOT / 'README.md', *sorted((ROOT / 'docs').glob('*.md')), ROOT / 'CHANGELOG.md']


def pages_with(text):
    return [pytest.param(page, id=page.name) for page in PAGES if text in page.read_text()]


@pytest.mark.parametrize('page', pages_with('```console'))
def test_commands_print_what_the_page_shows(site, page):
    for name in ('config', 'checks', 'tests/records'):
        shutil.copytree(ROOT / name, site.folder / name)
    follow(page, site)


def merge_rows():
    for section in (ROOT / 'docs' / 'merging.md').read_text().split('\n## '):
        table = section.partition('| Result |\n|---|---|---|---|\n')[2].partition('\n\n')[0]
        for row in table.splitlines():
            rule, *cells = row.replace('\\|', '\0').strip('|').split('|')
            options = [re.findall('`(.*?)`', cell.replace('\0', '|')) for cell in cells]
            yield pytest.param(section.split()[0].lower(), *options, id=rule.strip())


@pytest.mark.parametrize(('scheduler', 'access', 'options', 'result'), list(merge_rows()))
def test_the_merge_tables_are_true(scheduler, access, options, result):
    assert script(scheduler=scheduler, access=access, job_options=options).lines == result


def test_every_code_is_documented_with_its_level():
    rows = re.findall(r'^\| `([\w-]+)` \| (\w+) ', (ROOT / 'docs/diagnostics.md').read_text(), re.M)
    assert dict(rows) == {name: code.level.value for name, code in CODES.items()}


@pytest.mark.parametrize('page', pages_with(']('))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r'\]\((?!https:)([^)#]*)#?([^)]*)', page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r'^#+ (.*)', target.read_text(), re.MULTILINE) if anchor else ['']
        assert anchor in [re.sub(r'[^\w -]', '', h.lower()).replace(' ', '-') for h in headings]


def test_the_readmes_before_and_after():
    (table,) = (
        body for language, _, body in BLOCK.findall(PAGES[0].read_text()) if language == 'text'
    )
    rows = [re.split(' {2,}', row) for row in table.splitlines()[1:]]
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
    assert script(stock=True, **case).header[4:] == [row[0] for row in rows]
    assert script(**case).header[4:] == [row[1] for row in rows if row[1:]]


@pytest.mark.parametrize('name', ['internals.md', 'testing.md'])
def test_the_pages_for_developers_use_the_codes_own_names(name):
    page, package = (ROOT / 'docs' / name).read_text(), ROOT / 'reframe_envres'
    code = ''.join(p.read_text() for root in (package, ROOT / 'tests') for p in root.rglob('*.py'))
    for path in re.findall(r'`([a-z_]+/[\w/.-]*)`', page):
        assert (package / path).exists() or (ROOT / path).exists(), path
    for kind in re.findall(r'`([A-Z][a-z]\w+)[.`]', page):
        assert f'class {kind}' in code, kind


def test_the_steps_of_resolve_are_those_of_its_page():
    code = (ROOT / 'reframe_envres' / 'resolve' / '__init__.py').read_text()
    page = (ROOT / 'docs' / 'internals.md').read_text()
    assert re.findall(r'^\| (\d\. .*?) \|', page, re.M) == re.findall(r'# (\d\. [^.]*)', code)


def test_the_example_of_a_night(clock, tmp_path):
    blocks = BLOCK.findall((ROOT / 'docs' / 'testing.md').read_text())
    (code,) = (body for language, _, body in blocks if language == 'python')
    names = {'Night': Night, 'clock': clock, 'folder': tmp_path}
    exec(code, names)
    assert names['night'].seconds > 600
