"""Give each case's header in a form that is the same on every machine, and for every user."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from ...model import as_json
from ...model.printing import printable
from ...model.resolution import Enforcer, Resolution
from ...model.resources import MEMORY
from ...model.secrets import masked
from ...model.units import describe_duration
from ...plugin.offline.outcomes import Outcome
from .header_file import Header
from .neutral import Neutraliser


def headers_of(outcomes: Iterable[Outcome], neutral: Neutraliser) -> dict[str, Header]:
    """Two tests may have one name. The second then gets a number."""
    named = sorted((_label(x, neutral), _header(x, neutral)) for x in outcomes)
    seen, cases = Counter[str](), {}
    for label, header in named:
        seen[label] += 1
        cases[f'{label} ({seen[label]})' if seen[label] > 1 else label] = header
    return cases


def _label(outcome: Outcome, neutral: Neutraliser) -> str:
    test, scope = outcome.test, outcome.job.scope
    if test and not scope.partition:  # The name of a file that fails is its path from here.
        return printable(test.class_name or os.path.basename(test.file))
    return printable(scope.label(neutral(test.name) if test else '') or outcome.findings[0].subject)


def _header(outcome: Outcome, neutral: Neutraliser) -> Header:
    resolution = outcome.resolution
    if not resolution or resolution.refuses:
        codes = sorted({x.code for x in outcome.findings if x.refuses or not resolution})
        return Header((f'({outcome.verdict}) {", ".join(codes)}',))
    lines = (*_directives(outcome), *_beside_the_header(resolution))
    time, nodes = resolution.allocation.time or 0, resolution.allocation.least.nodes
    seconds = math.ceil(time) if time < math.inf else 0
    return Header(tuple(map(neutral, lines)), max(1, int(nodes)), seconds)


def _directives(outcome: Outcome) -> Iterator[str]:
    for directive in outcome.telling_directives:
        place = f'(component {directive.component + 1}) ' if directive.component else ''
        place = '(submit) ' if directive.on_command_line else place
        yield place + masked(as_json.directive(directive)['line'])


def _beside_the_header(resolution: Resolution) -> Iterator[str]:
    """A local job has no header, and the amounts that are a part of this machine are left out."""
    job, memory, time = resolution.job, resolution.memory, resolution.allocation.time
    is_steady = not (job.is_local and resolution.calculations)
    if job.fewest_tasks is not None:
        yield '(flexible) yes'
    if job.is_local and time:
        yield f'(time limit) {describe_duration(time)}'
    if job.is_local and is_steady and (job.num_tasks or 1) > 1:
        yield f'(tasks) {job.num_tasks}'
    if memory.enforced_by is Enforcer.WATCHDOG and memory.hard and is_steady:
        yield f'(watchdog) {MEMORY.describe(memory.hard)}'
