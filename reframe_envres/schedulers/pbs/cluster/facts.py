"""We keep these facts of a PBS cluster. The snapshot's schema describes them."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict

Resources = dict[str, str]  # The names and values are PBS's own.


class QueueSettings(TypedDict, total=False):
    """These are the settings of the server, or of a queue."""

    resources_max: Resources
    resources_min: Resources
    resources_default: Resources
    resources_available: Resources
    default_chunk: Resources
    limits_on_jobs: dict[str, Resources]


class Queue(QueueSettings, total=False):
    routes: list[str]
    from_route_only: bool
    barred_by: str


class Vnode(TypedDict, total=False):
    resources: Resources
    queue: str
    sharing: str


class HostKind(TypedDict):
    names: str
    count: int
    vnodes: list[Vnode]


class CustomResource(TypedDict):
    type: str
    in_chunk: bool
    is_consumed: bool


class Facts(TypedDict):
    """None is what PBS did not tell."""

    name: str
    default_queue: str
    server: QueueSettings
    queues: dict[str, Queue]
    hosts: list[HostKind] | None
    resources: dict[str, CustomResource] | None  # These are the site's own.


class CurrentState(NamedTuple):
    """This is the state of the moment, which no snapshot has."""

    unavailable: frozenset[str] = frozenset()  # These hosts are down or offline.
    disabled: frozenset[str] = frozenset()  # These queues take no job.
    stopped: frozenset[str] = frozenset()  # These queues start no job.
    # This has the max_run_res of each queue, and under '' that of the server.
    run_limits: Mapping[str, Resources] = {}


def is_reservation(queue: str) -> bool:
    """A reservation brings a queue of its own, for a while."""
    return queue[:1] in ('M', 'R', 'S') and queue[1:].isdecimal()
