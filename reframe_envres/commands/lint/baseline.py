"""A baseline has the findings that a site has accepted for now.

A baseline knows a finding by what stays the same when lines move and messages are reworded: its
level, its code, its subject, whose text it is about, and the partition on which it was found.
"""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ...files import Format, Unreadable, with_one_to_a_line
from ...model.codes import CODES, Level
from ...model.findings import CommandError, Finding
from ...model.layers import Line
from ...model.secrets import EXPORTING, MASK, exports, masked
from .places import Place

FORMAT, VERSION = 'reframe-envres lint baseline', 2
_FIELDS = ('level', 'code', 'subject', 'of')
_SCHEMA = {
    'required': ['accepted'],
    'properties': {
        'accepted': {
            'type': 'array',
            'items': {
                'type': 'object',
                'required': list(_FIELDS),
                'properties': {'partitions': {'type': 'array', 'items': {'type': 'string'}}},
                'additionalProperties': {'type': 'string'},
            },
        }
    },
}
_VALUE = re.compile(r"""(?<==)(?<!--export=)(?:"[^"]*"|'[^']*'(?![\w,])|[^,'])+""")
_QUOTED_OPTION = re.compile(r"(?<!\w)'(-[^']*)'")
_RULE_NUMBER = re.compile(r', rule \d+')
# An owner is a class, a file, a system, a partition, or `environment NAME`.
_OWNER = re.compile(r'(?:environment )?\S+')


class Accepted(NamedTuple):
    level: str
    code: str
    subject: str
    of: str  # This is the finding's owner, or else the user's own text that the finding is about.
    partition: str = ''  # With none, as in every entry of version 1, it holds on all partitions.

    def blurred(self) -> 'Accepted':
        """A baseline of 0.1 has the values of variables, and still has to match their masks."""
        if self.subject not in EXPORTING and not exports(f'{self.subject} {self.of}'):
            return self
        return self._replace(subject=_VALUE.sub(MASK, self.subject), of=_VALUE.sub(MASK, self.of))


class Baseline:
    """With no entries at all, it accepts every finding that can be accepted."""

    def __init__(self, entries: set[Accepted] | None = None, version: int = VERSION) -> None:
        self._entries = None if entries is None else {entry.blurred() for entry in entries}
        self.met = set[Accepted]()
        # For a finding with no owner, version 1 has the first sentence of its message.
        self._sentences: dict[tuple[str, ...], list[Accepted]] = defaultdict(list)
        for entry in (entries or ()) if version == 1 else ():
            if not _OWNER.fullmatch(entry.of):
                self._sentences[entry.blurred()[:3]].append(entry)

    @classmethod
    def load(cls, path: str) -> 'Baseline':
        fix = f'Write it with --write-baseline {path}.'
        stored = Format(FORMAT, VERSION, 'baseline', fix)
        try:
            data = stored.read(Path(path), _SCHEMA)
        except OSError as error:
            raise CommandError(f'cannot read {path}: {error.strerror}. {fix}') from None
        except Unreadable as problem:
            raise CommandError(f'{path} {problem}') from None
        entries = (
            Accepted._make((*(entry[name] for name in _FIELDS), partition))
            for entry in data['accepted']
            for partition in entry.get('partitions', [''])
        )
        return cls(set(entries), data['version'])

    def counts(self) -> tuple[int, int]:
        """Count the file's lines that were met on some partition, and those that were not."""
        met, every = ({x[: len(_FIELDS)] for x in own} for own in (self.met, self._entries or ()))
        return len(met), len(every - met)

    def accepts(self, found: Finding, place: Place, partition: str) -> bool:
        """Tell whether the baseline has the finding for all of its owners, and note those."""
        if found.level is Level.NOTE or not CODES[found.code].can_accept:
            return False
        subject = _RULE_NUMBER.sub('', found.subject)
        owners = (partition,) if partition in place.owners else place.owners
        wanted = {
            Accepted(found.level.value, found.code, subject, owner, partition).blurred()
            for owner in owners or [', '.join(place.names or _texts_of(found))]
        }
        known = set(filter(None, map(self._entry_for, wanted)))
        by_sentence = set() if owners else self._by_sentence(min(wanted), found, place.names)
        self.met |= known | by_sentence
        return len(known) == len(wanted) or bool(by_sentence)

    def _entry_for(self, wanted: Accepted) -> Accepted | None:
        if self._entries is None or wanted in self._entries:
            return wanted
        return anywhere if (anywhere := wanted._replace(partition='')) in self._entries else None

    def _by_sentence(self, wanted: Accepted, found: Finding, names: Sequence[str]) -> set[Accepted]:
        """Find the entries of version 1 for a finding with no owner, whatever their wording.

        The names and the quoted options in such a sentence are the user's, and still have to match.
        """
        return {
            entry.blurred()
            for entry in self._sentences.get(wanted[:3], ())
            if all(name in entry.of for name in names)
            and _options_in(entry.of) <= _options_in(found.message)
        }

    def as_text(self) -> str:
        """Write the entries that were met, one to a line, so that a change is easy to review."""
        lines = []
        for fields, own in groupby(sorted(self.met), lambda entry: entry[: len(_FIELDS)]):
            partitions = [entry.partition for entry in own]
            entry = dict(zip(_FIELDS, fields, strict=True))
            lines.append(
                json.dumps(entry | ({} if '' in partitions else {'partitions': partitions}))
            )
        return ''.join(
            with_one_to_a_line({'format': FORMAT, 'version': VERSION}, 'accepted', lines)
        )


def _options_in(text: str) -> set[str]:
    return set(map(masked, _QUOTED_OPTION.findall(text)))


def _texts_of(found: Finding) -> list[str]:
    """Give the options and the resource values that a finding is about, as the user typed them."""
    texts = set()
    for source in found.sources:
        origin = source.origin
        if isinstance(source, Line):
            texts.add(masked(source.text))
        else:
            texts.update(f'{origin.resource}.{value.key}={value.text}' for value in origin.values)
    return sorted(texts)
