"""Add the commands with which a job reads its own memory, where we cannot do that from outside."""

from ..model.allocation import Allocation
from ..model.resolution import Enforcer, MemoryLimits
from ..policy.rules import Policy
from ..schedulers.header import Header
from .context import Context


def add(
    context: Context, header: Header, limits: MemoryLimits, allocation: Allocation, policy: Policy
) -> None:
    syntax, job = context.syntax, context.job
    trusts_scheduler = policy.watchdog and policy.watchdog.trusts_scheduler
    if syntax.watchdog_helper and limits.enforced_by is Enforcer.WATCHDOG and not trusts_scheduler:
        header.prologue.append(syntax.watchdog_helper.format(phase=job.scope.phase))
    if not syntax.peak_helper or not policy.record:
        return
    # A scheduler stops at the first command, so ours would hide a directive among the test's.
    has_directive = any(text.startswith('#') and syntax.prefix in text for text in job.commands)
    if allocation.can_query and not allocation.has_parts and not has_directive:
        header.prologue.append(syntax.peak_helper.format(phase=job.scope.phase))
