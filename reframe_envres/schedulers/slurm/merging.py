"""Settle the collisions in a Slurm header. Options come lowest first."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...model.findings import Fault, Findings, joined
from ...model.job import Job
from ...model.layers import Layer
from ..collisions import (
    combine,
    highest_wins,
    keep_in_layer_order,
    keep_values_in_the_script,
    let_overrides_beat_arguments,
    merge_by_name,
    refuse_bare_default,
    repeated,
    variable_name,
)
from ..header import Header, Option, by_priority
from ..words import split_list
from . import conflicts, constraints, gres, node_count, shape, table, values
from .components import components_of
from .parsing import SEPARATOR

CONSTRAINT = '--constraint'
_SHAPE = ('--nodes', '--ntasks', '--ntasks-per-node')


def normalise(header: Header, findings: Findings) -> bool:
    """Convert or refuse invalid values. Return True if none had to be converted."""
    for option in header.options:
        if option.layer is not Layer.DERIVED and option.known:
            with findings.catching(option.name, option):
                if option.name in table.SIZES or option.name in table.DURATIONS:
                    refuse_bare_default(option.text, option)
                values.normalise(option)
    return not header.touched


def round_up_nodes(header: Header) -> None:
    """With use_nodes_option ReFrame rounds down, which leaves some tasks without a node."""
    own = [o for o in header.options if o.name in _SHAPE and not o.component]
    given = {option.name: option for option in own if option.layer is Layer.DERIVED}
    if len(given) == len(own) == len(_SHAPE):
        nodes, tasks, per_node = (gres.number(given[name].text) for name in _SHAPE)
        if per_node and nodes == tasks // per_node:
            given['--nodes'].rewrite(str(node_count.for_tasks(tasks, per_node)))


def merge(header: Header, job: Job, findings: Findings) -> None:
    components = header.components
    if job.access_in_submit:
        let_overrides_beat_arguments(header, conflicts.family)
    if len(components) > 1:
        _defaults_to_first(header)
        _overrides_to_those_that_ask(header)
        _spread_arguments(header)
    for component in components:
        _merge_component(header, component, findings)
    if len(components) > 1:
        conflicts.settle_inherited_memory(header, findings)
    if job.access_in_submit:
        # srun passes on only the variables that --export names.
        keep_values_in_the_script(header, '--export', split_list, lambda v: v, keeps_names=True)
    if not job.is_distributed:  # A distributed test is skipped on such a node instead.
        for given in components_of(header.options):
            shape.settle_excluded(given, findings)


def _merge_component(header: Header, component: int, findings: Findings) -> None:
    def options() -> list[Option]:
        return [option for option in header.options if option.component == component]

    conflicts.settle([o for o in header.options if o.component == component or o.on_command_line])
    for (_, name), group in repeated(options()).items():
        if not group[0].known or name in table.ACCUMULATING:
            keep_in_layer_order(header, group)
        elif name in MERGERS:
            with findings.catching(name, *group):
                MERGERS[name](group)
        elif name != CONSTRAINT:
            highest_wins(group)

    if group := by_priority(option for option in options() if option.name == CONSTRAINT):
        used = _constraints_in_force(group)
        with findings.catching(CONSTRAINT, *used):
            texts = list(dict.fromkeys(option.text for option in used))
            if len(texts) > 1 or (texts[0] and not constraints.is_read_as_meant(texts[0])):
                nodes = node_count.fixed({option.name: option.text for option in options()}, texts)
                texts = [constraints.conjoin(tuple(texts), nodes)]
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


def _defaults_to_first(header: Header) -> None:
    """Resources follow access, which may have opened another component."""
    start = header.options[0]
    for option in reversed(header.options):
        if option.layer is Layer.DEFAULTS and option.component and option.name != SEPARATOR:
            header.insert(replace(option, component=0), after=start)
            option.dropped = True


def _overrides_to_those_that_ask(header: Header) -> None:
    """An override is written last, so it would reach only the last component."""
    script = [option for option in header.options if not option.on_command_line]
    starts = [script[0], *(option for option in script if option.name == SEPARATOR)]
    openers = [start.line.origin.resource for start in starts[1:]]
    # A test's resources follow access, which may have opened components of its own.
    of_resources = sum(start.layer is Layer.ACCESS for start in starts[1:])
    for option in [o for o in reversed(script) if o.line.origin.is_override]:
        origin, family = option.line.origin, conflicts.family(option)
        if origin.resource in openers:  # Its template gives it a component.
            continue
        rivals = (o for o in script if conflicts.family(o) == family)
        asking = {rival.component for rival in rivals if not rival.line.origin.is_override}
        was_bound = origin.replaced or any(value.layer < Layer.OVERRIDES for value in origin.values)
        if was_bound or not asking:
            asking.add(of_resources)
        for component in asking - {option.component}:
            copy = replace(option, component=component, merged=[], overridden=[], adjustments=[])
            header.insert(copy, after=starts[component])
        option.dropped = option.component not in asking


def _spread_arguments(header: Header) -> None:
    """A submit argument replaces its option in every component of a heterogeneous job.

    Where the script has that option too, one argument can't hold each component's merged
    value, so it moves into the components.
    """
    script = [option for option in header.options if not option.on_command_line]
    starts = [script[0], *(option for option in script if option.name == SEPARATOR)]
    # Only the first component's --export counts, and its values must stay out of the script.
    written = {option.name for option in script} - {'--export'}
    for argument in reversed(header.options):
        if argument.on_command_line and argument.known and argument.name in written:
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
                header.insert(copy, after=start)


def _from_last(options: Sequence[Option], clears: Callable[[Option], bool]) -> Sequence[Option]:
    """Give what is left of `options` when one that `clears` cancels those below it."""
    start = max((index for index, option in enumerate(options) if clears(option)), default=-1)
    return options[start + 1 :] or options[-1:]


def merge_gres(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: gres.is_none(option.text))
    items, used = merge_by_name(live, gres.split, gres.name_of)
    combine(options, used, ','.join(items))


def merge_licenses(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: not option.text)
    items, used = merge_by_name(
        live, lambda value: split_list(value, ',;'), lambda item: re.split('[:=]', item)[0]
    )
    if len(items) > 1 and any('|' in item for item in items):
        raise Fault(
            'cannot-merge',
            'Slurm cannot join a choice of licences (|) to other licences. Keep one of them.',
        )
    combine(options, used, ','.join(items))


def merge_exclude(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: not option.text)
    lists = list(dict.fromkeys(option.text for option in live))
    if len(lists) > 1 and any('/' in hosts for hosts in lists):
        raise Fault(
            'cannot-merge', 'a file of node names cannot be joined to a list. Name the nodes.'
        )
    combine(options, live, ','.join(lists))
    if lists == [''] and not live[0].component:  # A later component inherits exclusions.
        live[0].remove(f'with what it clears: {joined(options[:-1])}')


def merge_tres(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: not option.text)
    items, used = merge_by_name(live, gres.split, gres.name_of)
    combine(options, used, ','.join(items))


def merge_export(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: option.text.upper() in ('', 'NONE', 'NIL'))
    items, used = merge_by_name(
        live, split_list, lambda item: 'ALL' if item.upper() == 'ALL' else variable_name(item)
    )
    # Anywhere but in front, ALL lets the caller's variables beat the listed ones.
    combine(options, used, ','.join(sorted(items, key=lambda item: item.upper() != 'ALL')))


MERGERS = {
    '--exclude': merge_exclude,
    '--export': merge_export,
    '--gres': merge_gres,
    '--licenses': merge_licenses,
    '--resources': merge_licenses,
    '--tres-per-task': merge_tres,
}
