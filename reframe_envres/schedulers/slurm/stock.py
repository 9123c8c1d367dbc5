"""Work out what Slurm makes of the header that ReFrame writes without the plugin."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from ...model.findings import Fault
from ...model.layers import DERIVED, Layer, Line
from ...model.units import MIB, divide_up, parse_size
from ..collisions import stock_options
from ..header import Header, Option
from . import conflicts, constraints, gres, table
from .merging import CONSTRAINT, MERGERS
from .values import normalise, seconds


def effective(header: Header) -> dict[tuple[int, str], str] | None:
    """Give the value of each option, or None if Slurm refuses one. Call it before merging."""
    options = stock_options(header)
    components = {option.component for option in options}
    values = {}
    for option in options:
        for component in components if option.on_command_line else [option.component]:
            values[component, option.name] = option.text
    if joined := _joined_constraint([option for option in options if option.name == CONSTRAINT]):
        values = {key: value for key, value in values.items() if key[1] != CONSTRAINT}
        values[0, CONSTRAINT] = joined
    for (component, name), value in list(values.items()):
        if name == CONSTRAINT and '((' in value:
            return None
        if name == '--gres' and gres.has_gpus(value):
            values.pop((component, '--gpus-per-node'), None)  # It wins on Slurm before 26.05.
    return values


def is_refused(values: Mapping[tuple[int, str], str]) -> bool:
    """Tell whether a reading has options that no version takes together."""
    components = defaultdict(list)
    for (component, name), text in values.items():
        components[component].append(Option(name, text, Line(text, DERIVED)))
    first_mem = min((component for component, name in values if name == '--mem'), default=math.inf)
    inherits = any(name in table.MEMORY_OPTIONS[1:] and index > first_mem for index, name in values)
    return inherits or any(map(conflicts.are_refused, components.values()))


def _joined_constraint(options: list[Option]) -> str | None:
    """ReFrame joins the last constraint of access to the last of the job's, or else of -J."""
    access = [option.text for option in options if option.layer is Layer.ACCESS]
    job = [option.text for option in options if Layer.ACCESS < option.layer < Layer.COMMAND_LINE]
    command_line = [option.text for option in options if option.layer is Layer.COMMAND_LINE]
    if not access or not access[-1]:
        return None
    other = (job and job[-1]) or (command_line and command_line[-1])
    return f'({access[-1]})&({other})' if other else access[-1]


def _amount(name: str, text: str) -> float | None:
    """Give None for a value that is no amount, or that sbatch does not read as it stands."""
    option = Option(name, text, Line(text, DERIVED))
    with suppress(Fault):
        if name in table.SIZES | table.DURATIONS:
            normalise(option)
        if option.text == text and name in table.SIZES:
            return divide_up(parse_size(text, bare_unit=MIB), MIB)
        if option.text == text and name in table.DURATIONS:
            return seconds(text)
    return int(text) if name in table.COUNTS and text.isdecimal() and len(text) < 20 else None


def same(name: str, before: str, after: str) -> bool:
    if name == CONSTRAINT:
        return constraints.mean_the_same(before, after)
    if (amount := _amount(name, before)) is not None:
        return amount == _amount(name, after)
    return name in MERGERS and set(before.split(',')) == set(after.split(','))
