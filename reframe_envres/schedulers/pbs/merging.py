"""Settle the collisions in a PBS or Torque header."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ...model.findings import Fault, Findings
from ...model.job import Request
from ...model.layers import DERIVED, Layer, Line, Priority
from ...model.layout import LAYOUT
from ...model.relative import PROPORTIONAL
from ..collisions import (
    combine,
    highest_wins,
    keep_in_layer_order,
    keep_values_in_the_script,
    let_overrides_beat_arguments,
    merge_by_name,
    repeated,
    variable_name,
)
from ..header import Header, Option
from ..nodes import NodeLookup
from . import table, values
from .chunks import Statement
from .parsing import Fragment
from .shape import Shaper, brings_select, has_statement, is_per_node
from .table import PLACE, PLACE_FACETS, SELECT, TORQUE_NODES
from .values import place_facet

_EXCLUSIVE = Line('-l place=excl', DERIVED)
_SPELLS = {'-l min_walltime': '-l walltime', '-l max_walltime': '-l walltime', '-l pmem': '-l mem'}


def normalise(header: Header, is_torque: bool, findings: Findings) -> None:
    for option in header.options:
        if (
            option.layer is Layer.DERIVED
            or option.value is None
            or option.name in (SELECT, TORQUE_NODES)
        ):
            continue
        with findings.catching(option.name, option):
            if option.name == PLACE:
                values.check_place(option.value)
            elif option.name == '-v' and not is_torque:
                values.check_variables(option.value)
            elif option.name.startswith('-l '):
                option.rewrite(values.normalise(option.name[3:], option.value, option, findings))


def merge(header: Header, request: Request, usual: str, findings: Findings) -> Shaper | None:
    """`usual` is the statement that the scheduler normally takes, SELECT or TORQUE_NODES."""
    if request.job.access_in_submit:
        let_overrides_beat_arguments(header, _family)
    statements = [option for option in header.options if option.name in (SELECT, TORQUE_NODES)]
    written = [option for option in statements if not isinstance(option, Fragment)]
    name = written[0].name if written else usual
    if rivals := [option for option in written if option.name != name]:
        findings.add(
            'cannot-merge',
            rivals[0].name,
            f'{rivals[0]} cannot stand beside {written[0]}. Write it as {name}=..., or set '
            'num_tasks to None so that ReFrame writes no statement.',
            [rivals[0], written[0]],
        )
        return None

    has_select = name == SELECT and has_statement(header)
    if request.job.exclusive:
        _add_exclusive(header, has_select, findings)
    for option in header.ranked(PLACE) if usual == SELECT and not has_select else ():
        if not brings_select(option):
            option.remove('as the job has no select')
    shaper = Shaper(header, request, name, findings)
    shaper.merge()
    places = header.ranked(PLACE)
    if places and usual == SELECT:
        _give_place_a_select(header, places[-1], findings)

    for (_, name), group in repeated(header.options).items():
        if name == '-W depend' and group[-1].on_command_line:  # That replaces the script's value.
            combine(group, group, ','.join(option.text for option in group))
        elif not group[0].known or name in table.ACCUMULATING:
            keep_in_layer_order(header, group)
        elif name == PLACE:
            _merge_places(group)
        elif name == '-v':
            items, used = merge_by_name(group, values.split_variables, variable_name)
            combine(group, used, ','.join(items))
        elif name not in (SELECT, TORQUE_NODES):
            highest_wins(group)
    _settle_other_spellings(header, usual == TORQUE_NODES)
    # qsub refuses the name of a variable that is not in its own environment.
    keep_values_in_the_script(
        header, '-v', values.split_variables, values.variable_value, keeps_names=False
    )
    return shaper


def _family(option: Option) -> str:
    in_chunks = option.name[3:] in table.CHUNK_RESOURCES or option.name == TORQUE_NODES
    return (
        SELECT if in_chunks or option.name == '-l pmem' else _SPELLS.get(option.name, option.name)
    )


def _settle_other_spellings(header: Header, is_torque: bool) -> None:
    """PBS takes them together, but then a default or an override would not mean what it says."""
    for other in header.ranked(*_SPELLS):
        for usual in (
            header.ranked(_SPELLS[other.name]) if is_torque or other.name != '-l pmem' else ()
        ):
            origin = usual.line.origin
            if origin.is_override and usual.priority > other.priority:
                usual.override(other)
            elif (
                origin.portable and usual.name == '-l walltime' and usual.priority < other.priority
            ):
                other.override(usual)


def _add_exclusive(header: Header, has_select: bool, findings: Findings) -> None:
    if has_select:
        statement = next((option for option in header.options if option.name == SELECT), None)
        header.insert(Option(PLACE, 'excl', _EXCLUSIVE, Priority(Layer.DERIVED)), after=statement)
    elif not header.ranked('-n'):
        findings.add(
            'dropped-request',
            'exclusive_access',
            'exclusive_access has no effect on a job with no select statement. Add your '
            "site's option for whole nodes to job.options.",
        )


def keep_default_placement(header: Header, nodes: NodeLookup, findings: Findings) -> None:
    """Our `place` for exclusive_access or a layout would replace the queue's whole default."""
    ours = next(iter(header.ranked(PLACE)), None)
    if not ours or any(x != _EXCLUSIVE and x.origin.resource != LAYOUT for x in ours.sources):
        return
    usual = nodes.default_placement(header.directives())
    is_scattered = ours.sources != (_EXCLUSIVE,)
    if (
        usual is None
        and not is_scattered
        and sum(chunk.copies for chunk in Statement.of(header).chunks) > 1
    ):
        ours.remove("as it would replace the queue's default placement")
        findings.add(
            'dropped-request',
            'exclusive_access',
            "exclusive_access has no effect: -l place=excl would replace the queue's default "
            "placement, which we cannot read. Add one such as '-l place=scatter' to access.",
        )
        return
    parts = (usual or '').split(':')
    own = ours.text.replace('excl', 'exclhost' if 'exclhost' in parts else 'excl').split(':')
    kept = [part for part in parts if part and place_facet(part) not in map(place_facet, own)]
    ours.adjust(':'.join([*kept, *own]), "with the queue's default placement")


def _give_place_a_select(header: Header, placement: Option, findings: Findings) -> None:
    if nodes := header.ranked(TORQUE_NODES):
        if nodes[0].layer is not Layer.DERIVED:
            findings.add(
                'cannot-merge',
                PLACE,
                f'PBS refuses {placement} beside {nodes[0]}. Write -l select=... for the nodes.',
                [placement, nodes[0]],
            )
    elif not header.ranked(SELECT):
        # PBS refuses place with no select; one chunk is its own default.
        header.insert(Option(SELECT, '1', Line('-l select=1', DERIVED), Priority(Layer.DERIVED)))


def _merge_places(options: Sequence[Option]) -> None:
    items, used = merge_by_name(options, lambda value: value.split(':'), place_facet)
    order = [*dict.fromkeys(PLACE_FACETS.values()), *map(place_facet, items)]
    combine(options, used, ':'.join(sorted(items, key=lambda item: order.index(place_facet(item)))))


_AMOUNTS = ('mem', 'vmem', 'ncpus', 'ngpus', 'gpus')
_FOLLOWS_CPUS = re.compile(rf'mem="?(?i:{PROPORTIONAL})|{table.PER_CPU}')
_STANDS_ALONE = re.compile(r'-l(?! ?["\']?(?:select|nodes)=)')


def keep_per_node(header: Header, request: Request, findings: Findings) -> None:
    """PBS counts an amount per chunk, and Torque per job, whatever it was meant for."""
    if (request.job.num_tasks or 2) < 2 and not any(o.line.origin.portable for o in header.options):
        return
    statement = Statement.of(header)
    job_wide = [
        option for option in header.ranked('-l mem', '-l vmem') if option.line.origin.portable
    ]
    if statement.is_one_chunk_per_task(request.job):
        keys = statement.chunks[0].keys
        owners = {key: statement.owner(key) for key in _AMOUNTS if keys.get(key, '0') != '0'}
        for key, line in (*owners.items(), *((o.name, o.line) for o in job_wide)):
            if key.endswith('mem') and _FOLLOWS_CPUS.search(line.text):
                continue
            if _STANDS_ALONE.match(line.text) or (is_per_node(line) and key != 'ncpus'):
                other = ', or set memory.per_cpu' if key.endswith('mem') else ''
                findings.add(
                    'multiplied-request',
                    line.origin.resource or key,
                    f'{line} is meant for a node or the job, but with no num_tasks_per_node each '
                    f'of the {request.job.num_tasks} tasks gets a chunk of its own, and that '
                    f'amount with it. Set num_tasks_per_node in the test{other}.',
                    [line],
                )
    if statement.nodes > 1:
        # One with adjustments is a sum already.
        for option in (option for option in job_wide if not option.adjustments):
            with suppress(Fault):  # The merge has reported that already.
                whole = values.spell_memory(values.size_of(option.text) * statement.nodes)
                option.adjust(
                    whole, f'multiplied by {statement.nodes} nodes, because it is job-wide'
                )
