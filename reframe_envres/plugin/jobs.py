"""Tie a test's job to ReFrame's own objects."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, cast

from ..history.what_if import WhatIf
from ..model.advice import Excuse
from ..model.findings import Finding
from ..model.job import Choice, Rejection
from ..model.resolution import Resolution
from ..model.resources import Resource
from ..monitor import kills
from ..monitor.kills import Explanation
from ..monitor.run import JobRun, State
from ..schedulers.status import Ending

_TAIL_BYTES = 64 * 1024


class Script(Protocol):
    is_short: bool

    def write_again(self) -> None: ...

    def write_without(self, rejections: Iterable[Rejection]) -> None:
        """Write the script again, and let first_fit pass over the rejected alternatives."""

    def keeps_layout_with(self, choice: Choice) -> bool:
        """Tell whether the job's layout would give the same tasks under these alternatives."""


@dataclass(eq=False)
class TestJob:
    """We store nothing on ReFrame's test or job, because it would go into ReFrame's report.

    Only ReFrame's thread uses this. What the other threads know of the job is in its `run`.
    """

    test: Any
    reframe_job: Any
    resolution: Resolution
    what_if: WhatIf | None
    run: JobRun | None = None  # This is made when ReFrame submits the job.
    submit: Callable[[], object] | None = None  # This is ReFrame's own function for that.
    script: Script | None = None
    may_be_submitted: bool = False
    explanation: Explanation = field(default_factory=Explanation)
    # These would fail its test, so they wait until the test's hooks have run.
    postponed: list[Finding] = field(default_factory=list)
    has_told_trouble: bool = False
    was_refused: bool = False  # The scheduler did not take it.
    blocked_for: str = ''  # ReFrame has cancelled it for this reason of the scheduler's.
    remark: str = ''  # This says why its second attempt does not count.

    # A job that has been held has these.
    slot: str = ''  # ReFrame counts it against this partition's max_jobs.
    environment: Mapping[str, str] | None = None
    is_discounted: bool = False

    @property
    def label(self) -> str:
        return self.resolution.job.scope.label(self.test.display_name)

    @property
    def phase(self) -> str:
        return self.resolution.job.scope.phase

    @property
    def lacked_through_us(self) -> Resource | None:
        has_ended = self.run and self.run.ended_at and not self.run.is_aborted
        return kills.lacked_through_us(self.run) if self.run and has_ended else None

    @property
    def has_surely_ended(self) -> bool:
        return bool(self.run and (self.run.submission.is_process or self.run.is_known_to_be_gone))

    @property
    def excuse(self) -> Excuse | None:
        run = self.run
        if not run or not run.submitted_at:
            return Excuse.NOT_SUBMITTED
        if run.cause and run.cause.is_cancelled:
            return Excuse.CANCELLED
        if run.verdict or (run.cause and run.cause.has_missed_deadline):
            return Excuse.NOT_STARTED
        is_seen = run.wait.has_run or self.exit_code is not None or self.has_output()
        return None if run.submission.is_process or is_seen else Excuse.NOT_STARTED

    @property
    def was_killed_below_max(self) -> bool:
        return bool(self.run and kills.was_killed_below_max(self.run))

    @property
    def may_find_other_nodes(self) -> bool:
        """A flexible test counts its nodes again if it has waited, or has found too few."""
        is_flexible = self.resolution.job.fewest_tasks is not None
        return bool(
            is_flexible and self.run and self.script and (self.run.hold or self.script.is_short)
        )

    @property
    def is_held(self) -> bool:
        return bool(self.run and self.run.state is State.HELD)

    @property
    def verdict(self) -> Finding | None:
        return self.run.verdict if self.run else None

    @property
    def state(self) -> str | None:
        return cast(str | None, self.reframe_job.state)

    @property
    def exit_code(self) -> int | None:
        return cast(int | None, self.reframe_job.exitcode)

    @property
    def output_files(self) -> tuple[Path, Path]:
        assert self.run
        folder = Path(self.run.submission.folder)
        return folder / self.reframe_job.stdout, folder / self.reframe_job.stderr

    def has_output(self) -> bool:
        return self.output_files[0].exists()

    def ending(self) -> Ending:
        return Ending(self.state or '', self.exit_code, *map(self._tail, self.output_files))

    def _tail(self, path: Path) -> str:
        """Each task of an array has a file of its own, until ReFrame joins them."""
        is_array, tails = getattr(self.reframe_job, 'is_array', False), []
        for part in (path, *(glob.glob(f'{glob.escape(str(path))}_*') if is_array else ())):
            with suppress(OSError), open(part, 'rb') as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
                tails.append(file.read().decode(errors='replace'))
        return '\n'.join(tails)
