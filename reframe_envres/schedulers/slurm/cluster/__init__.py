"""Tell what a Slurm cluster would do with a job."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from ....model.findings import CommandError, Fault
from ....model.forecast import Diagnosis, Forecast, Reason, Violation, in_any_queue
from ....model.grant import Destinations
from ....model.job import Enforcement, Job
from ....model.queue_limits import QueueLimits
from ....model.relative import EligibleNodes
from ....model.resolution import Directive, has_alternative
from ....model.resources import NodeSize
from ...cluster import KnownCluster
from ...warnings import stray_directives
from ...words import running_at_once
from .. import gres, reasons, releases, sizing, table, values
from ..components import components_of
from ..sizing import Asked
from . import accounts, discovery, eligible, names, partitions
from .facts import CurrentState, Facts
from .fitting import Given, Needs, NodeCounts
from .nodes import Nodes

_UNRELATED = (
    *('--comment', '--error', '--export', '--input', '--job-name', '--open-mode', '--output'),
    *('--signal', '--wckey', '--get-user-env', '--no-kill', '--no-requeue', '--requeue', '--wait'),
)
# The SBATCH_* variables beat the script. Each of these simply replaces an option.
_REPLACEABLE = ('--account', '--partition', '--qos', '--reservation', '--time', *_UNRELATED)
# With one of these we can't tell where the job goes, or what it takes there.
_ELSEWHERE = frozenset(('--clusters', '--external'))
_BEYOND_US = _ELSEWHERE | {'--nodefile', '--resources', '--segment'}
_SIBLINGS = 'The cluster is part of a federation, and another of its clusters may take the job.'
_FILTER = (
    'The cluster has a submit filter ({}), which might have changed the job so that it runs. '
    "To let Slurm decide, put 'cannot-run: warning' into the policy's diagnostics."
)


class SlurmCluster(KnownCluster):
    def __init__(
        self, facts: Facts, state: CurrentState | None = None, gaps: tuple[str, ...] = ()
    ) -> None:
        self.facts, self.state, self.gaps = facts, state or CurrentState(), gaps
        self._nodes = Nodes(facts, self.state)
        self._judge = lru_cache(maxsize=4096)(self._judge_component)
        self._rights = lru_cache(maxsize=1024)(partial(accounts.rights_in, facts))

    def snapshot(self) -> Mapping[str, Any]:
        return self.facts

    @property
    def unavailable_nodes(self) -> frozenset[str]:
        return self.state.unavailable

    @property
    def submit_filters(self) -> Sequence[str]:
        return self.facts.get('submit_filters', ())

    @property
    def widest_safe_range(self) -> float:
        known = self.facts['partitions']
        if known is None:
            return 0
        if not self.submit_filters:
            return math.inf
        return min(partition.get('max_nodes', math.inf) for partition in known.values())

    @property
    def enforcement(self) -> Enforcement | None:
        found = self.facts.get('memory_enforcement')
        return Enforcement(found['setting'], found['percent'] / 100) if found else None

    def limits(self, access: Mapping[str, str]) -> QueueLimits:
        if self.facts['partitions'] is None:
            raise CommandError(f'Slurm shows no partition, because {self.gaps[0]}')

        def pool_of(name: str) -> NodeCounts:
            choosing = access.get('--constraint', ''), access.get('--exclude', '')
            return {k: n for pool in self._nodes.pools(name, *choosing) for k, n in pool.items()}

        return discovery.limits_of(self.facts, self._partitions_of(access), access, pool_of)

    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        components = _components(directives, job) if self.facts['partitions'] else []
        parts = [self._judge(tuple(given.items()), node) for given in components]
        forecast = parts[0] if len(parts) == 1 else self._of_all(parts)
        if components and has_alternative(directives):
            forecast = self._with_limits_on_jobs(forecast, components)
        if forecast.violations and self.facts.get('is_federated'):
            doubts = tuple(violation._replace(is_proven=False) for violation in forecast.violations)
            return Forecast(doubts, caveat=_SIBLINGS)
        if forecast.violations and (filters := self.submit_filters):
            return forecast._replace(caveat=_FILTER.format(', '.join(filters)))
        return forecast

    def _with_limits_on_jobs(self, forecast: Forecast, components: Sequence[Given]) -> Forecast:
        """Each task of an array counts as a job, and so does each component."""
        limits = [
            limit
            for given in components
            for name in self._partitions_of(given)
            if name in (self.facts['partitions'] or {})
            for limit in self._rights_of(name, given).limits
        ]
        indices = components[0].get('--array', '').partition('%')[0]
        closed = accounts.why_closed(limits, len(components) * running_at_once(indices))
        return forecast._replace(closed=closed, can_fill=accounts.can_fill(limits))

    def _rights_of(self, partition: str, given: Given) -> accounts.AccountRights:
        return self._rights(partition, given.get('--account', ''), given.get('--qos', ''))

    def diagnose(self, request: Mapping[str, str], reason: Reason) -> Diagnosis:
        is_known = self.facts['partitions'] and not self.facts.get('is_federated')
        with suppress(Fault):
            # Slurm has taken the job, so a name that we don't know shows that we are behind.
            if not is_known or not request or any(names.unknown(self.facts, self._nodes, request)):
                return Diagnosis()
        forecast = self._judge(tuple(request.items()), NodeSize())
        if not forecast.proof:
            is_confirmed = bool(forecast.delay) and (reason.may_need_admin or reason.never_clears)
            has_nodes = bool(forecast.bounds and not forecast.delay)
            return Diagnosis(None, forecast.delay, is_confirmed, has_nodes)
        subject = reasons.subject_of(reason)
        if reason.limit:
            confirmed = [
                found for found in forecast.violations if found.shared_limit == reason.limit
            ]
        else:
            likeliest = sorted(forecast.violations, key=lambda found: found.subject != subject)
            confirmed = likeliest if reason.never_clears else []
        # With several partitions, the reason is about one of them, and confirms only the same
        # obstacle.
        has_a_choice = ',' in request['--partition']
        if has_a_choice and any(found.subject != subject for found in forecast.violations):
            confirmed = []
        return Diagnosis(
            confirmed[0] if confirmed else forecast.proof, is_confirmed=bool(confirmed)
        )

    @staticmethod
    def _of_all(parts: Sequence[Forecast]) -> Forecast:
        return Forecast(
            tuple(
                violation._replace(component=index)
                for index, part in enumerate(parts)
                for violation in part.violations
            ),
            tuple(part.bounds[0] for part in parts) if all(part.bounds for part in parts) else (),
            next((part.delay for part in parts if part.delay), ''),
        )

    def eligible_nodes(
        self, directives: Sequence[Directive], job: Job, node: NodeSize, part: int
    ) -> EligibleNodes | None:
        known = self.facts['partitions'] or {}
        given = _options_of(directives, job)[part]
        names = [name for name in self._partitions_of(given) if name in known]
        if not names or not _ELSEWHERE.isdisjoint(given) or self._nodes.hiding.intersection(names):
            return None
        with suppress(Fault):  # The merge has reported that already.
            return eligible.eligible_nodes(self.facts, self._nodes, names, given, node)
        return None

    def why_no_nodes(self, directives: Sequence[Directive], job: Job, part: int) -> str:
        known, given = self.facts['partitions'], _options_of(directives, job)[part]
        own = self._partitions_of(given)
        if not _ELSEWHERE.isdisjoint(given):
            return 'the job goes to another cluster.'
        if known and not own:
            return 'the job names no partition, and Slurm has no default one. Name one in access.'
        if known and (missing := [name for name in own if name not in known]):
            return f'Slurm shows no partition {missing[0]!r}. Correct the name.'
        if hiding := [name for name in own if name in self._nodes.hiding]:
            return f'Slurm hides nodes of the partition {hiding[0]!r}, which may be switched off.'
        if known and self.facts['nodes']:
            return f"Slurm's partition {own[0]!r} has no nodes at present."
        return super().why_no_nodes(directives, job, part)

    def destinations(self, directives: Sequence[Directive], job: Job) -> Destinations:
        given, *others = _options_of(directives, job)
        if others:
            return Destinations()
        # A reservation may bring its own partition.
        is_open = '--reservation' in given and '--partition' not in given
        own = self.facts['accounts']['associations'] if self.facts['accounts'] else ()
        qos = gres.split(given.get('--qos', '').lower()) or set(map(accounts.default_qos, own))
        return Destinations(() if is_open else self._partitions_of(given), qos)

    def _partitions_of(self, given: Given) -> list[str]:
        if named := gres.split(given.get('--partition', '')):
            return named
        known = self.facts['partitions'] or {}
        return [name for name, partition in known.items() if partition.get('is_default')]

    def _judge_component(self, options: tuple[tuple[str, str], ...], node: NodeSize) -> Forecast:
        given = dict(options)
        with suppress(Fault):  # The merge has reported that already.
            if violations := tuple(names.unknown(self.facts, self._nodes, given)):
                return Forecast(violations + self._further(given, violations, node))
            choices, asked = self._partitions_of(given), Asked.of(given)
            # A reservation may bring its own partition.
            is_open = not choices or ('--reservation' in given and '--partition' not in given)
            if is_open or asked.tasks > asked.most * (asked.tasks_per_node or math.inf):
                return Forecast()
            forecasts: list[Forecast] = []
            for name in choices:
                possible = releases.behaviours_of(self.facts['release'])
                ways = dict.fromkeys(self._admit(asked, given, name, one) for one in possible)
                if self.facts['checks_all_partitions'] and all(broken for _, broken in ways):
                    return Forecast(next(iter(ways))[1])
                forecasts += (self._in_partition(given, node, name, *way) for way in ways)
            return in_any_queue(forecasts)
        return Forecast()

    def _further(
        self, given: Given, unknown: Sequence[Violation], node: NodeSize
    ) -> tuple[Violation, ...]:
        """Find what would still be in the job's way, once its unknown names are gone."""
        wrong = {option for violation in unknown for option in violation.options}
        if wrong & {'--partition', '--reservation'}:  # Then we cannot tell whose limits count.
            return ()
        rest = self._judge(tuple(item for item in given.items() if item[0] not in wrong), node)
        return tuple(found for found in rest.violations if found.is_proven and not found.is_minimum)

    def _admit(
        self, stated: Asked, given: Given, name: str, behaviour: releases.Behaviour
    ) -> tuple[Asked, tuple[Violation, ...]]:
        """Give the request as the partition's settings leave it, and the ones that it breaks."""
        settings, sizes = partitions.settings_of(self.facts, name), self._nodes.sizes(name)
        rights = self._rights_of(name, given)
        asked = partitions.applied(stated, given, settings, rights.flags, behaviour)
        asked = partitions.with_cpus_for_memory(asked, settings, sizes)
        shortest = _times(given, settings.get('default_time', 0))[0]
        violations = [
            *rights.violations,
            *partitions.barred_groups(self.facts, name, settings),
            *partitions.broken_limits(asked, given, shortest, name, settings, rights.flags, sizes),
            *partitions.too_wide(stated, given, name, settings, rights.flags, behaviour),
        ]
        return asked if asked.min_cpus else asked._replace(holds_min_cpus=None), tuple(violations)

    def _in_partition(
        self,
        given: Given,
        node: NodeSize,
        name: str,
        asked: Asked,
        violations: tuple[Violation, ...],
    ) -> Forecast:
        state = dict(self.state.closed).get(name)
        if state == '':  # Slurm sends the job to the partition's alternate.
            return Forecast()
        settings, needs = partitions.settings_of(self.facts, name), Needs.of(given)
        limits = self._rights_of(name, given).limits
        most = int(min(asked.most, accounts.cap(limits, 'node')))
        asked = asked._replace(most=max(asked.fewest, most))
        forecast = self._nodes.forecast(asked, needs, given, name)
        violations += forecast.violations
        if limits:
            (bounds,) = forecast.bounds or (sizing.bounds(asked, [sizing.Node(NodeSize())]),)
            times = _times(given, settings.get('default_time', 0))
            use = accounts.Use.of(asked, needs, names.licences(given), bounds, *times)
            use = use if forecast.bounds else use._replace(most={})
            violations += tuple(accounts.broken_limits(limits, use))
        if violations:
            return Forecast(violations)
        if state:
            forecast = forecast._replace(delay=f"Slurm's partition {name!r} is {state.lower()}")
        for bounds in forecast.bounds:
            if node != NodeSize():
                sizes = {n._replace(size=node.filled_from(n.size)) for n in self._nodes.sizes(name)}
                bounds = sizing.bounds(asked._replace(most=int(bounds.most.nodes)), sizes)
            longest = min(settings.get('max_time', math.inf), accounts.cap(limits, 'time'))
            if '--time' not in given and (time := settings.get('default_time', longest)) < math.inf:
                bounds = bounds._replace(default_time=time)
            forecast = forecast._replace(bounds=(bounds,))
        return forecast


def _times(given: Given, default: int) -> tuple[float, float]:
    """Give the shortest time that the job accepts, and its time limit. 0 is unknown."""
    # With several partitions, the default is that of the first.
    limit: float = default if ',' not in given.get('--partition', '') else 0
    if given.get('--time'):
        limit = values.seconds(given['--time'])
    return values.seconds(given['--time-min']) if given.get('--time-min') else limit, limit


def _variables(job: Job) -> dict[str, str]:
    return {table.VARIABLES[n]: text for n, text in job.submit_variables if n in table.VARIABLES}


def _components(directives: Sequence[Directive], job: Job) -> list[dict[str, str]]:
    """Give each component's options, or None if we can't tell what sbatch will make of them."""
    is_stray = any(stray_directives(job.commands, prefix) for prefix in ('#SBATCH', '#PBS'))
    is_foreign = any(option.startswith('#PBS') for option in job.options)  # sbatch reads those too.
    if is_stray or is_foreign or _variables(job).keys() - _REPLACEABLE:
        return []
    components = _options_of(directives, job)
    return components if all(map(_BEYOND_US.isdisjoint, components)) else []


def _options_of(directives: Sequence[Directive], job: Job) -> list[dict[str, str]]:
    """Give the options of each component, as sbatch will have them."""
    components = []
    for directives_by_name in components_of(directives):
        given = {name: directive.value or '' for name, directive in directives_by_name.items()}
        for name, text in _variables(job).items():
            if name not in given or not directives_by_name[name].on_command_line:
                given[name] = text
        components.append({name: text for name, text in given.items() if name not in _UNRELATED})
    return components
