"""Settle the collisions in a PBS or Torque header."""

from ...diagnostics import Findings
from ...layers import Layer, Line
from ...request import Request
from ..attribution import DERIVED
from ..draft import Draft, Option
from ..rules import (
    collisions,
    combine,
    highest_wins,
    keep_in_layer_order,
    merge_by_name,
    variable_name,
)
from ..words import split_list
from . import place, table, values
from .parsing import Fragment
from .shape import NODES, SELECT, Shaper


def normalise(draft: Draft, findings: Findings) -> None:
    for option in draft.options:
        if option.layer is Layer.DERIVED or option.value is None or option.name in (SELECT, NODES):
            continue
        with findings.catching(option.name, option):
            if option.name == place.PLACE:
                place.check(option.value)
            elif option.name.startswith('-l '):
                option.rewrite(values.normalise(option.name[3:], option.value, option, findings))


def merge(draft: Draft, request: Request, usual: str, findings: Findings) -> None:
    """`usual` is the statement that the scheduler normally takes, SELECT or NODES."""
    statements = [option for option in draft.options if option.name in (SELECT, NODES)]
    written = [option for option in statements if not isinstance(option, Fragment)]
    name = written[0].name if written else usual
    if rivals := [option for option in written if option.name != name]:
        findings.add(
            'cannot-merge',
            rivals[0].name,
            f'{rivals[0]} cannot stand beside {written[0]}. Write it as {name}=..., or set '
            'num_tasks to None so that ReFrame writes no statement.',
        )
        return

    if request.exclusive:
        _add_exclusive(draft, name, findings)
    Shaper(draft, request, name, findings).merge()
    places = draft.ranked(place.PLACE)
    if places and usual == SELECT:
        _give_place_a_select(draft, places[-1], findings)

    for (_, name), group in collisions(draft.options).items():
        if not group[0].known or name in table.ACCUMULATING:
            keep_in_layer_order(draft, group)
        elif name == place.PLACE:
            place.merge(group)
        elif name == '-v':
            items, used = merge_by_name(group, split_list, variable_name)
            combine(group, used, ','.join(items))
        elif name not in (SELECT, NODES):
            highest_wins(group)


def _add_exclusive(draft: Draft, name: str, findings: Findings) -> None:
    if name == SELECT:
        line = Line('-l place=excl', DERIVED)
        statement = next((option for option in draft.options if option.name == SELECT), None)
        draft.insert(Option(place.PLACE, 'excl', line, Layer.DERIVED), after=statement)
    elif not draft.ranked('-n'):
        findings.add(
            'dropped-request',
            'exclusive_access',
            'exclusive_access has no effect on a job with a nodes statement. Add your '
            "site's option for whole nodes to job.options.",
        )


def _give_place_a_select(draft: Draft, placement: Option, findings: Findings) -> None:
    if nodes := draft.ranked(NODES):
        if nodes[0].layer is not Layer.DERIVED:
            findings.add(
                'cannot-merge',
                place.PLACE,
                f'PBS refuses {placement} beside {nodes[0]}. Write -l select=... for the nodes.',
            )
    elif not draft.ranked(SELECT):
        # PBS refuses place with no select; one chunk is its own default.
        draft.insert(Option(SELECT, '1', Line('-l select=1', DERIVED), Layer.DERIVED))
