"""A test's job, and how it is refused."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from reframe.core.exceptions import ReframeError, SkipTestError

from ..model.allocation import Granted
from ..model.diagnostics import Diagnostic, Severity
from ..record.job import FollowedJob

if TYPE_CHECKING:
    from ..quota.admission import Claim
    from ..resolve.trials import Trials


# ReFrame fails a case with the name and message of its own kind of error, and no traceback.
class ResourceRequestError(ReframeError):  # type: ignore[misc]
    pass


@dataclass(eq=False, kw_only=True)
class TestJob(FollowedJob):
    """With ReFrame's own objects. Nothing is stored on those, as it would go into its report."""

    test: Any
    job: Any
    trials: 'Trials | None' = None
    claim: 'Claim | None' = None
    submit: Callable[[], object] | None = None  # ReFrame's own, kept while the job is held
    doubts: list[Diagnostic] = field(default_factory=list)  # about its end, yet to be told
    has_told_lapse: bool = False
    may_be_submitted: bool = False
    charged_for: Granted | None = None
    # Of a flexible test under a quota: writes its script anew, and whether it found too few nodes.
    recount: Callable[[], object] | None = None
    is_short: bool = False
    # Of a held job.
    slot: str = ''  # where ReFrame counts it against max_jobs
    environment: Mapping[str, str] | None = None
    released_at: float = 0
    is_discounted: bool = False


def raise_if_refused(findings: Collection[Diagnostic], label: str) -> None:
    for severity, error in ((Severity.ERROR, ResourceRequestError), (Severity.SKIP, SkipTestError)):
        if reasons := [found.about(label) for found in findings if found.severity is severity]:
            raise error('\n'.join(reasons))
