"""Spare the scheduler the samples that would tell us no more than its accounts will."""

import math

from ..schedulers.status import Coverage, Usage

# These are seconds since the job was first due for a sample.
SHORT_JOB, FIRST_CHECK, BETWEEN_CHECKS = 9, 60, 360


class Sparing:
    """This decides which of one job's samples are left out.

    The accounts will have the peak of each step, but not what steps have held at the same time,
    and nothing of a very short step. So we sample when a new step has begun, and all the time
    once a sample has shown two steps whose memory adds up. A short job with one step needs no
    sample. A long one gets a check now and then, as its script may grow beside its step.

    A job that reads the kernel's high-water mark itself gets no sample at all.
    """

    def __init__(self) -> None:
        self.is_over = False  # The job needs every sample from now on.
        self._first_at: float | None = None
        self._sampled_at = -math.inf
        self._steps = 0  # The job had begun this many at its latest sample.

    def needs_sample(self, coverage: Coverage, now: float) -> bool:
        if self._first_at is None:
            self._first_at = now
        age = now - self._first_at
        if coverage.has_ended or coverage.reads_itself:
            return False
        if age < SHORT_JOB and (coverage.steps or 0) <= 1:
            return False
        is_check_due = age >= FIRST_CHECK and now - self._sampled_at >= BETWEEN_CHECKS
        if coverage.steps == self._steps and not is_check_due:
            return False
        self._sampled_at, self._steps = now, coverage.steps or 0
        return True

    def note_sample(self, usage: Usage) -> None:
        self.is_over |= usage.has_steps_that_add_up
