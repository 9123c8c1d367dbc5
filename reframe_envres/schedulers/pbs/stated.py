"""Read a job's shape from its merged statement, for a layout."""

import re

from ...model.findings import Findings
from ...model.layout import Count, Stated
from ...model.relative import PROPORTIONAL
from ..header import Header
from . import table
from .chunks import Statement

# These are the keys of a chunk for each field of `Stated`. The second ones are Torque's.
_KEYS = {
    'tasks_per_node': ('mpiprocs',),
    'cpus_per_node': ('ncpus', 'ppn'),
    'gpus_per_node': ('ngpus', 'gpus'),
}
_HAS_A_COUNT = re.compile(r'(?:select|nodes)=["\']?\d|^\d')


def shape_of(header: Header) -> Stated:
    statement, found = Statement.of(header), {}
    if not statement.chunks:  # The job-wide amounts make one chunk.
        for option in header.ranked('-l ncpus'):
            if option.text.isdecimal():
                found['cpus_per_node'] = Count(int(option.text), option.line)
        return Stated(**found)
    chunk = statement.chunks[0]
    if counting := [line for line in statement.sources if _HAS_A_COUNT.search(line.text)]:
        found['nodes'] = Count(chunk.copies, counting[-1])
    for field, keys in _KEYS.items():
        for key in keys:
            if (text := chunk.keys.get(key) or '').isdecimal():
                line = statement.owner(key)
                found[field] = Count(int(text), line, f'{key}={PROPORTIONAL}' in line.text.lower())
    return Stated(**found)


def check_chunks(header: Header, findings: Findings) -> None:
    """A layout asks for equal chunks on a host each, but a higher layer may have replaced that."""
    statement = Statement.of(header)
    if len(statement.chunks) > 1:
        line = next(
            (x for x in reversed(statement.sources) if '+' in x.text), statement.sources[-1]
        )
        message = (
            f'{line} has several kinds of chunk, but its layout describes only the first. '
            "Keep one kind, or cancel the layout with extra_resources = {'layout': {}}."
        )
        findings.add('contradictory-shape', table.SELECT, message, [line])
    nodes = statement.nodes
    for option in header.ranked(table.PLACE)[-1:] if nodes > 1 else ():
        for word in {'pack', 'free'}.intersection(option.text.lower().split(':')):
            line = next(
                (x for x in reversed(option.sources) if word in x.text.lower()), option.line
            )
            findings.add(
                'contradictory-shape',
                table.PLACE,
                f'its layout has {nodes} nodes, but with {line} PBS '
                f'{"puts" if word == "pack" else "may put"} all of its tasks on one. Remove that '
                'option, or give the layout one node.',
                [line],
            )
