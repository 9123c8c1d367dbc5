"""Work out what we change among a script's commands: our own lines, and the launcher's."""

import re
from collections.abc import Sequence

from ..model.allocation import Allocation
from ..model.job import Job
from ..model.layers import DERIVED, Layer, Line, Origin
from ..model.resolution import Enforcer, Launch, MemoryLimits
from ..policy.rules import Policy
from ..schedulers.header import Header
from .context import Context

_BY_THE_TEST = Origin(Layer.JOB_OPTIONS, place='job.launcher.options')


def add_helpers(
    context: Context, header: Header, limits: MemoryLimits, allocation: Allocation, policy: Policy
) -> None:
    """With these, a job reads its own memory, where we cannot do that from outside."""
    syntax, job, helpers = context.syntax, context.job, {}
    trusts_scheduler = policy.watchdog and policy.watchdog.trusts_scheduler
    if syntax.watchdog_helper and limits.enforced_by is Enforcer.WATCHDOG and not trusts_scheduler:
        helpers['memory_oversubscription'] = syntax.watchdog_helper
    if syntax.peak_helper and policy.record and allocation.can_query and not allocation.has_parts:
        # A scheduler stops at the first command, so ours would hide a directive among the test's.
        has_directive = any(text.startswith('#') and syntax.prefix in text for text in job.commands)
        helpers |= {} if has_directive else {'record': syntax.peak_helper}
    for key, command in helpers.items():
        origin = Origin(Layer.DEFAULTS, by_policy=True, place=f'policy {key}')
        header.prologue.append(Line(command.format(phase=job.scope.phase), origin))


def launch(job: Job, header: Header, submit_arguments: Sequence[str]) -> Launch:
    """Give the launcher's words, so that they agree with the merged header."""
    command, options = job.launcher.command, job.launcher.options
    left_out = []
    if job.launcher_options:  # It allocates the nodes itself, so its options are the header.
        before, after = ' '.join(job.launcher_options), ' '.join(submit_arguments)
        command, options = _replaced(str(job.launcher), re.escape(before), f' {after}'), ''
    for option in () if job.launcher_options else header.dropped_attributes:
        spellings = rf'{re.escape(option.name)}[= ]{re.escape(option.text)}'
        if (shorter := _replaced(command, spellings, '')) != command:
            command = shorter
            left_out.append(f'{option}, which the header has replaced')
    words = (Line(command, DERIVED), Line(options, _BY_THE_TEST))
    return Launch(words=tuple(line for line in words if line.text), left_out=tuple(left_out))


def _replaced(command: str, words: str, others: str) -> str:
    """Replace whole words, with the space before them."""
    return re.sub(rf' {words}(?!\S)', lambda _: others, command, count=1)
