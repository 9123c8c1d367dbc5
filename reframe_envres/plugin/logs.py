"""Make ReFrame's performance log and its reports tell what a job has got.

They read the test's attributes. We change those only while ReFrame writes them, so the test's own
hooks, and the tests that depend on it, find what its author has set.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..history.evidence import Evidence
from ..model.advice import spell
from ..model.allocation import RequestedAmount
from ..model.findings import Fault
from ..model.job import MAX, PER_CPU, SIZE, TIME_LIMIT, Key
from ..model.layers import Layer, Line
from ..model.relative import is_relative
from ..model.resolution import Resolution
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.units import parse_size
from ..monitor.run import JobRun
from . import patches
from .jobs import TestJob
from .patches import Original
from .session import ADVICE_SWITCH

# Memory is in bytes for each node, and time is in seconds.
FIGURES = ('envres_memory', 'envres_time_limit', 'envres_peak', 'envres_elapsed', 'envres_wait')
_USUAL_KEYS = {MEMORY: (SIZE, PER_CPU), TIME: (TIME_LIMIT,)}


class Logs:
    def __init__(self) -> None:
        # The keys are identities. Each value begins with that object, which keeps its identity.
        self._submitted: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._failures: dict[int, tuple[BaseException, Sequence[TestJob]]] = {}

    def note_request(self, test: Any, jobs: Sequence[TestJob]) -> None:
        if values := {name: value for job in jobs for name, value in _submitted(job)}:
            self._submitted[id(test)] = test, values

    def note_failure(self, error: BaseException, jobs: Sequence[TestJob]) -> None:
        self._failures[id(error)] = error, jobs

    def log_result(self, original: Original, logger: Any, *arguments: Any, **keywords: Any) -> Any:
        with _showing(filter(None, [self._submitted.get(id(logger.check))])):
            return original(logger, *arguments, **keywords)

    def fill_report(self, original: Original, *arguments: Any, **keywords: Any) -> Any:
        with _showing(self._submitted.values()):
            return original(*arguments, **keywords)

    def print_failures(
        self, original: Original, printer: Any, report: Any, *arguments: Any, **keywords: Any
    ) -> Any:
        """Add a line to the printed reason. The files keep the reason that they have without us."""
        reasons = []
        for case in (case for run in report['runs'] for case in run['testcases']):
            found = self._failures.get(id(case.get('fail_info', {}).get('exc_value')))
            if found and (remark := _remark(*found)):
                reasons.append((case, case['fail_reason']))
                case['fail_reason'] += f'\n  * {remark}'
        try:
            return original(printer, report, *arguments, **keywords)
        finally:
            for case, reason in reasons:
                case['fail_reason'] = reason


def _remark(error: BaseException, jobs: Sequence[TestJob]) -> str:
    subjects = {job: f'Its {"build" if job.phase == "build" else "job"}' for job in jobs}
    advice = [f'{subjects[x]} had {x.resolution.advice}.' for x in jobs if x.resolution.advice]
    if advice:
        advice.append(f'To run it without advice, set {ADVICE_SWITCH}=off.')
    cuts = [
        f'{subjects[job]} {found}.'
        for job in jobs
        for found in (job.run.shortfalls if job.run else ())
        if str(found) not in str(error)
    ]
    return ' '.join(filter(None, (*cuts, *advice, *(job.remark for job in jobs))))


@contextmanager
def _showing(tests: Iterable[tuple[Any, dict[str, Any]]]) -> Iterator[None]:
    own = []
    try:
        for test, values in tests:
            for name, value in values.items():
                own.append((test, name, getattr(test, name)))
                setattr(test, name, value)
        yield
    finally:
        for test, name, value in own:
            setattr(test, name, value)


def make_loggable() -> None:
    names = patches.original(patches.LOGGABLE)
    names += [(name, None) for name in FIGURES if (name, None) not in names]


def add_figures(test: Any, run: JobRun) -> None:
    figures, asked = (
        Evidence(run, None).figures(),
        (run.memory.size, run.time_limit),
    )
    used = figures['peak'], figures['elapsed'], figures['queue']['seconds']
    requested = (int(amount) if amount and amount < math.inf else None for amount in asked)
    for name, amount in zip(FIGURES, (*requested, *used), strict=True):
        setattr(test, name, amount)


def _submitted(job: TestJob) -> Iterator[tuple[str, Any]]:
    """Give the attributes for memory and time anew, if the job was given other amounts."""
    test, resolution = job.test, job.resolution
    time, memory = (_changed(resolution, resource) for resource in (TIME, MEMORY))
    if time:
        name = 'build_time_limit' if job.phase == 'build' else 'time_limit'
        yield name, time.amount if time.amount < math.inf else None
    hard = resolution.memory.max_in_force
    # A test has one extra_resources, which stands for its run job.
    if job.phase == 'build' or not (time or memory or hard):
        return
    own = {
        (name, key): x for name, values in test.extra_resources.items() for key, x in values.items()
    }
    shown = dict(own)
    for asked in filter(None, (time, memory)):
        stale = {*_USUAL_KEYS[asked.resource], *_keys_behind(resolution, asked)}
        if asked is memory or stale & own.keys():
            shown = {key: value for key, value in shown.items() if key not in stale}
            shown.update([_as_submitted(resolution, asked)])
    if hard and MAX in own and not _is_size(own[MAX], hard):
        shown[MAX] = spell(HARD_MEMORY, hard)
    if shown != own:
        resources: dict[str, Any] = {name: {} for name, x in test.extra_resources.items() if not x}
        for (name, key), value in shown.items():
            resources.setdefault(name, {})[key] = value
        yield 'extra_resources', resources


def _changed(resolution: Resolution, resource: Resource) -> RequestedAmount | None:
    """Give what was submitted, if an override, -J, a limit or a retry has decided it."""
    asked = resolution.allocation.largest(resource)
    if not asked:
        return None
    sources = (source for source in asked.sources[:1] if not isinstance(source, str))
    changes = (
        ('clamped', resource.limit_key),
        ('grown-on-retry', resource),
        ('max-reserved', resource),
    )
    is_changed = (
        any(source.origin.layer >= Layer.OVERRIDES for source in sources)
        or any((found.code, found.subject) in changes for found in resolution.findings)
        # Where no directive holds the time, ReFrame has been given it.
        or (resource is TIME and resolution.time_by_policy)
        or any(
            binding.layer is Layer.COMMAND_LINE and binding.resource == resource
            for binding in resolution.job.bindings
        )
    )
    return asked if is_changed else None


def _keys_behind(resolution: Resolution, asked: RequestedAmount) -> Iterator[Key]:
    """Give the keys of the site's own templates that have had a say in an amount."""
    for directive in (d for d in resolution.directives if asked.sources[0] in d.sources):
        for line in (asked.sources[0], *directive.overridden):
            if isinstance(line, Line) and line.origin.resource:
                values = line.origin.values
                keys = (x.key for x in values if len(values) == 1 or _is_size(x.text))
                yield from ((line.origin.resource, key) for key in keys)


def _as_submitted(resolution: Resolution, asked: RequestedAmount) -> tuple[Key, object]:
    """Give the value that has filled the job's template, or else the amount under its usual key."""
    line = asked.sources[0]
    is_adjusted = any(d.adjustments for d in resolution.directives if line in d.sources)
    if isinstance(line, Line) and line.origin.resource and len(line.origin.values) == 1:
        (value,) = line.origin.values
        if value.layer >= Layer.OVERRIDES and not is_adjusted and not is_relative(value.text):
            return (line.origin.resource, value.key), value.text
    return _USUAL_KEYS[asked.resource][0], spell(asked.resource, asked.amount)


def _is_size(value: object, amount: float | None = None) -> bool:
    with suppress(Fault):
        size = parse_size(str(value))
        return amount in (None, size)
    return False
