"""Keep the run record up to date."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..model import as_json
from ..model.allocation import Share
from ..model.as_json import Json
from ..model.resolution import Enforcer
from ..monitor.poller import Follower
from ..monitor.run import FollowedJob
from ..policy.pools import settled
from ..policy.rules import Policy
from . import evidence
from .files import FORMAT, VERSION, RecordFile
from .ranges import advised

# A job's entry, and whether it will stay as it is.
Source = Callable[[], tuple[Json, bool]]


class Recorder:
    def __init__(self, policy: Policy, follower: Follower, reframe_version: str) -> None:
        assert policy.record
        name = policy.record.path.replace('{timestamp}', time.strftime('%Y%m%dT%H%M%S'))
        self.file = RecordFile(Path(os.path.abspath(os.path.expanduser(name))))
        self.problem = ''  # why a write has failed
        self._policy, self._follower, self._journal = policy, follower, Journal()
        self._run: Json = {
            'started': _time(time.time()),
            'state': 'running',
            'reframe': reframe_version,
            'sample_every': policy.record.interval,
        }
        self._pools = [_pool(share) for share in policy.quotas.shares] if policy.quotas else []
        self._written: list[str] | None = None
        self._write()
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._keep_writing, name='envres-record', daemon=True
        )
        self._thread.start()

    def add(self, job: FollowedJob) -> None:
        self._journal.add(partial(_job, job, self._policy))

    def close(self, is_interrupted: bool) -> bool:
        """True if the last state is in the file."""
        self._closing.set()
        self._thread.join()
        self._run['state'] = 'interrupted' if is_interrupted else 'finished'
        self._write(always=True)  # first too, as a signal may cut the wait short
        try:
            self._follower.settle()
        finally:
            self._write(always=True)
        return self._written is not None

    def _keep_writing(self) -> None:
        while not self._closing.wait(self.file.pause):
            self._write()

    def _write(self, always: bool = False) -> None:
        jobs = self._journal.jobs()
        if jobs == self._written and not always:
            return
        self._written = None
        size_of = self._follower.node_memory
        head = {
            'format': FORMAT,
            'version': VERSION,
            'run': {**self._run, 'updated': _time(time.time())},
            'pools': self._pools,
            'nodes': [
                {'name': name, 'scheduler': scheduler, 'memory': size_of(scheduler, name)}
                for scheduler, name in self._journal.nodes
            ],
        }
        try:
            self.file.write(pieces(head, jobs))
            self._written = jobs
        except (OSError, ValueError) as error:  # the next write tries again
            self.problem = getattr(error, 'strerror', None) or str(error)


class Journal:
    """The text of jobs that keep changing."""

    def __init__(self) -> None:
        self._entries: list[Source | str] = []
        self.nodes: dict[tuple[str, str], None] = {}  # each with its scheduler

    def add(self, source: Source) -> None:
        self._entries.append(source)

    def jobs(self) -> list[str]:
        """A final entry is turned into text once, and its source is let go."""
        texts = []
        for index, entry in enumerate(self._entries[:]):
            if not isinstance(entry, str):
                job, is_final = entry()
                self.nodes.update(dict.fromkeys((job['scheduler'], name) for name in job['nodes']))
                entry = json.dumps(job, separators=(',', ':'))
                if is_final:
                    self._entries[index] = entry
            texts.append(entry)
        return texts


def pieces(head: Json, jobs: list[str]) -> Iterator[str]:
    """One job to a line."""
    yield json.dumps(head)[:-1] + ', "jobs": ['
    yield from (f',\n{job}' if index else f'\n{job}' for index, job in enumerate(jobs))
    yield '\n]}\n'


def _pool(share: Share) -> Json:
    deserved, most = map(as_json.numbers, (share.deserved, share.bounded_part(share.cap)))
    return {'name': share.name, 'deserved': deserved, 'max': most}


def _time(when: float | None) -> float | None:
    return when and round(when, 3)


def _job(job: FollowedJob, policy: Policy) -> tuple[Json, bool]:
    scope, resolution, watch = job.spec.scope, job.resolution, job.watch
    is_final = job.result is not None and (not watch or watch.history is not None)
    parts = evidence.parts_of(job)
    memory = job.memory
    held, charge = job.held, resolution.charge
    if charge and held:
        charge = settled(charge, held)
    if lapse := watch and not watch.stopped_at and watch.limit and watch.lapse:
        memory = memory._replace(hard=None, enforced_by=Enforcer.NOTHING)
    ends = [part.ended for part in parts if part.ended]
    entry = {
        'test': job.test_name,
        'partition': scope.partition,
        'environ': scope.environ,
        'phase': scope.phase,
        'attempt': job.attempt,
        'scheduler': job.spec.scheduler,
        'id': job.id,
        'directives': [
            as_json.without_secrets(as_json.directive(d)) for d in resolution.directives
        ],
        'sums': list(resolution.sums),
        'request': as_json.request(resolution.allocation),
        'allocation': {
            **as_json.allocation(resolution.allocation),
            'granted': held and as_json.amounts(held),
        },
        'memory': as_json.memory(memory),
        'not_enforced': lapse[1] if isinstance(lapse, tuple) else None,
        'quota': as_json.quota(charge),
        'held_because': job.held_because,
        'times': {
            'held': _time(job.held_at),
            'submitted': _time(job.submitted_at),
            'started': _time(min((part.started for part in parts if part.started), default=None)),
            'ended': _time(max(ends, default=job.ended_at)),
            'released': _time(job.ended_at),
        },
        'nodes': list(dict.fromkeys(name for part in parts for name in part.nodes)),
        'parts': [
            {'nodes': p.nodes, 'started': _time(p.started), 'ended': _time(p.ended)} for p in parts
        ],
        'outcome': {'result': job.result, 'died': job.kill and job.kill.code},
        **evidence.figures(job),
        'advised': advised(policy.settings_for(scope)),
        'resizing': job.resizing and job.resizing.as_json(job.crowding),
        'samples': [[round(when, 1), size] for when, size in watch.samples[:]] if watch else [],
    }
    return entry, is_final
