"""Keep a policy as plain data that knows where each part was written, and what is wrong with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, NamedTuple

MAX_DEPTH = 20
MAX_VALUES = 100_000

KeyPath = tuple[str | int, ...]


class Problem(NamedTuple):
    file: str
    line: int | None
    key: str
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f'{self.file}:{self.line}'
        return ': '.join(filter(None, (place, self.key, self.message)))


class PolicyError(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        files = list(dict.fromkeys(problem.file for problem in problems))
        self.problems = sorted(
            dict.fromkeys(problems), key=lambda found: (files.index(found.file), found.line or 0)
        )
        super().__init__('\n'.join(f'invalid-policy: {problem}' for problem in self.problems))


@dataclass
class Document:
    file: str
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    most_values: int = MAX_VALUES
    is_valid: bool = False  # We know already that it agrees with the schema.
    _values: int = 0

    def line_of(self, path: KeyPath) -> int | None:
        known = (path[:length] for length in range(len(path), -1, -1))
        return next((self.lines[part] for part in known if part in self.lines), None)

    def complain(self, path: KeyPath, message: str, line: int | None = None) -> None:
        key = ''.join(f'[{part}]' if isinstance(part, int) else f'.{part}' for part in path)
        key = key.removeprefix('.')
        key = key if key.isprintable() and len(key) < 200 else repr(key[:200])
        self.problems.append(Problem(self.file, line or self.line_of(path), key, message))

    def refuse(self, message: str, line: int | None = None) -> PolicyError:
        self.complain((), message, line)
        return PolicyError(self.problems)

    def visit(self, path: KeyPath) -> None:
        """Count a value. Aliases can make a small file stand for a huge or endless one."""
        self._values += 1
        if len(path) > MAX_DEPTH:
            raise self.too_deep(self.line_of(path))
        if self._values > self.most_values:
            raise self.refuse(
                f'it holds more than {self.most_values:,} values, with its aliases expanded. '
                'Use fewer aliases, or globs in place of lists.'
            )

    def too_deep(self, line: int | None) -> PolicyError:
        return self.refuse(
            f'it is nested more than {MAX_DEPTH} levels deep. Look for a part that holds itself.',
            line,
        )


def from_mapping(policy: Mapping[str, object], file: str, line: int | None) -> Document:
    """`file` and `line` tell where the dict was handed over."""
    document = Document(file, lines={(): line} if line else {})

    def plain(value: object, path: KeyPath) -> object:
        document.visit(path)
        if isinstance(value, Mapping):
            return {str(key): plain(item, (*path, str(key))) for key, item in value.items()}
        if isinstance(value, set | frozenset):
            value = sorted(value, key=str)
        if isinstance(value, list | tuple):
            return [plain(item, (*path, index)) for index, item in enumerate(value)]
        return str(value) if isinstance(value, PathLike) else value

    document.data = plain(policy, ())
    return document
