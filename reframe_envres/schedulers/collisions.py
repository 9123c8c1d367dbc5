"""Settle collisions in the ways that Slurm and PBS share. Options come lowest first."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ..model.findings import Fault, Findings, joined
from ..model.layers import BELOW_OVERRIDES, Layer, Line
from ..model.secrets import masked_value
from ..model.units import is_bare_number
from .header import Header, Option, by_priority


def repeated(options: Iterable[Option]) -> dict[tuple[int, str], list[Option]]:
    """Give the options that occur more than once, by component and name."""
    groups = defaultdict(list)
    for option in by_priority(options):
        groups[option.component, option.name].append(option)
    return {key: group for key, group in groups.items() if len(group) > 1}


def let_overrides_beat_arguments(header: Header, family: Callable[[Option], str]) -> None:
    """Let an override beat the submit command line, which otherwise beats every layer."""
    overridden = {family(option) for option in header.options if option.line.origin.is_override}
    for option in header.options if overridden else ():
        if option.on_command_line and family(option) in overridden:
            option.priority = BELOW_OVERRIDES


def highest_wins(options: Sequence[Option]) -> None:
    for loser in options[:-1]:
        options[-1].override(loser)


def keep_in_layer_order(header: Header, options: Sequence[Option]) -> None:
    header.reorder([option for option in options if not option.on_command_line])


def combine(options: Sequence[Option], used: Sequence[Option], value: str) -> None:
    """Replace `options` by one with `value`, which was made from those in `used`.

    The submit command line replaces the script's value whole. So where it has the option, it
    gets the value, and the script stays as typed: a site may keep `access` out of it on purpose.
    """
    arguments = [option for option in used if option.on_command_line]
    merging = arguments or used
    home = merging[-1]
    home.rewrite(value)
    home.merged, home.priority = list(used), used[-1].priority
    for option in options:
        if option not in used:
            home.override(option)
    for option in merging:
        option.dropped = option is not home


def merge_by_name(
    options: Sequence[Option], split: Callable[[str], list[str]], name_of: Callable[[str], str]
) -> tuple[list[str], list[Option]]:
    """Let each option replace the lower ones' items of the same name.

    Give the items that are left, and the options that they come from.
    """
    owners: dict[str, tuple[Option, list[str]]] = {}
    lost: list[tuple[Option, list[str]]] = []
    for option in options:
        own = defaultdict(list)
        for item in split(option.text):
            own[name_of(item)].append(item)
        lost += [owners[name] for name in own if name in owners]
        owners.update({name: (option, items) for name, items in own.items()})
    kept = {owner for owner, _ in owners.values()}
    used = [option for option in options if option in kept]
    for loser, items in lost:
        if loser in kept:  # It stays for its other items.
            used[-1].overridden += map(loser.part, items)
    return [item for _, items in owners.values() for item in items], used or [options[-1]]


def keep_values_in_the_script(
    header: Header,
    name: str,
    split: Callable[[str], list[str]],
    unquote: Callable[[str], str],
    keeps_names: bool,
) -> None:
    """Other users can read a job's submit command line, so the script sets its own variables."""
    for argument in (o for o in header.ranked(name) if o.on_command_line and o.merged):
        own = (option for option in argument.merged if not option.on_command_line)
        scripted = {item: option.line.origin for option in own for item in split(option.text)}
        items = []
        for item in split(argument.text):
            variable, value = variable_name(item), item.partition('=')[2]
            if item in scripted and value and variable.isascii() and variable.isidentifier():
                command = f'export {variable}={shlex.quote(unquote(value))}'
                header.prologue.append(Line(command, scripted[item]))
                items += [variable] if keeps_names else []
            else:
                items.append(item)
        argument.adjust(','.join(items), 'the script sets the values of its own variables')


def variable_name(item: str) -> str:
    return item.partition('=')[0].strip()


def refuse_bare_default(text: str, option: Option) -> None:
    """A policy may serve several schedulers, which count a bare size or time differently."""
    defaults = (value for value in option.line.origin.values if value.layer is Layer.DEFAULTS)
    if any(value.text == text for value in defaults) and is_bare_number(text) and float(text):
        raise Fault('invalid-value', f'{text} is ambiguous in a policy. Add a unit.')


def stock_options(header: Header) -> list[Option]:
    return [option for option in header.options if not option.line.origin.by_policy]


def changes_from_stock(
    header: Header, stock: Mapping[tuple[int, str], str], same: Callable[[str, str, str], bool]
) -> list[tuple[Option, str | None]]:
    """Find the options whose value differs from what ReFrame gives without the plugin.

    `stock` has the values that the scheduler reads from that header, by component and name. `same`
    tells whether two values of an option mean the same.
    """
    changes = []
    for key, option in {(o.component, o.name): o for o in header.options}.items():
        before = stock.get(key)
        if before == option.text or any(o.line.origin.by_policy for o in (option, *option.merged)):
            continue  # The site asked for any such change.
        if before is None or not same(option.name, before, option.text):
            changes.append((option, before))
    return changes


def report_changes(changes: Iterable[tuple[Option, str | None]], findings: Findings) -> None:
    for option, before in changes:
        now, before = (
            masked_value(option.name, option.text),
            before and masked_value(option.name, before),
        )
        findings.add(
            'changed-from-stock',
            option.name,
            f'{option.name} is {now!r}, from {joined(option.sources)}; without the plugin '
            + ('it has no effect.' if before is None else f'the job gets {before!r}.'),
            option.sources,
        )


def with_repeats(
    reading: dict[tuple[int, str], str], header: Header, accumulating: Collection[str]
) -> dict[tuple[int, str], str]:
    """Add what is never overridden: options that add up or are unknown, and other text."""
    repeats = defaultdict(list)
    for option in header.options:
        if not option.known or option.name in accumulating:
            repeats[option.component, option.name].append(option.text)
    for entry in header.entries:
        repeats[0, 'lines'] += [] if entry.options else entry.lines
    return reading | {key: '\n'.join(texts) for key, texts in repeats.items()}
