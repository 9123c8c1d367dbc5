"""Count the jobs of a run that shares its quota with other runs, through a folder."""

import shlex
from collections.abc import Callable
from functools import partial

from ..model.printing import printable
from ..monitor.following import Monitor
from ..monitor.pacing import Pace
from ..monitor.run import JobRun
from ..policy.pools import Quotas
from ..schedulers.status import View
from .admission import Claim, SlotLimit
from .claims import Claims, Notify
from .folder import Folder, FolderError
from .ledger import RunEntry
from .shared import SharedAdmission

FOLDER_PATIENCE = 60  # After this many seconds, the jobs that wait for a failing folder fail.
_TIME_TO_IDENTIFY = 5  # A submission waits this many seconds for the name of its cluster.


class SharedClaims(Claims):
    """Making one raises FolderError if the folder cannot be used, and so may `begin`."""

    admission: SharedAdmission

    def __init__(self, quotas: Quotas, monitor: Monitor, notify: Notify) -> None:
        self._identifying = Pace(monitor.clock)
        self._told_dead: set[str] = set()
        super().__init__(quotas, monitor, notify)
        self._tell_of_folder()

    def _open_admission(self) -> SharedAdmission:
        folder = Folder(self.quotas.shared or '')
        observer = self._finder.observer(self._monitor.clock)
        try:
            admission = SharedAdmission(self.quotas, folder, observer, self._in_background)
            strays = folder.strays()
        except FolderError:
            folder.leave()
            raise
        if strays:
            names = ', '.join(map(repr, strays[:3]))
            message = (
                f'{folder.path} also holds {names}, which is ignored. Give the quota its own '
                'folder.'
            )
            self._notify.warn('quota-folder', 'strays', message)
        return admission

    def _in_background(self, question: Callable[[], None], wait: float) -> None:
        self._monitor.ask(Pace(self._monitor.clock), question, wait)

    @property
    def _has_given_up(self) -> bool:
        return self.admission.failing_for > FOLDER_PATIENCE

    @property
    def is_waiting(self) -> bool:
        return super().is_waiting or self.admission.is_behind

    def request(self, run: JobRun, slots: SlotLimit | None) -> None:
        super().request(run, slots)
        self._tell_of_folder()

    def is_due(self, run: JobRun) -> bool:
        return super().is_due(run) or self._has_given_up

    def begin(self, run: JobRun) -> bool:
        if self._has_given_up:
            raise FolderError(self.admission.problem)
        claim = self._entries[run].claim
        if claim.admitted:  # It may have lost its turn, which only the ledger shows.
            self.admission.begin(claim, self._locator(run, self._cluster_of(run)))
            self._tell_of_folder()
        return super().begin(run)

    def _cluster_of(self, run: JobRun) -> str:
        """Name the cluster on which other runs can ask for the job. It is empty if they can't."""
        if run.submission.is_process:
            return self._finder.system
        name, views = run.scheduler.name, self._finder.views
        if not run.resolution.allocation.can_query:
            return ''
        if name not in views:
            self._monitor.ask(
                self._identifying, partial(self._finder.view, name), _TIME_TO_IDENTIFY
            )
        return views.get(name, View()).cluster

    def note_submission(self, run: JobRun) -> None:
        super().note_submission(run)
        self.admission.submitted(self._entries[run].claim, run.id or '')

    def _note_start(self, claim: Claim) -> None:
        self.admission.runs(claim)

    def look(self) -> None:
        super().look()
        self.admission.look()
        self._tell_of_folder()

    def close(self) -> None:
        super().close()
        self.admission.close()

    def _tell_of_folder(self) -> None:
        shared, notify = self.admission, self._notify
        if shared.problem:
            notify.warn('quota-folder', 'use', f'{shared.problem} No job is submitted meanwhile.')
        for name in shared.dead_runs.keys() - self._told_dead if self._monitor.held else ():
            self._told_dead.add(name)
            notify.show(f'[ WAIT     ] {self._describe_dead_run(name, shared.dead_runs[name])}')
        for difference in shared.disagreements:
            message = f'the policy differs from that of {difference}. The lower amounts hold.'
            notify.warn('quotas-disagree', 'quotas', message)

    def _describe_dead_run(self, name: str, run: RunEntry) -> str:
        ids = [
            job['id'] or 'with no id' for entry in run['claims'].values() if (job := entry['job'])
        ]
        shown = ', '.join(ids[:5]) + (', ...' if ids[5:] else '')
        return printable(
            f'the run {name} of {run["user"]} on {run["host"]} is dead, and its {len(ids)} job(s) '
            f'({shown}) count against the quota until they end. Cancel them, or run: '
            f'reframe-envres quota {shlex.quote(self.quotas.shared or "")} --release {name}'
        )
