"""Settle the collisions in a Slurm header."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...diagnostics import Findings
from ...footprint import divide_up
from ...layers import Layer
from ..draft import Draft, Option, by_rank
from ..rules import collisions, combine, highest_wins, keep_in_layer_order, refuse_bare_default
from . import constraints, gres, groups, lists, table, values
from .parsing import SEPARATOR

CONSTRAINT = '--constraint'
_FAMILIES = (('--gres', '--gpus-per-node'), *table.OPPOSITES)


def normalise(draft: Draft, findings: Findings) -> bool:
    """Respell or refuse invalid values. True if none had to be respelt."""
    for option in draft.options:
        if option.layer is not Layer.DERIVED:
            with findings.catching(option.name, option):
                if option.name in table.SIZES | table.DURATIONS:
                    refuse_bare_default(option.text, option)
                values.normalise(option)
                if option.value == '' and option.name in table.NEVER_EMPTY:
                    findings.add(
                        'empty-value',
                        option.name,
                        f'{option} has no value. Give it one, or bind None to leave it out.',
                    )
    return not draft.touched


def merge(draft: Draft, findings: Findings) -> None:
    count = 1 + max((option.component for option in draft.options), default=0)
    if count > 1:
        _defaults_to_first(draft)
        _spread_arguments(draft)
    groups.settle_memory(draft, findings)
    for component in range(count):
        _merge_component(draft, component, findings)


def _merge_component(draft: Draft, component: int, findings: Findings) -> None:
    def options() -> list[Option]:
        return [option for option in draft.options if option.component == component]

    groups.settle_opposites(options())
    groups.settle_gpus(options())
    for (_, name), group in collisions(options()).items():
        if not group[0].known or name in table.ACCUMULATING:
            keep_in_layer_order(draft, group)
        elif name in lists.MERGERS:
            with findings.catching(name, ' and '.join(map(str, group))):
                lists.MERGERS[name](group)
        elif name != CONSTRAINT:
            highest_wins(group)

    if group := by_rank(option for option in options() if option.name == CONSTRAINT):
        used = _constraints_in_force(group)
        with findings.catching(CONSTRAINT, ' and '.join(map(str, used))):
            texts = list(dict.fromkeys(option.text for option in used))
            if len(texts) > 1 or (texts[0] and not constraints.is_read_as_meant(texts[0])):
                texts = [constraints.conjoin(tuple(texts), _node_count(options(), texts))]
            if len(group) > 1:
                combine(group, used, texts[0])
            else:
                group[0].rewrite(texts[0])


def _constraints_in_force(options: Sequence[Option]) -> list[Option]:
    used: list[Option] = []
    for option in options:
        if not option.text.strip() or option.layer is Layer.COMMAND_LINE:
            kept = (Layer.ACCESS, Layer.COMMAND_LINE) if option.text.strip() else (Layer.ACCESS,)
            # An empty one in access itself has nothing to add, and nothing to cancel.
            used = used if option.layer is Layer.ACCESS else [o for o in used if o.layer in kept]
        if option.text.strip():
            used.append(option)
    if not used:
        options[-1].rewrite('')
    return used or [options[-1]]


def _node_count(options: Sequence[Option], texts: Sequence[str]) -> int | None:
    given = {option.name: option.text for option in options}
    if '--nodes' in given:
        fixed = re.fullmatch(r'(\d{1,9})(?:-\1)?', given['--nodes'], re.ASCII)
        return int(fixed[1]) if fixed else None
    tasks, per_node = (
        gres.number(given.get(name, '')) for name in ('--ntasks', '--ntasks-per-node')
    )
    if not tasks:
        return None
    if per_node:
        return divide_up(tasks, per_node)
    # Each node has a task, so counts that add up to the tasks leave room for no other node.
    counts = sum(map(constraints.counted_nodes, texts))
    return counts if counts == tasks else None


def _defaults_to_first(draft: Draft) -> None:
    """Resources follow access, which may have opened another component."""
    start = draft.options[0]
    for option in reversed(draft.options):
        if option.layer is Layer.DEFAULTS and option.component and option.name != SEPARATOR:
            draft.insert(replace(option, component=0), after=start)
            option.dropped = True


def _spread_arguments(draft: Draft) -> None:
    """A submit argument replaces its option in every component of a heterogeneous job.

    Where the script has that option too, one argument can't hold each component's merged
    value, so it moves into the components.
    """
    script = [option for option in draft.options if not option.on_command_line]
    starts = [script[0], *(option for option in script if option.name == SEPARATOR)]
    written = {option.name for option in script}
    for argument in reversed(draft.options):
        family = next((names for names in _FAMILIES if argument.name in names), [argument.name])
        if argument.on_command_line and argument.known and written.intersection(family):
            argument.dropped = True
            for start in starts:
                copy = replace(
                    argument,
                    merged=[],
                    overridden=[],
                    adjustments=[],
                    dropped=False,
                    rewritten=True,
                )
                copy.component, copy.on_command_line = start.component, False
                draft.insert(copy, after=start)
