"""Make a user's text fit for a message or a terminal."""

import reprlib

from .secrets import masked

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 300
_BRIEF.maxlevel, _BRIEF.maxlist, _BRIEF.maxtuple = 1, 20, 20


def brief(value: object) -> str:
    """Show a value in a message, which should stay readable however large the value is."""
    try:
        return _BRIEF.repr(masked(value) if isinstance(value, str) else value)
    except ValueError:  # Python prints no integer of thousands of digits.
        return 'a huge number'


def printable(text: str) -> str:
    """A user's text must not steer the terminal."""
    return (
        text
        if text.isprintable()
        else ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def printable_in(text: str, encoding: str) -> str:
    return printable(text).encode(encoding, 'backslashreplace').decode(encoding)
