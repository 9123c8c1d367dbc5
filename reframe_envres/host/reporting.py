"""Tell the user, through ReFrame's logger and its failure report."""

from collections.abc import Iterable

from reframe.core.exceptions import ReframeError, SkipTestError
from reframe.core.logging import getlogger

from ..diagnostics import Diagnostic, Findings, Severity

# These report what happened to one request, so another request is news.
_PER_MESSAGE = ('clamped',)
_PER_CASE = ('grown-on-retry', 'out-of-memory', 'out-of-time')
_PER_RUN = ('unstated-memory',)

_warned: set[tuple[str, ...]] = set()


# ReFrame fails a case with the name and message of these, and prints no traceback for them.
class ResourceRequestError(ReframeError):  # type: ignore[misc]
    pass


class OutOfMemoryError(ReframeError):  # type: ignore[misc]
    pass


class OutOfTimeError(ReframeError):  # type: ignore[misc]
    pass


def _text(diagnostic: Diagnostic, who: str) -> str:
    return f'{diagnostic.code}: {who}: {diagnostic.message}'


def raise_if_refused(findings: Findings, who: str) -> None:
    for severity, error in ((Severity.ERROR, ResourceRequestError), (Severity.SKIP, SkipTestError)):
        if reasons := [_text(found, who) for found in findings if found.severity is severity]:
            raise error('\n'.join(reasons))


def death_error(death: Diagnostic, who: str) -> Exception:
    error = OutOfMemoryError if death.code == 'out-of-memory' else OutOfTimeError
    return error(_text(death, who).removesuffix('.'))  # ReFrame may add ': <the symptom>'


def warn(findings: Iterable[Diagnostic], who: str, partition: str) -> None:
    """Log each warning once per subject and partition."""
    for found in findings:
        place = '' if found.code in _PER_RUN else partition
        key = (found.code, found.subject, place, found.message * (found.code in _PER_MESSAGE))
        if found.severity is Severity.WARNING and (key not in _warned or found.code in _PER_CASE):
            # First, as under --warn-as-error it raises, and must then fail every such case.
            getlogger().warning(_text(found, who))
            _warned.add(key)
