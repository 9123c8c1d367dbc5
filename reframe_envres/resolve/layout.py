"""Read a job's layout from its layers, and fit it to the job's node."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ..model import layout, relative
from ..model.findings import Fault, joined, suggestion
from ..model.job import GPU_COUNT, GPU_RESOURCE, Job
from ..model.layers import Binding, Layer, Mention, Origin
from ..model.layout import (
    CORES,
    FLEXIBLE,
    GPUS_KEY,
    LAYOUT,
    LAYOUT_KEYS,
    NODES,
    SHARE,
    TASK_PER,
    UNITS,
    Attributes,
    NodeShare,
    OwnAttributes,
    Placement,
    Shape,
)
from ..model.relative import ComputedAmount, EligibleNodes, NodeType
from ..model.resources import CPUS, GPUS, Topology
from ..model.units import divide_up
from . import values
from .context import Context

# These are the facts of a node that a layout may lack, each with ReFrame's name and an example.
_FACTS = {
    'threads_per_core': ('hardware threads for each core', 'num_cpus_per_core', 1),
    'sockets': ('sockets', 'num_sockets', 2),
    'numa_nodes': ('NUMA domains', 'topology', 4),
}
_COUNTED_BY = {'socket': 'sockets', 'numa': 'numa_nodes'}


class Given(NamedTuple):
    """This is the value of one key, from the highest layer that sets it."""

    text: str
    source: Mention


Layout = Mapping[str, Given]


class Placed(NamedTuple):
    """This is what we have made of the attributes of one test, or of its build job."""

    own: OwnAttributes
    assigned: Attributes  # It had these when we were done.
    shape: Shape | None

    def on(self, job: Job) -> Job:
        """Give the job its shape. The GPUs that we have put into the test are not its request."""
        is_laid_out = self.shape and self.shape.bindings
        is_ours = self.assigned.num_gpus_per_node != self.own.stated.num_gpus_per_node
        bindings = (x for x in job.bindings if not (x.implicit and (is_ours or is_laid_out)))
        return job._replace(shape=self.shape, bindings=tuple(bindings))


def read(context: Context) -> Layout | None:
    """Merge the layers key by key. Give None if the job has no layout, or has cancelled it."""
    merged, findings = values.own_resource(context, LAYOUT), context.findings
    if not merged:
        return None
    found = {}
    for key, value in ((key, value) for key, value in merged.values.items() if value is not None):
        source = merged.mention(key)
        if key not in LAYOUT_KEYS:
            hint = suggestion(str(key), LAYOUT_KEYS) or f' The keys are {", ".join(LAYOUT_KEYS)}.'
            findings.add('unknown-key', LAYOUT, f'{source} has no effect.{hint}', [source])
            continue
        with findings.catching(LAYOUT, source):
            layout.check(key, value)
            found[key] = Given(str(value).strip().lower(), source)
    if SHARE in found and CORES in found:
        both = found[SHARE].source, found[CORES].source
        findings.add('invalid-value', LAYOUT, f'{both[0]} stands beside {both[1]}. Keep one.', both)
    return found or None


def nodes_origin(given: Layout) -> Origin:
    """The layout's nodes beat those of `access`, wherever the layout comes from."""
    origin = (given.get(NODES) or next(iter(given.values()))).source.origin
    shown = origin.values if NODES in given else ()
    layer = max(origin.layer, Layer.ENVIRONMENT)
    return origin._replace(layer=layer, values=shown, by_policy=True, stated_in=origin.layer)


def nodes_of(given: Layout) -> int:
    """A flexible test counts as one node, until ReFrame has found its nodes."""
    text = given[NODES].text if NODES in given else FLEXIBLE
    return 1 if text == FLEXIBLE else int(text)


def with_shape(job: Job, shape: Shape | None) -> Job:
    """Give the job the tasks of its layout. A flexible one gets its minimum."""
    if not shape or not shape.attributes:
        return job._replace(shape=shape)
    tasks, per_node, cpus, _ = shape.attributes
    is_flexible = tasks is not None and tasks <= 0
    return job._replace(
        shape=shape,
        num_tasks=max(-(tasks or 0), per_node or 1) if is_flexible else tasks,
        num_tasks_per_node=per_node,
        num_cpus_per_task=cpus,
    )


@dataclass
class Fitter:
    """This works out one job's attributes. Each step notes for `explain` how it came about."""

    context: Context
    given: Layout
    eligible: EligibleNodes
    own: OwnAttributes
    told: list[str] = field(default_factory=list)
    lacks: dict[str, str] = field(default_factory=dict)  # This says what the node cannot give.

    def __post_init__(self) -> None:
        self._unit = self.given[TASK_PER].text if TASK_PER in self.given else 'node'
        self._sources = [given.source for given in self.given.values()]
        self._gpus, self._gpu_type = self._wanted_gpus()
        self._placement: Placement | None = None

    def shape(self) -> Shape:
        attributes = None
        with self.context.findings.catching(LAYOUT, *self._sources):
            attributes = self._for_any_threads()
            self._report_lacks()
        bindings: tuple[Binding, ...] = ()
        if attributes and self._has_gpus:
            origin = self._gpus.source.origin if self._gpus else self.given[TASK_PER].source.origin
            count = {GPU_COUNT: attributes.num_gpus_per_node or None}
            # They stand where the test's num_gpus_per_node would, unless a higher layer gave them.
            layer = max(origin.layer, Layer.TEST)
            bindings = (Binding(GPU_RESOURCE, count, layer, renamed=True, rule=origin.rule),)
        calculations = tuple(f'layout: {text}' for text in self.told) if attributes else ()
        shape = Shape(attributes, self.own.before, nodes_origin(self.given), bindings, calculations)
        return shape._replace(placement=self._placement if attributes else None)

    @property
    def _has_gpus(self) -> bool:
        return self._unit == 'gpu' or GPUS_KEY in self.given

    def _wanted_gpus(self) -> tuple[Given | None, str | None]:
        """Give the highest layer's count of GPUs, and their type."""
        wanted, gpu_type = [self.given[GPUS_KEY]] if GPUS_KEY in self.given else [], None
        if count := self.own.stated.num_gpus_per_node:
            text = f'num_gpus_per_node={count}'
            wanted = [Given(str(count), Mention(text, Origin(Layer.TEST)))]
        catalogue = self.context.catalogue
        keys = {(name, GPU_COUNT) for name in ('gpu', GPU_RESOURCE)}
        keys |= {catalogue.aliases[key] for key in keys if key in catalogue.aliases}
        for resource in values.merge(self.context.for_a_trial()):
            if resource.name == 'gpu' and resource.has('type'):
                gpu_type = resource.text('type')
            for key in (key for name, key in keys if name == resource.name and resource.has(key)):
                text, source = resource.text(key), resource.mention(key)
                # A default is for the jobs that say nothing of their GPUs.
                is_count = text.isdecimal() or relative.is_relative(text)
                if is_count and source.origin.layer > Layer.DEFAULTS:
                    wanted.insert(0, Given(text, source))
        highest = max(reversed(wanted), key=lambda x: x.source.origin.layer, default=None)
        return highest, gpu_type

    def _node(self) -> NodeType:
        resource = (
            GPUS if self._has_gpus and not (self._gpus and self._gpus.text.isdecimal()) else CPUS
        )
        with_gpus = tuple(node for node in self.eligible.types if node.size.gpus)
        if self._has_gpus and with_gpus:
            self.eligible = self.eligible._replace(types=with_gpus)
        return self.eligible.smallest(resource, self._gpu_type if resource is GPUS else None)[1]

    def _for_any_threads(self) -> Attributes:
        """The threads of a core need not be known, if the layout comes to the same either way."""
        node = self._node()
        if not (cpus := node.size.cpus):
            raise relative.unknown_node(CPUS, self.eligible.why_unknown)
        topology = self._topology(node, cpus)
        if topology.threads_per_core:
            return self._attributes(node, topology)
        with_two = (
            None if cpus % 2 else self._attributes(node, topology._replace(threads_per_core=2))
        )
        self.told.clear()
        self.lacks.clear()
        with_one = self._attributes(node, topology._replace(threads_per_core=1))
        if with_two not in (None, with_one):
            raise _unknown('threads_per_core')
        return with_one

    def _topology(self, node: NodeType, cpus: int) -> Topology:
        """A rule comes first, then the cluster, and then ReFrame's configuration."""
        found = self.context.settings.topology._replace(cpus=cpus)
        for source in filter(None, (node.topology, self.context.job.topology)):
            # A scheduler may count cores as its CPUs, where ReFrame counts their threads.
            counts_cores = source.cpus == cpus * (source.threads_per_core or 0)
            found = found.filled_from(
                source._replace(threads_per_core=1) if counts_cores else source
            )
        # A cluster that tells nothing of threads hands each CPU out by itself.
        return found.filled_from(Topology(threads_per_core=1)) if node.topology else found

    def _attributes(self, node: NodeType, topology: Topology) -> Attributes:
        hardware_threads, job = topology.threads_per_core or 1, self.context.job
        threads = hardware_threads if job.uses_threads else 1
        whole = max(1, (topology.cpus or 1) // hardware_threads)
        cores, part = self._cores(whole, hardware_threads)
        gpus = self._count_gpus(node, part) if self._has_gpus else self.own.stated.num_gpus_per_node
        share = NodeShare(cores, threads, self._units(topology, cores, whole, threads, gpus or 0))

        self._placement = Placement(
            self._unit,
            cores,
            whole,
            threads,
            hardware_threads,
            topology.sockets,
            topology.numa_nodes,
        )
        stated_cpus = self.own.stated.num_cpus_per_task
        per_node = layout.tasks_on_a_node(share, self.own.stated, stated_cpus)
        nodes, tasks = nodes_of(self.given), self.own.stated.num_tasks
        if self.own.keeps_tasks and tasks and tasks > 0 and not self.own.stated.num_tasks_per_node:
            per_node = min(per_node, divide_up(tasks, nodes))
        self._tell_tasks(per_node, share)
        each = stated_cpus or (
            1 if self._unit == 'thread' else layout.cpus_of_a_task(share, per_node)
        )
        how = f'{_count(cores, "core")} of {_count(threads, "CPU")} over {_count(per_node, "task")}'
        how = 'the test states that' if stated_cpus else how
        self.told.append(f'{_count(each, "CPU")} for each task: {how}')
        if per_node * each > whole * threads:
            self._refuse(
                f'{_count(per_node, "task")} of {_count(each, "CPU")}', whole * threads, CPUS
            )
        return Attributes(self._all_tasks(nodes, per_node), per_node, each, gpus or None)

    def _cores(self, whole: int, threads: int) -> tuple[int, Fraction]:
        """Give the share's cores, and the part of the node that it stands for."""
        given, source = self.given.get(CORES) or self.given.get(SHARE), self.eligible.sources[CPUS]
        text = given.text if given else 'all'
        limits = [x for x in self.eligible.limits if x.resource is CPUS]
        limit = min(limits, key=lambda x: x.amount, default=None)

        def part(word: str) -> ComputedAmount:
            cores = max(1, int(whole * (relative.share_of(word) or 1)))
            told = f'{word} of {_count(whole, "core")}, {source}'
            if limit and limit.amount < cores * threads:
                cores = max(1, limit.amount // threads)
                told += f'; held to {_count(cores, "core")} by {limit.set_by}'
            return ComputedAmount(cores, told)

        cores, told, _ = (
            ComputedAmount(int(text), f'of {whole}, {source}')
            if text.isdecimal()
            else relative.bounded(text, CPUS, part)
        )
        self.told.append(f'{_count(cores, "core")} on each node: {told}{_from(given)}')
        if cores > whole:
            self._refuse(_count(cores, 'core'), whole, 'core')
        exact = relative.share_of(text) if relative.is_part(text) else None
        return cores, exact or min(Fraction(cores, whole), Fraction(1))

    def _count_gpus(self, node: NodeType, part: Fraction) -> int:
        def of_node(word: str) -> ComputedAmount:
            share = relative.share_of(word) or part
            whole = self.eligible.smallest(GPUS, self._gpu_type)[0]
            most, told, _ = self.eligible.compute('all', GPUS, self._gpu_type)
            if share < 1 and whole:
                told = f'{float(share * 100):.4g}% of {told.removeprefix("all of ")}'
            return ComputedAmount(min(most, max(1, int(whole * share))), told)

        text = self._gpus.text if self._gpus else relative.PROPORTIONAL
        gpus, told, _ = (
            ComputedAmount(int(text), 'as stated')
            if text.isdecimal()
            else relative.bounded(text, GPUS, of_node)
        )
        self.told.append(f'{_count(gpus, "GPU")} on each node: {told}{_from(self._gpus)}')
        most = max(x.size.gpus or 0 for x in self.eligible.types)
        if self._unit == 'gpu' and not gpus:
            self._refuse_with('it asks for a task for each GPU, but it has no GPU.', GPUS)
        elif node.size.gpus is not None and gpus > most:
            self._refuse(_count(gpus, 'GPU'), most, GPUS)
        return gpus

    def _units(self, topology: Topology, cores: int, whole: int, threads: int, gpus: int) -> int:
        if fact := _COUNTED_BY.get(self._unit):
            if not (count := getattr(topology, fact)) and not self.own.stated.num_tasks_per_node:
                raise _unknown(fact)
            return layout.touched(count or 1, cores, whole)
        return {'thread': cores * threads, 'core': cores, 'gpu': gpus, 'node': 1}[self._unit]

    def _tell_tasks(self, per_node: int, share: NodeShare) -> None:
        how = f'one for each {UNITS[self._unit]}{_from(self.given.get(TASK_PER))}'
        if self.own.stated.num_tasks_per_node:
            how = 'the test states that'
        elif per_node < share.units:
            how = f"{how}, as far as the test's own figures leave room"
        self.told.append(f'{_count(per_node, "task")} on each node: {how}')

    def _all_tasks(self, nodes: int, per_node: int) -> int | None:
        own, text = self.own.stated.num_tasks, self.given[NODES].text if NODES in self.given else ''
        is_flexible = own is not None and own <= 0 and text in ('', FLEXIBLE)
        if self.own.keeps_tasks:
            self.told.append(f'num_tasks is {own}: a hook of the test has set that')
            return own
        if is_flexible or text == FLEXIBLE:
            self.told.append('the test is flexible, so it gets the nodes that ReFrame finds')
            return own if is_flexible else 0
        if nodes > 1 and self.context.job.is_local:
            self._refuse_with(f'it asks for {nodes} nodes, but it runs on this machine.', 'nodes')
        tasks = nodes * per_node
        told = f'{_count(tasks, "task")} in all: on {_count(nodes, "node")}'
        replaced = '' if own in (None, 1, tasks) else f", in place of the test's {own}"
        self.told.append(f'{told}{_from(self.given.get(NODES))}{replaced}')
        return tasks

    def _refuse(self, asked: str, has: int, subject: str) -> None:
        source = self.eligible.sources[GPUS if subject == GPUS else CPUS]
        what = 'GPU' if subject == GPUS else 'CPU' if subject == CPUS else subject
        problem = f'it asks for {asked} on a node, but that has {_count(has, what)}, by {source}.'
        self._refuse_with(problem, GPUS if subject == GPUS else CPUS)

    def _refuse_with(self, problem: str, subject: str) -> None:
        """The job gets its figures all the same, so that its hooks may still skip it."""
        self.lacks.setdefault(str(subject), problem)

    def _report_lacks(self) -> None:
        for subject, problem in self.lacks.items():
            message = (
                f'{problem} That follows from {joined(self._sources)}. Change the layout, or keep '
                'the test from this partition.'
            )
            self.context.findings.add('cannot-run', subject, message, self._sources)


def _count(amount: int, noun: str) -> str:
    return f'{amount} {noun}{"" if amount == 1 else "s"}'


def _from(given: Given | None) -> str:
    return f' ({given.source})' if given else ''


def _unknown(fact: str) -> Fault:
    noun, in_reframe, example = _FACTS[fact]
    return Fault(
        'unknown-amount',
        f"it depends on a node's {noun}, and nothing tells their number. Give a rule of the policy "
        f"node: {{{fact}: {example}}}, or the partition's processor its {in_reframe}.",
    )
