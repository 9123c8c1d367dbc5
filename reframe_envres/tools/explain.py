"""What each job gets and why, with equal results grouped."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from .. import serial
from ..diagnostics import Severity
from ..layers import Layer
from ..resolution import Directive
from ..serial import Json
from .facts import Outcome

VERSION = 1

# These differ from case to case, and tell nothing.
NAMING = ('--job-name', '--output', '--error', '-N', '-J', '-o', '-e', '-wd')
_VERDICTS = ((Severity.ERROR, 'refused'), (Severity.SKIP, 'skipped'))


def document(outcomes: Iterable[Outcome], only_differences: bool) -> Json:
    groups: dict[str, Json] = {}
    total = 0
    for outcome in outcomes:
        total += 1
        result = _result(outcome)
        difference = result.get('diff')
        if only_differences and difference is not None and not any(difference.values()):
            continue
        group = groups.setdefault(json.dumps(result), {'cases': [], **result})
        group['cases'].append(_case(outcome))
    return {'version': VERSION, 'cases': total, 'groups': list(groups.values())}


def has_errors(explained: Json) -> bool:
    return any(
        found['level'] == 'error' for group in explained['groups'] for found in group['diagnostics']
    )


def _verdict(outcome: Outcome) -> str:
    if not outcome.resolution:
        return 'not explained'
    levels = {found.severity for found in outcome.diagnostics}
    return next((word for level, word in _VERDICTS if level in levels), 'submitted')


def _case(outcome: Outcome) -> Json:
    resolution = outcome.resolution if _verdict(outcome) == 'submitted' else None
    return {
        'label': outcome.label,
        'test': outcome.test and outcome.test.name,
        'partition': outcome.scope.partition or None,
        'environ': outcome.scope.environ or None,
        'phase': outcome.scope.phase,
        'header': resolution and _comments(resolution.header),
        'submit_arguments': resolution and list(resolution.submit_arguments),
    }


def _comments(header: Sequence[str]) -> list[str]:
    return [line for line in header if line.startswith('#')]


def _only_names(directive: Directive) -> bool:
    own = all(line.origin.layer is Layer.DERIVED for line in directive.sources)
    return own and directive.name in NAMING


def _result(outcome: Outcome) -> Json:
    shown = (found for found in outcome.diagnostics if found.severity is not Severity.IGNORE)
    result: Json = {
        'verdict': _verdict(outcome),
        'diagnostics': list(map(serial.diagnostic, shown)),
    }
    if resolution := outcome.resolution:
        result |= {
            'directives': [
                serial.directive(d) for d in resolution.directives if not _only_names(d)
            ],
            'left_out': list(resolution.left_out),
            'request': serial.request(resolution.footprint),
            'memory': serial.memory(resolution.memory),
            'quota': serial.quota(resolution.charge),
        }
    if resolution and (stock := outcome.stock):
        before = Counter([*stock.header, *(f'(submit) {word}' for word in stock.submit_arguments)])
        after = Counter(
            [*resolution.header, *(f'(submit) {word}' for word in resolution.submit_arguments)]
        )
        submitted = result['verdict'] == 'submitted'
        compared = submitted and not stock.error
        result['diff'] = {
            'removed': list((before - after).elements()) * compared,
            'added': list((after - before).elements()) * compared,
            'stock_error': stock.error or None,
            'held_back': not submitted,
            'watched': submitted and resolution.memory.enforced_by.value == 'watchdog',
        }
    return result
