"""A test's job, while a run follows it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..history.what_if import WhatIf
from ..model.allocation import Granted
from ..model.findings import Finding
from ..monitor.run import FollowedJob

if TYPE_CHECKING:
    from ..quota.admission import Claim


@dataclass(eq=False, kw_only=True)
class TestJob(FollowedJob):
    """With ReFrame's own objects. Nothing is stored on those, as it would go into its report."""

    test: Any
    job: Any
    trials: 'WhatIf | None' = None
    claim: 'Claim | None' = None
    submit: Callable[[], object] | None = None  # ReFrame's own, kept while the job is held
    # What may explain a failure of its test, though it is no reason for one.
    mishap: Finding | None = None
    # Findings that would fail its test, and so wait until the test's hooks have run.
    postponed: list[Finding] = field(default_factory=list)
    is_aborted: bool = False
    has_told_lapse: bool = False
    may_be_submitted: bool = False
    charged_for: Granted | None = None
    # Of a flexible test under a quota: writes its script anew, and whether it found too few nodes.
    recount: Callable[[], object] | None = None
    is_short: bool = False
    # Of a held job.
    slot: str = ''  # where ReFrame counts it against max_jobs
    environment: Mapping[str, str] | None = None
    held_since: float = 0  # by the monotonic clock
    held_for: float = 0
    is_discounted: bool = False
