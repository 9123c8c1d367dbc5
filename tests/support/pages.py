"""Run the examples of the manual.

A block with `title="NAME"` is a file, and one with `title="add to NAME"` goes to that file's end.
In a `console` block, each command has to print what follows it. It has to exit with 0, unless the
next command is `echo $?`.
"""

import re
import shlex

from .runs import ROOT

DOCS = ROOT / 'docs'
PAGES = [*sorted(ROOT.glob('*.md')), *sorted(DOCS.rglob('*.md'))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
NEEDS_SLURM = '<!-- The tests follow this page on a real Slurm. -->'
_EXAMPLE = re.compile(r'^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d+)\n)?', re.M)
_SHELL = re.compile(r'^\w+=|^\./|[$|&;<>*~#]')


def name_of(page):
    return str(page.relative_to(ROOT))


def first_missing(shown, output):
    """`...` stands for any text, spaces for any spaces, and other lines may come between."""
    rest = ' '.join(output.split())
    for piece in (' '.join(part.split()) for line in shown for part in line.split('...')):
        if piece not in rest:
            return piece
        rest = rest[rest.index(piece) + len(piece) :]
    return None


def follow(page, site):
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            name = title.removeprefix('add to ')
            site.write(name, body if name == title else (site.folder / name).read_text() + body)
        for command, shown, status in _EXAMPLE.findall(body) if language == 'console' else ():
            _run(site, command.replace('\\\n', ''), shown.splitlines(), int(status or 0))


def follow_from_the_start(page, site):
    """The index says how to get the files that the examples of the other pages use."""
    if page.name not in ('index.md', 'tutorial.md'):
        follow(DOCS / 'index.md', site)
    follow(page, site)


def _run(site, command, shown, status):
    if command.startswith('cd '):
        site.folder /= command.removeprefix('cd ')
        return
    # A plain command needs no shell, and then starts much faster.
    words = ['bash', '-c', command] if _SHELL.search(command) else shlex.split(command)
    done = site.call(*words, RFM_COLORIZE='0')
    assert first_missing(shown, done.output) is None, (command, done.output)
    assert done.status == status, (command, done.output)
