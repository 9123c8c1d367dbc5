"""The findings that a site has accepted for now, known by what stays when lines move."""

import json
import re
from pathlib import Path

from ...files import Format, Unreadable
from ...model.findings import CommandError, Finding, Level
from ...model.secrets import EXPORTING, MASK, exports
from .places import Place

FORMAT, VERSION = 'reframe-envres lint baseline', 1

Entry = tuple[str, str, str, str]
_FIELDS = ('level', 'code', 'subject', 'of')
_SCHEMA = {
    'required': ['accepted'],
    'properties': {
        'accepted': {
            'type': 'array',
            'items': {
                'type': 'object',
                'required': list(_FIELDS),
                'additionalProperties': {'type': 'string'},
            },
        }
    },
}
# With one of these, the lint has checked too little to vouch for anything.
_NEVER_ACCEPTED = ('invalid-policy', 'no-tests')
_VALUE = re.compile(r"""(?<==)(?<!--export=)(?:"[^"]*"|'[^']*'(?![\w,])|[^,'])+""")
_RULE_NUMBER = re.compile(r', rule \d+')


def entries_of(found: Finding, place: Place) -> set[Entry]:
    """None for a finding that can't be accepted, or needn't be."""
    if found.level is Level.NOTE or found.code in _NEVER_ACCEPTED:
        return set()
    subject, message = (_RULE_NUMBER.sub('', text) for text in (found.subject, found.message))
    # A message's hints change with the rest of the site.
    owners = place.owners or (re.split(r'\. (?=[A-Z])', message)[0],)
    return {_blurred((found.level.value, found.code, subject, owner)) for owner in owners}


def _blurred(entry: Entry) -> Entry:
    """A baseline of 0.1 has the values of variables, and still has to match their masks."""
    level, code, subject, owner = entry
    if subject not in EXPORTING and not exports(f'{subject} {owner}'):
        return entry
    return level, code, _VALUE.sub(MASK, subject), _VALUE.sub(MASK, owner)


def as_text(entries: set[Entry]) -> str:
    """One to a line, for a review."""
    lines = (json.dumps(dict(zip(_FIELDS, entry, strict=True))) for entry in sorted(entries))
    head = json.dumps({'format': FORMAT, 'version': VERSION})[:-1]
    return f'{head}, "accepted": [' + ','.join(f'\n{line}' for line in lines) + '\n]}\n'


def load(path: str) -> set[Entry]:
    stored = Format(FORMAT, VERSION, 'baseline', f'Write it with --write-baseline {path}.')
    try:
        data = stored.read(Path(path), _SCHEMA)
    except OSError as error:
        raise CommandError(f'cannot read {path}: {error.strerror}. {stored.fix}') from None
    except Unreadable as problem:
        raise CommandError(f'{path} {problem}') from None
    return {_blurred((e['level'], e['code'], e['subject'], e['of'])) for e in data['accepted']}
