"""Follow the jobs that run on this machine."""

import os
import re
import socket
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..model.job import LOCAL
from ..model.units import KIB
from .base import Scheduler
from .commands import ClusterError
from .control import JobControl, JobSearch, MemoryProbe
from .dialect import Portable
from .generic import Generic
from .status import AccountingMethod, Ending, JobRef, Status, Usage, View

# Slurm, PBS and Grid Engine write memory for each CPU, process or slot like this.
_PER_CPU = re.compile(r'per[-_]?(?:cpu|core|slot|task)|\bpv?mem\b|\b[hs]_(?:vmem|data|rss)\b')


class LocalDialect(Generic):
    """A local job has no directives at all, so the watchdog enforces its memory."""

    syntax = Generic.syntax._replace(
        portable=Portable(memory=(), memory_per_cpu=(), gpu=()),
        # A site may give `local` the templates of its cluster, so that its tests run on both.
        per_cpu_templates=_PER_CPU,
    )


class LocalProbe(MemoryProbe):
    def method(self) -> AccountingMethod:
        caveat = 'that counts a shared page once for each process'
        return AccountingMethod(caveat, may_overcount=not psutil.LINUX)

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        if not psutil.LINUX:
            raise ClusterError('we can measure a job only on Linux.')
        # A page can count more than once while the processes that share it come and go.
        again = _usage([job]).get(job.id)
        return min(usage.now, again.now) if again else None

    def node_memory(self) -> dict[str, int]:
        name = socket.gethostname()
        return dict.fromkeys((name, name.partition('.')[0]), psutil.virtual_memory().total)


class LocalSearch(JobSearch):
    def view(self) -> View:
        """A process id means the same only until the next boot, and within one container."""
        system = f'{socket.gethostname()} {psutil.boot_time():.0f}'
        with suppress(OSError):
            boot = Path('/proc/sys/kernel/random/boot_id').read_text().strip()
            system = f'{boot} {os.readlink("/proc/self/ns/pid")}'
        return View(system, has_other_users=1 in psutil.pids())

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        """This also finds a submit command that has outlived its run."""
        folder, file = os.path.split(script)
        found = (process.info for process in psutil.process_iter(('pid', 'cwd', 'cmdline')))
        own = (p for p in found if p['cwd'] == folder and file in ' '.join(p['cmdline'] or ()))
        return [str(process['pid']) for process in own]

    def strangers(self, jobs: Sequence[JobRef]) -> set[JobRef]:
        trees = _trees([int(job.id) for job in jobs])
        return {
            job for job in jobs if _is_another_jobs(int(job.id), trees[int(job.id)], job.folder)
        }


class LocalControl(JobControl):
    probe, search = LocalProbe(), LocalSearch()

    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        trees = _trees([int(job.id) for job in jobs])
        living = (leader for leader, tree in trees.items() if any(map(_is_alive, tree)))
        return {str(leader): Status(is_running=True) for leader in living}

    def usage(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        return _usage(jobs)

    def cancel(self, job: JobRef) -> None:
        for process in _trees([int(job.id)])[int(job.id)]:
            with suppress(psutil.Error):
                process.kill()

    def was_cancelled(self, job: JobRef, ending: Ending) -> bool:
        """The job's shell has died of a signal, which its own programs don't send it."""
        return ending.state == 'FAILURE' and ending.exit_code is None


THIS_MACHINE = Scheduler(LOCAL, LocalDialect(), lambda commands: LocalControl(), title='ReFrame')


def _usage(jobs: Sequence[JobRef]) -> dict[str, Usage]:
    found = {}
    for leader, tree in _trees([int(job.id) for job in jobs]).items():
        if size := sum(map(_held, tree)):
            found[str(leader)] = Usage(size, size, size, cpu_seconds={'': sum(map(_busy, tree))})
    return found


def _trees(leaders: Sequence[int]) -> dict[int, set[psutil.Process]]:
    """ReFrame gives a job its own session. Orphans stay in it; children may have left it."""
    trees: dict[int, set[psutil.Process]] = {leader: set() for leader in leaders}
    children = defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            children[process.ppid()].append(process)
            if (session := os.getsid(process.pid)) in trees:
                trees[session].add(process)
    for tree in trees.values():
        found = list(tree)
        while found:
            unseen = set(children[found.pop().pid]) - tree
            tree |= unseen
            found += unseen
    return trees


def _is_another_jobs(leader: int, tree: set[psutil.Process], folder: str) -> bool:
    """An id is not used again while its session lasts. A job works or writes in its folder."""
    try:
        paths = [path for p in tree for path in (p.cwd(), *(f.path for f in p.open_files()))]
    except (psutil.Error, OSError):
        return False
    has_leader = any(process.pid == leader for process in tree)
    return has_leader and not any(path.startswith(os.path.realpath(folder)) for path in paths)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def _busy(process: psutil.Process) -> float:
    """Give the CPU time of a process, and of the children that it has waited for."""
    with suppress(psutil.Error):
        return float(sum(process.cpu_times()[:4]))
    return 0


def _held(process: psutil.Process) -> int:
    """Count memory as memory_probe.sh does.

    We start no child, which ReFrame might take for its job.
    """
    with suppress(psutil.Error, OSError):
        if not psutil.LINUX:
            return int(process.memory_info().rss)
        with suppress(FileNotFoundError):
            totals = Path(f'/proc/{process.pid}/smaps_rollup').read_text()
            if sizes := re.findall(r'^Pss_(?:Anon|Shmem): +(\d+)', totals, re.MULTILINE):
                return sum(map(int, sizes)) * KIB
        return sum(min(part.pss, part.anonymous) for part in process.memory_maps(grouped=False))
    return 0
