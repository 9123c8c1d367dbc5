"""Follow one job's memory, and stop the job once there is proof that it is above its limit."""

import math
from typing import NamedTuple

from ..clock import Clock
from ..model.units import describe_size
from ..schedulers.commands import ClusterError, NoAnswer
from ..schedulers.status import AccountingMethod, Coverage, Ending, JobRef, Usage
from .pacing import Pace
from .sparing import Sparing
from .usage import UsageLog

STUCK_AFTER = 3  # A sample that takes more seconds than this is probably stuck.
# An exact reading costs the job a little, and on Slurm a step, so they get rarer as the job ages.
AGE_PER_PAUSE, LONGEST_PAUSE = 5, 300
_NO_FIGURE = Usage(0, 0)


class Trouble(NamedTuple):
    """Why a job is not measured, or why its limit is not enforced."""

    code: str
    message: str


class MemoryMonitor:
    """This knows one job's memory, and decides whether the job is stopped.

    A scheduler's figure may count pages twice, so a sample above the limit only makes the job a
    suspect. An exact reading then clears it, or has it stopped. A job that was cleared is read
    again once it has grown enough to be over, and otherwise ever more rarely. With no `limit`,
    it only keeps the job's samples for the record.

    It asks the scheduler nothing, and has no lock: once the job is submitted, only the poller's
    thread changes it. Other threads may read it, and send their news through the poller's Inbox.
    """

    def __init__(
        self,
        job: JobRef,
        limit: float | None,
        interval: float,
        trusts_scheduler: bool,
        clock: Clock,
        sparing: Sparing | None = None,
    ) -> None:
        self.job, self.limit, self.interval = job, limit, interval
        self.trusts_scheduler, self._clock, self.sparing = trusts_scheduler, clock, sparing
        self.log = UsageLog()
        self.sampling, self.probing = Pace(clock), Pace(clock)
        self.is_running: bool | None = None  # This is None until the job has first run.
        self.stopped_at: int | None = None  # We have stopped the job for using this much.
        self.is_overcounted = False  # An exact reading has contradicted the scheduler's figure.
        self.trouble: Trouble | None = None
        self._usage: Usage | None = None  # This is the scheduler's latest figure.
        self._may_miss_shared = False  # Then the scheduler's figure clears no job.
        self._blanks = 0  # This many samples in a row have had no figure.
        self._is_first_stop = False
        self._unanswered: tuple[float, ClusterError] | None = None  # We tried to stop it then.
        self._first_cleared_at: float | None = None
        self._cleared_up_to: float = 0  # At this figure, the job could first be over again.

    @property
    def can_probe(self) -> bool:
        return bool(self.limit) and not self.trusts_scheduler

    def has_stopped(self, ending: Ending) -> bool:
        """A stop that got no answer has not worked if the job has gone on to exit as usual."""
        has_exited = (ending.state, ending.exit_code) == ('COMPLETED', 0)
        return bool(self.stopped_at) and not (self._unanswered and has_exited)

    def note_running(self) -> None:
        self.is_running = True

    def note_reframe_saw_it_run(self) -> None:
        """ReFrame's word may be older than a sample that has shown the job's end."""
        if self.is_running is None:
            self.is_running = True

    def spares_sample(self, coverage: Coverage) -> bool:
        """Tell whether the sample that is due is left out, and note that in the log."""
        if not self.sparing or self.sparing.needs_sample(coverage, self._clock.now()):
            return False
        self.log.note_spared(coverage, self._clock.wall())
        return True

    def take(self, found: Usage | None, method: AccountingMethod, asked_at: float) -> None:
        """Take the scheduler's sample, which is None for a job that has just ended."""
        self.is_running, now = found is not None, self._clock.wall()
        self._usage = usage = found or _NO_FIGURE
        self._blanks = 0 if usage.peak else self._blanks + 1
        self.log.note_facts(found, now)
        if found and self.can_probe:
            self._may_miss_shared = method.may_miss_shared
        if found and self.sparing:
            self.sparing.note_sample(found)
        is_over = bool(self.limit and usage.now > self.limit)
        if usage.peak:
            self._log_figure(usage, usage.polled_at or now, is_over)
        if not self.stopped_at:  # A job that is being stopped may no longer give a reading.
            self._check_probing(usage, is_over, method)
        if found and self._unanswered and asked_at >= self._unanswered[0]:
            self._note_failed_stop(self._unanswered[1])

    def _log_figure(self, usage: Usage, when: float, is_over: bool) -> None:
        log, is_new = self.log, self.log.note_time(when)
        # A figure above the limit waits for an exact reading, if there can be one.
        if not is_over or self.trusts_scheduler or self.trouble:
            peak = usage.now if self.is_overcounted else usage.peak
            if is_new or peak > (log.peak or 0):
                log.add(max(when, log.times.last), usage.now, peak)
        if not is_over and self.trouble and self.trouble.code == 'not-measured':
            self.trouble = None

    def _check_probing(self, usage: Usage, is_over: bool, method: AccountingMethod) -> None:
        # A reading also fails if the job ends, so a failure counts only now that it still runs.
        failure = self.probing.problem if self.is_running or self.probing.failures > 1 else ''
        if failure and is_over:
            self.trouble = Trouble(
                'unconfirmed-excess',
                f'the scheduler counts {describe_size(usage.now)} per node for job {self.job.id}, '
                f'above its hard limit of {describe_size(self.limit or 0)}. That is no proof, '
                f'because {method.caveat}, and {failure} So the limit is not '
                'enforced. To stop such jobs all the same, put watchdog: {trust: scheduler} into '
                'the policy.',
            )
        elif self._blanks > 1 and (failure or (method.is_blind and not self.can_probe)):
            cause = method.caveat if method.is_blind else 'the scheduler gives no figure'
            self._cannot_measure(f'{cause}, and {failure}' if failure else f'{cause}.')

    def _cannot_measure(self, why: str) -> None:
        what = ', so its hard limit is not enforced' if self.limit else ''
        self.trouble = Trouble('not-measured', f"the job's memory cannot be measured{what}: {why}")

    def check_sampling(self, has_ended: bool) -> None:
        """One failed sample may be a hiccup, unless it is all that there has been."""
        pace, is_blank = self.sampling, has_ended and not self.log.samples and not self._usage
        if pace.failures > 1 or (is_blank and pace.problem):
            self._cannot_measure(pace.problem)
        elif is_blank and max(pace.took, pace.waited) > STUCK_AFTER:
            self._cannot_measure('the scheduler gave no answer while the job ran.')

    @property
    def is_suspect(self) -> bool:
        """Tell whether it is time for `begin_judging`."""
        usage, pace = self._usage, self.probing
        if not usage or not self.limit or pace.asked_at is not None:
            return False
        if self.trusts_scheduler:
            return usage.peak > self.limit and pace.is_due
        has_grown = usage.most > self._cleared_up_to and not pace.failures and pace.took < 1
        if usage.most > self.limit or self._blanks > 1:
            return pace.is_due or has_grown
        return self._may_miss_shared and bool(self.is_running) and pace.is_due

    def begin_judging(self) -> Usage:
        """Give the figure that has made the job a suspect. Each figure is judged only once."""
        usage, self._usage = self._usage or _NO_FIGURE, _NO_FIGURE
        return usage

    def judge(self, usage: Usage, used: int | None) -> bool:
        """Tell whether the job has to be stopped. `used` is the proof, or None if it has ended."""
        if used is None:
            self._blanks = 0
            return False
        limit = self.limit or math.inf
        if not self.trusts_scheduler:
            self._log_reading(usage, used, limit)
        if used <= limit or (self.trouble and self.trouble.code != 'unenforced-limit'):
            self.trouble = None
        self.is_overcounted |= used <= limit < usage.now
        if used > limit:
            # We note this first, because ReFrame may see the job's end before the command returns.
            self._is_first_stop, self.stopped_at = not self.stopped_at, self.stopped_at or used
            return True
        now, self._cleared_up_to = self._clock.now(), usage.most + limit - used
        self._first_cleared_at = self._first_cleared_at or now
        self.probing.rest(min((now - self._first_cleared_at) / AGE_PER_PAUSE, LONGEST_PAUSE))
        return False

    def _log_reading(self, usage: Usage, used: int, limit: float) -> None:
        log, now = self.log, self._clock.wall()
        if usage.now > limit or used > usage.now:
            log.add(now, used, used)
            log.exact_peak = max(log.exact_peak, used)
        if not usage.peak:  # The scheduler has no figures of its own.
            log.note_time(now)

    def note_stop(self, error: ClusterError | None) -> None:
        """Take the scheduler's answer to the job's stop."""
        if not error:
            self._unanswered = self.trouble = None
            return
        self.probing.rest(2 * self.interval)
        if self._is_first_stop and isinstance(error, NoAnswer):
            # It may have worked all the same. Only a later sample can show that it has not.
            self._unanswered = self._clock.now(), error
        elif self._is_first_stop:
            self._note_failed_stop(error)

    def _note_failed_stop(self, error: ClusterError) -> None:
        self.stopped_at = self._unanswered = None
        message = f'job {self.job.id} is above its hard limit: {error}'
        self.trouble = Trouble('unenforced-limit', message)
