"""Add `access` to a header of Grid Engine, which ReFrame leaves out, and settle the collisions."""

import re
from collections.abc import Collection

from ...model.findings import Fault, Findings, joined
from ...model.job import Request
from ...model.layers import Layer, Line, Origin, Priority, Tier
from ...model.printing import brief
from ...model.secrets import masked
from ..collisions import changes_from_stock, highest_wins, repeated, report_changes, stock_options
from ..dialect import Effective
from ..header import Header, Option
from ..parsing import as_emitted
from ..warnings import report_long_option
from . import parsing, table, values

# Without us, a job gets the name, the folder and the time that ReFrame writes. It keeps them.
_ADDED_ACCESS = Priority(Layer.DERIVED, Tier.BELOW)
_CLEARED = Priority(Layer.DEFAULTS, Tier.BELOW)
_DIRECTIVE = re.compile(r'^#\$(.*)', re.MULTILINE)


def read(request: Request, findings: Findings) -> Header:
    missing = _missing_access(request, findings)
    header = parsing.read(_with_lines(request, missing), findings)
    added = [
        option
        for entry in header.entries
        for option in entry.options
        if option.layer is Layer.ACCESS and entry.lines[0] in missing
    ]
    for option in added:
        option.priority = _ADDED_ACCESS
    return header


def merge(header: Header, request: Request, findings: Findings) -> None:
    added = [option for option in header.all_options if option.priority is _ADDED_ACCESS]
    in_stock = as_read([option for option in stock_options(header) if option not in added])

    _check_options(header, added, findings)
    _report_split_lines(header, added, findings)
    _yield_to_commands(header, request, findings)
    _settle_repeats(header)
    if in_stock and header.touched:
        _compare_with_stock(header, in_stock, added, findings)
    _normalise(header, request, added, findings)


def _missing_access(request: Request, findings: Findings) -> list[str]:
    """Give the lines of `access` that are ours to write. A site's own backend may have done so."""
    access = [line for line in request.lines if line.origin.layer is Layer.ACCESS]
    missing = [x for x in access if as_emitted(x, table.PREFIX) not in request.preamble]
    if missing and request.job.keeps_access_private:
        findings.add(
            'dropped-request',
            'access',
            f"{joined(missing)} has no effect: ReFrame's SGE backend passes no access to qsub. "
            'Switch sched_access_in_submit off, to have it written into the script.',
            missing,
        )
        return []
    return [as_emitted(line, table.PREFIX) for line in missing]


def _with_lines(request: Request, access: list[str]) -> Request:
    """Put `access` before the other layers, and before ReFrame's own lines if it clears them."""
    preamble, given = request.preamble, {as_emitted(x, table.PREFIX) for x in request.lines}
    directives = sum(text.startswith('#') for text in preamble)
    start = next((index for index, text in enumerate(preamble) if text in given), directives)
    if any(table.CLEAR in text.split() for text in access):
        start = 0
    return request._replace(preamble=(*preamble[:start], *access, *preamble[start:]))


def _check_options(header: Header, added: Collection[Option], findings: Findings) -> None:
    for option in filter(parsing.is_malformed, header.options):
        subject = masked(option.line.text)[:100]
        if option in added:
            _leave_out(option, subject, 'qsub cannot read it. Correct it.', findings)
        elif option.line.origin.by_policy and option.name.startswith('--'):
            written = option.line._replace(text=as_emitted(option.line, table.PREFIX))
            report_long_option(written, findings)
    for option in added:
        if table.BREAKS_REFRAME.fullmatch(f'{option.name} {option.text}'):
            problem = "with it, ReFrame would not find the job's id or its files. Remove it."
            _leave_out(option, option.name, problem, findings)


def _leave_out(option: Option, subject: str, problem: str, findings: Findings) -> None:
    """A fault in `access` does no harm without us, so it must not fail the job."""
    option.remove('as it would fail the job')
    findings.add('dropped-request', subject, f'{option} is left out: {problem}', [option])


def _report_split_lines(header: Header, added: Collection[Option], findings: Findings) -> None:
    for entry in filter(parsing.swallows_options, header.entries):
        if (last := entry.options[-1]) not in added and not last.line.origin.by_policy:
            message = (
                f'{last} gets a line of its own; without the plugin, qsub takes it for a part of '
                'the quoted value before it.'
            )
            findings.add('changed-from-stock', last.name, message, [last])


def _yield_to_commands(header: Header, request: Request, findings: Findings) -> None:
    """qsub reads a directive anywhere in the script, so our lines must not collide with one."""
    for found in _DIRECTIVE.finditer('\n'.join(request.job.commands)):
        line = Line(found[1].strip(), Origin(Layer.JOB_OPTIONS))
        names = {option.name for option in parsing.parse(parsing.split(line.text), line)}
        for option in header.ranked(*names & (table.SINGLE_VALUED | table.QUEUE_LISTS)):
            if option.layer in (Layer.DEFAULTS, Layer.ACCESS):
                option.remove("as a directive among the job's commands replaces it")
        if names:
            findings.add(
                'stray-directive',
                masked(found[0])[:100],
                f'{brief(found[0])} is among the commands. Grid Engine reads it there, but no '
                'limit, quota or record sees it. Move it to job.options.',
            )


def _settle_repeats(header: Header) -> None:
    in_force = parsing.in_force(header)
    for option in (option for option in header.options if option not in in_force):
        option.priority = _CLEARED
        if option.layer in (Layer.DEFAULTS, Layer.ACCESS):
            in_force[0].override(option)
    for (_, name), group in repeated(header.options).items():
        if name in table.SINGLE_VALUED or parsing.is_resource(name):
            highest_wins(group)
        elif name in table.QUEUE_LISTS:  # Those of one layer add up.
            for option in (option for option in group if option.priority < group[-1].priority):
                group[-1].override(option)
        else:  # These add up, and the last value of a variable counts.
            written = [option for option in header.options if option in group]
            header.reorder(sorted(written, key=lambda option: option.layer is not Layer.DEFAULTS))
    queues = header.ranked(*table.NAME_THE_QUEUE)
    for option in (option for option in queues if option.layer in (Layer.DEFAULTS, Layer.ACCESS)):
        if option.priority < queues[-1].priority:
            queues[-1].override(option)


def _compare_with_stock(
    header: Header, in_stock: Effective, added: Collection[Option], findings: Findings
) -> None:
    """What `access` adds to a job is no news to the site that has written it."""
    own = [option for option in parsing.in_force(header) if option not in added]
    if now := as_read(own):
        changes = changes_from_stock(
            header, in_stock, lambda name, was, _: now.get((0, name)) == was
        )
        report_changes((change for change in changes if change[0] in own), findings)


def _normalise(
    header: Header, request: Request, added: Collection[Option], findings: Findings
) -> None:
    for option in (option for option in header.options if option.layer is not Layer.DERIVED):
        try:
            option.rewrite(values.normalised(option, request))
        except Fault as fault:
            if option in added:
                _leave_out(option, option.name, str(fault), findings)
            elif not findings.has('unknown-amount', option.line.origin.resource or ''):
                # Another Grid Engine may read what a site has written for it.
                tell = findings.add if option.line.origin.portable else findings.warn
                tell(fault.code, option.name, f'{option}: {fault}', [option])


def as_read(options: list[Option]) -> Effective | None:
    """Give what qsub makes of these options, or None if ReFrame then fails the job."""
    read: Effective = {}
    seen = set()
    for option in options:
        name, key = option.name, (0, option.name)
        if (name in table.NEVER_TWICE and name in seen) or parsing.is_malformed(option):
            return None
        seen.add(name)
        if name == table.CLEAR:
            read = {}
        is_single = name in table.SINGLE_VALUED or parsing.is_resource(name)
        joint = ',' if name in table.QUEUE_LISTS else '\n'
        read[key] = option.text if is_single or key not in read else read[key] + joint + option.text
    # Only the last value of a resource is read.
    return None if any(_is_refused(name, text) for (_, name), text in read.items()) else read


def _is_refused(name: str, text: str) -> bool:
    if name in table.DURATIONS:
        return values.seconds(text) is None
    return name in table.SIZES and values.number(text) is None
