"""Make flexible allocation and --distribute count the nodes that the merged request allows."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..diagnostics import Fault, Findings
from ..dialects import Dialect
from ..dialects.attribution import as_emitted
from ..dialects.slurm import Slurm, features
from ..layers import Layer, Line
from ..request import Request
from ..resolution import Directive, Resolution
from . import backends, reporting, seams, session
from .cases import Case

_SELECTING = ('--constraint', '--exclude', '--nodelist', '--partition', '--reservation')

_counting: list[Case] = []
_allowed: dict[tuple[Any, tuple[str, ...]], set[str]] = {}


@contextmanager
def counting_for(case: Case) -> Iterator[None]:
    _counting.append(case)
    try:
        yield
    finally:
        _counting.pop()


def satisfies(original: Callable[..., Any], node: Any, constraint: str) -> bool:
    try:
        return features.allows(features.parse(constraint), node.active_features)
    except Fault:
        return False


def filter_nodes(original: Callable[..., Any], scheduler: Any, job: Any, nodes: Any) -> Any:
    dialect = backends.dialect_of(scheduler)
    if not isinstance(dialect, Slurm):
        return original(scheduler, job, nodes)
    case = next((case for case in _counting if case.job is job), None)
    # --distribute asks with a job of no test.
    lines = case.lines if case else backends.option_lines(job, [])
    findings = Findings(session.current.policy.levels)
    directives = _merge(lines, scheduler, dialect, findings)
    reporting.raise_if_refused(findings, case.who if case else '--distribute')

    options = [_spell(directive) for directive in directives]
    allowed = original(scheduler, backends.with_options(job, options), nodes)
    constraint = next((d.value for d in directives if d.name == '--constraint'), None)
    choices = features.alternatives(features.parse(constraint)) if case and constraint else []
    # All of a job's nodes must share one choice of a bracket, so take the largest group.
    groups = ({n for n in allowed if features.allows(c, n.active_features)} for c in choices)
    return max(groups, key=len, default=allowed)


def _merge(
    lines: tuple[Line, ...], scheduler: Any, dialect: Dialect, findings: Findings
) -> list[Directive]:
    """The first component's directives, before the backend can add its own."""
    request = Request(lines, (), bool(seams.read(scheduler, seams.ACCESS_IN_SUBMIT)))
    preamble = tuple(as_emitted(line, dialect.prefix) for line in request.script_lines)
    merged = dialect.merge(request._replace(preamble=preamble), findings)
    return [
        directive
        for directive in merged.directives(dialect.prefix, dialect.spell)
        if directive.component == 0
    ]


def _spell(directive: Directive) -> str:
    """As a word of a shell, which is how ReFrame's filter reads options."""
    name, value = directive.name, directive.value
    return shlex.quote(name if value is None else f'{name}={value}')


def check_pinned(case: Case, resolution: Resolution) -> None:
    """--distribute picks nodes per partition, before a test's own request is known."""
    job = case.job
    pinned_by_reframe = job.pin_nodes and hasattr(case.test, seams.DISTRIBUTED_NODE)
    if not pinned_by_reframe or not isinstance(case.dialect, Slurm):
        return
    selecting = [d for d in resolution.directives if d.name in _SELECTING and d.component == 0]
    own = [
        source
        for directive in selecting
        for source in directive.sources
        if Layer.ACCESS < source.origin.layer < Layer.COMMAND_LINE
    ]
    options = tuple(_spell(directive) for directive in selecting if directive.name != '--nodelist')
    if own and not _allowed_names(job, options).issuperset(job.pin_nodes):
        case.findings.add(
            'pinned-node-excluded',
            '--distribute',
            f'{", ".join(job.pin_nodes)} is ruled out by {" and ".join(map(str, own))}.',
        )


def _allowed_names(job: Any, options: tuple[str, ...]) -> set[str]:
    """One query serves all the nodes that a test is distributed over."""
    scheduler = job.scheduler
    if (scheduler, options) not in _allowed:
        found = scheduler.filternodes(backends.with_options(job, [*options]), scheduler.allnodes())
        _allowed[scheduler, options] = {node.name for node in found}
    return _allowed[scheduler, options]
