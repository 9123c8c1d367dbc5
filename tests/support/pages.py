"""Run the examples of a page of the docs."""

import re
import shlex

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
SHELL = re.compile(r'^\w+=|^cd |[$|&;<>*~#]')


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
            site.write(title, body)
        examples = re.split(r'^\$ ', body, flags=re.MULTILINE)[1:] if language == 'console' else ()
        for example in examples:
            command, *shown = example.splitlines()
            # A plain command needs no shell, and then starts much faster.
            words = ['bash', '-c', command] if SHELL.search(command) else shlex.split(command)
            done = site.call(*words, RFM_COLORIZE='0')
            assert first_missing(shown, done.output) is None, done.output
            assert shown or done.status == 0, done.output
