"""The start and the end of a run that submits jobs."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from reframe.core.logging import getlogger

from . import seams, session


def run_all(original: Callable[..., Any], runner: Any, *arguments: Any, **keywords: Any) -> Any:
    if runner.policy.dry_run_mode:
        return original(runner, *arguments, **keywords)
    # A dry run needs none of these.
    from ..quota import summary
    from ..quota.admission import Admission
    from .recording import Recorder

    _follow_jobs()
    current, policy = session.current, session.current.policy
    current.retries = bool(runner.max_retries)
    current.admission = Admission(policy.quotas) if policy.quotas else None
    current.recorder = Recorder(policy.record, policy.quotas) if policy.record else None
    try:
        return original(runner, *arguments, **keywords)
    finally:
        if current.admission:
            lines = summary.table(current.admission.accounts.values(), current.waits)
            getlogger().info('\n'.join(['', 'Quotas of reframe-envres:', *lines, '']))
        if current.recorder:
            current.recorder.close(is_interrupted=sys.exc_info()[0] is not None)


@functools.cache
def _follow_jobs() -> None:
    from . import holding, lifecycle

    seams.wrap(seams.SUBMIT, lifecycle.submit)
    seams.wrap(seams.RUN_STAGE, lifecycle.run_stage)
    seams.wrap(seams.NOTIFY, lifecycle.notify)
    for seam in seams.ADVANCE_READY:
        seams.wrap(seam, holding.advance_ready)
    for seam in seams.ADVANCE_SUBMITTED:
        seams.wrap(seam, holding.advance_submitted)
