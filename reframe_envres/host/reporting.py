"""Tell the user, through ReFrame's logger and its failure report."""

from reframe.core.exceptions import ReframeError, SkipTestError
from reframe.core.logging import getlogger

from ..diagnostics import Findings, Severity

_warned: set[tuple[str, str, str]] = set()


class ResourceRequestError(ReframeError):  # type: ignore[misc]
    """ReFrame fails the case with this message, and prints no traceback for its own errors."""


def raise_if_refused(findings: Findings, who: str) -> None:
    for severity, error in ((Severity.ERROR, ResourceRequestError), (Severity.SKIP, SkipTestError)):
        if reasons := [f'{d.code}: {who}: {d.message}' for d in findings if d.severity is severity]:
            raise error('\n'.join(reasons))


def warn(findings: Findings, who: str, partition: str) -> None:
    """Log each warning once per subject and partition."""
    for diagnostic in findings:
        key = (diagnostic.code, diagnostic.subject, partition)
        if diagnostic.severity is Severity.WARNING and key not in _warned:
            # First, as under --warn-as-error it raises, and must then fail every such case.
            getlogger().warning(f'{diagnostic.code}: {who}: {diagnostic.message}')
            _warned.add(key)
