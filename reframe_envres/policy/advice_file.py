"""Write and read the file of `suggest`, which is a policy in one fixed layout.

A YAML parser and the schema would take minutes over the rules of 50,000 cases, at the start of
every run. So a file in this layout is read by patterns that match only valid rules. Any other
file is left to YAML.
"""

import glob
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from ..model.advice import ASKED_KEYS, UNBOUNDED, Asked, spell
from ..model.printing import printable_in
from ..model.selectors import Case
from ..model.units import MIB

MAX_BYTES = 64 * MIB
MARK = "reframe-envres suggest wrote this file. Name it in the policy's include."
# Release 0.1 wrote this line instead, and its rules have no advice_for.
_EARLIER_MARK = "Name this file in the policy's include. Sizes are per node."

_TEXT = r'"(?:[ !#-\[\]-~]|\\[ -~])+"'
_COUNT = '[1-9][0-9]{0,11}'
_SIZE, _TIME = f'{_COUNT}[MG]i', f'(?:{_COUNT}[hms]){{1,3}}'
_VALUES = {'memory': _SIZE, 'max': _SIZE, 'time': _TIME}
_END = r'(?:, (?!\})|(?=\}))'  # This follows each entry between braces.
_MEMORY = rf'memory: \{{(?=\w)(?:(?:size|per_cpu): {_SIZE}{_END})?(?:max: {_SIZE})?\}}'
_ASKED = ''.join(f'(?:{x}: (?:{_VALUES.get(x, _COUNT)}|{UNBOUNDED}){_END})?' for x in ASKED_KEYS)
_COMMENTS = r'(?: *(?:#[^\n\r\x85\u2028\u2029]*)?\n)*'
_HEAD = rf'{_COMMENTS}(?:version: 1\n{_COMMENTS})?(?:(?P<list>rules:\n)|rules: \[\]\n)?'
_RULE = (
    rf'{_COMMENTS}(?P<rule>  - tests: \{{exact: (?P<test>{_TEXT})\}}\n'
    rf'    partitions: \[(?P<partition>{_TEXT})\]\n'
    rf'    environs: \[(?P<environ>{_TEXT})\]\n'
    r'    phase: (?P<phase>run|build)\n'
    rf'    overrides: \{{(?P<overrides>(?:{_MEMORY}{_END})?(?:time: \{{limit: {_TIME}\}})?)\}}\n'
    rf'(?:    advice_for: \{{(?P<asked>{_ASKED})\}}\n)?)'
)


def comment(text: str) -> str:
    return f'# {printable_in(text, "ascii")}'.rstrip()


def rule_lines(case: Case, overrides: Mapping[str, Mapping[str, str]], asked: Asked) -> list[str]:
    def braced(values: Mapping[str, str]) -> str:
        return f'{{{", ".join(map(": ".join, values.items()))}}}'

    request = {key: spell(key, asked[key]) for key in ASKED_KEYS if key in asked}
    return [
        f'  - tests: {{exact: {_quoted(case.test)}}}',
        f'    partitions: [{_quoted(glob.escape(case.partition))}]',
        f'    environs: [{_quoted(glob.escape(case.environ))}]',
        f'    phase: {case.phase}',
        f'    overrides: {braced({name: braced(values) for name, values in overrides.items()})}',
        f'    advice_for: {braced(request)}',
    ]


def _quoted(text: str) -> str:
    if text.isascii() and text.isprintable() and not {'"', '\\'} & set(text):
        return f'"{text}"'
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip('\n')


def _unquoted(text: str) -> str:
    return str(yaml.safe_load(text)) if '\\' in text else text[1:-1]


class AdviceFile(NamedTuple):
    text: str
    rules: dict[int, dict[str, Any]]  # The keys are the numbers of their first lines.

    @property
    def comments(self) -> list[str]:
        """Give the text of the comments that start a line."""
        return re.findall(r'^# ?(.*)', self.text, re.MULTILINE)

    @property
    def is_only_advice(self) -> bool:
        """Tell whether nobody's own work is lost if the file is replaced."""
        comments = self.comments
        is_ours = MARK in comments or _EARLIER_MARK in comments or not (comments or self.rules)
        return is_ours and all('advice_for' in rule for rule in self.rules.values())


def read(content: bytes) -> AdviceFile | None:
    """Give None for a file in any other layout."""
    if len(content) > MAX_BYTES:
        return None
    try:
        text = content.decode('utf-8-sig').replace('\r\n', '\n') + '\n'
        head = re.match(_HEAD, text)
        assert head  # Each of its parts is optional.
        found = list(_matches(text, head.end())) if head['list'] else []
        if not re.compile(_COMMENTS).fullmatch(text, (found[-1] if found else head).end()):
            return None
        is_earlier, rules, line, place = comment(_EARLIER_MARK) in head[0], {}, 1, 0
        for match in found:
            line, place = line + text.count('\n', place, match.start('rule')), match.start('rule')
            rules[line] = _rule(match, is_earlier)
    except (ValueError, OverflowError, yaml.YAMLError):
        return None
    return AdviceFile(text, rules)


def _matches(text: str, place: int) -> Iterator[re.Match[str]]:
    while text.find('- tests: {exact: "', place) >= 0:
        if not (match := re.compile(_RULE).match(text, place)):
            return
        yield match
        place = match.end()


def _rule(match: re.Match[str], is_earlier: bool) -> dict[str, Any]:
    def entries(text: str) -> dict[str, str]:
        return dict(re.findall(r'(\w+): (\w+)', text))

    overrides = re.findall(r'(\w+): \{(.*?)\}', match['overrides'])
    rule: dict[str, Any] = {
        'tests': {'exact': _unquoted(match['test'])},
        'partitions': [_unquoted(match['partition'])],
        'environs': [_unquoted(match['environ'])],
        'phase': match['phase'],
        'overrides': {name: entries(values) for name, values in overrides},
    }
    if match['asked'] is not None or is_earlier:
        rule['advice_for'] = entries(match['asked'] or '')
    return rule
