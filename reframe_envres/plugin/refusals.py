"""Let a finding fail or skip a test case."""

from collections.abc import Collection

from reframe.core.exceptions import ReframeError, SkipTestError

from ..model.codes import Level
from ..model.findings import Finding


# ReFrame fails a case with the name and message of its own kind of error, and no traceback.
class ResourceRequestError(ReframeError):  # type: ignore[misc]
    pass


def raise_if_refused(findings: Collection[Finding], label: str) -> None:
    for level, error in ((Level.ERROR, ResourceRequestError), (Level.SKIP, SkipTestError)):
        if reasons := [found.about(label) for found in findings if found.level is level]:
            raise error('\n'.join(reasons))
