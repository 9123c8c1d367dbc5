"""From a document to a policy, with the checks that a schema can't make."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from ..diagnostics import SEVERITIES, Severity, suggestion
from ..quantities import parse_duration, parse_size
from .consistency import check_scope
from .document import Document, PolicyError
from .model import Action, Key, Limit, Policy, Recording, Rule, Settings
from .pools import read_quotas
from .selectors import Selector
from .validation import valid_part

_LIMIT_READERS = {'memory_per_node': parse_size, 'time': parse_duration}


def parse(document: Document, schema: Mapping[str, Any]) -> Policy:
    data = valid_part(document, schema)
    rules = [_rule(entry, index, document) for index, entry in enumerate(data.get('rules', []))]
    scopes: dict[Selector, dict[int, Rule]] = defaultdict(dict)
    for index, rule in enumerate(rules):
        scopes[rule.selector][index] = rule
    for scope in scopes.values():
        check_scope(scope, document)
    policy = Policy(
        tuple(rules),
        _levels(data['diagnostics'], document) if 'diagnostics' in data else None,
        read_quotas(data['quotas'], document) if 'quotas' in data else None,
        parse_duration(data['watchdog'].get('sample_every', '5s')) if 'watchdog' in data else None,
        _recording(data['record']) if 'record' in data else None,
    )
    if document.problems:
        raise PolicyError(document.problems)
    return policy


def _rule(entry: Mapping[str, Any], index: int, document: Document) -> Rule:
    name = f'{PurePath(document.file).name}, rule {index + 1}'
    action = Action(entry.get('over_limit', 'error'))
    limits = {
        key: None if value is None else Limit(_LIMIT_READERS.get(key, int)(value), action, name)
        for key, value in entry.get('limits', {}).items()
    }
    settings = Settings(
        entry.get('defaults', {}),
        limits,
        {_key(source): _key(target) for source, target in entry.get('aliases', {}).items()},
        entry.get('grow_on_retry', {}),
        entry.get('portable'),
        entry.get('memory_oversubscription'),
    )
    idle = 'over_limit' in entry and not limits
    return Rule(
        Selector.of(entry), settings, name, document.file, document.line_of(('rules', index)), idle
    )


def _recording(entry: Mapping[str, str]) -> Recording:
    return Recording(
        entry.get('path', 'envres-run.json'), parse_duration(entry.get('sample_every', '10s'))
    )


def _key(text: str) -> Key:
    resource, _, key = text.rpartition('.')
    return resource, key


def _levels(entries: Mapping[str, str], document: Document) -> dict[str, Severity]:
    for key, level in entries.items():
        code = key.partition(':')[0]
        if code not in SEVERITIES:
            hint = suggestion(code, SEVERITIES) or ' docs/diagnostics.md lists the codes.'
            document.complain(('diagnostics', key), f'unknown code.{hint}')
        elif code in ('control-character', 'invalid-policy') and level != 'error':
            document.complain(('diagnostics', key), 'this error cannot be lowered. Remove the key.')
    return {key: Severity(level) for key, level in entries.items()}
