"""Read and quote words as qsub does.

It takes quotes off twice: once to split the line into words, and once more to split a `-l` or `-v`
list into items.
"""

import re
from collections.abc import Sequence

from ...model.findings import Fault
from ...model.templates import Value
from ..words import Word, split_words

_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|[^ \t"'\\])+""")
_WHOLE_VALUE = re.compile(r"""(?:\\["'\\ ]|"[^"]*"|'[^']*'|[^ "'\\])*""")
_QUOTING = re.compile(r"""\\(.)|"([^"]*)"|'([^']*)'""")
_SPECIAL = re.compile(r"""[ \t"'\\]""")
_IN_A_VARIABLE = re.compile(r"""(?:^| )-v *["']?(?:\S*,)?\w+=[^,]*$""")
_OWN_QUOTES = re.compile(r"""(?:\\ |[^"'\\])*|"[^"\\]*"|'[^'\\]*'""")
# This stands for a value while we read the template around it. No template or value has a NUL.
_SLOT = re.compile('\0(\\d+)\0')


def split(line: str) -> list[Word]:
    return split_words(line, _WORD, _unquote)


def _unquote(typed: str) -> str:
    return _QUOTING.sub(lambda found: ''.join(found.groups('')), typed)


def quote(word: str) -> str:
    special = _SPECIAL.search(word)
    if not special:
        return word or '""'
    start = word.rfind('=', 0, special.start()) + 1
    text = word[start:]
    if '"' in text:
        return word[:start] + "'" + text.replace("'", "'\"'\"'") + "'"
    return f'{word[:start]}"{text}"'


def unquote_item(value: str) -> str:
    """Give an item's value without its inner quotes."""
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] in '"\'' else value


def undeliverable(name: str) -> Fault:
    return Fault(
        'invalid-value',
        f'PBS cannot deliver {name} intact, because it has a quote, a backslash or a space at its '
        'end. Set it in env_vars instead.',
    )


def fill(pieces: Sequence[str]) -> str:
    plain = ''.join(pieces)
    values: list[str] = []
    skeleton = ''
    for piece in pieces:
        is_odd = isinstance(piece, Value) and not _OWN_QUOTES.fullmatch(piece)
        if is_odd and (found := _IN_A_VARIABLE.search(skeleton)) and ' -' not in found[0][1:]:
            raise undeliverable('the variable')
        if isinstance(piece, Value) and not _is_one_word(piece, skeleton):
            skeleton += f'\0{len(values)}\0'
            values.append(piece)
        else:
            skeleton += piece
    if not values:
        return plain

    words = [word.text for word in split(skeleton)]
    meant = [
        _fill_word(word, before, values) for word, before in zip(words, ['', *words], strict=False)
    ]
    return plain if _reads_as(plain, meant) else ' '.join(map(quote, meant))


def _is_one_word(value: str, before: str) -> bool:
    if not _SPECIAL.search(value):
        return ',' not in value
    inside_quotes = re.search('["\']', _QUOTING.sub('', before))
    return not inside_quotes and bool(_WHOLE_VALUE.fullmatch(value))


def _reads_as(line: str, words: list[str]) -> bool:
    try:
        return [word.text for word in split(line)] == words
    except Fault:
        return False


def _fill_word(word: str, before: str, values: list[str]) -> str:
    def substitute(text: str) -> str:
        return _SLOT.sub(lambda slot: values[int(slot[1])], text)

    if before == '-v' or (word.startswith('-v') and not before):
        ends, needs_quotes, marks = ',', ',"\'', '\'"'
    elif re.match('(-l)?(select|nodes)=', word) or not (before or word.startswith('-')):
        ends, needs_quotes, marks = ',:+', ', "\'', '"\''
    elif before == '-l' or word.startswith('-l'):
        ends, needs_quotes, marks = ',', ', "\'', '"\''
    else:
        return substitute(word)

    def fill_item(item: re.Match[str]) -> str:
        name, typed = item.groups()
        value = substitute(unquote_item(typed))
        if '\0' not in typed or (
            value == substitute(typed) and set(value).isdisjoint(needs_quotes)
        ):
            return item[0]
        mark = next((mark for mark in typed[0] + marks if mark in marks and mark not in value), '')
        if not mark:
            raise Fault('invalid-value', 'PBS cannot take both kinds of quote. Keep one kind.')
        return f'{name}={mark}{value}{mark}'

    item = rf"""(\w+)(?<!select)(?<!nodes)=("[^"]*"|'[^']*'|[^{ends}]+)"""
    return substitute(re.sub(item, fill_item, word))
