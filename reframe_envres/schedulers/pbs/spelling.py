"""Put back what PBS's JSON has changed in the values of resources.

PBS prints a value as JSON's own type wherever it parses as one, whatever the resource's type. So
`model=12.0` comes out as 12, and `cuda=8.10` as 8.1. Only PBS's plain output has the real text.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from . import table

_NUMERIC = re.compile(r'^Resource (\S+)\n\s+type = (?:long|float)$', re.MULTILINE)


def numeric_resources(listing: str | None) -> set[str]:
    """Give the resources that are surely numbers. `listing` is that of qmgr, if we could get it."""
    return {*table.COUNTS, 'nodect', *_NUMERIC.findall(listing or '')}


def as_written(output: str, numeric: Collection[str], ask_plainly: Callable[[], str]) -> str:
    """Give the JSON with each value as PBS has it. We ask again only if a value is in doubt."""
    try:
        document = json.loads(output, strict=False)
        doubtful = list(_doubtful(document, numeric))
    except (ValueError, AttributeError, RecursionError):
        return output  # Whoever reads it says what is wrong.
    if not doubtful:
        return output
    written = _read_plain(ask_plainly())
    for owner, attribute, values, key in doubtful:
        with suppress(KeyError):  # It has been removed between the two queries.
            values[key] = written[owner][attribute]
    return json.dumps(document)


def _doubtful(
    document: Any, numeric: Collection[str]
) -> Iterator[tuple[str, str, dict[str, Any], str]]:
    """Give each such value's owner, its name in the plain output, and its place in the JSON."""
    sections = (section for section in document.values() if isinstance(section, dict))
    for owner, record in (item for section in sections for item in section.items()):
        for name, value in record.items():
            if isinstance(value, dict):
                keys = (key for key in value if not isinstance(value[key], str))
                yield from (
                    (owner, f'{name}.{key}', value, key) for key in keys if key not in numeric
                )
            elif value is None or isinstance(value, bool):  # PBS spells its own switches 'True'.
                yield owner, name, record, name


def _read_plain(text: str) -> dict[str, dict[str, str]]:
    """Give the attributes of each server, queue or vnode."""
    unfolded = text.replace('\n\t', '')
    blocks = re.findall(r'^(?:Server: |Queue: )?(\S+)\n((?: .*\n?)*)', unfolded, re.MULTILINE)
    return {name: dict(re.findall(r'^ +(\S+) = (.*)', body, re.MULTILINE)) for name, body in blocks}
