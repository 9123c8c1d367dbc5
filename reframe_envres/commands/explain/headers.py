"""Give each case's header in a form that is the same on every machine, and for every user."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ...model import as_json
from ...model.printing import printable
from ...model.resolution import Enforcer, Resolution
from ...model.resources import MEMORY
from ...model.secrets import is_for_binding, masked, masked_command
from ...model.units import describe_duration
from ...plugin.offline.outcomes import Outcome
from .difference import beside_arguments
from .header_file import COMMAND, LAUNCHER, SUBMIT, VALUE_IN_VERSION_1, VARIABLE, VERSION, Header
from .neutral import Neutraliser

_BEFORE_AN_OPTION = re.compile(r' +(?=-)')
_COUNT = re.compile(r'(?<![\w.])\d+(?![\w.])')


def headers_of(
    outcomes: Iterable[Outcome], neutral: Neutraliser, version: int = VERSION
) -> dict[str, Header]:
    """Two tests may have one name. The second then gets a number."""
    named = sorted((_label(x, neutral), _header(x, neutral, version)) for x in outcomes)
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


def _header(outcome: Outcome, neutral: Neutraliser, version: int) -> Header:
    resolution = outcome.resolution
    if not resolution or resolution.refuses:
        codes = sorted({x.code for x in outcome.findings if x.refuses or not resolution})
        return Header(verdict=f'({outcome.verdict}) {", ".join(codes)}'.rstrip())
    lines = (*_directives(outcome, version), *_beside_the_header(resolution))
    time, nodes = resolution.allocation.time or 0, resolution.allocation.least.nodes
    seconds = math.ceil(time) if time < math.inf else 0
    return Header(
        tuple(map(neutral, lines)),
        tuple(_commands(outcome, resolution, neutral)) if version > 1 else (),
        nodes=max(1, int(nodes)),
        seconds=seconds,
        scheduler=outcome.job.scheduler,
    )


def _directives(outcome: Outcome, version: int) -> Iterator[str]:
    for directive in outcome.telling_directives:
        place = f'(component {directive.component + 1}) ' if directive.component else ''
        place = f'{SUBMIT} ' if directive.on_command_line else place
        line = as_json.directive(directive)['line']
        yield place + (masked(line) if version > 1 else masked(line, VALUE_IN_VERSION_1))


def _commands(outcome: Outcome, resolution: Resolution, neutral: Neutraliser) -> Iterator[str]:
    """A variable has the same line whether the test sets it or we do, so a conversion is quiet."""
    launch, own = resolution.launch, (x for x in outcome.variables if is_for_binding(x.name))
    variables = {x.name: masked_command(f'{x.name}={x.value}') for x in own}
    variables |= {line.text.partition('=')[0]: line.text for line in launch.variables}
    words = ' '.join(line.text for line in launch.words)
    words = beside_arguments(words, outcome.job, resolution.submit_arguments)
    launcher = masked_command(outcome.without_names(words))
    for line in resolution.prologue:
        yield f'{COMMAND} {neutral(masked_command(line.text))}'
    for mark, text in (*((VARIABLE, x) for x in sorted(variables.values())), (LAUNCHER, launcher)):
        steady = text if _is_steady(resolution) else _COUNT.sub('<count>', text)
        if steady:
            yield ' '.join((mark, *map(neutral, _BEFORE_AN_OPTION.split(steady))))


def _is_steady(resolution: Resolution) -> bool:
    """Otherwise the job's amounts are a part of this machine."""
    return not (resolution.job.is_local and resolution.calculations)


def _beside_the_header(resolution: Resolution) -> Iterator[str]:
    """A local job has no header, and the amounts that are a part of this machine are left out."""
    job, memory, time = resolution.job, resolution.memory, resolution.allocation.time
    is_steady = _is_steady(resolution)
    if job.fewest_tasks is not None:
        yield '(flexible) yes'
    if job.is_local and time:
        yield f'(time limit) {describe_duration(time)}'
    if job.is_local and is_steady and (job.num_tasks or 1) > 1:
        yield f'(tasks) {job.num_tasks}'
    if memory.enforced_by is Enforcer.WATCHDOG and memory.hard and is_steady:
        yield f'(watchdog) {MEMORY.describe(memory.hard)}'
