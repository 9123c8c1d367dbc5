"""Warn where a job that the scheduler took from stock ReFrame now gets something else."""

from collections.abc import Callable, Mapping

from ..diagnostics import Findings
from .draft import Draft, Option


def stock_options(draft: Draft) -> list[Option]:
    return [option for option in draft.options if not option.line.origin.by_policy]


def report_changes(
    draft: Draft,
    stock: Mapping[tuple[int, str], str],
    same: Callable[[str, str, str], bool],
    findings: Findings,
) -> None:
    """`stock` has the values that the scheduler reads from stock's header, by component and
    name; `same` tells whether two values of an option mean the same."""
    ours: dict[tuple[int, str], Option] = {}
    for option in draft.options:
        ours[option.component, option.name] = option
    for key, option in ours.items():
        if any(part.line.origin.by_policy for part in [option, *option.merged]):
            continue  # the site asked for this change
        before = stock.get(key)
        if before is not None and (before == option.text or same(option.name, before, option.text)):
            continue
        sources = ' and '.join(map(str, option.sources))
        findings.add(
            'changed-from-stock',
            option.name,
            f'{option.name} is {option.text!r}, from {sources}; with stock ReFrame '
            + ('it has no effect.' if before is None else f'the job gets {before!r}.'),
        )
