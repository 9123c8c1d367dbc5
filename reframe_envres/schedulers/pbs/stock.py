"""Work out what PBS makes of the header that ReFrame writes without the plugin."""

from contextlib import suppress

from ...model.findings import Fault
from ..collisions import stock_options
from ..header import Header
from . import chunks, table, values
from .parsing import Fragment
from .table import PLACE, SELECT, TORQUE_NODES


def effective(header: Header) -> dict[tuple[int, str], str] | None:
    """Give the value of each option, or None if PBS refuses the job. Call it before merging."""
    read: dict[str, str] = {}
    for option in stock_options(header):
        if isinstance(option, Fragment):
            if option.on_command_line:
                return None
            name = TORQUE_NODES if TORQUE_NODES in read else SELECT
            read[name] = f'{read[name]}:{option.text}' if name in read else option.text
        elif option.on_command_line or not option.name.startswith('-l '):
            read[option.name] = option.text
        else:
            read.setdefault(option.name, option.text)

    if SELECT in read or PLACE in read:
        loose = any(f'-l {key}' in read for key in table.CHUNK_RESOURCES)
        if loose or SELECT not in read:
            return None
    for name in {SELECT, TORQUE_NODES} & read.keys():
        if not _is_accepted(read[name], torque=name == TORQUE_NODES):
            return None
    return {(0, name): value for name, value in read.items()}


def _is_accepted(statement: str, torque: bool) -> bool:
    try:
        parsed = chunks.parse(statement, torque)
    except Fault:
        return False
    no_repeats = chunks.spell(parsed) == statement
    job_wide = any(table.JOB_RESOURCES.intersection(chunk.keys) for chunk in parsed)
    valid = all(values.is_accepted(*item) for chunk in parsed for item in chunk.keys.items())
    return no_repeats and valid and not job_wide and any(chunk.copies for chunk in parsed)


def same(name: str, before: str, after: str) -> bool:
    if name in (SELECT, TORQUE_NODES):
        return _items(before, '+', ':') == _items(after, '+', ':')
    if name.startswith('-l ') and name != PLACE:
        return _meaning(f'{name[3:]}={before}') == _meaning(f'{name[3:]}={after}')
    return name in (PLACE, '-v') and set(before.replace(',', ':').split(':')) == set(
        after.replace(',', ':').split(':')
    )


def _items(text: str, outer: str, inner: str) -> list[set[str]]:
    return [set(map(_meaning, part.split(inner))) for part in text.split(outer)]


def _meaning(item: str) -> str:
    """Give one spelling of a size or a time, if PBS reads it as it stands."""
    key, _, value = item.partition('=')
    with suppress(Fault):
        if key in table.SIZES and values.is_accepted(key, value):
            return f'{key}={values.amount_of(key, value)}'
        if key in table.DURATIONS and value.replace(':', '').isdecimal():
            return f'{key}={values.seconds(value)}'
    return item
