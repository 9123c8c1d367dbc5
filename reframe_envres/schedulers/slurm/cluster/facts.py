"""We keep these facts of a Slurm cluster. The snapshot's schema describes them.

Sizes are bytes and times are seconds. A limit that is absent is none.
"""

from typing import NamedTuple, TypedDict

Tres = dict[str, int]  # The keys are Slurm's, such as cpu, mem, node and gres/gpu.


class Defaults(TypedDict, total=False):
    """A partition's defaults replace the cluster's."""

    unit: str  # This is cpu, core, socket or node.
    counts_memory: bool
    one_task_per_core: bool
    default_memory_per_cpu: int
    default_memory_per_node: int
    default_memory_per_gpu: int
    default_cpus_per_gpu: int
    max_memory_per_cpu: int
    max_memory_per_node: int


class NodeKind(TypedDict):
    names: str
    count: int
    cpus: int
    threads: int
    sockets: int
    memory: int
    tmp: int
    gres: dict[str, int]  # Each key is a name, or name:type.
    features: list[str]
    partitions: list[str]


class Partition(Defaults, total=False):
    is_default: bool
    exclusive: bool
    needs_reservation: bool
    root_only: bool
    hides_nodes: bool
    min_nodes: int
    max_nodes: int
    max_cpus_per_node: int
    default_time: int
    max_time: int
    qos: str
    allow_accounts: list[str]
    deny_accounts: list[str]
    allow_qos: list[str]
    deny_qos: list[str]
    allow_groups: list[str]


# The keys are Slurm's, such as MaxTRESPerJob. MaxWall has the one key 'time'.
TresLimits = dict[str, Tres]


class Qos(TypedDict, total=False):
    flags: list[str]
    limits: TresLimits
    limit_factor: float


class Association(TypedDict, total=False):
    account: str
    partition: str
    parents: list[str]  # This is absent if they are hidden.
    qos: list[str]
    default_qos: str
    limits: TresLimits


class Accounts(TypedDict):
    default_account: str
    associations: list[Association]
    qos: dict[str, Qos]


class MemoryEnforcement(TypedDict):
    setting: str
    percent: int


class OptionalFacts(TypedDict, total=False):
    """A cluster that lacks one of these has no such key."""

    memory_enforcement: MemoryEnforcement

    submit_filters: list[str]  # These settings name a filter.
    is_federated: bool


class Facts(OptionalFacts):
    """None is what Slurm did not tell."""

    release: list[int]
    user: str
    groups: list[str] | None  # This is None for an admin, whom no group bars.
    defaults: Defaults
    checks_all_partitions: bool
    enforces: list[str]  # This may have associations, limits and qos.
    max_array_size: int
    has_aliases: bool  # Some nodes answer to their host's name too.
    nodes: list[NodeKind] | None
    partitions: dict[str, Partition] | None
    accounts: Accounts | None
    licences: dict[str, int] | None
    reservations: dict[str, str] | None  # Each confines its jobs to these nodes, if to any.


class CurrentState(NamedTuple):
    """This is the state of the moment, which no snapshot has."""

    unavailable: frozenset[str] = frozenset()  # These nodes are down or drained.
    reserved: tuple[tuple[str, str], ...] = ()  # This has each active reservation, and its nodes.
    # This has each partition that isn't up, and its state, or '' if another takes its jobs.
    closed: tuple[tuple[str, str], ...] = ()
