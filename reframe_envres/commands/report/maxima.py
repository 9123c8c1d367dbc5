"""Find the cases whose max was not in effect. That is a thing to do, whatever their verdict."""

from collections.abc import Sequence

from ...history.record import place_of
from . import attention, totals, words
from .attention import Item
from .groups import Group
from .runs import Runs

NO_MAX = Group('no-max', 'with a max that is not in effect', is_urgent=True)


def items(runs: Runs) -> list[Item]:
    """Each case comes once."""
    rows = {place_of(row.job): row for row in reversed(runs.rows) if words.why_no_max(row)}
    found: dict[str, Item] = {}
    for row in reversed(rows.values()):
        sentence = words.what_to_do_about_max(row)
        found.setdefault(sentence, Item(NO_MAX, sentence, [])).about.append(row)
    return list(found.values())


def after_the_urgent(runs: Runs, nodes: Sequence[totals.BusiestMoment]) -> list[Item]:
    """Give all that needs doing."""
    return [*attention.items(runs, nodes), *items(runs)]
