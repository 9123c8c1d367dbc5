"""Ask a scheduler about submitted jobs, and stop them. A query may raise ClusterError."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..model.allocation import Granted
from ..model.resolution import Resolution
from ..model.resources import Resource
from .commands import ClusterError
from .status import (
    Accounting,
    AccountingMethod,
    Coverage,
    End,
    Ending,
    JobRef,
    KernelReading,
    KillSign,
    Status,
    Usage,
    View,
)

MEMORY_PROBE = Path(__file__).with_name('memory_probe.sh')


class MemoryProbe:
    """This tells how far the scheduler's figures of memory hold, and takes exact readings.

    This base class is for a scheduler that offers neither, so its figures are never proof.
    """

    def method(self) -> AccountingMethod:
        return AccountingMethod('we do not know how this scheduler measures memory')

    def prepare(self, job: JobRef) -> None:
        """Get a job ready, before its submission, for later calls of `measure`."""

    def prepare_kernel_reading(self, job: JobRef, interval: float) -> None:
        """Get a job ready, before its submission, to read its own cgroup while it runs."""

    def kernel_reading(self, job: JobRef) -> KernelReading | None:
        """Give what an ended job has read from its cgroup. This asks the scheduler nothing."""
        return None

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """Read the busiest node as `memory_probe.sh` does. Give None if the job has ended."""
        raise ClusterError('we cannot measure inside a job on this scheduler.')

    def node_memory(self) -> dict[str, int]:
        """Give the memory of each node, by its name."""
        return {}


class JobSearch:
    """This finds a job that we have lost track of, or that belongs to a run that has died.

    This base class is for a scheduler that can't, so such a job counts until its time limit.
    """

    def view(self) -> View:
        return View()

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        """Give the ids of that user's living jobs that may come from this script."""
        return []

    def strangers(self, jobs: Sequence[JobRef]) -> set[JobRef]:
        """Give those of the jobs whose id the scheduler has since given to another job.

        A site's wrapper may change a job's name or its folder, so a stranger has neither.
        """
        return set()

    def overlooked(self, jobs: Sequence[JobRef]) -> set[JobRef]:
        """Of jobs that a listing has lacked, give those that live all the same."""
        return set()


class JobControl(ABC):
    """Each method that takes several jobs asks about all of them at once, and answers by job id."""

    probe = MemoryProbe()
    search = JobSearch()

    @abstractmethod
    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        """List the jobs. One that has ended has no entry."""

    @abstractmethod
    def usage(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        """Sample the jobs' memory. One that isn't running has no entry."""

    @abstractmethod
    def cancel(self, job: JobRef) -> None:
        """Stop a job that runs."""

    def may_be_covered(self, resolution: Resolution) -> bool:
        """Tell whether `coverage` is worth asking for such a job. This asks nothing."""
        return False

    def coverage(self, jobs: Sequence[JobRef]) -> dict[str, Coverage]:
        """Tell what measures running jobs without us. One that needs our samples has no entry."""
        return {}

    def cancel_pending(self, jobs: Sequence[JobRef]) -> set[str]:
        """Cancel those of the jobs that still wait, and give their ids. The others run on."""
        return set()

    def request_of(self, job: JobRef, status: Status) -> Mapping[str, str]:
        """Give the whole request that the scheduler holds for a job, after any submit filter."""
        return status.request

    def ends(self, jobs: Sequence[JobRef]) -> dict[str, End]:
        """Tell how the jobs have ended. One that the scheduler has forgotten has no entry."""
        return {}

    def accounting(self, jobs: Sequence[JobRef]) -> dict[str, Accounting]:
        """Tell what the jobs have used, as far as the scheduler remembers them."""
        return {}

    def grants(self, jobs: Sequence[JobRef]) -> dict[str, Granted]:
        """Tell what jobs that have ended were given. One that never started has no entry."""
        return {}

    def submit_filter(self) -> str:
        """Name what changes jobs on this cluster, if the cluster shows that."""
        return ''

    def find_kill(self, ending: Ending, resolution: Resolution) -> KillSign | None:
        """Look for a sign of a kill in what ReFrame knows. This asks the scheduler nothing."""
        return None

    def was_cancelled(self, job: JobRef, ending: Ending) -> bool:
        """Tell whether a user or the loss of a node has ended the job. This asks nothing."""
        return False

    def has_refused_step(self, job: JobRef, ending: Ending) -> bool:
        """Tell whether a step was refused for wanting more memory than the job has."""
        return False

    def may_hide_kill(self, ending: Ending, resolution: Resolution) -> bool:
        """Tell whether `killed_step` could add to what ReFrame knows. This asks nothing."""
        return False

    def killed_step(self, job: JobRef, ending: Ending, resolution: Resolution) -> KillSign | None:
        """Look in the scheduler's accounts for a step that was killed for lack of memory."""
        return None

    def confirms_kill(self, job: JobRef, resource: Resource, ending: Ending) -> bool | None:
        """Check a sign that isn't certain. Give None if the scheduler cannot tell."""
        return False
