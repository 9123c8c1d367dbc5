"""Find different options that Slurm refuses together, and drop the lower layer's.

The rules are those that Slurm 26.05 applies in slurm_opt.c, sbatch's opt.c and gres.c.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ...model.findings import Fault, Findings
from ...model.layers import Layer
from ..header import Header, Option, by_priority
from . import gres, shape, table, values

_LISTS = ('--gres', '--tres-per-task')
# The items of a list go by their option's name and their own.
_GRES_GPU, _TASK_GPU, _NO_GRES = '--gres gpu', '--tres-per-task gpu', '--gres none'
_SHARES = tuple(f'{name} {part}' for name in _LISTS for part in gres.SHARED)
_COUNTED_PER = {
    '--gpus': 'job',
    '--gpus-per-node': 'node',
    _GRES_GPU: 'node',
    '--gpus-per-socket': 'socket',
    '--gpus-per-task': 'task',
    _TASK_GPU: 'task',
}
_PER_GPU = ('--cpus-per-gpu', '--mem-per-gpu')
_TASKS_PER_GPU = ('--ntasks-per-gpu', '--ntasks-per-tres')
# Slurm 22.05 takes these, and goes by one of the two.
_TOLERATED = (
    {'--exclusive', '--oversubscribe'},
    {'--requeue', '--no-requeue'},
    {'--quiet', '--verbose'},
    {_GRES_GPU, '--gpus-per-node'},
)
_ONE_OF = (
    *_TOLERATED,
    table.MEMORY_OPTIONS,
    _TASKS_PER_GPU,
    ('--bb', '--bbf'),
    ('--core-spec', '--thread-spec'),
    ('--cpus-per-task', '--cpus-per-gpu', '--tres-per-task cpu'),
    ('--gpus-per-task', _TASK_GPU),
)
_RIVALS = {
    *(pair for names in _ONE_OF for pair in itertools.combinations(names, 2)),
    *itertools.product(
        _TASKS_PER_GPU, ('--ntasks-per-node', '--gpus-per-task', '--gpus-per-socket')
    ),
}
_NEED_WHOLE_GPUS = (*_PER_GPU, *_TASKS_PER_GPU, '--gpu-freq')


def _minutes(text: str) -> float:
    with suppress(Fault, OverflowError):  # It has been reported already, or it is unlimited.
        return math.ceil(values.seconds(text) / 60)
    return math.inf


# These are refused only with some values.
_MISFITS: Mapping[tuple[str, str], Callable[[str, str], bool]] = {
    ('--time-min', '--time'): lambda least, most: _minutes(most) < _minutes(least) < math.inf,
    ('--ntasks-per-core', '--threads-per-core'): lambda tasks, threads: (
        0 < gres.number(threads) < gres.number(tasks)
    ),
    ('--distribution', '--nodes'): lambda how, _: how.lower().startswith('arbitrary'),
    ('--segment', '--nodes'): lambda size, nodes: (
        0 < gres.number(size) < gres.number(nodes) and gres.number(nodes) % gres.number(size) > 0
    ),
}
_CONCERNED = {
    name.split()[0]
    for names in (*_RIVALS, *_MISFITS, _COUNTED_PER, _NEED_WHOLE_GPUS)
    for name in names
}


class _Ask(NamedTuple):
    """This is an option, or the items of one name in its list."""

    name: str
    value: str
    option: Option
    gpus: Mapping[str | None, int]  # If it is a count of GPUs, this has them by type.


# This tells which of the higher asks that are in force, if any, rules this one out.
_Objection = Callable[[_Ask, Iterable[_Ask]], _Ask | None]


def family(option: Option) -> str:
    """Give one name to all options for memory, one to those for GPUs, and one for CPUs."""
    families = (table.MEMORY_OPTIONS, table.GPU_REQUESTS, table.CPU_REQUESTS)
    return next((names[0] for names in families if option.name in names), option.name)


def settle(options: Sequence[Option]) -> None:
    """Settle one component. Do so before its lists merge, while each item has its own priority."""
    _keep_gpu_type(options)
    for loser, winner in list(_collisions(options)):
        option = loser.option
        items = gres.split(option.text) if option.name in _LISTS else []
        if not winner:
            option.remove('because the job has no GPU')
        elif others := [item for item in items if _name(option, item) != loser.name]:
            option.rewrite(','.join(others))
            winner.option.overridden.append(option.part(loser.value))
        else:
            winner.option.override(option)
    _keep_sockets(options)


def _keep_sockets(options: Sequence[Option]) -> None:
    """Slurm 26.05 ignores the hint itself; 22.05 drops the sockets, and then refuses the GPUs."""
    given = {option.name: option for option in options if not option.dropped}
    if given.keys() >= {'--hint', '--gpus-per-socket', '--sockets-per-node'}:
        for hint in (option for option in options if option.name == '--hint'):
            given['--sockets-per-node'].override(hint)


def are_refused(options: Sequence[Option]) -> bool:
    """Tell whether every version of Slurm refuses these options together."""
    lost = _collisions(options)
    return any(not winner or {loser.name, winner.name} not in _TOLERATED for loser, winner in lost)


def _name(option: Option, item: str) -> str:
    return _NO_GRES if gres.is_none(item) else f'{option.name} {gres.name_of(item)}'


def _asks(options: Iterable[Option]) -> Iterator[_Ask]:
    """Give what the options ask for, the highest first."""
    for option in reversed(by_priority(option for option in options if option.name in _CONCERNED)):
        is_list, parts = option.name in _LISTS, {option.name: [option.text]}
        if is_list:
            parts = {}
            for item in gres.split(option.text):
                parts.setdefault(_name(option, item), []).append(item)
        for name, items in parts.items():
            if option.name == '--gres' and name not in (_GRES_GPU, _NO_GRES, *_SHARES):
                continue
            value = ','.join(items)
            gpus = gres.by_type(value, is_list) if name in _COUNTED_PER else {}
            yield _Ask(name, value, option, gpus)


def _collisions(options: Sequence[Option]) -> Iterator[tuple[_Ask, _Ask | None]]:
    """Give each ask that has to be dropped, and the one that it loses to."""
    asks = list(_asks(options))
    for step in (_without_gpus, partial(_losers, _rival), partial(_miscounted, options)):
        if lost := list(step(asks)):
            yield from lost
            losers = [loser for loser, _ in lost]
            asks = [ask for ask in asks if ask not in losers]


def _losers(objection: _Objection, asks: Sequence[_Ask]) -> Iterator[tuple[_Ask, _Ask]]:
    kept: dict[str, _Ask] = {}
    for ask in asks:
        if not _is_replaced(ask, kept):
            if higher := objection(ask, kept.values()):
                yield ask, higher
            else:
                kept[ask.name] = ask


def _is_replaced(ask: _Ask, higher: Mapping[str, _Ask]) -> bool:
    """Tell whether a higher one has the same option. Then the usual merge deals with it."""
    return ask.name in higher or (_NO_GRES in higher and ask.option.name == '--gres')


def _without_gpus(asks: Sequence[_Ask]) -> Iterator[tuple[_Ask, _Ask | None]]:
    """What is meant per GPU goes with the last GPU, and before it can replace another option."""
    per_gpu = [ask for ask in asks if ask.name in _PER_GPU]
    in_force: dict[str, _Ask] = {}
    for ask in asks if per_gpu else ():
        is_outvoted = ask.name in _COUNTED_PER and _rival(ask, in_force.values())
        if not _is_replaced(ask, in_force) and not is_outvoted:
            in_force[ask.name] = ask
    if any(ask.gpus or ask.name in _TASKS_PER_GPU for ask in in_force.values()):
        return
    clearing = [ask for ask in asks if ask.name in (_NO_GRES, *_COUNTED_PER) and not ask.gpus]
    for ask in per_gpu:
        if clearing and asks.index(clearing[0]) < asks.index(ask):
            yield ask, clearing[0]
        elif ask.option.layer is Layer.DEFAULTS:
            yield ask, None
        elif clearing:
            yield from ((lower, ask) for lower in clearing)
            return


def _rival(ask: _Ask, kept: Iterable[_Ask]) -> _Ask | None:
    is_default_count = ask.name in _COUNTED_PER and ask.option.layer is Layer.DEFAULTS
    for higher in kept:
        if _clash(ask, higher) or _clash(higher, ask):
            return higher
        is_count = higher.name in _COUNTED_PER or higher.name in _TASKS_PER_GPU
        if is_default_count and is_count and higher.option.layer is not Layer.DEFAULTS:
            return higher
    return None


def _clash(one: _Ask, other: _Ask) -> bool:
    if misfit := _MISFITS.get((one.name, other.name)):
        return misfit(one.value, other.value)
    if one.name in _SHARES:
        shares = gres.total(one.value, named=True, name=one.name.split()[1])
        return bool(shares and (other.gpus or other.name in _NEED_WHOLE_GPUS))
    return (one.name, other.name) in _RIVALS or (
        one.name in _TASKS_PER_GPU and other.option.name == '--tres-per-task'
    )


def _miscounted(options: Sequence[Option], asks: Sequence[_Ask]) -> Iterator[tuple[_Ask, _Ask]]:
    def objection(ask: _Ask, kept: Iterable[_Ask]) -> _Ask | None:
        higher = [other for other in kept if _is_counted(other)]
        if not _is_counted(ask) or not higher:
            return None
        left = {other.option for other in asks}
        layout = {
            o.name: o.text for o in by_priority(options) if o in left or o.name not in _CONCERNED
        }
        counts = {_COUNTED_PER[other.name]: other.gpus for other in (*higher, ask)}
        types = {kind for by_type in counts.values() for kind in by_type}
        agree = (None not in types or len(types) == 1) and all(
            shape.gpu_counts_agree(layout, **{per: n.get(kind, 0) for per, n in counts.items()})
            for kind in types
        )
        return None if agree else higher[0]

    return _losers(objection, asks)


def _is_counted(ask: _Ask) -> bool:
    """A relative amount is compared once it is a number."""
    return bool(ask.gpus) and not values.relative_amounts(ask.option)


def _keep_gpu_type(options: Sequence[Option]) -> None:
    """A portable count says how many, and leaves it to the site which."""
    if not any(option.line.origin.portable and option.name == '--gres' for option in options):
        return
    counts = [ask for ask in _asks(options) if ask.gpus]
    for ask, lower in reversed(list(itertools.pairwise(counts))):
        types = list(gres.by_type(lower.option.text, lower.option.name in _LISTS))
        if ask.option.line.origin.portable and None in ask.gpus and len(types) == 1 and types[0]:
            typed = f'gpu:{types[0]}:{gres.parse(ask.value).amount or 1}'
            ask.option.adjust(typed, f'keeps the GPU type of {lower.option}')


def settle_inherited_memory(header: Header, findings: Findings) -> None:
    """Of the three memory options, --mem carries over into a job's later components."""
    for higher, lower in itertools.combinations(reversed(header.ranked(*table.MEMORY_OPTIONS)), 2):
        first, second = sorted((higher, lower), key=lambda option: option.component)
        if first.name != '--mem' or second.name == '--mem' or higher.dropped or lower.dropped:
            continue
        higher.override(lower)
        if lower.layer is not Layer.DEFAULTS:
            findings.add(
                'dropped-request',
                lower.name,
                f'{lower} is left out, because Slurm refuses it beside {higher} in another '
                f'component. Use {higher.name} in all components.',
                [lower, higher],
            )
