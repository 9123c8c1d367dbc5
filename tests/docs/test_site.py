"""The manual's pages are complete, linked and in its own words."""

import os
import re
import runpy

import pytest
from support.pages import BLOCK, DOCS, PAGES, name_of
from support.runs import ROOT

from reframe_envres.commands import command
from reframe_envres.model.codes import CODES

LINK = re.compile(r'\]\((?!https:)([^)#]*)#?([^)]*)')
# The manual has other words for these. Keys and codes may keep them, and are written as code.
JARGON = re.compile(
    r"\b(stock('s)?|bindings|in flight|claims?|charge[ds]?|a least|witness\w*|rivals?"
    r'|respel\w+|die[ds]|second night|pass(es)? through|follower|ledger|mend|anew'
    r'|first release|[Hh]eld|[Rr]eadings|(an?|exact|new|its|our) reading|subjects?|judged?)\b'
)


def prose(page):
    return re.sub(
        r'`[^`]*`|^## [a-z-]+$|\]\(.*?\)', '', BLOCK.sub('', page.read_text()), flags=re.M
    )


@pytest.mark.parametrize('page', PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r'^#+ (.*)', target.read_text(), re.MULTILINE) if anchor else ['']
        assert anchor in [re.sub(r'[^\w -]', '', h.lower()).replace(' ', '-') for h in headings]


def test_the_index_and_the_sites_menu_have_every_page_in_one_order():
    listed = re.findall(r'^- \[.*?\]\((.*?)\)', (DOCS / 'index.md').read_text(), re.MULTILINE)
    index = ['README.md', 'docs/index.md', *(os.path.normpath(f'docs/{name}') for name in listed)]
    assert re.findall(r'"(\S+\.md)"', (ROOT / 'zensical.toml').read_text()) == index
    assert sorted(index) == sorted(map(name_of, PAGES))


@pytest.mark.parametrize('page', [p for p in PAGES if p.parent.name != 'development'], ids=name_of)
def test_the_pages_for_users_have_no_jargon(page):
    assert [found[0] for found in JARGON.finditer(prose(page))] == []


def test_the_generated_pages_are_up_to_date_and_complete():
    generator = runpy.run_path(str(DOCS / 'reference' / 'generate.py'))
    pages = generator['pages']()
    for name, text in pages.items():
        assert (DOCS / 'reference' / name).read_text() == text, 'Run make reference.'

    def keys(part):
        if isinstance(part, dict):
            yield from part.get('properties', {})
            for inner in part.values():
                yield from keys(inner)

    assert set(keys(generator['SCHEMA'])) == set(
        re.findall(r'^\| `(?:\w+\.)*(\w+)`', pages['keys.md'], re.MULTILINE)
    )
    assert re.findall('^## (.*)', pages['codes.md'], re.MULTILINE) == list(CODES)
    for one in command.commands.values():
        shown = (option for option in one.params if not getattr(option, 'hidden', True))
        flags = {flag for option in shown for flag in option.opts if flag.startswith('-')}
        assert flags <= set(re.findall(r'-[\w-]+', pages['commands.md']))
