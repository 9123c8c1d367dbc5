"""Keep the run record up to date."""

import functools
import os
import threading
import time
from pathlib import Path

import reframe
from reframe.core.logging import getlogger
from reframe.core.runtime import runtime

from .. import record, serial
from ..cluster.probe import Part
from ..diagnostics import Findings, Severity
from ..policy.model import Recording
from ..quota.shares import Quotas, Share
from ..record import journal
from ..record.file import RecordFile
from ..serial import Json
from . import session, watching
from .flights import Flight


class Recorder:
    def __init__(self, recording: Recording, quotas: Quotas | None) -> None:
        name = recording.path.replace('{timestamp}', time.strftime('%Y%m%dT%H%M%S'))
        self._file = RecordFile(Path(os.path.abspath(os.path.expanduser(name))))
        self._journal = journal.Journal()
        self._run: Json = {
            'started': _time(time.time()),
            'state': 'running',
            'reframe': reframe.VERSION,
            'sample_every': recording.interval,
        }
        self._pools = [_pool(share) for share in quotas.shares] if quotas else []
        self._problem, self._has_warned = '', False
        self._written: list[str] | None = None
        self._write()
        self.report_problem()
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._keep_writing, name='envres-record', daemon=True
        )
        self._thread.start()

    def add(self, flight: Flight) -> None:
        self._journal.add(functools.partial(_job, flight, runtime().current_run + 1))

    def close(self, is_interrupted: bool) -> None:
        self._closing.set()
        self._thread.join()
        for monitor in watching.monitors.values():
            monitor.settle()
        self._run['state'] = 'interrupted' if is_interrupted else 'finished'
        self._written = None
        self._write()
        self.report_problem()
        if self._written is not None:
            taken = f' ({self._file.wanted.name} is of another run)' * (
                self._file.path != self._file.wanted
            )
            getlogger().info(f'Record of reframe-envres saved in {str(self._file.path)!r}{taken}')

    def report_problem(self) -> None:
        """From ReFrame's thread. It never fails a test, whatever the level."""
        level = Findings(session.current.policy.levels).level('record-not-written', 'record')
        if self._problem and not self._has_warned and level is not Severity.IGNORE:
            self._has_warned = True
            getlogger().info(
                f'WARNING: record-not-written: cannot write {self._file.wanted}: {self._problem}. '
                'The tests go on. Free some space, or change record.path in the policy.'
            )

    def _keep_writing(self) -> None:
        while not self._closing.wait(self._file.pause):
            self._write()

    def _write(self) -> None:
        jobs = self._journal.jobs()
        if jobs == self._written:
            return
        head = {
            'format': record.FORMAT,
            'version': record.VERSION,
            'run': {**self._run, 'updated': _time(time.time())},
            'pools': self._pools,
            'nodes': [_node(scheduler, name) for scheduler, name in self._journal.nodes],
        }
        try:
            self._file.write(journal.pieces(head, jobs))
            self._written = jobs
        except (OSError, ValueError) as error:  # the next write tries again
            self._problem = getattr(error, 'strerror', None) or str(error)


def _time(when: float | None) -> float | None:
    return when and round(when, 3)


def _pool(share: Share) -> Json:
    caps = share.cap._asdict()
    return {
        'name': share.name,
        'deserved': serial.numbers(share.deserved),
        'max': serial.numbers({name: caps[name] for name in share.bounded}),
    }


def _node(scheduler: str, name: str) -> Json:
    monitor = watching.monitors.get(scheduler)
    sizes = (monitor.node_memory if monitor else None) or {}
    return {'name': name, 'scheduler': scheduler, 'memory': sizes.get(name)}


def _parts(flight: Flight) -> list[Part]:
    """The scheduler's own account, or else what we saw."""
    watch, ended = flight.watch, flight.ended_at
    if flight.case.dialect.is_local and flight.submitted_at:
        return [Part(tuple(flight.case.job.nodelist or ()), flight.submitted_at, ended)]
    if watch and watch.history and watch.history.parts:
        # Of a job that is still being stopped, Slurm gives the end of its time limit.
        ends = (
            min(filter(None, (part.ended, ended)), default=None) for part in watch.history.parts
        )
        return [
            Part(p.nodes, p.started, end) for p, end in zip(watch.history.parts, ends, strict=True)
        ]
    return [Part(watch.nodes, watch.samples[0][0], ended)] if watch and watch.samples else []


def _job(flight: Flight, attempt: int) -> tuple[Json, bool]:
    case, resolution, watch = flight.case, flight.resolution, flight.watch
    is_final = flight.result is not None and (not watch or watch.history is not None)
    parts = _parts(flight)
    accounted = watch.history.peak if watch and watch.history else None
    ends = [part.ended for part in parts if part.ended]
    entry = {
        'test': case.test.display_name,
        'partition': case.scope.partition,
        'environ': case.scope.environ,
        'phase': case.scope.phase,
        'attempt': attempt,
        'scheduler': case.dialect.name,
        'id': str(case.job.jobid) if flight.submitted_at else None,
        'directives': [serial.directive(directive) for directive in resolution.directives],
        'request': serial.request(resolution.footprint),
        'memory': serial.memory(resolution.memory),
        'quota': serial.quota(resolution.charge),
        'times': {
            'held': _time(flight.held_at),
            'submitted': _time(flight.submitted_at),
            'started': _time(min((part.started for part in parts if part.started), default=None)),
            'ended': _time(max(ends, default=flight.ended_at)),
            'released': _time(flight.ended_at),
        },
        'nodes': list(dict.fromkeys(name for part in parts for name in part.nodes)),
        'parts': [
            {'nodes': p.nodes, 'started': _time(p.started), 'ended': _time(p.ended)} for p in parts
        ],
        'outcome': {'result': flight.result, 'died': flight.death and flight.death.code},
        'peak': max(filter(None, (watch.peak, accounted)), default=None) if watch else None,
        'peak_is_accounted': accounted is not None,
        'samples': [[round(when, 1), size] for when, size in watch.samples[:]] if watch else [],
    }
    return entry, is_final
