"""These are the types of the run record. `schema.json` describes each field.

Sizes are bytes per node, and times of day are seconds since 1970. None is unknown, or not yet.
"""

from typing import TypedDict

from ..model.as_json import AmountsJson, DirectiveJson, MemoryJson, Number, QuotaJson, RequestJson

FORMAT, VERSION = 'reframe-envres run record', 3


class RunJson(TypedDict):
    started: float
    state: str
    reframe: str
    sample_every: float
    updated: float


class PoolJson(TypedDict):
    name: str
    deserved: dict[str, float]
    max: dict[str, float]


class NodeJson(TypedDict):
    name: str
    scheduler: str
    memory: float | None


class AllocationJson(TypedDict):
    least: AmountsJson
    most: AmountsJson
    granted: AmountsJson | None


class TimesJson(TypedDict):
    held: float | None
    submitted: float | None
    started: float | None
    ended: float | None
    released: float | None


class PartJson(TypedDict):
    nodes: list[str]
    started: float | None
    ended: float | None


class OutcomeJson(TypedDict):
    result: str | None
    died: str | None
    killed_by: str | None
    excuse: str | None


class DoubtsJson(TypedDict):
    too_high: str | None
    too_low: str | None


class ReasonJson(TypedDict):
    since: float
    text: str
    meaning: str


class QueueJson(TypedDict):
    seconds: float | None
    reasons: list[ReasonJson]


class RangeJson(TypedDict):
    key: str | None
    own: Number
    times: float
    least: float
    most: float | None
    obstacle: str
    rival: str
    with_max: bool


class TooTightJson(TypedDict):
    rule: str
    advised: dict[str, float]
    died: str | None


class Figures(TypedDict):
    """What a job has used, and how far that can be trusted."""

    peak: float | None
    peak_is_accounted: bool
    peak_is_kernels: bool
    peak_at_least: float | None
    peak_at_most: float | None
    peak_doubts: DoubtsJson
    elapsed: float | None
    elapsed_at_most: float | None
    cpu_seconds: float | None
    cpu_is_accounted: bool
    queue: QueueJson


class StoredJob(Figures):
    """This is one attempt of a job, as a run writes it."""

    test: str
    partition: str
    environ: str
    phase: str
    attempt: int
    scheduler: str
    id: str | None
    directives: list[DirectiveJson]
    sums: list[str]
    request: RequestJson
    allocation: AllocationJson | None
    memory: MemoryJson
    not_enforced: str | None
    max_ignored_because: str | None
    quota: QuotaJson | None
    held_because: str | None
    times: TimesJson
    nodes: list[str]
    parts: list[PartJson]
    outcome: OutcomeJson
    own_request: dict[str, Number] | None
    advised: dict[str, float]
    too_tight: TooTightJson | None
    is_exempt: bool
    resizing: dict[str, RangeJson] | None
    cautions: list[str]
    samples: list[list[float]]


class RecordedJob(StoredJob):
    """This is a job as it is loaded.

    `migration.py` adds these fields, whatever form it was stored in.
    """

    is_well_sampled: bool
    # If no run of its case has `resizing`, advice goes by these ranges, which nothing has checked.
    assumed_resizing: dict[str, RangeJson]


class NotPassedJson(TypedDict):
    """This case has failed or was skipped in the end. It may have had no job."""

    test: str
    partition: str
    environ: str
    result: str
    stage: str
    code: str | None
    reason: str


class Record(TypedDict):
    run: RunJson
    pools: list[PoolJson]
    nodes: list[NodeJson]
    not_passed: list[NotPassedJson]
    jobs: list[RecordedJob]
