"""Note which nodes are down or drained while flexible and distributed tests choose theirs."""

from collections import defaultdict
from functools import partial

from ..clock import Event
from ..monitor.following import Monitor
from ..monitor.pacing import Pace, ask
from ..schedulers import hosts
from ..schedulers.base import Scheduler
from ..schedulers.commands import Commands
from ..schedulers.live import LiveCluster
from .record import UnavailableJson

INTERVAL = 60  # One reading of the cluster serves the tests of so many seconds.


class Outages:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._clock = monitor, monitor.clock
        self._paces: dict[str, Pace] = defaultdict(partial(Pace, self._clock))
        self._readings: dict[str, Event] = {}
        self._nodes: dict[str, frozenset[str]] = {}  # The keys are schedulers.

    def look(self, scheduler: Scheduler) -> None:
        poller, pace = self._monitor.poller(scheduler), self._paces[scheduler.name]
        if poller and scheduler.clusters and pace.is_due:
            pace.rest(INTERVAL)
            live = self._monitor.clusters.of(scheduler.clusters)
            question = partial(self._read, scheduler.name, live, poller.link.commands)
            self._readings[scheduler.name] = ask(self._clock, [pace], question, INTERVAL)

    def _read(self, name: str, live: LiveCluster, commands: Commands) -> None:
        found = live.read_since(self._clock.now() - INTERVAL, commands).unavailable_nodes
        self._nodes[name] = found.union(self._nodes.get(name, ()))

    def wait(self) -> None:
        for is_read in self._readings.values():
            is_read.wait()

    def as_json(self) -> list[UnavailableJson]:
        return [
            UnavailableJson(scheduler=name, nodes=hosts.fold(nodes))
            for name, nodes in self._nodes.copy().items()
            if nodes
        ]
