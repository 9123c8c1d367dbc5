"""Give the report in a few plain lines, for mail."""

from collections import Counter
from collections.abc import Iterator

from . import attention, summary, totals, words
from .attention import Item
from .runs import Runs

MOST_LINES = 24  # One more may come as a warning, that a folder has other files.
MOST_CAVEATS = 3
_WIDEST = 600  # A mail server may break or refuse a line of a thousand.


def lines(runs: Runs) -> Iterator[str]:
    caveats = list(words.caveats(runs))
    head = [summary.headline(runs), *caveats[:MOST_CAVEATS]]
    if more := len(caveats[MOST_CAVEATS:]):
        head[-1] += f' The whole report has {more} more such line(s).'
    items = attention.items(runs, totals.nodes(runs.night))
    room = MOST_LINES - len(head) - 1
    chosen = _most_telling(items, room // 2)
    room -= 2 * len(chosen)
    body = []
    for item in chosen:
        leads = _leads(item)[:room]
        room -= len(leads)
        body += [summary.names(item), *(f'    {text}' for text in (item.sentence, *leads))]
    if more := len(items) - len(chosen):
        body.append(f'The whole report has {more} more thing(s) to look at.')
    return (line if len(line) <= _WIDEST else f'{line[:_WIDEST]}...' for line in head + body)


def _most_telling(items: list[Item], count: int) -> list[Item]:
    """Every group gets one item before any gets a second, so that no cause hides another."""
    seen, ranks = Counter[str](), {}
    for item in sorted(items, key=lambda item: -len(item.about)):
        seen[item.group.key] += 1
        ranks[id(item)] = seen[item.group.key]
    chosen = set(map(id, sorted(items, key=lambda item: ranks[id(item)])[:count]))
    return [item for item in items if id(item) in chosen]


def _leads(item: Item) -> list[str]:
    """Give where to look into the item's first case, in one line."""
    first = item.about[0]
    if isinstance(first, totals.BusiestMoment) or not (leads := words.leads(first)):
        return []
    start = f'For {first.case["test"]}: ' if item.about[1:] else ''
    return [start + ' | '.join(f'{name}: {text}' for name, text in leads)]
