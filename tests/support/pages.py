"""Run the examples of a page of the docs."""

import re

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def pattern_of(shown):
    """`...` stands for any text, spaces for any spaces, and other lines may come between."""
    lines = (
        '.*?'.join(r'\s+'.join(map(re.escape, part.split())) for part in line.split('...'))
        for line in shown
    )
    return re.compile('.*?'.join(lines), re.DOTALL)


def follow(page, site):
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            site.write(title, body)
        examples = re.split(r'^\$ ', body, flags=re.MULTILINE)[1:] if language == 'console' else ()
        for example in examples:
            command, *shown = example.splitlines()
            done = site.call('bash', '-c', command, RFM_COLORIZE='0')
            assert pattern_of(shown).search(done.output), done.output
            assert shown or done.status == 0, done.output
