"""Work out what binds a job's tasks and threads, from its `binding` and its merged header."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..launchers import HELPER_FILE, REGISTRY
from ..launchers.base import BoundByTheTest, Family, NotBound, Variables, name_of
from ..model import binding
from ..model.allocation import Allocation
from ..model.binding import BINDING_KEYS, GPUS_KEY, PER_CORE, PER_CPU, TASKS, THREADS, Plan, Tasks
from ..model.codes import Level
from ..model.findings import Fault
from ..model.job import Job
from ..model.layers import Layer, Line, Mention, Origin
from ..model.layout import BINDING, LAYOUT, Placement
from ..model.resolution import Launch
from ..model.units import divide_up
from ..schedulers.header import Header
from . import commands, job_values, values
from .context import Context

_THREAD_COUNT = 'OMP_NUM_THREADS'
_PINNING = ('OMP_PLACES', 'OMP_PROC_BIND', 'GOMP_CPU_AFFINITY', 'KMP_AFFINITY')


class _Wish(NamedTuple):
    value: bool | int | str
    source: Mention


class Bound(NamedTuple):
    variables: tuple[Line, ...] = ()
    calculations: tuple[str, ...] = ()

    def before(self, launch: Launch) -> Launch:
        if not self.variables:
            return launch
        return launch._replace(helper=HELPER_FILE, variables=self.variables)


def bind(context: Context, job: Job, header: Header, allocation: Allocation) -> Bound:
    """This may add to the header, but nothing that changes the job's size."""
    wishes = _read(context)
    has_layout = job.shape and job.shape.placement
    if job.scope.phase != 'run' or job.is_stand_in or not (wishes or has_layout):
        return Bound()
    return _Binder(context, job, header, allocation, wishes).bind()


def _read(context: Context) -> dict[str, _Wish]:
    resource, findings, wishes = values.own_resource(context, BINDING), context.findings, {}
    if not resource:
        return {}
    job_values.insert(context, [resource])
    for key in values.known_keys(resource, BINDING_KEYS, findings):
        source = resource.mention(key)
        with findings.catching(BINDING, source):
            wishes[key] = _Wish(binding.parse(key, resource.values[key]), source)
    return wishes


class _Binder:
    def __init__(
        self,
        context: Context,
        job: Job,
        header: Header,
        allocation: Allocation,
        wishes: dict[str, _Wish],
    ) -> None:
        self._context, self._job, self._header, self._wishes = context, job, header, wishes
        self._allocation = allocation
        self._placement = job.shape.placement if job.shape else None
        self._variables: list[Line] = []
        self._told: list[str] = []

    def bind(self) -> Bound:
        tasks = self._context.dialect.tasks(self._header, self._job)
        has_cpus = tasks.cpus if tasks else self._job.num_cpus_per_task
        binds_gpus = self._wants(GPUS_KEY) and self._allocation.least.gpus
        if not has_cpus:
            self._told.append('the job states no CPUs for a task, so they are left alone')
        try:
            if has_cpus or binds_gpus:
                self._bind_all(tasks, bool(binds_gpus))
        except NotBound as reason:
            self._report(None, reason)
        has_threads = any(line.text.startswith('OMP_') for line in self._variables)
        # bind.sh has nothing to do for one process whose threads are left alone.
        is_idle = self._job.launcher.kind == 'local' and not has_threads
        variables = () if is_idle else tuple(self._variables)
        return Bound(variables, tuple(f'{BINDING}: {text}' for text in self._told))

    def _bind_all(self, tasks: Tasks | None, binds_gpus: bool) -> None:
        if not tasks:
            raise NotBound('we cannot tell how this job divides its CPUs')
        family, words = self._family()
        if tasks.cpus:
            self._bind_cpus(family, words, self._plan(tasks, tasks.cpus))
        if binds_gpus:
            self._attempt(GPUS_KEY, lambda: family.gpu_variables(words, tasks))

    def _family(self) -> tuple[Family, list[str]]:
        # The header may have changed the launcher's words.
        line = commands.launch(self._job, self._header, self._header.render()[1])
        launcher = self._job.launcher._replace(command=str(line), options='')
        if launcher.kind not in REGISTRY:
            raise NotBound(f'we do not know its launcher {name_of(launcher.command)}'.strip())
        family = REGISTRY[launcher.kind]
        return family, family.words_of(launcher)

    def _bind_cpus(self, family: Family, words: list[str], plan: Plan) -> None:
        def for_tasks() -> Variables:
            family.check(words, plan.tasks)
            self._check_job(plan)
            return family.variables(words, plan)

        is_bound = self._wants(TASKS, default=True) and self._attempt(TASKS, for_tasks)
        if is_bound:
            share = f'{plan.cores} core(s)' if plan.cores else f'{plan.cpus} CPU(s)'
            self._told.append(f'each task runs on {share} of its own ({plan.source})')
            if self._placement and not plan.is_exclusive:
                self._context.dialect.keep_in_sockets(
                    self._header, self._placement, self._context.nodes, plan.source.origin
                )
        if THREADS in self._wishes:
            self._attempt(THREADS, lambda: self._threads(family, plan, words, is_bound))

    def _check_job(self, plan: Plan) -> None:
        if plan.tasks.own_cpus:
            raise BoundByTheTest(f'it has {plan.tasks.own_cpus}')
        if plan.tasks.for_a_core and not plan.cores:
            raise BoundByTheTest(f'it has {plan.tasks.for_a_core}')
        if self._job.is_local and not self._fills_the_node(plan.tasks):
            raise NotBound('it has only a part of this machine, and other jobs may run beside it')
        if plan.is_exclusive and plan.cores == 0 and not self._placement:
            raise NotBound('it has whole nodes, but its tasks do not ask for whole cores')

    def _fills_the_node(self, tasks: Tasks) -> bool:
        placement = self._placement
        if not placement or placement.cores < placement.whole:
            return False
        # Cores that do not divide among the tasks are left over, and still the layout's.
        spare = placement.whole * placement.threads - (tasks.on_a_node or 0) * (tasks.cpus or 0)
        return 0 <= spare < (tasks.on_a_node or 0) * placement.threads

    def _plan(self, tasks: Tasks, cpus: int) -> Plan:
        placement, per_cpu, cores = self._placement, None, None
        hardware = placement.hardware_threads if placement else self._hardware_threads()
        if hardware:
            per_core = placement.threads if placement else 1 if tasks.one_cpu_per_core else hardware
            per_cpu, cores = hardware // per_core, 0 if cpus % per_core else cpus // per_core
        is_exclusive = self._allocation.is_exclusive or (
            self._job.is_local and self._fills_the_node(tasks)
        )
        parts = _parts(placement, tasks, cores) if placement and is_exclusive else None
        return Plan(tasks, cpus, per_cpu, cores, is_exclusive, parts, self._source(TASKS))

    def _hardware_threads(self) -> int | None:
        """A rule comes first, then the cluster, and then ReFrame's configuration."""
        context = self._context
        if stated := context.settings.topology.threads_per_core:
            return stated
        with suppress(Fault):
            nodes = context.dialect.eligible_nodes(self._header, context.nodes).types
            told = {node.topology.threads_per_core for node in nodes} - {None}
            if told:
                return told.pop() if len(told) == 1 else None
        return self._job.topology.threads_per_core

    def _threads(self, family: Family, plan: Plan, words: list[str], is_bound: bool) -> Variables:
        wanted, source = self._wishes[THREADS]
        cores = plan.cpus if plan.tasks.one_cpu_per_core else plan.cores
        if wanted == PER_CORE and cores is None:
            raise NotBound(
                "nothing tells a core's hardware threads. Give a rule of the policy node: "
                "{threads_per_core: 2}, or the partition's processor its num_cpus_per_core"
            )
        per_core = cores or divide_up(plan.cpus, self._hardware_threads() or 1)
        count = per_core if wanted == PER_CORE else plan.cpus if wanted == PER_CPU else int(wanted)
        own = {*self._job.launcher.variables, *re.findall(r'\w+', ' '.join(words))}
        found: Variables = {}
        if _THREAD_COUNT in own:
            self._told.append(f'the test has its own {_THREAD_COUNT}, which stays')
        else:
            found[_THREAD_COUNT] = count
            self._told.append(f'each task has {count} thread(s) ({source})')
            self._context.dialect.tell_threads(self._header, count, source.origin)
        if is_bound and count > plan.cpus:
            reason = f'{count} threads cannot be pinned to the {plan.cpus} CPU(s) of a task'
            self._context.findings.add(
                'no-effect', BINDING, f'{source} pins nothing, because {reason}.', [source]
            )
        elif is_bound and own.isdisjoint(_PINNING):
            places = 'cores' if count <= (cores or 0) else 'threads'
            found |= {'OMP_PLACES': places, 'OMP_PROC_BIND': 'spread'}
        has_declined = not is_bound and self._wants(TASKS, default=True)
        return found and family.for_threads(words, has_declined) | found

    def _wants(self, key: str, default: bool = False) -> bool:
        return bool(self._wishes[key].value) if key in self._wishes else default

    def _source(self, key: str | None) -> Mention:
        if key in self._wishes:
            return self._wishes[key].source
        layout = self._placement and values.own_resource(self._context, LAYOUT)
        by_layout = (
            layout.source if layout else Mention(f'its {LAYOUT}', Origin(Layer.TEST, LAYOUT))
        )
        return by_layout if self._placement else next(iter(self._wishes.values())).source

    def _attempt(self, key: str, work: Callable[[], Variables]) -> bool:
        try:
            found = work()
        except NotBound as reason:
            self._report(key, reason)
            return False
        origin = self._source(key).origin
        self._variables += (Line(f'{name}={value}', origin) for name, value in found.items())
        return True

    def _report(self, key: str | None, reason: NotBound) -> None:
        """With no key, nothing at all is bound. Only what `binding` has asked for is a warning."""
        asking = [
            wish.source
            for name, wish in self._wishes.items()
            if wish.value and (key in (None, name) or (key, name) == (TASKS, THREADS))
        ]
        if not asking and not self._wants(TASKS, default=True):
            return
        source = asking[0] if asking else self._source(key)
        what = {THREADS: 'sets no threads', GPUS_KEY: 'binds no GPUs'}.get(
            key or '', 'binds no tasks'
        )
        findings = self._context.findings
        is_note = not asking or isinstance(reason, BoundByTheTest)
        level = findings.level_of('no-effect', BINDING)
        level = Level.NOTE if is_note and level is not Level.IGNORE else level
        findings.add('no-effect', BINDING, f'{source} {what}, because {reason}.', [source], level)


def _parts(placement: Placement, tasks: Tasks, cores: int | None) -> tuple[str, int] | None:
    """Side by side, tasks that leave gaps on a whole node would slip out of their sockets."""
    count = {'socket': placement.sockets, 'numa': placement.numa_nodes}.get(placement.unit)
    on_a_node = tasks.on_a_node or 0
    if not count or not cores or on_a_node % count or on_a_node * cores >= placement.whole:
        return None
    return placement.unit, count
