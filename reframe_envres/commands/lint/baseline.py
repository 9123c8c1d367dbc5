"""The findings that a site has accepted for now, known by what stays when lines move."""

import json
import re
from pathlib import Path

import jsonschema

from ...model.diagnostics import CommandError, Diagnostic, Severity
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
_RULE_NUMBER = re.compile(r', rule \d+')


def entries_of(found: Diagnostic, place: Place) -> set[Entry]:
    """None for a finding that can't be accepted, or needn't be."""
    if found.severity is Severity.NOTE or found.code in _NEVER_ACCEPTED:
        return set()
    subject, message = (_RULE_NUMBER.sub('', text) for text in (found.subject, found.message))
    # A message's hints change with the rest of the site.
    owners = place.owners or (re.split(r'\. (?=[A-Z])', message)[0],)
    return {(found.severity.value, found.code, subject, owner) for owner in owners}


def as_text(entries: set[Entry]) -> str:
    """One to a line, for a review."""
    lines = (json.dumps(dict(zip(_FIELDS, entry, strict=True))) for entry in sorted(entries))
    head = json.dumps({'format': FORMAT, 'version': VERSION})[:-1]
    return f'{head}, "accepted": [' + ','.join(f'\n{line}' for line in lines) + '\n]}\n'


def load(path: str) -> set[Entry]:
    fix = f'Write it with --write-baseline {path}.'
    try:
        data = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise CommandError(f'cannot read {path}: {error.strerror}. {fix}') from None
    except (ValueError, RecursionError) as error:
        raise CommandError(f'{path} is cut short, or is not JSON: {error}. {fix}') from None
    if not isinstance(data, dict) or data.get('format') != FORMAT:
        raise CommandError(f'{path} is not a baseline. {fix}')
    if data.get('version') != VERSION:
        raise CommandError(
            f'{path} is a baseline of version {data.get("version")!r}, and this release reads '
            f'version {VERSION}. Upgrade reframe-envres.'
        )
    for wrong in jsonschema.Draft202012Validator(_SCHEMA).iter_errors(data):
        raise CommandError(f'{path} is damaged at {wrong.json_path}: {wrong.message[:200]}. {fix}')
    return {(e['level'], e['code'], e['subject'], e['of']) for e in data['accepted']}
