"""ReFrame's Slurm backend needs this from us, beyond a header. plugin/slurm.py applies it."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ...model.findings import Fault
from ...model.layers import Line
from ...model.resolution import Directive
from . import features, table

_CONSTRAINT = re.compile(r'\s*(?:-C|--cons)')


class NodeChoice(NamedTuple):
    """This is what a merged request says about the nodes on which its job may run."""

    options: tuple[str, ...]  # These are all of its options, as ReFrame's node filter reads them.
    selecting: tuple[str, ...]  # These rule nodes out. The job's own list of nodes is not here.
    sources: tuple[Line, ...]  # These lines select nodes.
    # Each of these tests a node's features. All of the job's nodes must pass the same one.
    groups: tuple[Callable[[Collection[str]], bool], ...]


def escape_for_reframe(text: str) -> str:
    """The backend drops and rewrites constraints, but not in a line that has its prefix."""
    return f'{table.PREFIX} {text}' if _CONSTRAINT.match(text) else text


def submit_variables(
    variables: Mapping[str, str], passed: Collection[str] | None
) -> tuple[tuple[str, str], ...]:
    """Pick the environment variables that reach sbatch and steer it.

    ReFrame 4.10 passes only those SBATCH_* variables that are in `passed`. Earlier releases have
    no such list, and pass them all.
    """
    return tuple(
        (name, variables[name])
        for name in sorted({*table.VARIABLES, *table.MEMORY_VARIABLES}.intersection(variables))
        if passed is None or name in passed or not name.startswith('SBATCH_')
    )


def node_choice(directives: Sequence[Directive]) -> NodeChoice:
    def word(directive: Directive) -> str:
        name, value = directive.name, directive.value
        return shlex.quote(name if value is None else f'{name}={value}')

    first = [directive for directive in directives if not directive.component]
    selecting = [directive for directive in first if directive.name in table.SELECTING]
    constraint = next((d.value for d in first if d.name == '--constraint'), None)
    choices = features.alternatives(features.parse(constraint)) if constraint else []
    return NodeChoice(
        tuple(map(word, first)),
        tuple(word(directive) for directive in selecting if directive.name != '--nodelist'),
        tuple(line for directive in selecting for line in directive.sources),
        tuple(partial(features.allows, choice) for choice in choices),
    )


def node_satisfies(constraint: str, has: Collection[str]) -> bool:
    """Tell whether a node that has these features can be one of the job's."""
    try:
        return features.allows(features.parse(constraint), has)
    except Fault:
        return False
