"""The types of the run record. A file is checked against them, and they make its JSON Schema.

A new field of a job takes one line here, with `Later(default=...)` for the files that lack it.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Annotated, TypedDict

from ..model.advice import ADVISED_KEYS, ASKED_KEYS, Excuse
from ..model.as_json import (
    Amount,
    AmountsJson,
    CommandsJson,
    DirectiveJson,
    MemoryJson,
    Number,
    QuotaAmounts,
    QuotaJson,
    RequestJson,
)
from ..model.codes import CAN_BE_LESS
from ..model.grant import PARTITION, QOS, Change
from ..model.shapes import Later, OneOf, Whole, Within, WithKeys

FORMAT, VERSION = 'reframe-envres run record', 3

# A job's form shows in its keys. Version 1 had two forms, and the first has none of these.
_V1, _V2, _V3 = Later('resizing'), Later('own_request'), Later('cautions')


FAILURES = ('fail', 'fail_deps', 'xpass')  # ReFrame exits with 1 for these results.


class Caution(str, Enum):
    PART_OF_NODE = 'part-of-node'
    READS_ALLOCATION = 'reads-allocation'
    LOGS_PERFORMANCE = 'logs-performance'
    OWN_STEPS = 'own-steps'
    UNCOUNTED = 'uncounted'
    UNFOLLOWED = 'unfollowed'


_Caution = Annotated[str, OneOf(*(x.value for x in Caution))]
_Excuse = Annotated[str, OneOf(*(x.value for x in Excuse))]
_Death = Annotated[str, OneOf('out-of-memory', 'out-of-time')]
_Killer = Annotated[str, OneOf('scheduler', 'watchdog')]
_Binding = Annotated[str, OneOf(*(key for keys in ADVISED_KEYS.values() for key in keys))]
_Asked = dict[Annotated[str, OneOf(*ASKED_KEYS)], Number]
_Pair = Annotated[list[Amount], Within(2, 2)]


class RunJson(TypedDict):
    started: Amount
    state: Annotated[
        str, OneOf('running', 'finished', 'interrupted'), 'A killed run leaves running too.'
    ]
    reframe: Annotated[str, "ReFrame's version."]
    sample_every: Amount
    updated: Amount
    system: Annotated[str, "ReFrame's name for it.", Later()]
    host: Annotated[str, 'ReFrame ran there.', Later(default='')]
    pid: Annotated[Whole, "ReFrame's process. 0 is unknown.", Later(default=0)]


class PoolJson(TypedDict):
    name: str
    deserved: QuotaAmounts
    max: Annotated[QuotaAmounts, 'The caps in effect.']


class NodeJson(TypedDict):
    """A node that a job ran on."""

    name: str
    scheduler: str
    memory: Amount | None


class GrantedJson(AmountsJson):
    """Only what the scheduler said. null is what it did not say. An array has one task's."""

    seconds: Annotated[Number, 'The time limit.', _V3]
    is_exclusive: Annotated[bool | None, _V3]
    partition: Annotated[str | None, 'On PBS, the queue.', _V3]
    qos: Annotated[str | None, _V3]


class DifferenceJson(TypedDict):
    """Amounts are totals. For exclusive use they are 1 and 0, and for a move they are names."""

    subject: Annotated[str, OneOf(*CAN_BE_LESS, PARTITION, QOS)]
    change: Annotated[str, OneOf(*(x.value for x in Change))]
    asked: Annotated[Amount | str, 'The least that the header allows. all is no time limit.']
    got: Amount | str


class AllocationJson(TypedDict):
    """The amounts of the whole job."""

    least: AmountsJson
    most: AmountsJson
    granted: Annotated[GrantedJson | None, 'null until the job has started.']


class TimesJson(TypedDict):
    held: Amount | None
    submitted: Amount | None
    started: Amount | None
    ended: Amount | None
    released: Annotated[Amount | None, 'When ReFrame learnt of the end, and freed the quota.']


class PartJson(TypedDict):
    """The job, or each of its tasks or components. On PBS a node comes once per chunk."""

    nodes: list[str]
    started: Amount | None
    ended: Amount | None


class OutcomeJson(TypedDict):
    result: Annotated[str | None, "The test's, in ReFrame's words."]
    died: _Death | None
    killed_by: Annotated[_Killer | None, _V3]
    excuse: Annotated[_Excuse | None, "Why its test's result says nothing about its request.", _V3]


class DoubtsJson(TypedDict):
    """How far the peak can be trusted. null is no doubt."""

    too_high: Annotated[str | None, 'Why it may count too much, such as shared pages twice.']
    too_low: Annotated[str | None, 'Why the true peak may have been missed.']


class ReasonJson(TypedDict):
    since: Amount
    text: Annotated[str, "The scheduler's own words."]
    meaning: str


class QueueJson(TypedDict):
    """A job's wait in the scheduler's queue."""

    seconds: Amount | None
    reasons: list[ReasonJson]


class RangeJson(TypedDict):
    """How far an override could resize a job, by the policy's limits and the scheduler's."""

    key: Annotated[_Binding | None, 'The binding that sets it.']
    own: Annotated[Number, 'What it gets with no advice.']
    times: Annotated[float, Within(1, 1e30), 'How often the binding counts on a node.']
    least: Amount
    most: Amount | None
    obstacle: Annotated[str, 'To any override if there is no key, else to one above most.']
    rival: Annotated[str, 'Another rule that overrides it.']
    with_max: Annotated[bool, 'The job has to reserve its max, so an override sets that too.', _V3]


_Ranges = Annotated[dict[str, RangeJson], WithKeys(map(str, ADVISED_KEYS))]


class TooTightJson(TypedDict):
    """This advice had got the first attempt killed. The test then passed at its own request."""

    rule: str
    advised: dict[str, Amount]
    died: _Death | None


class Figures(TypedDict):
    """What a job has used, and how far that can be trusted."""

    peak: Annotated[Amount | None, 'On the busiest node. null is not measured.']
    peak_is_accounted: Annotated[bool, "The scheduler's accounts had a part in the peak."]
    peak_is_kernels: Annotated[bool, "It is the kernel's high-water mark, with page cache.", _V2]
    peak_at_least: Annotated[
        Amount | None, 'The most seen without the page cache. null if the peak has no cache.', _V2
    ]
    peak_at_most: Annotated[
        Amount | None, 'What one node may have to hold, however its tasks are spread.', _V1
    ]
    peak_doubts: Annotated[DoubtsJson, _V1]
    elapsed: Annotated[Amount | None, 'Its seconds on its nodes, or the least they can be.', _V1]
    elapsed_at_most: Annotated[Amount | None, 'The most, if the scheduler gives no account.', _V1]
    cpu_seconds: Annotated[Amount | None, 'Of all its CPUs.', _V1]
    cpu_is_accounted: Annotated[bool, 'Otherwise cpu_seconds is up to the last sample.', _V1]
    queue: Annotated[QueueJson, _V1]


class CaseJson(TypedDict):
    test: str
    partition: str
    environ: str


class _Job(CaseJson, Figures):
    phase: Annotated[str, OneOf('run', 'build')]
    attempt: Annotated[int, 'From 1. Retries and reruns count up.']
    scheduler: str
    id: str | None
    directives: Annotated[list[DirectiveJson], 'Release 0.1 did not mask the secrets in these.']
    commands: Annotated[CommandsJson | None, 'null before version 3.', Later(default=None)]
    sums: Annotated[
        list[str], 'How each amount came about that no directive holds.', Later(default=[])
    ]
    request: RequestJson
    differences: Annotated[
        list[DifferenceJson], 'Between its header and its grant.', Later(default=[])
    ]
    submit_filter: Annotated[str, "The cluster's, if it names one.", Later(default='')]
    is_flexible: Annotated[bool, 'It takes the nodes that there are.', Later(default=False)]
    capped_because: Annotated[
        str | None, "Why a flexible test's quota or limit gave it fewer.", Later(default=None)
    ]
    memory: Annotated[MemoryJson, 'By the grant, where that differs from the request.']
    not_enforced: Annotated[
        str | None, 'Why the watchdog could not enforce the hard limit.', Later(default=None)
    ]
    max_ignored_because: Annotated[str | None, 'Why the max is not in effect.', Later()]
    quota: QuotaJson | None
    held_because: Annotated[
        str | None, 'Why it first had to wait, for its quota or a full queue.', _V1
    ]
    times: TimesJson
    nodes: list[str]
    parts: list[PartJson]
    outcome: OutcomeJson
    own_request: Annotated[_Asked | None, 'Its request with no advice, as in advice_for.', _V3]
    advised: Annotated[dict[str, Amount], 'What advice gave it, by the keys of overrides.', _V1]
    too_tight: Annotated[TooTightJson | None, _V2]
    is_exempt: Annotated[bool, 'A rule has resize: false for it.', _V2]
    resizing: Annotated[_Ranges | None, 'null until it has ended.', _V2]
    cautions: Annotated[list[_Caution], 'The reasons not to lower its request.', _V3]
    samples: Annotated[list[_Pair], 'Pairs of time and size.']


class StoredJob(_Job):
    """One attempt of a run job, or of a remote build job."""

    allocation: Annotated[AllocationJson, Later(default=None)]


class RecordedJob(_Job):
    """A job as `migration.py` completes it, whatever form it was stored in."""

    allocation: AllocationJson | None
    is_well_sampled: bool
    # If no run of its case has `resizing`, advice goes by these ranges, which nothing has checked.
    assumed_resizing: dict[str, RangeJson]


class NotPassedJson(CaseJson):
    """A case that ReFrame counts as failed or skipped. It may have had no job.

    A retry replaces an earlier failure. Under --reruns and --duration, each failure stays.
    """

    result: Annotated[str, "In ReFrame's words."]
    stage: Annotated[str, "The stage of ReFrame's pipeline in which it ended."]
    code: Annotated[str | None, "The finding's, if reframe-envres refused, skipped or failed it."]
    reason: Annotated[str, "That finding's message, or the test's reason for a skip, or empty."]
    attempt: Annotated[int, 'That of its jobs.', Later()]
    cause: Annotated[str, 'What else reframe-envres knows of why it failed.', Later(default='')]
    is_refused: Annotated[bool, 'The scheduler did not take its job.', Later(default=False)]
    is_intended: Annotated[bool, 'It was skipped by if_too_large.', Later(default=False)]
    stage_folder: Annotated[str, 'Empty if it had none yet.', Later(default='')]
    output_files: Annotated[list[str], 'Their names in that folder.', Later(default=[])]
    rerun: Annotated[str, "ReFrame's options that run it again.", Later(default='')]
    rerun_needs: Annotated[
        list[str], 'The run had these options too. Their values may be secret.', Later(default=[])
    ]


class OtherCaseJson(CaseJson):
    """A case of the run that is neither among the jobs nor among those that have not passed."""

    result: Annotated[str | None, 'null if it has none yet.']


class UnavailableJson(TypedDict):
    scheduler: str
    nodes: Annotated[str, 'Those that were down or drained, as a list such as n[1-4].']


class _Run(TypedDict):
    run: RunJson
    pools: list[PoolJson]
    nodes: list[NodeJson]
    not_passed: Annotated[list[NotPassedJson], Later(default=[])]
    other_cases: Annotated[list[OtherCaseJson], Later(default=[])]
    unavailable: Annotated[
        list[UnavailableJson],
        'Only for a run with flexible or distributed tests.',
        Later(default=[]),
    ]


class StoredRecord(_Run):
    """Sizes are bytes per node, and times are seconds since 1970. null is unknown, or not yet."""

    format: Annotated[str, OneOf(FORMAT)]
    version: Annotated[int, Within(1, VERSION)]
    jobs: list[StoredJob]


class Record(_Run):
    jobs: list[RecordedJob]


Place = tuple[str, str, str]


def place_of(case: CaseJson) -> Place:
    """Unlike a Case, this tells apart the copies that --distribute and --repeat make."""
    return case['test'], case['partition'], case['environ']


def system_of(partition: str) -> str:
    return partition.partition(':')[0]


def node_memory(records: Iterable[Record]) -> dict[tuple[str, str], float | None]:
    """Give each node's memory by its system and its name. Two clusters may have the same names."""
    return {
        (record['run']['system'], node['name']): node['memory']
        for record in records
        for node in record['nodes']
    }
