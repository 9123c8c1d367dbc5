"""ReFrame splits the submit command as a POSIX shell does, not as a directive is read."""

import re
import shlex

from .words import Word, split_words

_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^ \t"'\\])+""")


def split(line: str) -> list[Word]:
    return split_words(line, _WORD, lambda typed: ''.join(shlex.split(typed)))
