"""List what needs doing, the worst first. The text and the page both begin with this."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...history.rounding import rounded
from . import totals, words
from .groups import GROUPS, Group
from .rows import Row
from .runs import Runs, WithoutJob

OVERSUBSCRIBED = Group('oversubscribed', 'oversubscribed', is_urgent=True)


class Item(NamedTuple):
    group: Group
    sentence: str
    about: list[Row | WithoutJob | totals.BusiestMoment]  # It is true of each of these.


def counts(runs: Runs) -> dict[Group, int]:
    return {group: count for group in GROUPS if (count := runs.cases_in(group))}


def items(runs: Runs, nodes: Iterable[totals.BusiestMoment]) -> list[Item]:
    """Cases of which the same is to be said form one item."""
    found: dict[tuple[Group, str], Item] = {}
    for group, sentence, subject in sorted(_about_cases(runs), key=lambda x: GROUPS.index(x[0])):
        found.setdefault((group, sentence), Item(group, sentence, [])).about.append(subject)
    over = [node for node in nodes if node.fields['oversubscribed']]
    if not over:
        return list(found.values())
    worst = over[0].fields
    sentence = (
        f'The hard limits of the jobs on {worst["name"]} added up to {rounded(worst["hard"])}, and '
        f'it has {rounded(worst["memory"])}. Lower their max, or raise their size.'
    )
    return [*found.values(), Item(OVERSUBSCRIBED, sentence, list(over))]


def _about_cases(runs: Runs) -> Iterator[tuple[Group, str, Row | WithoutJob]]:
    def dated(sentence: str, run: float) -> str:
        is_last = runs.is_last(run)
        return (
            sentence if is_last else f'{sentence} That was in the run of {runs.labels[run].whole}.'
        )

    # Of a test's attempts in one group, the last says most.
    urgent = [row for row in runs.rows if row.group.is_urgent]
    rows = {}
    for row in sorted(urgent, key=lambda row: row.job['attempt']):
        rows[row.group, row.job['test'], words.where(row.fields)] = row
    for row in rows.values():
        yield row.group, dated(words.what_is_wrong(row), row.fields['run']), row
    for one in runs.without_job:
        yield one.group, dated(words.ending(one.ending), one.run), one
