"""How a finding fails or skips a test case."""

from collections.abc import Collection

from reframe.core.exceptions import ReframeError, SkipTestError

from ..model.diagnostics import Diagnostic, Severity


# ReFrame fails a case with the name and message of its own kind of error, and no traceback.
class ResourceRequestError(ReframeError):  # type: ignore[misc]
    pass


def raise_if_refused(findings: Collection[Diagnostic], label: str) -> None:
    for severity, error in ((Severity.ERROR, ResourceRequestError), (Severity.SKIP, SkipTestError)):
        if reasons := [found.about(label) for found in findings if found.severity is severity]:
            raise error('\n'.join(reasons))
