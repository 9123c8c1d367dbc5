"""Replace the folders, the names and the date of this run with words that are the same for all."""

import datetime
import getpass
import grp
import os
import re
import socket
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...model.printing import printable

_ADDRESS = re.compile(r'(?<= at )0x[0-9a-f]+(?=>)')  # Python shows some parameters with one.
# A test's folder ends in a hash of its parameters, which may have a path or an address.
_HASH = re.compile(r'(<(?:stage|output)>\S*?)_[0-9a-f]{8}\b')
# A user may be called `time` or `build`, so a name counts only in the value of an option.
_UP_TO_THE_VALUE = re.compile(r'.*?(?<!\S)([^\s=]*=|-[\w-]+ )', re.DOTALL)
_ASKS_FOR_USER = re.compile(r'getuser|getlogin|getpwuid|osuser|whoami|\b(?:USER|LOGNAME)\b')
_PEOPLE = re.compile(
    r'(?i:maintainer|author|contact|owner)s?(?: *\+?= *|\.\w+(?=\())(?:[\[({][^\])}]*|.*)'
)


class Neutraliser:
    """Call this with an option, or with the name of a test."""

    def __init__(self, temporary: Mapping[str, str], files: Collection[str]) -> None:
        """`temporary` has a word for each throwaway folder. `files` have the site and the tests."""
        self._typed = '\n'.join(map(_text_of, files))
        self._asks_for_user = bool(_ASKS_FOR_USER.search(self._typed))
        if self._asks_for_user:  # The user's name is then no less their own for being listed.
            self._typed = _PEOPLE.sub('', self._typed)
        folders = dict.fromkeys(_folders_here(files), '<folder>')
        self._folders = {x: word for x, word in folders.items() if not self._is_typed(x, '=')}
        self._folders |= temporary
        self._names = dict(_names_here())
        self._typed_names = set(filter(self._is_typed, self._names))
        self._is_filled_with_user = cache(self._fills_with_user)
        self._a_folder = _any_of(self._folders, r'(?<![\w.])', r'(?![\w.-])')
        self._a_name = _any_of(self._names, r'(?<![^\W_])', r'(?![^\W_])')

    def _is_typed(self, text: str, after: str = '') -> bool:
        """What the files have as a value is the same for everyone."""
        return bool(re.search(rf"""(?:['"{after}]|: ){re.escape(text)}(?![\w.-])""", self._typed))

    def _fills_with_user(self, option: str) -> bool:
        """Find a line such as `f'--mail-user={user}'`."""
        filled = rf'{re.escape(option)}[^\s,]*?(?:\{{|\$|[\'"] *[+%])[^,\n]*(?i:user|login|logname)'
        return self._asks_for_user and bool(re.search(filled, self._typed))

    def __call__(self, text: str) -> str:
        text = self._a_folder.sub(lambda found: self._folders[found[0]], text)
        text = _HASH.sub(r'\1', _ADDRESS.sub('<address>', text))
        option = _UP_TO_THE_VALUE.match(text)

        def neutral(found: re.Match[str]) -> str:
            """The files may have the whole option, as they have --qos=test for a user `test`."""
            if not option or found.start() < option.end():
                return found[0]
            if found[0] in self._typed_names and not self._is_filled_with_user(option[1]):
                return found[0]
            is_typed = text[option.start(1) : found.end()] in self._typed
            return found[0] if is_typed else self._names[found[0]]

        return printable(self._a_name.sub(neutral, text)).strip()


def _any_of(texts: Collection[str], before: str, after: str) -> re.Pattern[str]:
    longest_first = sorted((text for text in texts if len(text) > 1), key=len, reverse=True)
    return re.compile(f'{before}(?:{"|".join(map(re.escape, longest_first)) or "(?!)"}){after}')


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
