"""Build the manual's site, search it in Chromium, and read it on a phone."""

import functools
import http.server
import shutil
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from support.pages import DOCS, PAGES, name_of
from support.runs import ROOT

RIGHT_PAGES = {
    'oversubscription': 'how-to/memory',
    'disable': 'troubleshooting',
    'turn off': 'troubleshooting',
    'why is my job pending': 'troubleshooting',
    'oom': 'troubleshooting',
    'one task per GPU': 'how-to/recipes',
    'out of memory': 'troubleshooting',
    'timeout': 'troubleshooting',
    'stuck': 'troubleshooting',
    'job rejected': 'troubleshooting',
    'suppress warning': 'troubleshooting',
    'walltime': 'how-to/recipes',
    'default memory': 'policy',
    'throttle': 'how-to/quotas',
    'max jobs': 'how-to/quotas',
    'cpu affinity': 'reference/binding',
    'pinning': 'reference/binding',
    'hyperthreading': 'reference/layout',
    'SGE': 'reference/grid-engine',
    'cron': 'how-to/production',
    'cannot-run': 'reference/codes',
}


@pytest.fixture(scope='module')
def address(tmp_path_factory):
    pytest.importorskip('zensical', reason='needs zensical, which `make docs` installs')
    folder = tmp_path_factory.mktemp('manual')
    shutil.copytree(DOCS, folder / 'build/pages/docs')
    shutil.copytree(DOCS / 'theme', folder / 'docs/theme')
    shutil.copy(ROOT / 'zensical.toml', folder)
    for page in ROOT.glob('*.md'):
        shutil.copy(page, folder / 'build/pages')
    subprocess.run([sys.executable, '-m', 'zensical', 'build'], cwd=folder, check=True)
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / 'build/site')
    with http.server.ThreadingHTTPServer(('127.0.0.1', 0), files) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f'http://127.0.0.1:{server.server_port}'
        server.shutdown()


@pytest.fixture
def tab(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def test_search_puts_the_right_page_among_the_first_three(address, tab):
    tab.goto(f'{address}/index.html')
    tab.locator('.md-search__button').click()
    missed = {}
    for query, right in RIGHT_PAGES.items():
        tab.get_by_role('combobox').fill(query)
        # A result's link has the query in it, so we don't take a result of the one before.
        links = tab.locator(f'a[role=option][href*="?h={query.replace(" ", "+")}"]')
        links.first.wait_for()
        paths = [urlsplit(link.get_attribute('href')).path for link in links.all()[:3]]
        if f'/docs/{right}.html' not in paths:
            missed[query] = paths
    assert missed == {}


def test_a_phone_shows_each_cell_of_a_table_under_its_columns_name(address, tab):
    tab.set_viewport_size({'width': 360, 'height': 740})
    hidden = """cells => cells
        .filter(cell => cell.getBoundingClientRect().right > innerWidth
            || cell.scrollWidth > cell.clientWidth
            || getComputedStyle(cell, '::before').content == 'none'
            || cell.dataset.column === undefined)
        .map(cell => cell.textContent)"""
    for page in (page for page in PAGES if '\n|' in page.read_text()):
        name = name_of(page).replace('README', 'index').removesuffix('.md')
        tab.goto(f'{address}/{name}.html')
        assert tab.locator('td').count(), name
        assert tab.locator('td').evaluate_all(hidden) == [], name
