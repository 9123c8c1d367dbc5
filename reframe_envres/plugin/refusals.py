"""Let a finding fail or skip a test case."""

from collections.abc import Collection, Sequence

from reframe.core.exceptions import ReframeError, SkipTestError

from ..model.codes import Level
from ..model.findings import Finding

_FINDINGS = 'envres_findings'  # A skip has to be ReFrame's own class, so this is no field of ours.


# ReFrame fails a case with the name and message of its own kind of error, and no traceback.
class ResourceRequestError(ReframeError):  # type: ignore[misc]
    pass


def error_of(kind: type[Exception], findings: Sequence[Finding], label: str) -> Exception:
    error = kind('\n'.join(found.about(label) for found in findings))
    vars(error)[_FINDINGS] = findings
    return error


def findings_of(error: BaseException | None) -> Sequence[Finding]:
    return getattr(error, _FINDINGS, ())


def refusal(code: str, label: str, message: str) -> Exception:
    """Make an error that no policy can soften, because the job cannot go ahead anyway."""
    return error_of(ResourceRequestError, [Finding(code, '', message, Level.ERROR)], label)


def raise_if_refused(findings: Collection[Finding], label: str) -> None:
    for level, kind in ((Level.ERROR, ResourceRequestError), (Level.SKIP, SkipTestError)):
        if reasons := [found for found in findings if found.level is level]:
            raise error_of(kind, reasons, label)
