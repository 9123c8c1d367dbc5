"""Find what a job names and the cluster lacks, whatever the partition."""

import re
from collections.abc import Iterable, Iterator

from ....model.forecast import Violation, none_such
from ... import hosts
from .. import features, gres
from .facts import Facts
from .fitting import Given
from .nodes import Nodes

_LICENCE = re.compile(r'([^:=|*]+)(?:[:=](\d{1,9}))?')


def licences(given: Given) -> dict[str, int]:
    """Give the licences that the job needs for certain."""
    items = map(_LICENCE.fullmatch, gres.split(given.get('--licenses', '')))
    return {item[1]: int(item[2] or 1) for item in items if item}


def unknown(facts: Facts, nodes: Nodes, given: Given) -> Iterator[Violation]:
    for what, known in (('partition', facts['partitions']), ('reservation', facts['reservations'])):
        for name in gres.split(given.get(f'--{what}', '')):
            if known is not None and name not in known:
                yield _unknown(what, name, f'--{what}', known)
    if nodes.kinds and not nodes.hiding:
        yield from _on_no_node(facts, nodes, given)
    if facts['licences'] is not None:
        for name, count in licences(given).items():
            servers = [own for own in facts['licences'] if name in (own, own.partition('@')[0])]
            if not servers:
                yield _unknown('licence', name, '--licenses', facts['licences'])
            elif count > (total := sum(facts['licences'][server] for server in servers)):
                asked, limit = f'{count} licence(s) of {name}', f'Slurm has {total}'
                yield Violation('licence', asked, ('--licenses',), limit)
    indices = given.get('--array', '').partition('%')[0]
    last = max(map(int, re.findall(r'\d{1,9}', indices)), default=0)
    # With a step, an array may stop short of its last index.
    if 0 < facts['max_array_size'] <= last and ':' not in indices:
        limit = f"Slurm's last is {facts['max_array_size'] - 1} (MaxArraySize)"
        yield Violation('array', f'the array index {last}', ('--array',), limit)


def _on_no_node(facts: Facts, nodes: Nodes, given: Given) -> Iterator[Violation]:
    for name in features.names(given.get('--constraint', '')):
        if name not in nodes.features:
            yield _unknown('feature', name, '--constraint', nodes.features)
    for option in ('--nodelist', '--exclude'):
        for name in hosts.expand(given.get(option, '')):
            # A name with no number may be a set of nodes.
            if name[-1].isdigit() and not facts['has_aliases'] and name not in nodes.names:
                yield _unknown('node', name, option, ())
                break


def _unknown(what: str, name: str, option: str, known: Iterable[str]) -> Violation:
    return Violation(what, f'the {what} {name!r}', (option,), none_such('Slurm', name, known))
