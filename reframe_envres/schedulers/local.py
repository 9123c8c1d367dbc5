"""Jobs on this machine."""

import os
import socket
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import psutil

from .clients import Client, Commands, JobRef, Usage
from .passthrough import Passthrough


class Local(Passthrough):
    """No directives at all: the watchdog enforces the memory."""

    name = 'local'
    is_local = True
    portable_memory = portable_gpu = ()

    def kill_reason(self, state: str, exit_code: int | None, output: str) -> str | None:
        return 'time' if state == 'TIMEOUT' else None

    def client(self, commands: Commands) -> Client:
        return LocalClient()


class LocalClient(Client):
    def sample(self, jobs: Sequence[JobRef]) -> dict[str, Usage]:
        trees = _trees([int(job.id) for job in jobs])
        used = {str(leader): sum(map(_resident, tree)) for leader, tree in trees.items()}
        return {job_id: Usage(size, size) for job_id, size in used.items() if size}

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


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        # The proportional size counts a page that forked workers share only once.
        return int(process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss)
    return 0
