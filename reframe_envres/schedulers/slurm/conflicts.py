"""Different options that say the same thing, of which Slurm takes only one."""

from collections.abc import Sequence

from ...model.diagnostics import Findings
from ..header import Header, Option, by_rank
from . import gres, table


def settle_memory(header: Header, findings: Findings) -> None:
    """Slurm refuses two kinds of memory option even in different components."""
    options = header.ranked(*table.MEMORY)
    for loser in options:
        winner = options[-1]
        if loser.name == winner.name:
            continue
        winner.override(loser)
        if not any(o.name == winner.name and o.component == loser.component for o in options):
            findings.add(
                'dropped-request',
                loser.name,
                f'{loser} is left out, as Slurm refuses it beside {winner} in another component. '
                f'Use {winner.name} in all components.',
            )


def settle_opposites(options: Sequence[Option]) -> None:
    for names in table.OPPOSITES:
        rivals = by_rank(option for option in options if option.name in names)
        for loser in rivals:
            if loser.name != rivals[-1].name:
                rivals[-1].override(loser)


def settle_gpus(options: Sequence[Option]) -> None:
    """Before the `--gres` lists merge, while each GPU request still has its own rank."""
    ranked = by_rank(options)
    per_node = [option for option in ranked if option.name == '--gpus-per-node']
    in_gres = [option for option in ranked if option.name == '--gres' and _asks_for_gpus(option)]
    cleared = [option for option in ranked if option.name == '--gres' and gres.is_none(option.text)]
    if not per_node or not in_gres:
        return
    if ranked.index(in_gres[-1]) > max(map(ranked.index, [*per_node, *cleared])):
        for loser in per_node:
            in_gres[-1].override(loser)
        return
    for loser in in_gres:
        others = [item for item in gres.split(loser.text) if gres.name_of(item) != 'gpu']
        if others:
            loser.rewrite(','.join(others))
            per_node[-1].overridden.append(loser)
        else:
            per_node[-1].override(loser)


def _asks_for_gpus(option: Option) -> bool:
    return gres.has_gpus(option.text)
