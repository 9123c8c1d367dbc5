"""Jobs on this machine."""

import os
import re
import socket
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..model.job import Job
from ..model.units import KIB
from .clients import AccountingMethod, Client, ClusterError, Commands, JobRef, Status, Usage, View
from .generic import Generic

# How Slurm, PBS and Grid Engine spell memory for each CPU, process or slot.
_PER_CPU = re.compile(r'per[-_]?(?:cpu|core|slot|task)|\bpv?mem\b|\b[hs]_(?:vmem|data|rss)\b')


class Local(Generic):
    """No directives at all: the watchdog enforces the memory."""

    name = 'local'
    is_local = True
    portable_memory = portable_memory_per_cpu = portable_gpu = ()

    def kill_reason(self, state: str, exit_code: int | None) -> str | None:
        return 'time' if state == 'TIMEOUT' else None

    def size_shares(self, template: str, job: Job) -> int:
        """A site may give `local` the templates of its cluster, so that tests run on both."""
        is_per_cpu = _PER_CPU.search(template)
        return (job.num_tasks or 1) * (job.num_cpus_per_task or 1) if is_per_cpu else 1

    def client(self, commands: Commands) -> Client:
        return LocalClient()


class LocalClient(Client):
    def statuses(self, jobs: Sequence[JobRef]) -> dict[str, Status]:
        return {job.id: Status(is_running=True) for job in jobs}

    def living(self, ids: Sequence[str]) -> set[str]:
        trees = _trees(list(map(int, ids)))
        return {str(leader) for leader, tree in trees.items() if any(map(_is_alive, tree))}

    def submitted_from(self, script: str, user: str, name: str) -> list[str]:
        """Also a submit command that has outlived its run."""
        folder, file = os.path.split(script)
        found = (process.info for process in psutil.process_iter(('pid', 'cwd', 'cmdline')))
        own = [
            p['pid'] for p in found if p['cwd'] == folder and file in ' '.join(p['cmdline'] or ())
        ]
        return [str(pid) for pid in own]

    def view(self) -> View:
        """Until the next boot, and within one container."""
        system = f'{socket.gethostname()} {psutil.boot_time():.0f}'
        with suppress(OSError):
            boot = Path('/proc/sys/kernel/random/boot_id').read_text().strip()
            system = f'{boot} {os.readlink("/proc/self/ns/pid")}'
        return View(system, has_other_users=1 in psutil.pids())

    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        trees = _trees([int(job.id) for job in jobs])
        used = {str(leader): sum(map(_held, tree)) for leader, tree in trees.items()}
        return {
            job_id: Usage(size, size, size, cpu_seconds={'': sum(map(_busy, trees[int(job_id)]))})
            for job_id, size in used.items()
            if size
        }

    def gauge(self) -> AccountingMethod:
        return AccountingMethod(
            'that counts a shared page once for each process', may_overcount=not psutil.LINUX
        )

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        if not psutil.LINUX:
            raise ClusterError('only Linux gives an exact reading.')
        # A page can count more than once while the processes that share it come and go.
        again = self.sample([job]).get(job.id)
        return min(usage.now, again.now) if again else None

    def node_memory(self) -> dict[str, int]:
        name = socket.gethostname()
        return dict.fromkeys((name, name.partition('.')[0]), psutil.virtual_memory().total)

    def stop(self, job_id: str) -> None:
        for process in _trees([int(job_id)])[int(job_id)]:
            with suppress(psutil.Error):
                process.kill()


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


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def _busy(process: psutil.Process) -> float:
    """With the children that it has waited for."""
    with suppress(psutil.Error):
        return float(sum(process.cpu_times()[:4]))
    return 0


def _held(process: psutil.Process) -> int:
    """As memory_probe.sh counts. We start no child here, as ReFrame might take it for its job."""
    with suppress(psutil.Error, OSError):
        if not psutil.LINUX:
            return int(process.memory_info().rss)
        with suppress(FileNotFoundError):
            totals = Path(f'/proc/{process.pid}/smaps_rollup').read_text()
            if sizes := re.findall(r'^Pss_(?:Anon|Shmem): +(\d+)', totals, re.MULTILINE):
                return sum(map(int, sizes)) * KIB
        return sum(min(part.pss, part.anonymous) for part in process.memory_maps(grouped=False))
    return 0
