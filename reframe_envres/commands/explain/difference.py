"""Say how a job differs from the one that ReFrame would submit without the plugin, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...model.as_json import Json
from ...model.codes import Level
from ...model.findings import joined
from ...model.job import Job, Request
from ...model.layers import DERIVED, Layer, Line
from ...model.resolution import Directive, Enforcer
from ...model.secrets import masked_command
from ...plugin.offline.outcomes import Outcome
from ...schedulers.base import Scheduler
from ...schedulers.dialect import Effective
from .header_file import COMMAND, LAUNCHER, SUBMIT

# A case is of one of these kinds.
DIFFERENT, SAME_MEANING, SAME = 'different', 'same_meaning', 'same'
SKIPPED, FAILS_ANYWAY = 'skipped', 'fails_in_stock_too'
KINDS = (DIFFERENT, SAME_MEANING, SAME, SKIPPED, FAILS_ANYWAY)


def effective_of(
    scheduler: Scheduler, header: Sequence[str], arguments: Sequence[str]
) -> Effective | None:
    job = Job(access=tuple(arguments), access_in_submit=True)
    lines = tuple(Line(text, DERIVED) for text in arguments)
    return scheduler.dialect.effective(Request(job, lines, tuple(header)))


def agree(scheduler: Scheduler, before: Effective | None, after: Effective | None) -> bool:
    if before is None or after is None or before.keys() != after.keys():
        return False
    return all(
        text == after[key] or scheduler.dialect.means_the_same(key[1], text, after[key])
        for key, text in before.items()
    )


def _written(header: Sequence[str], arguments: Sequence[str]) -> list[str]:
    return [*header, *(f'{SUBMIT} {word}' for word in arguments)]


def beside_arguments(launcher: str, job: Job, arguments: Sequence[str]) -> str:
    """The options of a launcher that allocates the nodes itself are compared as the header."""
    return launcher.replace(f' {" ".join(arguments)}', '', 1) if job.launcher_options else launcher


class _Commands(NamedTuple):
    """How the script's commands differ."""

    removed: list[str]
    added: list[str]
    why: list[str]
    have_effect: bool


def _commands(outcome: Outcome) -> _Commands:
    resolution, stock = outcome.resolution, outcome.stock
    assert resolution and stock
    job, launch, prologue = outcome.job, resolution.launch, resolution.prologue
    # The helper of the record only reads what the job has used.
    measuring = (outcome.scheduler.syntax.peak_helper or '').format(phase=job.scope.phase)
    added = [f'{COMMAND} {masked_command(line.text)}' for line in prologue]
    why = [f'the added command is from {line.origin}' for line in prologue]
    before = outcome.without_names(beside_arguments(stock.launcher, job, stock.submit_arguments))
    words = ' '.join(line.text for line in launch.words)
    after = outcome.without_names(beside_arguments(words, job, resolution.submit_arguments))
    if stock.error or (before == after and not launch.variables):
        return _Commands([], added, why, any(line.text != measuring for line in prologue))
    now = ' '.join((*(line.text for line in launch.variables), masked_command(after)))
    added.append(f'{LAUNCHER} {now}'.rstrip())
    ours = [
        *((line.text, line.origin) for line in launch.variables),
        *(
            (masked_command(line.text), line.origin)
            for line in launch.words
            if line.origin.layer is not Layer.DERIVED and f' {line.text} ' not in f' {before} '
        ),
    ]
    why += (f'the launcher gets {text!r} from {origin}' for text, origin in ours)
    why += (f'the launcher goes without {what}' for what in launch.left_out)
    if stock.launcher != str(job.launcher):
        why.append('the launcher has the tasks and CPUs of the layout')
    return _Commands([f'{LAUNCHER} {masked_command(before)}'] if before else [], added, why, True)


def compare(outcome: Outcome) -> tuple[str, Json]:
    """Give the kind of a case and, if it differs, the differences."""
    resolution, stock = outcome.resolution, outcome.stock
    codes = {found.code for found in outcome.findings}
    if 'test-skipped' in codes:
        return SKIPPED, {}
    if not resolution or not stock:
        return FAILS_ANYWAY if 'test-failed' in codes else SAME, {}
    scheduler = outcome.scheduler
    refusals = [found for found in resolution.findings if found.refuses]
    before = _written(stock.header, stock.submit_arguments)
    after = _written(resolution.header, resolution.submit_arguments)
    is_watched = not refusals and resolution.memory.enforced_by is Enforcer.WATCHDOG
    commands = _commands(outcome)
    if before == after and not (
        refusals or is_watched or resolution.calculations or commands.added
    ):
        return SAME, {}

    theirs = None if stock.error else effective_of(scheduler, stock.header, stock.submit_arguments)
    ours = effective_of(scheduler, resolution.header, resolution.submit_arguments)
    is_alike = before == after or agree(scheduler, theirs, ours)
    never_runs = is_alike and {found.code for found in refusals} == {'cannot-run'}
    if (theirs is None or never_runs) and any(f.level is Level.ERROR for f in refusals):
        return FAILS_ANYWAY, {}
    is_compared = not refusals and not stock.error
    removed = list((Counter(before) - Counter(after)).elements()) if is_compared else []
    added = list((Counter(after) - Counter(before)).elements()) if is_compared else []
    why = [f'{found.code}: {found.message}' for found in refusals]
    if not refusals:
        why += _reasons(outcome, theirs, added, removed) if before != after else ()
        why += (*commands.why, *resolution.calculations)
        why += (
            ['the watchdog enforces its memory, which ReFrame alone does not'] if is_watched else ()
        )
    if is_compared:
        removed, added = removed + commands.removed, added + commands.added
    does_more = is_watched or resolution.calculations or commands.have_effect
    has_effect = refusals or does_more or not is_alike
    return DIFFERENT if has_effect else SAME_MEANING, {
        'removed': removed,
        'added': added,
        'stock_error': stock.error or None,
        'held_back': bool(refusals),
        'watched': is_watched,
        'same_meaning': not has_effect,
        'why': why,
    }


def _reasons(
    outcome: Outcome, stock: Effective | None, added: list[str], removed: list[str]
) -> list[str]:
    assert outcome.resolution and outcome.stock
    if outcome.stock.error:
        return ['ReFrame cannot write this header without the plugin']
    reasons = []
    for directive in outcome.directives:
        is_new = any(f' {line}'.endswith(f' {directive.text}') for line in added)
        had = (stock or {}).get((directive.component, directive.name))
        if is_new or directive.overridden or len(directive.sources) > 1:
            told = '; '.join(_history(directive))
            is_read = stock is not None and outcome.scheduler.syntax.parses_header
            if is_read and not _is_kept(had, directive, outcome):
                told += (
                    f'; without the plugin the job {f"gets {had!r}" if had else "goes without it"}'
                )
            reasons.append(f'{directive.name} {told}')
    reasons += (f'left out: {what}' for what in outcome.resolution.left_out if removed)
    if stock is None:
        reasons.append('the scheduler refuses or misreads the header that ReFrame writes alone')
    return reasons or ['the same lines are in the order of their layers, or stand only once']


def _is_kept(had: str | None, directive: Directive, outcome: Outcome) -> bool:
    value, same = directive.value or '', outcome.scheduler.dialect.means_the_same
    return had is not None and (value in had.split('\n') or same(directive.name, had, value))


def _history(directive: Directive) -> Iterator[str]:
    (first, *others), losers = directive.sources, directive.overridden
    if others:
        yield f'joins {joined(directive.sources)}'
    else:
        is_converted = first.text != directive.text and not directive.adjustments
        is_own = first.origin.layer is Layer.DERIVED
        yield f'is {"rewritten " if is_converted and not is_own else ""}from {first}'
    if losers:
        yield f'it replaces {joined(losers)}'
    yield from directive.adjustments
