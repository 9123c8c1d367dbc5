"""Write the table at the end of a run."""

from collections.abc import Iterable, Mapping, Sequence

from tabulate import tabulate

from ..model.allocation import Share
from ..model.printing import printable
from ..model.resources import Amounts, describe_amounts
from ..model.units import describe_duration
from ..policy.pools import NO_POOL
from .admission import Account


def borrowed(share: Share, used: Amounts) -> dict[str, float]:
    over = {name: getattr(used, name) - due for name, due in share.deserved.items()}
    return {name: amount for name, amount in over.items() if amount > 0}


def counted(share: Share, amounts: Amounts) -> dict[str, float]:
    """Give the resources that have a bound, or else the jobs."""
    return share.bounded_part(amounts) or {'jobs': amounts.jobs}


def as_table(rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    return tabulate(cells, tablefmt='plain', disable_numparse=True).splitlines()


def table(accounts: Iterable[Account], waits: Mapping[str, Sequence[float]]) -> list[str]:
    """`waits` has the seconds that each held job waited, by pool."""
    rows = [('pool', 'deserved', 'peak', 'borrowed', 'time waited')]
    for account in accounts:
        share, peak, held = account.share, account.peak, waits.get(account.share.name)
        if share.name == NO_POOL and not peak.jobs:
            continue
        waited = 'none'
        if held:
            total, longest = describe_duration(sum(held)), describe_duration(max(held))
            waited = f'{total} by {len(held)} job(s), at most {longest}'
        deserved, most, lent = (
            describe_amounts(amounts.items())
            for amounts in (share.deserved, counted(share, peak), borrowed(share, peak))
        )
        rows.append((share.name, deserved, most, lent, waited))
    return as_table(rows)
