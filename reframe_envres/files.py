"""Read and write the JSON files that users keep. Each names its format and its version."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema

from .model.units import MIB, describe_size

MAX_BYTES = 64 * MIB


class Unreadable(Exception):
    """The file cannot be used.

    The text of this error continues a sentence after the file's name.
    """

    def __init__(self, problem: str, is_other_file: bool = False) -> None:
        super().__init__(problem)
        self.is_other_file = is_other_file


def read_at_most(path: Path, most: int) -> bytearray | None:
    """Give a file's content, or None if it is larger. A pipe shows its size only as it is read."""
    content = bytearray()
    with path.open('rb') as file:
        if os.fstat(file.fileno()).st_size > most:
            return None
        while len(content) <= most and (piece := file.read(MIB)):
            content += piece
    return content if len(content) <= most else None


def draft_beside(path: Path) -> Path:
    return path.with_name(f'.{path.name}.{os.urandom(6).hex()}')


@contextmanager
def drafted(
    draft: Path, content: Iterable[bytes], opener: Callable[[str, int], int] | None = None
) -> Iterator[None]:
    """Write a whole file to the disk, for the block to rename. No reader then sees a part of it.

    The draft is removed if the writing or the block fails.
    """
    try:
        with open(draft, 'xb', opener=opener) as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        yield
    finally:
        draft.unlink(missing_ok=True)


def with_one_to_a_line(head: Mapping[str, object], key: str, items: Iterable[str]) -> Iterator[str]:
    """Write a JSON object whose last member is a list of `items`, which are JSON already."""
    yield f'{json.dumps(head)[:-1]}, "{key}": ['
    yield from (f',\n{item}' if index else f'\n{item}' for index, item in enumerate(items))
    yield '\n]}\n'


def _refuse(constant: str) -> None:
    raise ValueError(f'{constant} is not a number')


def _number(text: str) -> float:
    """To JSON and its schemas, 2.0 is the whole number 2, and some tools save it like that."""
    number = float(text)
    return int(number) if number.is_integer() else number


def as_draft_7(schema: Any) -> Any:
    """Many a ReFrame brings jsonschema 3.2, whose newest draft ignores all keys beside a $ref."""
    if isinstance(schema, list):
        return list(map(as_draft_7, schema))
    if not isinstance(schema, dict):
        return schema
    own = {key: as_draft_7(value) for key, value in schema.items() if key != '$schema'}
    if '$ref' in own and len(own) > 1:
        return {'allOf': [{'$ref': own.pop('$ref')}], **own}
    return own


class Format(NamedTuple):
    name: str
    version: int
    noun: str
    fix: str  # This says how to get a sound file.
    max_bytes: int = MAX_BYTES

    def read(self, path: Path, schema: Any) -> dict[str, Any]:
        self.check(data := self.load(path), schema)
        return data

    def load(self, path: Path) -> dict[str, Any]:
        """Give a file of this format and of a known version. Its content is not checked yet."""
        try:
            if (content := read_at_most(path, self.max_bytes)) is None:
                most = describe_size(self.max_bytes)
                raise Unreadable(f'is larger than the {most} that a {self.noun} may be. {self.fix}')
            data = json.loads(content, parse_constant=_refuse, parse_float=_number)
        except MemoryError:
            raise Unreadable(f'does not fit into the memory that we may use. {self.fix}') from None
        except (ValueError, RecursionError) as error:
            problem = f'is cut short, empty or not JSON: {error}. {self.fix}'
            raise Unreadable(problem, is_other_file=not content) from None
        if not isinstance(data, dict) or data.get('format') != self.name:
            raise Unreadable(f'is not a {self.noun}. {self.fix}', is_other_file=True)
        if isinstance(version := data.get('version'), int | float) and version > self.version:
            raise Unreadable(
                f'is of version {version}, and this release reads version {self.version}. '
                'Upgrade reframe-envres.'
            )
        if version not in range(1, self.version + 1):
            raise self.damaged('$.version', f'{version!r} is not the number {self.version}')
        return data

    def check(self, data: Any, schema: Any, place: str = '$') -> None:
        """`place` says where in the file this part of it is."""
        for wrong in jsonschema.Draft7Validator(as_draft_7(schema)).iter_errors(data):
            # Of a field's alternatives, such as an object or null, the nearest says most.
            while wrong.context:
                wrong = max(wrong.context, key=lambda x: (len(x.path), x.validator != 'type'))
            steps = (f'[{x}]' if isinstance(x, int) else f'.{x}' for x in wrong.absolute_path)
            raise self.damaged(place + ''.join(steps), wrong.message)

    def damaged(self, place: str, problem: str) -> Unreadable:
        said = problem if len(problem) < 200 else f'...{problem[-150:]}'
        return Unreadable(f'is damaged at {place}: {said}. {self.fix}')
