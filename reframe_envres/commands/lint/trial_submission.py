"""Show each distinct request to a live scheduler, which alone knows the site's filters."""

from ...model.findings import Finding
from ...plugin.offline.outcomes import Outcome
from ...policy.rules import Policy
from ...schedulers.commands import ClusterError, Commands


class TrialSubmission:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._commands = policy, Commands()
        self._complaints: dict[object, str] = {}
        self._has_failed = False

    def checked(self, outcome: Outcome) -> Outcome:
        """Add the scheduler's refusal to an outcome, if we have found nothing in the job's way."""
        job, resolution = outcome.job, outcome.resolution
        forecast = resolution.forecast if resolution else None
        if not resolution or forecast is None or forecast.violations or forecast.delay:
            return outcome
        is_known = not any(f.refuses or f.code == 'cluster-not-read' for f in outcome.findings)
        # The options of srun under the srunalloc launcher are not for sbatch to judge.
        if self._has_failed or not is_known or not outcome.scheduler.syntax.parses_header:
            return outcome
        reader, naming = outcome.scheduler.clusters, outcome.scheduler.syntax.naming_options
        assert reader
        request = (job.scheduler, *(d.text for d in resolution.directives if d.name not in naming))
        try:
            if request not in self._complaints:
                self._complaints[request] = reader.test_submit(self._commands, resolution)
        except ClusterError as error:
            self._has_failed = True
            message = f'the scheduler cannot try the requests: {error}'
            return _with(outcome, self._policy.finding('cluster-not-read', '--test-only', message))
        if not (complaint := self._complaints[request]):
            return outcome
        message = f'the scheduler has tried the request, and refuses it: {complaint}'
        return _with(outcome, self._policy.finding('cannot-run', '--test-only', message))


def _with(outcome: Outcome, found: Finding) -> Outcome:
    return outcome._replace(findings=(*outcome.findings, found))
