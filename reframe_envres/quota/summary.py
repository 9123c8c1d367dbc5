"""The table at the end of a run."""

from collections.abc import Iterable, Mapping, Sequence

from tabulate import tabulate

from ..model.allocation import describe_amounts
from ..model.quantities import describe_duration
from .admission import Account
from .shares import NO_POOL


def table(accounts: Iterable[Account], waits: Mapping[str, Sequence[float]]) -> list[str]:
    """`waits` has the seconds that each held job waited, by pool."""
    rows = [('pool', 'deserved', 'peak', 'borrowed', 'time waited')]
    for account in accounts:
        share, peak, held = account.share, account.peak._asdict(), waits.get(account.share.name)
        if share.name == NO_POOL and not peak['jobs']:
            continue
        borrowed = (
            (name, peak[name] - due) for name, due in share.deserved.items() if peak[name] > due
        )
        waited = 'none'
        if held:
            total, longest = describe_duration(sum(held)), describe_duration(max(held))
            waited = f'{total} by {len(held)} job(s), at most {longest}'
        rows.append(
            (
                share.name,
                describe_amounts(share.deserved.items()),
                describe_amounts(
                    (share.bounded_part(account.peak) or {'jobs': peak['jobs']}).items()
                ),
                describe_amounts(borrowed),
                waited,
            )
        )
    return tabulate(rows, tablefmt='plain', disable_numparse=True).splitlines()
