"""Turn a job that a run follows into its entry in the record."""

from ..model import as_json, grant
from ..model.advice import Asked, TooTight
from ..model.allocation import Granted
from ..model.findings import Finding
from ..model.grant import Difference
from ..model.resolution import Enforcer
from ..model.resources import MEMORY, NODES, NodeSize, Resource
from ..monitor.kills import was_killed_below_max
from ..monitor.run import JobRun
from ..policy.pools import settled
from ..policy.rules import Policy
from ..schedulers.cluster import Cluster
from .cautions import Cautions
from .evidence import Evidence, crowding
from .ranges import Ranges, ranges_as_json
from .record import Caution, DifferenceJson, GrantedJson, StoredJob, TooTightJson


def time_of_day(when: float | None) -> float | None:
    return when and round(when, 3)


def entry_of(
    run: JobRun,
    ranges: Ranges | None,
    own_request: Asked | None,
    policy: Policy,
    cautions: Cautions | None = None,
    cluster: Cluster | None = None,
) -> StoredJob:
    scope, resolution, monitor = run.job.scope, run.resolution, run.memory_monitor
    evidence, size, charge, memory = (
        Evidence(run, ranges),
        run.real_size,
        resolution.charge,
        run.memory,
    )
    trouble = monitor.trouble if monitor and monitor.limit and not monitor.stopped_at else None
    if was_killed_below_max(run):  # The watchdog's doubts have not mattered then.
        trouble = None
    if trouble:
        memory = memory._replace(hard=None, enforced_by=Enforcer.NOTHING)
    parts, killed_for = evidence.parts, run.cause and run.cause.killed_for
    void = (x.message for x in resolution.findings if x.code in ('max-ignored', 'unenforced-limit'))
    advice = resolution.advice
    own, (kinds, step_memory) = advice.own if advice else own_request, cautions or Cautions()
    if evidence.may_have_missed_processes:
        kinds |= {Caution.UNCOUNTED}
    resizing = ranges_as_json(ranges, crowding(run)) if ranges else None
    if resizing:
        resizing[MEMORY]['least'] = max(resizing[MEMORY]['least'], step_memory)
    differences, is_flexible = _differences(run, cluster), run.job.fewest_tasks is not None
    caps = (x.message for x in resolution.findings if _is_cap(x))
    return {
        'test': run.test_name,
        'partition': scope.partition,
        'environ': scope.environ,
        'phase': scope.phase,
        'attempt': run.submission.attempt,
        'scheduler': run.job.scheduler,
        'id': run.id,
        'directives': [
            as_json.without_secrets(as_json.directive(d)) for d in resolution.directives
        ],
        'commands': as_json.commands(resolution.prologue, resolution.launch),
        'sums': list(resolution.calculations),
        'request': as_json.request(resolution.allocation),
        'allocation': {
            'least': as_json.amounts(resolution.allocation.least),
            'most': as_json.amounts(resolution.allocation.most),
            'granted': _granted(run.granted) if run.granted else None,
        },
        'differences': list(map(_difference, differences)),
        'submit_filter': ', '.join(cluster.submit_filters) if cluster and differences else '',
        'is_flexible': is_flexible,
        'capped_because': next(caps, None) if is_flexible else None,
        'memory': as_json.memory(memory),
        'not_enforced': trouble.message if trouble else None,
        'max_ignored_because': next(void, None),
        'quota': as_json.quota(settled(charge, size) if charge and size else charge),
        'held_because': run.hold.because if run.hold else None,
        'times': {
            'held': time_of_day(run.hold.at if run.hold else None),
            'submitted': time_of_day(run.submitted_at),
            'started': time_of_day(min((p.started for p in parts if p.started), default=None)),
            'ended': time_of_day(max((p.ended for p in parts if p.ended), default=run.ended_at)),
            'released': time_of_day(run.ended_at),
        },
        'nodes': list(dict.fromkeys(name for part in parts for name in part.nodes)),
        'parts': [
            {'nodes': [*p.nodes], 'started': time_of_day(p.started), 'ended': time_of_day(p.ended)}
            for p in parts
        ],
        'outcome': {
            'result': run.result,
            'died': _died(killed_for),
            'killed_by': _killer(run),
            'excuse': run.excuse and run.excuse.value,
        },
        **evidence.figures(),
        'own_request': {key: as_json.number(x) for key, x in own.items()} if own else None,
        'advised': dict(advice.amounts) if advice else {},
        'too_tight': _too_tight(run.too_tight) if run.too_tight else None,
        'is_exempt': policy.settings_for(scope).resize is False,
        'resizing': resizing,
        'cautions': [kind.value for kind in Caution if kind in kinds],
        'samples': [[round(at, 1), held] for at, held in evidence.samples()],
    }


def _differences(run: JobRun, cluster: Cluster | None) -> list[Difference]:
    found, granted, directives = run.differences, run.granted, run.resolution.directives
    if not cluster or not granted:
        return found
    if any(x.change is grant.Change.MORE for x in found):
        forecast = cluster.forecast(directives, run.job, NodeSize())
        found = [x for x in found if not grant.is_foreseen(x, granted, forecast)]
    return [*found, *grant.moves(cluster.destinations(directives, run.job), granted)]


def _is_cap(found: Finding) -> bool:
    return found.code == 'nodes-bounded' or (found.code, found.subject) == ('clamped', NODES)


def _granted(granted: Granted) -> GrantedJson:
    return {
        'nodes': granted.nodes,
        'cpus': granted.cpus,
        'gpus': granted.gpus,
        'memory': granted.memory,
        'seconds': as_json.number(granted.seconds),
        'is_exclusive': granted.is_exclusive,
        'partition': granted.partition or None,
        'qos': granted.qos or None,
    }


def _difference(found: Difference) -> DifferenceJson:
    asked, got = (x if isinstance(x, str) else as_json.number(x) or 0 for x in found[2:])
    return {'subject': found.subject, 'change': found.change.value, 'asked': asked, 'got': got}


def _died(killed_for: Resource | None) -> str | None:
    return f'out-of-{killed_for}' if killed_for else None


def _killer(run: JobRun) -> str | None:
    if not run.cause or not run.cause.killed_for:
        return None
    return 'watchdog' if run.cause.stopped_at else 'scheduler'


def _too_tight(found: TooTight) -> TooTightJson:
    advice = found.advice
    return {'rule': advice.rule, 'advised': dict(advice.amounts), 'died': _died(found.killed_for)}
