"""What we have to tell the user about a request, and where in the configuration it comes from."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .codes import CODES, Level
from .layers import Line, Mention, Source


class Finding(NamedTuple):
    code: str
    subject: str  # This is the resource or the option concerned.
    message: str
    level: Level
    sources: tuple[Source, ...] = ()  # The message names these lines and values.

    @property
    def refuses(self) -> bool:
        return self.level in (Level.ERROR, Level.SKIP)

    def about(self, job: str) -> str:
        return f'{self.code}: {job}: {self.message}'


class Fault(Exception):
    """Some text is wrong. The code that raises this doesn't know where the text came from."""

    def __init__(self, code: str, problem: str) -> None:
        super().__init__(problem)
        self.code = code


class NeedsATest(Fault):
    """A command has made up a job that belongs to no test, so this is only worth a note."""


class CommandError(Exception):
    """A command cannot run."""


class Findings:
    """This collects findings, so that one pass reports every fault of a request.

    Where a method takes `about`, that has the things which the message names. Each may be a
    source, or an object with a `source`, such as an option. Plain text among them is passed over.
    """

    def __init__(
        self, levels: Mapping[str, Level] | None = None, earlier: Iterable[Finding] = ()
    ) -> None:
        self._levels = levels or {}
        self._found = {(x.code, x.subject, x.message, x.level): x for x in earlier}

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._found.values())

    @property
    def refuses(self) -> bool:
        return any(found.refuses for found in self)

    def has(self, code: str, subject: str | None = None) -> bool:
        return any(found.code == code and subject in (None, found.subject) for found in self)

    def level_of(self, code: str, subject: str, usual: Level | None = None) -> Level:
        """Give the level that the policy has chosen, or else the usual one."""
        chosen = self._levels.get(f'{code}:{subject}') or self._levels.get(code)
        return chosen or usual or CODES[code].level

    def add(
        self,
        code: str,
        subject: str,
        message: str,
        about: Iterable[object] = (),
        level: Level | None = None,
    ) -> Finding:
        key = (code, subject, message, level or self.level_of(code, subject))
        named = (getattr(thing, 'source', thing) for thing in about)
        sources = tuple(source for source in named if isinstance(source, Line | Mention))
        return self._found.setdefault(key, Finding(*key, sources))

    def warn(self, code: str, subject: str, message: str, about: Iterable[object] = ()) -> Finding:
        """Add a mere suspicion, which no policy can turn into an error."""
        is_ignored = self.level_of(code, subject) is Level.IGNORE
        return self.add(
            code, subject, message, about, Level.IGNORE if is_ignored else Level.WARNING
        )

    def catching(self, subject: str, *about: object) -> '_Catcher':
        """Turn a Fault of the block into a finding, and go on after the block."""
        return _Catcher(self, subject, about)


class _Catcher(NamedTuple):
    findings: Findings
    subject: str
    about: tuple[object, ...]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Fault):
            message = f'{joined(self.about)}: {error}'
            level = Level.NOTE if isinstance(error, NeedsATest) else None
            self.findings.add(error.code, self.subject, message, self.about, level)
        return isinstance(error, Fault)


def joined(sources: Iterable[object]) -> str:
    return ' and '.join(map(str, sources))


def suggestion(name: str, candidates: Iterable[str], likeness: float = 0.6) -> str:
    """Give a sentence that offers the nearest of `candidates`, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, 1, likeness)
    return f' Did you mean {by_folded[nearest[0]]!r}?' if nearest else ''
