"""Follow all the jobs of one run. ReFrame's thread tells the monitor what ReFrame does with them.

No method here runs a scheduler's command in the caller's thread.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Protocol

from ..clock import Clock, Event
from ..model.resolution import Enforcer
from ..policy.rules import Policy, Watchdog
from ..schedulers.base import Scheduler
from ..schedulers.commands import Commands
from ..schedulers.control import JobControl
from ..schedulers.live import LiveClusters
from ..schedulers.status import Ending, JobRef
from . import kills
from .grants import GrantCheck
from .link import Link
from .pacing import Pace, ask
from .pending import PendingLines
from .poller import MOMENT, Poller
from .run import FOLLOWED, JobRun, State
from .sparing import Sparing
from .watchdog import MemoryMonitor

LOCAL_INTERVAL = 0.5  # The watchdog samples a local job every so many seconds.
# A second attempt has to show what it uses, so it is sampled this often, here and on a cluster.
SECOND_LOCAL_INTERVAL, SECOND_INTERVAL = 0.2, 5
TIME_TO_LEAVE = 300  # We wait so many seconds for a killed job to leave the queue.
TIME_TO_LOOK = 60  # We keep ReFrame from cancelling a job for this long, to read the cluster.
# This is what ReFrame's Slurm backend calls the ends that it has from Slurm's accounts.
_FINAL_STATES = ('COMPLETED', 'FAILED', 'TIMEOUT', 'OUT_OF_MEMORY')


class ReframesView(Protocol):
    """This is what ReFrame knows of a job."""

    @property
    def state(self) -> str | None: ...

    @property
    def exit_code(self) -> int | None: ...

    def has_output(self) -> bool: ...

    def ending(self) -> Ending: ...


class Monitor:
    def __init__(
        self, policy: Policy, clusters: LiveClusters, clock: Clock, show: Callable[[str], object]
    ) -> None:
        self.policy, self.clusters, self.clock = policy, clusters, clock
        self.lines = PendingLines(show, clock)
        self.grants = GrantCheck(policy, clock, self.control)
        self.held: set[JobRun] = set()
        self._commands = Commands()
        self._pollers: dict[str, Poller] = {}
        self._explaining: dict[JobRun, Event] = {}
        self._leaving_since: dict[JobRun, float] = {}

    def poller(self, scheduler: Scheduler) -> Poller | None:
        """Give the one poller of a scheduler, or None if we cannot ask that scheduler."""
        if scheduler.control and scheduler.name not in self._pollers:
            # We copy the environment only now, as a site's modules may bring the commands.
            commands = self._commands.within(os.environ.copy())
            link = Link(
                scheduler=scheduler,
                control=scheduler.control(commands),
                commands=commands,
                clusters=self.clusters,
                policy=self.policy,
                clock=self.clock,
                lines=self.lines,
            )
            self._pollers.setdefault(scheduler.name, Poller(link, lambda: bool(self.held)))
        return self._pollers.get(scheduler.name)

    def control(self, scheduler: Scheduler) -> JobControl | None:
        poller = self.poller(scheduler)
        return poller.link.control if poller else None

    def ask(self, pace: Pace, question: Callable[[], object], wait: float | None = MOMENT) -> None:
        """Ask a question of another part of the plugin in the background, and wait a little."""
        if pace.is_due:
            ask(self.clock, [pace], question, 1).wait(wait)

    def no_command_starts(self) -> AbstractContextManager[object]:
        return self._commands.starting

    def hold(self, run: JobRun, because: str) -> None:
        run.note_hold(because)
        was_holding = bool(self.held)
        self.held.add(run)
        for poller in () if was_holding else list(self._pollers.values()):
            poller.wake()

    def prepare(self, run: JobRun) -> None:
        """Get ready for a job that is about to be submitted."""
        self.held.discard(run)
        run.note_admission()
        memory, control = self._memory_monitor(run, run.ref), self.control(run.scheduler)
        if memory and control and memory.can_probe:
            control.probe.prepare(run.ref)
        if memory and control and self.policy.record:
            control.probe.prepare_kernel_reading(run.ref, self.policy.record.interval)

    def start(self, run: JobRun, job_id: str, local_nodes: tuple[str, ...] = ()) -> None:
        """Follow a job that has been submitted."""
        memory = self._memory_monitor(run, run.ref._replace(id=job_id))
        run.note_submission(job_id, local_nodes, memory)
        if (memory or not run.job.is_local) and (poller := self.poller(run.scheduler)):
            poller.add(run)

    def _memory_monitor(self, run: JobRun, ref: JobRef) -> MemoryMonitor | None:
        record, watchdog = self.policy.record, self.policy.watchdog or Watchdog()
        intervals: list[float] = [record.interval] if record else []
        memory, control = run.resolution.memory, self.control(run.scheduler)
        if limit := memory.hard if memory.enforced_by is Enforcer.WATCHDOG else None:
            intervals.append(LOCAL_INTERVAL if run.job.is_local else watchdog.interval)
        if run.submission.is_second_attempt:
            intervals.append(SECOND_LOCAL_INTERVAL if run.job.is_local else SECOND_INTERVAL)
        if not (intervals and control and run.resolution.allocation.can_query):
            return None
        # The watchdog and a second attempt get every sample, and so does a site that asks for them.
        is_for_record_only = record and not limit and not run.submission.is_second_attempt
        may_spare = record and is_for_record_only and record.may_spare_samples
        sparing = Sparing() if may_spare and control.may_be_covered(run.resolution) else None
        return MemoryMonitor(
            ref, limit, min(intervals), watchdog.trusts_scheduler, self.clock, sparing
        )

    def note_state(self, run: JobRun, state: str | None) -> None:
        """Our own listing may fail, or miss another server, so ReFrame's word starts sampling."""
        memory = run.memory_monitor
        is_news = memory and memory.is_running is None and 'RUNNING' in (state or '')
        if memory and is_news and (poller := self.poller(run.scheduler)):
            poller.inbox.send(memory.note_reframe_saw_it_run)

    def is_finished(self, run: JobRun, by_reframe: bool, view: ReframesView) -> bool:
        """Decide whether ReFrame stops waiting for a job. `by_reframe` is its own answer."""
        if run.state in FOLLOWED:
            is_missing, verdict = run.state is State.MISSING, run.wait.verdict_if_gone
            if verdict and (by_reframe or is_missing) and not view.has_output():
                run.give_up(verdict)  # Our cancellation has worked, though it got no answer.
            elif run.is_aborted and not by_reframe and (is_missing or run.ref.clusters):
                self._leave_behind(run)
        if run.is_given_up:
            return True
        if run.state is State.CANCELLING:  # We don't know yet whether it has started.
            return False
        if run.state not in FOLLOWED:
            return by_reframe
        if not by_reframe:
            run.note_vain_poll(view.state)
            return False
        if run.is_aborted:
            self._look_into_end(run, view).wait(MOMENT)
            return True
        return self._look_into_end(run, view).wait(MOMENT) and self._has_left(run)

    def _has_left(self, run: JobRun) -> bool:
        """A job that may get a second attempt must be gone first, or both would use one folder.

        ReFrame's word is not enough: a killed job's processes get some time to end, and the squeue
        backend takes a failed query for the end.
        """
        poller, now = self.poller(run.scheduler), self.clock.now()
        if run.submission.is_process or not poller or not kills.lacked_through_us(run):
            return True
        if run.state is not State.MISSING:
            poller.list_soon()
        run.note_whether_gone()
        waited = now - self._leaving_since.setdefault(run, now)
        return run.is_known_to_be_gone or waited > TIME_TO_LEAVE

    def _leave_behind(self, run: JobRun) -> None:
        """ReFrame's own cancellation does not reach a job on another cluster."""
        status = run.wait.status
        if run.state is not State.MISSING:
            cluster = status.cluster if status else ','.join(run.ref.clusters)
            self.lines.say(
                f'{run.label}: job {run.id} is on another cluster, where ReFrame may not have '
                f'cancelled it. To be sure, run scancel -M {cluster} {run.id}'
            )
        run.give_up(None)

    def _look_into_end(self, run: JobRun, view: ReframesView) -> Event:
        """Find the job's cause. The event is set once the job has that."""
        if run not in self._explaining:
            ending, control = view.ending(), self.control(run.scheduler)
            cause = kills.plain_cause(run, ending, control)
            # A kill has to name the limit that the job really had.
            needs_grant = bool(cause.sign or self.grants.can_fail_tests)
            if (
                control
                and not run.is_aborted
                and (
                    (needs_grant and self.grants.has_question(run))
                    or kills.needs_a_query(run, cause, ending, control)
                )
            ):
                question = partial(self._ask_about_end, run, ending, control, needs_grant)
                self._explaining[run] = ask(self.clock, [], question, 0)
            else:
                run.note_cause(cause)
                self._explaining[run] = self.clock.event()
                self._explaining[run].set()
        return self._explaining[run]

    def _ask_about_end(
        self, run: JobRun, ending: Ending, control: JobControl, needs_grant: bool
    ) -> None:
        if needs_grant:
            self.grants.ask([run])
        kills.ask_for_cause(run, kills.plain_cause(run, ending, control), ending, control)
        if run.cause and run.cause.sign:  # Only the accounts may have shown the kill.
            self.grants.ask([run])

    def has_busy_nodes(self, run: JobRun) -> bool:
        """Tell whether the nodes that ReFrame takes for unavailable may be up, and only busy.

        The scheduler's words don't tell, so the job waits until we have read the cluster. Where
        we cannot find out, ReFrame does what it does without us.
        """
        seconds, examination = run.note_spared(), run.examination
        return examination.diagnosis.has_nodes if examination.status else seconds < TIME_TO_LOOK

    def end(self, run: JobRun, view: ReframesView, may_be_submitted: bool) -> None:
        """ReFrame is done with a job. It `may_be_submitted` also if its submission timed out."""
        self.held.discard(run)
        if run.submitted_at and not run.verdict:
            # There is something to wait for only if ReFrame has not come through `is_finished`.
            self._look_into_end(run, view).wait(0 if run.is_aborted else None)
        self._explaining.pop(run, None)
        self._leaving_since.pop(run, None)
        poller, memory = self.poller(run.scheduler), run.memory_monitor
        if poller and memory:
            has_record = bool(self.policy.record)
            kernel = poller.link.control.probe.kernel_reading(run.ref) if has_record else None
            needs_account = has_record or run.submission.is_second_attempt
            poller.end_sampling(memory, kernel, needs_account).wait(MOMENT)
        run.note_reframe_is_done(not (may_be_submitted and self._needs_confirmation(run, view)))
        if poller and run.id:
            poller.note_end(run)
            self.grants.add(run, may_ask=bool(self.policy.record))

    def _needs_confirmation(self, run: JobRun, view: ReframesView) -> bool:
        """ReFrame's squeue backend takes a failed query for a job's end.

        That matters to a quota.
        """
        can_ask = run.scheduler.control and run.resolution.allocation.can_query
        if not self.policy.quotas or not can_ask or run.submission.is_process:
            return False
        return view.exit_code is None or view.state not in _FINAL_STATES

    def node_memory(self, scheduler: str, node: str) -> int | None:
        poller = self._pollers.get(scheduler)
        return poller.node_memory.get(node) if poller else None

    def wait_for_accounting(self, seconds: float | None = None) -> None:
        """Wait for the last figures of the jobs that have ended."""
        for poller in list(self._pollers.values()):
            poller.ask_for_accounts().wait(seconds)
        self.grants.wait(seconds)

    def close(self) -> None:
        self._commands.close()
