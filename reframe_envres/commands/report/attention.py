"""List what needs doing, the worst first. The text and the page both begin with this."""

from collections.abc import Iterable
from typing import NamedTuple

from ...history.record import place_of
from ...history.rounding import rounded
from . import totals, words
from .groups import Group
from .runs import Entry, Runs, turn_of

OVERSUBSCRIBED = Group('oversubscribed', 'oversubscribed', is_urgent=True)


class Item(NamedTuple):
    group: Group
    sentence: str
    about: list[Entry | totals.BusiestMoment]  # It is true of each of these.


def counts(runs: Runs) -> dict[Group, int]:
    return {group: len(cases) for group, cases in runs.cases_by_group().items()}


def items(runs: Runs, nodes: Iterable[totals.BusiestMoment]) -> list[Item]:
    """Cases of which the same is to be said form one item."""
    # Of a case's attempts and runs in one group, the last says most.
    latest: dict[object, Entry] = {}
    for entry in (x for x in runs.entries if x.group.is_urgent):
        key = entry.group, place_of(entry.case)
        latest[key] = max(latest.get(key, entry), entry, key=turn_of)
    found: dict[tuple[Group, str], Item] = {}
    for entry in latest.values():
        group, sentence = entry.group, words.what_is_wrong(entry)
        found.setdefault((group, sentence), Item(group, sentence, [])).about.append(entry)
    over = [node for node in nodes if node.fields['oversubscribed']]
    if not over:
        return list(found.values())
    worst = over[0].fields
    sentence = (
        f'The hard limits of the jobs on {worst["name"]} of {worst["system"]} added up to '
        f'{rounded(worst["hard"])}, and it has {rounded(worst["memory"])}. Lower their max, or '
        'raise their size.'
    )
    return [*found.values(), Item(OVERSUBSCRIBED, sentence, list(over))]
