"""Read and quote words as sbatch does.

Unlike in a shell, `#` ends a line in the middle of a word, and a backslash escapes inside single
quotes too.
"""

import re
from collections.abc import Sequence

from ...model.findings import Fault
from ...model.templates import Value
from ..words import Word, split_words
from .table import SEPARATORS

_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_WORD = re.compile(rf"""(?:\\.|\\$|{_QUOTED}|[^ \t"'\\#])+""")
# A backslash before an ordinary character vanishes, and before a space it fails on Slurm 22.05.
_WHOLE_VALUE = re.compile(rf"""(?:\\["'\\#]|{_QUOTED}|[^ "'\\#])*""")
_PLAIN = re.compile(r"""[^ \t"'\\#]*""")
_EXPORTED = re.compile(r'--export[= ](?:.*,)?["\']?\w+=[^,]*$')


def split(line: str) -> list[Word]:
    return split_words(line, _WORD, lambda typed: _read(typed)[0], comment='#')


def _read(typed: str) -> tuple[str, str]:
    """Give the text that sbatch reads, and the quote that is still open at its end."""
    if _PLAIN.fullmatch(typed):
        return typed, ''
    text, open_quote = '', ''
    characters = iter(typed)
    for character in characters:
        if character == '\\':
            text += next(characters, '')
        elif character == open_quote:
            open_quote = ''
        elif character in '"\'' and not open_quote:
            open_quote = character
        else:
            text += character
    return text, open_quote


def quote(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else '"' + _escape(text, '"') + '"'


def _escape(text: str, open_quote: str) -> str:
    if open_quote == '"':
        return re.sub(r'["\\]', r'\\\g<0>', text)
    # Stepping out of single quotes reads the same in sbatch and in a shell.
    return re.sub(r"['\\]", lambda found: f"'{quote(found[0])}'", text)


def fill(pieces: Sequence[str]) -> str:
    line = ''
    for piece in pieces:
        line += _fit(piece, line) if isinstance(piece, Value) else piece
    return line


def _fit(value: str, before: str) -> str:
    if ',' in value and value[0] not in '"\'' and _EXPORTED.search(before):
        raise Fault(
            'invalid-value',
            'Slurm cuts an exported variable at its first comma, even in quotes. '
            'Set it in env_vars instead.',
        )
    open_quote = _read(before)[1]
    if open_quote:
        # The value's own quotes cancel the template's, which is harmless around a plain word.
        cancels = len(value) > 2 and value[0] == value[-1] == open_quote
        return value if cancels and _PLAIN.fullmatch(value[1:-1]) else _escape(value, open_quote)
    if before.endswith(' ') and value.lower() in (*SEPARATORS, ':'):
        return f'"{value}"'
    return value if _WHOLE_VALUE.fullmatch(value) else quote(value)
