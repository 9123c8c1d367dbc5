"""The facts that we keep of a PBS cluster. A snapshot is checked against these types."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, TypedDict

from ....model.shapes import Count

Resources = dict[str, str]  # The names and values are PBS's own.


class QueueSettings(TypedDict, total=False):
    """The settings of the server, or of a queue."""

    resources_max: Resources
    resources_min: Resources
    resources_default: Resources
    resources_available: Resources
    default_chunk: Resources
    limits_on_jobs: Annotated[
        dict[str, Resources],
        "By PBS's names, such as max_queued. The keys u and g are for the user who made the "
        "snapshot and that user's group, o for all jobs, p for each project, and p:NAME for one.",
    ]


class Queue(QueueSettings, total=False):
    routes: list[str]
    from_route_only: bool
    barred_by: Annotated[str, 'The access list that keeps out the user who made the snapshot.']


class _WithResources(TypedDict):
    resources: Resources


class Vnode(_WithResources, total=False):
    queue: str
    sharing: str


class HostKind(TypedDict):
    """Hosts of one kind."""

    names: str
    count: Count
    vnodes: list[Vnode]


class CustomResource(TypedDict):
    type: str
    in_chunk: bool
    is_consumed: bool


class Facts(TypedDict):
    """Values are as PBS spells them."""

    name: str
    default_queue: str
    server: QueueSettings
    queues: dict[str, Queue]
    hosts: list[HostKind] | None
    resources: Annotated[dict[str, CustomResource] | None, "The site's own."]


class CurrentState(NamedTuple):
    """The state of the moment, which no snapshot has."""

    unavailable: frozenset[str] = frozenset()  # These hosts are down or offline.
    disabled: frozenset[str] = frozenset()  # These queues take no job.
    stopped: frozenset[str] = frozenset()  # These queues start no job.
    # This has the max_run_res of each queue, and under '' that of the server.
    run_limits: Mapping[str, Resources] = {}


def is_reservation(queue: str) -> bool:
    """A reservation brings a queue of its own, for a while."""
    return queue[:1] in ('M', 'R', 'S') and queue[1:].isdecimal()
