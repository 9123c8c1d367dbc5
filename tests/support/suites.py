"""Give the text of a site's ReFrame tests, from a file or from data."""

import re
import sys
from pathlib import Path

SHARED = Path(__file__).parents[1] / 'suites'


def suite(name, **constants):
    """Give a file's text. Each keyword replaces the value of one of the file's constants.

    For a caller in test_lint.py, the file is in test_lint.suites beside it, or in tests/suites.
    """
    own = Path(sys._getframe(1).f_code.co_filename).with_suffix('.suites') / f'{name}.py'
    text = (own if own.exists() else SHARED / own.name).read_text()
    for constant, value in constants.items():
        (line,) = re.findall(rf'^{constant} = .*\n', text, re.MULTILINE)
        text = text.replace(line, f'{constant} = {value!r}\n')
    # A site gets its files joined into one, so they need not import each other there.
    return re.sub(r'^from (suites)?\.\w+ import .*\n', '', text, flags=re.MULTILINE)


def plain(base='Base', /, **classes):
    """Give tests that only set attributes. A range stands for a parameter."""
    lines = []
    for name, attributes in classes.items():
        body = [
            f'    {key} = {f"parameter({value})" if isinstance(value, range) else repr(value)}'
            for key, value in attributes.items()
        ]
        lines += ['@rfm.simple_test', f'class {name}({base}):', *(body or ['    pass'])]
    return '\n'.join([*lines, ''])


def asking(**classes):
    """Give tests that each have a list of job options, or attributes with `options` among them.

    The job of the test that is called Busy runs until the file `go` is in the site's folder.
    """
    named = {name: x if isinstance(x, dict) else {'options': x} for name, x in classes.items()}
    return suite('asking') + plain('Asking', **named)


def noting(**classes):
    """Give tests whose jobs note when they start and end."""
    return plain('Noting', **classes)
