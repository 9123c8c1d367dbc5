"""The facts that we keep of a Slurm cluster. A snapshot is checked against these types."""

from typing import Annotated, NamedTuple, TypedDict

from ....model.shapes import LARGEST, Count, OneOf, Whole, Within

Tres = Annotated[
    dict[str, Annotated[int, Within(-1, LARGEST)]],
    "By Slurm's names, such as cpu, mem, node and gres/gpu. -1 is an unknown amount.",
]


class Defaults(TypedDict, total=False):
    """A partition's defaults replace the cluster's."""

    unit: Annotated[str, OneOf('cpu', 'core', 'socket', 'node'), 'In which Slurm hands out CPUs.']
    counts_memory: bool
    one_task_per_core: bool
    default_memory_per_cpu: Count
    default_memory_per_node: Count
    default_memory_per_gpu: Count
    default_cpus_per_gpu: Count
    max_memory_per_cpu: Count
    max_memory_per_node: Count


class NodeKind(TypedDict):
    """Nodes of one kind."""

    names: str
    count: Count
    cpus: Whole
    threads: Count
    sockets: Count
    memory: Whole
    tmp: Whole
    gres: Annotated[dict[str, Whole], 'By name, or by name:type.']
    features: list[str]
    partitions: list[str]


class Partition(Defaults, total=False):
    is_default: bool
    exclusive: bool
    needs_reservation: bool
    root_only: bool
    hides_nodes: bool
    min_nodes: Count
    max_nodes: Count
    max_cpus_per_node: Count
    default_time: Count
    max_time: Count
    qos: str
    allow_accounts: list[str]
    deny_accounts: list[str]
    allow_qos: list[str]
    deny_qos: list[str]
    allow_groups: list[str]


TresLimits = Annotated[
    dict[str, Tres],
    "By Slurm's names, such as MaxTRESPerJob. MaxWall has the key time, and a limit such as "
    'MaxSubmitJobs the key jobs.',
]


class Qos(TypedDict, total=False):
    flags: list[str]
    limits: TresLimits
    limit_factor: Annotated[float, Within(0, 1e9)]


class _OfAccount(TypedDict):
    account: str


class Association(_OfAccount, total=False):
    """One of the user's."""

    partition: str
    parents: Annotated[list[str], 'It is absent if they are hidden.']
    qos: list[str]
    default_qos: str
    limits: TresLimits


class Accounts(TypedDict):
    default_account: str
    associations: list[Association]
    qos: dict[str, Qos]


class MemoryEnforcement(TypedDict):
    """The setting by which a job is killed at so many percent of its reservation."""

    setting: str
    percent: Count


class OptionalFacts(TypedDict, total=False):
    """A cluster that lacks one of these has no such key."""

    memory_enforcement: MemoryEnforcement
    submit_filters: Annotated[list[str], 'The settings that name a submit filter.']
    is_federated: Annotated[bool, 'Another cluster may run its jobs.']


class Facts(OptionalFacts):
    """Sizes are bytes, and times are seconds."""

    release: Annotated[list[Whole], 'Year, month and patch.']
    user: str
    groups: Annotated[list[str] | None, "The user's that a partition names. null for an admin."]
    defaults: Defaults
    checks_all_partitions: Annotated[bool, 'EnforcePartLimits=ALL.']
    enforces: list[Annotated[str, OneOf('associations', 'limits', 'qos')]]
    max_array_size: Whole
    has_aliases: Annotated[bool, "Some nodes answer to their host's name too."]
    nodes: list[NodeKind] | None
    partitions: dict[str, Partition] | None
    accounts: Accounts | None
    licences: dict[str, Whole] | None
    reservations: Annotated[dict[str, str] | None, 'The nodes to which each confines jobs, if any.']


class CurrentState(NamedTuple):
    """The state of the moment, which no snapshot has."""

    unavailable: frozenset[str] = frozenset()  # These nodes are down or drained.
    reserved: tuple[tuple[str, str], ...] = ()  # This has each active reservation, and its nodes.
    # This has each partition that isn't up, and its state, or '' if another takes its jobs.
    closed: tuple[tuple[str, str], ...] = ()
