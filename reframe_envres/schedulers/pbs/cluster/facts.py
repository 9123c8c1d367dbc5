"""What we keep of a PBS cluster, as the snapshot's schema describes it."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict

Resources = dict[str, str]  # as PBS spells them


class Settings(TypedDict, total=False):
    """Of the server, or of a queue."""

    resources_max: Resources
    resources_min: Resources
    resources_default: Resources
    resources_available: Resources
    default_chunk: Resources


class Queue(Settings, total=False):
    routes: list[str]
    from_route_only: bool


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
    server: Settings
    queues: dict[str, Queue]
    hosts: list[HostKind] | None
    resources: dict[str, CustomResource] | None  # the site's own


class CurrentState(NamedTuple):
    """The state of the moment, which no snapshot has."""

    unavailable: frozenset[str] = frozenset()  # hosts that are down or offline
    disabled: frozenset[str] = frozenset()  # queues that take no job
    stopped: frozenset[str] = frozenset()  # queues that start none
    # The max_run_res of each queue, and under '' that of the server.
    run_limits: Mapping[str, Resources] = {}


def is_reservation(queue: str) -> bool:
    """One brings a queue of its own, for a while."""
    return queue[:1] in ('M', 'R', 'S') and queue[1:].isdecimal()
