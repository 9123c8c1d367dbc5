"""Let what became of a job count in its test's result, after the test has had its say."""

from reframe.core import exceptions
from reframe.core.exceptions import ReframeError, SkipTestError

from ..model.codes import Level
from ..model.findings import Finding
from .jobs import TestJob
from .refusals import ResourceRequestError, error_of
from .session import Session


def _if_defined(*names: str) -> tuple[type[Exception], ...]:
    """ReFrame has expected failures from 4.9 on."""
    return tuple(getattr(exceptions, name) for name in names if hasattr(exceptions, name))


_EXPECTED_FAILURE = _if_defined('ExpectedFailureError')
_UNEXPECTED_SUCCESS = _if_defined('UnexpectedSuccessError')
ENDS_THE_RUN = _if_defined('FailureLimitError', 'ForceExitError', 'RunSessionTimeout')
# The others are the test's own word on its result.
_LEFT_ALONE = (*ENDS_THE_RUN, AssertionError, SkipTestError, *_EXPECTED_FAILURE)
FAILURES = ('fail', 'xpass')


class OutOfMemoryError(ReframeError):  # type: ignore[misc]
    pass


class OutOfTimeError(ReframeError):  # type: ignore[misc]
    pass


_ERRORS: dict[str, type[Exception]] = {
    'out-of-memory': OutOfMemoryError,
    'out-of-time': OutOfTimeError,
}


def _as_error(found: Finding, label: str) -> Exception:
    kind = _ERRORS.get(found.code, ResourceRequestError)
    if found.level is Level.SKIP:
        kind = SkipTestError
    shortened = found._replace(message=found.message.removesuffix('.'))  # ReFrame may add more.
    return error_of(kind, [shortened], label)


def result_of(error: BaseException | None) -> str:
    """Give the result of a test that ends so. ReFrame's task has a method for each but 'pass'."""
    kinds = ((SkipTestError, 'skip'), (_EXPECTED_FAILURE, 'xfail'), (_UNEXPECTED_SUCCESS, 'xpass'))
    return next((x for kind, x in kinds if isinstance(error, kind)), 'fail' if error else 'pass')


def kill_as_error(job: TestJob) -> Exception:
    """A job that we have got killed has no result, whatever its test makes of its output."""
    code, found = f'out-of-{job.lacked_through_us}', job.explanation
    told = found.kill or found.doubt or found.mishap
    why = told.message if told else 'Slurm refused one of its steps, for lack of memory in the job'
    return _as_error(Finding(code, '', why, Level.ERROR), job.label)


def explained(job: TestJob, error: Exception) -> Exception:
    """Give the error that names the cause of this one, or else this one itself."""
    cause = job.verdict or job.explanation.kill or job.explanation.mishap
    if not cause or isinstance(error, _LEFT_ALONE):
        return error
    if isinstance(error, _UNEXPECTED_SUCCESS):
        # Its sanity check has passed, but we would fail it, and a failure is what it expects.
        is_failed = cause.level is Level.ERROR
        return _EXPECTED_FAILURE[0](cause.about(job.label)) if is_failed else error
    return _as_error(cause, job.label)


def tell(session: Session, job: TestJob, found: Finding) -> None:
    """Warn at once, but let nothing fail a test before its job has ended and its hooks have run."""
    if found.refuses or session.strict_logger:
        job.postponed.append(found)
    else:
        session.report([found], job.label, job.resolution.job.scope.partition)


def skip_if_given_up(job: TestJob) -> None:
    if job.verdict and job.verdict.level is Level.SKIP:
        raise _as_error(job.verdict, job.label)


def conclude(session: Session, job: TestJob) -> None:
    """The test has found nothing wrong. Fail it where the policy says so, or else warn."""
    cause = job.verdict or job.explanation.kill
    if cause and cause.refuses:
        raise _as_error(cause, job.label)
    findings = [*job.postponed, *([cause] if cause else [])]
    session.report(findings, job.label, job.resolution.job.scope.partition)
