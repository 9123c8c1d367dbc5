"""Put advice into words, as a policy and as JSON. `suggest` and `report` both show it."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..history import trends, verdicts
from ..history.advice import Advice, Step, Withdrawal
from ..history.record import RecordedJob
from ..history.rounding import say
from ..history.weighing import Change
from ..model.advice import NOUNS, parse, spell
from ..model.as_json import ALL, Json, number
from ..model.findings import Fault
from ..model.resources import MEMORY, TIME, Resource
from ..model.selectors import Case
from ..policy import advice_file
from ..policy.advice_file import AdviceFile, comment

VERSION = 1
ASKED = {MEMORY: 'reserved memory', TIME: 'requested time'}

_MARKS = {True: 'withdrawn', False: 'taken back'}  # The keys tell whether it is final.
_ABOUT_WITHDRAWN = 'suggest -o reads the next lines back, so it knows which advice has failed.'


def _totals(advice: Sequence[Advice], resource: Resource) -> Json:
    """Add up the cases that change against their own requests."""
    changes = ((one, one.changes.get(resource)) for one in advice)
    return _sum(((one, Step(x.own or 0, x.amount)) for one, x in changes if x), resource)


def still_to_be_had(advice: Sequence[Advice], resource: Resource) -> Json:
    """Add up the cases that change against their last runs, which may have had advice."""
    steps = ((one, one.steps_for(one.latest).get(resource)) for one in advice)
    return _sum(((one, step) for one, step in steps if step), resource)


def _sum(steps: Iterable[tuple[Advice, Step]], resource: Resource) -> Json:
    known = [(step, _times(one, resource)) for one, step in steps if _has_amounts(step)]
    before = sum(step.before * nodes for step, nodes in known)
    after = sum(step.after * nodes for step, nodes in known)
    return {'before': number(before), 'after': number(after), 'saved': number(before - after)}


def _times(advice: Advice, resource: Resource) -> float:
    """Memory counts on all of a job's nodes."""
    return advice.nodes if resource is MEMORY else 1


def _has_amounts(step: Step) -> bool:
    return bool(step.before) and max(step) < math.inf


class LeftOut(NamedTuple):
    """This much of what the cases last asked for is not in the saving."""

    why: str
    amount: float
    cases: list[Case]

    def as_json(self) -> Json:
        cases = [case._asdict() for case in self.cases]
        return {'because': self.why, 'amount': number(self.amount), 'cases': cases}


def left_out(advice: Sequence[Advice], resource: Resource) -> list[LeftOut]:
    """Give all that `still_to_be_had` does not count, by its reason, the most first."""
    amounts, cases = defaultdict[str, float](float), defaultdict(list)
    for one in (one for one in advice if one.latest['times']['submitted']):
        step = one.steps_for(one.latest).get(resource)
        had = verdicts.amount_had(one.latest, resource) or 0
        if 0 < had < math.inf and not (step and _has_amounts(step)):
            why = 'its own request names no amount' if step else _why_it_stays(one, resource)
            amounts[why] += had * _times(one, resource)
            cases[why].append(one.case)
    return sorted((LeftOut(x, amounts[x], cases[x]) for x in amounts), key=lambda x: -x.amount)


def _why_it_stays(advice: Advice, resource: Resource) -> str:
    job = advice.latest
    if job['is_exempt']:
        return 'a rule has resize: false'
    if resource in advice.reasons:
        return advice.reasons[resource].rstrip('.')
    if trends.advised(job['advised'], resource):
        return 'it has its advice already'
    if (job['own_request'] or {}).get(resource) == ALL:
        return "it asks for all of a node's memory"
    if resource not in advice.request:
        return 'its own request names no amount'
    return why_it_got_more(job, resource) or 'it does not ask for much more than it needs'


def why_it_got_more(job: RecordedJob, resource: Resource) -> str:
    has_more = any(x['subject'] == resource and x['change'] == 'more' for x in job['differences'])
    return 'the cluster gives it more than it asks for' if has_more else ''


def _what_stays(advice: Sequence[Advice], resource: Resource) -> Iterator[str]:
    # With --only, the other resource has not been judged.
    is_judged = any(resource in one.changes or resource in one.reasons for one in advice)
    if is_judged and (parts := left_out(advice, resource)):
        why, amount, (first, *others) = parts[0]
        more = f' and {len(others)} more case(s)' if others else ''
        whole = say(resource, sum(x.amount for x in parts))
        yield (
            f'That leaves out {whole} of {ASKED[resource]}. The largest part is '
            f'{say(resource, amount)} for {first}{more}, because {why}.'
        )


def saving(advice: Sequence[Advice]) -> str:
    """Say how much is still to be had."""
    parts = []
    for resource, noun in ASKED.items():
        before, after, saved = still_to_be_had(advice, resource).values()
        if saved:
            amounts = f'{say(resource, before)} to {say(resource, after)}'
            verb = 'saves' if saved > 0 else 'adds'
            parts.append(f'{verb} {say(resource, abs(saved))} of {noun} ({amounts})')
    had_advice = any(one.latest['advised'] for one in advice)
    start = 'Against the advice that is in force' if had_advice else 'In all'
    return f'{start}, this {", and ".join(parts) or "saves nothing"}.'


def summary(advice: Sequence[Advice], records: int) -> list[str]:
    changed = [one for one in advice if one.changes]
    raised = sum(any(map(is_raise, one.changes.values())) for one in changed)
    left = sum(bool(one.reasons) for one in advice)
    unjudged = f' For {left}, there is no advice on memory or on time.' if left else ''
    growing = [str(one.case) for one in advice if one.growing]
    return [
        saving(advice),
        *(line for resource in ASKED for line in _what_stays(advice, resource)),
        f'From {records} record(s): {len(changed)} of {len(advice)} case(s) change, '
        f'{raised} of them upwards.{unjudged}',
        *([f'{len(growing)} case(s) keep growing, such as {growing[0]}.'] if growing else []),
    ]


def is_raise(change: Change) -> bool:
    return change.amount > (change.own or 0)


def in_words(resource: Resource, change: Change) -> str:
    own = say(resource, change.own) if change.own else 'the default'
    step = '' if change.own == change.amount else f'{own} to '
    return f'{NOUNS[resource]} {step}{say(resource, change.amount)}'


def evidence(advice: Advice) -> Iterator[str]:
    for resource, change in advice.changes.items():
        cause = 'out-of-time' if resource is TIME else 'out-of-memory'
        facts = [f'{len(advice.runs)} run(s)']
        if change.used:
            most = 'the longest' if resource is TIME else 'the highest peak'
            facts.append(f'{most} {say(resource, change.used)}')
        if kills := [job for job in advice.jobs if job['outcome']['died'] == cause]:
            facts.append(f'{len(kills)} {cause.replace("-", " ")}')
        if bound := max((verdicts.amount_at_kill(job) for job in kills), default=0):
            facts.append(f'so it needs more than {say(resource, bound)}')
        if resource in advice.growing:
            facts.append('and its use keeps growing')
        yield f'{in_words(resource, change)}: {", ".join(facts)}'
        yield from change.remarks


def _overrides(advice: Advice) -> dict[str, dict[str, str]]:
    overrides: dict[str, dict[str, str]] = defaultdict(dict)
    for change in advice.changes.values():
        name, key = change.binding.split('.')
        overrides[name][key] = change.value
    return overrides


def _rule_lines(advice: Advice) -> list[str]:
    rule = advice_file.rule_lines(advice.case, _overrides(advice), advice.request)
    return [*(f'  {comment(line)}' for line in evidence(advice)), *rule]


def _head_lines(advice: Sequence[Advice], records: int) -> list[str]:
    rules = 'rules:' if any(one.changes for one in advice) else 'rules: []'
    texts = (*summary(advice, records), advice_file.MARK, 'Sizes are per node.')
    return [*map(comment, texts), 'version: 1', rules]


def policy_lines(
    advice: Sequence[Advice], records: int, earlier: Mapping[Case, Withdrawal] = {}
) -> Iterator[str]:
    """What was withdrawn `earlier` stays so for a case that is in none of the records."""
    yield from _head_lines(advice, records)
    by_reason = defaultdict(list)
    for one in advice:
        if one.changes:
            yield from _rule_lines(one)
        for resource, reason in one.reasons.items():
            by_reason[resource, reason].append(one.case)
    for (resource, reason), cases in sorted(by_reason.items()):
        yield from ('', comment(f'No advice on {NOUNS[resource]}, because {reason}:'))
        yield from (comment(f'  {case}') for case in cases)
    every = {**earlier, **{one.case: one.withdrawal for one in advice}}
    if withdrawn := {case: found for case, found in sorted(every.items()) if found}:
        yield from ('', comment(_ABOUT_WITHDRAWN))
    for case, (request, why, is_final) in withdrawn.items():
        asked = [f'{key}={spell(key, amount)}' for key, amount in request.items()]
        yield comment(f'{_MARKS[is_final]}: {json.dumps([*case, " ".join(asked), why])}')


def withdrawn_in(file: AdviceFile) -> dict[Case, Withdrawal]:
    """Read back what `policy_lines` has withdrawn. A damaged line is a mere comment."""
    found = {}
    for mark, _, text in (line.partition(': ') for line in file.comments):
        if mark not in _MARKS.values():
            continue
        with suppress(ValueError, TypeError, RecursionError, Fault):
            *names, asked, why = map(str, json.loads(text))
            pairs = (word.split('=') for word in asked.split())
            request = {key: parse(key, value) for key, value in pairs}
            found[Case(*names)] = Withdrawal(request, why, mark == _MARKS[True])
    return found


def document(advice: Sequence[Advice], records: int) -> Json:
    def change(found: Change) -> Json:
        amounts = {name: number(getattr(found, name)) for name in ('amount', 'own', 'used')}
        return {**found._asdict(), **amounts}

    return {
        'version': VERSION,
        'records': records,
        'totals': {resource: _totals(advice, resource) for resource in (MEMORY, TIME)},
        'still_to_be_had': {x: still_to_be_had(advice, x) for x in (MEMORY, TIME)},
        'left_out': {x: [part.as_json() for part in left_out(advice, x)] for x in ASKED},
        'cases': [
            {
                **one.case._asdict(),
                'runs': len(one.runs),
                'overrides': _overrides(one),
                'changes': {resource: change(found) for resource, found in one.changes.items()},
                'no_advice': one.reasons,
                'growing': one.growing,
                'is_withdrawn': bool(one.withdrawal and one.withdrawal.is_final),
            }
            for one in advice
        ],
    }
