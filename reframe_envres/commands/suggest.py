"""`reframe-envres suggest` turns records into a policy that resizes their tests."""

import glob
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import click
import yaml

from ..history.advice import Advice, Change, advise
from ..history.verdicts import rounded
from ..model.as_json import Json, number
from ..model.layers import printable_in
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.units import describe_duration
from ..policy.yaml_text import MAX_BYTES
from . import options, terminal

VERSION = 1

NOUNS = {MEMORY: 'memory', HARD_MEMORY: 'hard limit', TIME: 'time'}


@click.command()
@options.records_argument
@click.option(
    '-o',
    '--output',
    type=click.Path(readable=False),
    metavar='FILE.yaml',
    help='Write the policy to this file, which stays as it is if the command fails.',
)
@options.format_option
def suggest(records: tuple[str, ...], output: str | None, wants_json: bool) -> int:
    """Print a policy that gives each test the memory and time that it needs.

    RECORDS are the files that `record` in the policy had runs write, or folders of them. Name the
    result in the policy's `include`. No test has to be edited.

    \b
    Examples:
      reframe-envres suggest envres-run.json -o sizes.yaml
      reframe-envres suggest records/ >sizes.yaml
    """
    loaded = options.loaded_records(records)
    advice = advise(loaded)
    lines = list(policy_lines(advice, len(loaded)))
    text = ''.join(f'{line}\n' for line in lines)
    if len(text) > MAX_BYTES:
        terminal.warn(
            ['that is more than a policy file may hold. Run it on fewer tests at a time.']
        )
    if output:
        options.write_output(output, text, records)
    if wants_json:
        terminal.show_json(document(advice, len(loaded)))
    elif output:
        terminal.show((line, '') for line in (*summary(advice, len(loaded)), f'Wrote {output}.'))
    else:
        terminal.show((line, 'reason' if line.lstrip().startswith('#') else '') for line in lines)
    return 0


def _totals(advice: Sequence[Advice], resource: Resource) -> Json:
    """Add up the cases that change, with the memory on all of their nodes."""
    changes = (
        (one.changes[resource], one.nodes if resource is MEMORY else 1)
        for one in advice
        if resource in one.changes
    )
    known = [(c, nodes) for c, nodes in changes if c.own and c.own < math.inf]
    before = sum((change.own or 0) * nodes for change, nodes in known)
    after = sum(change.amount * nodes for change, nodes in known)
    return {'before': number(before), 'after': number(after), 'saved': number(before - after)}


def say(resource: Resource, amount: float) -> str:
    return describe_duration(amount) if resource is TIME else rounded(amount)


def summary(advice: Sequence[Advice], records: int) -> list[str]:
    """Sum the advice up. The first line has the saving."""
    parts = []
    for resource, noun in ((MEMORY, 'reserved memory'), (TIME, 'requested time')):
        before, after, saved = _totals(advice, resource).values()
        if saved:
            amounts = f'{say(resource, before)} to {say(resource, after)}'
            verb = 'saves' if saved > 0 else 'adds'
            parts.append(f'{verb} {say(resource, abs(saved))} of {noun} ({amounts})')
    changed = [one for one in advice if one.changes]
    raised = sum(any(map(is_raise, one.changes.values())) for one in changed)
    left = sum(bool(one.reasons) for one in advice)
    return [
        f'In all, this {", and ".join(parts) or "saves nothing"}.',
        f'From {records} record(s): {len(changed)} of {len(advice)} case(s) change, '
        f'{raised} of them upwards. For {left}, memory or time cannot be judged or changed.',
    ]


def is_raise(change: Change) -> bool:
    return change.amount > (change.own or 0)


def in_words(resource: Resource, change: Change) -> str:
    own = say(resource, change.own) if change.own else 'the default'
    step = '' if change.own == change.amount else f'{own} to '
    return f'{NOUNS[resource]} {step}{say(resource, change.amount)}'


def _evidence(advice: Advice) -> Iterator[str]:
    for resource, change in advice.changes.items():
        cause = 'out-of-time' if resource is TIME else 'out-of-memory'
        facts = [f'{len(advice.jobs)} run(s)']
        if change.used:
            most = 'the longest' if resource is TIME else 'the highest peak'
            facts.append(f'{most} {say(resource, change.used)}')
        if kills := sum(job['outcome']['died'] == cause for job in advice.jobs):
            facts.append(f'{kills} {cause.replace("-", " ")}')
        yield f'{in_words(resource, change)}: {", ".join(facts)}'
        yield from change.remarks


def _overrides(advice: Advice) -> dict[str, dict[str, str]]:
    overrides: dict[str, dict[str, str]] = defaultdict(dict)
    for change in advice.changes.values():
        name, key = change.binding.split('.')
        overrides[name][key] = change.value
    return overrides


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize).rstrip('\n')


def _comment(text: str) -> str:
    return f'# {printable_in(text, "ascii")}'.rstrip()


def rule_lines(advice: Advice) -> list[str]:
    test, partition, environ, phase = advice.case
    overrides = ', '.join(
        f'{resource}: {{{", ".join(map(": ".join, values.items()))}}}'
        for resource, values in _overrides(advice).items()
    )
    return [
        *(f'  {_comment(line)}' for line in _evidence(advice)),
        f'  - tests: {{exact: {_quoted(test)}}}',
        f'    partitions: [{_quoted(glob.escape(partition))}]',
        f'    environs: [{_quoted(glob.escape(environ))}]',
        f'    phase: {phase}',
        f'    overrides: {{{overrides}}}',
    ]


def head_lines(advice: Sequence[Advice], records: int) -> list[str]:
    rules = 'rules:' if any(one.changes for one in advice) else 'rules: []'
    use = "Name this file in the policy's include. Sizes are per node."
    return [*map(_comment, (*summary(advice, records), use)), 'version: 1', rules]


def policy_lines(advice: Sequence[Advice], records: int) -> Iterator[str]:
    yield from head_lines(advice, records)
    by_reason = defaultdict(list)
    for one in advice:
        if one.changes:
            yield from rule_lines(one)
        for resource, reason in one.reasons.items():
            by_reason[resource, reason].append(one.case)
    for (resource, reason), cases in sorted(by_reason.items()):
        yield from ('', _comment(f'No advice on {NOUNS[resource]}, because {reason}:'))
        yield from (_comment(f'  {case}') for case in cases)


def document(advice: Sequence[Advice], records: int) -> Json:
    def change(found: Change) -> Json:
        amounts = {name: number(getattr(found, name)) for name in ('amount', 'own', 'used')}
        return {**found._asdict(), **amounts}

    return {
        'version': VERSION,
        'records': records,
        'totals': {resource: _totals(advice, resource) for resource in (MEMORY, TIME)},
        'cases': [
            {
                **one.case._asdict(),
                'runs': len(one.jobs),
                'overrides': _overrides(one),
                'changes': {resource: change(found) for resource, found in one.changes.items()},
                'no_advice': one.reasons,
            }
            for one in advice
        ],
    }
