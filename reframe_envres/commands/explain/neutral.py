"""Replace the folders, the names and the date of this run with words that are the same for all."""

import datetime
import getpass
import grp
import os
import re
import socket
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...model.layers import printable

_ADDRESS = re.compile(r'(?<= at )0x[0-9a-f]+(?=>)')  # Python shows some parameters with one.
# A test's folder ends in a hash of its parameters, which may have a path or an address.
_HASH = re.compile(r'(<(?:stage|output)>\S*?)_[0-9a-f]{8}\b')
# A user may be called `time` or `build`, so a name counts only in the value of an option.
_UP_TO_THE_VALUE = re.compile(r'(?:.*?(?:=|(?<!\S)-[\w-]+ )|.*)', re.DOTALL)


class Neutraliser:
    """Call this with an option, or with the name of a test."""

    def __init__(self, temporary: Mapping[str, str], files: Collection[str]) -> None:
        """`temporary` has a word for each throwaway folder. `files` have the site and the tests."""
        typed = '\n'.join(map(_text_of, files))

        def is_typed(text: str) -> bool:
            """What the files have as a value is the same for everyone, as in --qos=test."""
            return bool(re.search(rf"""(?:[='"]|: |-\w ){re.escape(text)}(?![\w.-])""", typed))

        folders = {folder: '<folder>' for folder in _folders_here(files) if not is_typed(folder)}
        names = {name: word for name, word in _names_here() if not is_typed(name)}
        self._replace_folders = _replacer(folders | dict(temporary), r'(?<![\w.])', r'(?![\w.-])')
        self._replace_names = _replacer(names, r'(?<![^\W_])', r'(?![^\W_])')

    def __call__(self, text: str) -> str:
        text = _HASH.sub(r'\1', _ADDRESS.sub('<address>', self._replace_folders(text)))
        found = _UP_TO_THE_VALUE.match(text)
        assert found
        return printable(found[0] + self._replace_names(text[found.end() :])).strip()


def _replacer(words: Mapping[str, str], before: str, after: str) -> Callable[[str], str]:
    longest_first = sorted((text for text in words if len(text) > 1), key=len, reverse=True)
    pattern = re.compile(f'{before}(?:{"|".join(map(re.escape, longest_first)) or "(?!)"}){after}')
    return partial(pattern.sub, lambda found: words[found[0]])


def _folders_here(files: Collection[str]) -> set[str]:
    """They all get one word, because one user's checkout may be another's home."""
    folders = {os.path.dirname(os.path.abspath(file)) for file in files}
    checkout = os.path.commonpath(list(folders))
    folders |= {checkout, os.path.expanduser('~')}
    if not Path.cwd().is_relative_to(checkout):
        folders.add(os.getcwd())
    return folders | set(map(os.path.realpath, folders))


def _text_of(file: str) -> str:
    with suppress(OSError):
        return Path(file).read_text(errors='replace')
    return ''


def _names_here() -> Iterator[tuple[str, str]]:
    today = datetime.date.today()
    yield from ((f'{today:{form}}', '<today>') for form in ('%Y-%m-%d', '%Y%m%d'))
    yield socket.gethostname(), '<host>'
    with suppress(KeyError, OSError):  # In a container, the ids may have no names.
        yield grp.getgrgid(os.getgid()).gr_name, '<user>'  # It is often named after its user.
    with suppress(KeyError, OSError):
        yield getpass.getuser(), '<user>'
