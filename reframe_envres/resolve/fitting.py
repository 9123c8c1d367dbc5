"""Fit a layout to a node, starting from everything else that is said about the job."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction

from ..model import layout, relative
from ..model.findings import Fault, joined
from ..model.layers import Layer, Mention, Origin
from ..model.layout import (
    CORES,
    CPUS_KEY,
    FLEXIBLE,
    GPUS_KEY,
    IF_TOO_LARGE,
    LAYOUT,
    NODES,
    SHARE,
    SKIP,
    TASK_PER,
    TASKS,
    UNITS,
    Attributes,
    Count,
    OwnAttributes,
    Placement,
    Shape,
    Stated,
)
from ..model.relative import ComputedAmount, EligibleNodes, NodeType
from ..model.resources import CPUS, GPUS, smallest
from ..model.units import divide_up
from . import values
from .context import Context
from .layout import Given, Layout, gpu_binding, gpu_keys, has_gpus, nodes_of, nodes_origin, text_of

# These are the facts of a node that a layout may lack, each with ReFrame's name and an example.
_FACTS = {
    'threads_per_core': ('hardware threads for each core', 'num_cpus_per_core', 1),
    'sockets': ('sockets', 'num_sockets', 2),
    'numa_nodes': ('NUMA domains', 'topology', 4),
}
_COUNTED_BY = {'socket': 'sockets', 'numa': 'numa_nodes'}
_BY_THE_TEST = Mention('the test', Origin(Layer.DERIVED))


def fit(
    context: Context, given: Layout, eligible: EligibleNodes, own: OwnAttributes, options: Stated
) -> Shape:
    stated = options.filled_from(_by_attributes(own))
    sources = [x.source for x in given.values()] + [x.source for x in options if x]
    gpus, gpu_type = _wanted_gpus(context, given, own, stated)
    with_gpus = tuple(node for node in eligible.types if node.size.gpus)
    eligible = eligible._replace(types=with_gpus) if has_gpus(given) and with_gpus else eligible
    asks_for_gpus = has_gpus(given) and not (gpus and gpus.text == '0')
    shape = Shape(None, own.before, nodes_origin(given), has_gpus=asks_for_gpus)
    with context.findings.catching(LAYOUT, *sources):
        usual = _Fitter(context, given, own, stated, gpus, gpu_type, eligible)
        fitted = usual.for_any_threads()
        if not fitted.suits(eligible) and len(eligible.types) > 1:
            others = (replace(usual, eligible=x).for_any_threads() for x in _one_by_one(eligible))
            fitted = next((other for other in others if other.suits(eligible)), fitted)
        shape = shape._replace(
            attributes=fitted.attributes,
            placement=fitted.placement,
            calculations=tuple(f'layout: {text}' for text in fitted.told),
        )
        if has_gpus(given):
            origin = (gpus or given[TASK_PER]).source.origin
            shape = shape._replace(
                bindings=(gpu_binding(fitted.attributes.num_gpus_per_node, origin),)
            )
        _warn_of_beaten_nodes(context, given, stated)
        if fitted.lacks and text_of(given, IF_TOO_LARGE) == SKIP:
            return shape._replace(too_large=' Also, '.join(fitted.lacks.values()))
        # The job gets its figures all the same, so that its hooks may still skip it.
        for subject, problem in fitted.lacks.items():
            message = (
                f'{problem} That follows from {joined(sources)}. Change the layout, or keep the '
                'test from this partition.'
            )
            context.findings.add('cannot-run', subject, message, sources)
    return shape


def _warn_of_beaten_nodes(context: Context, given: Layout, stated: Stated) -> None:
    """With sched_access_in_submit, an option of `access` beats even the layers above it."""
    option, own = stated.nodes, given.get(NODES)
    if not option or not own or str(option.number) == own.text:
        return
    if option.source.origin.layer < nodes_origin(given).layer:
        message = (
            f'it gets {_count(option.number, "node")} in spite of {own.source}, because '
            f'{option.source} is on the submit command line. Move that to the options of a rule.'
        )
        context.findings.add('contradictory-shape', LAYOUT, message, [own.source, option.source])


def _by_attributes(own: OwnAttributes) -> Stated:
    tasks, per_node, cpus, _ = own.stated
    numbers = {
        'tasks': tasks if own.keeps_tasks and tasks and tasks > 0 else None,
        'tasks_per_node': per_node,
        'tasks_per_socket': own.tasks_per_socket,
        'tasks_per_core': own.tasks_per_core,
        'cpus_per_task': cpus,
    }
    return Stated(**{name: Count(x, _BY_THE_TEST) for name, x in numbers.items() if x})


def _wanted_gpus(
    context: Context, given: Layout, own: OwnAttributes, stated: Stated
) -> tuple[Given | None, str | None]:
    """Give the highest layer's count of GPUs on a node, and their type."""
    wanted, gpu_type = [given[GPUS_KEY]] if GPUS_KEY in given else [], None
    if count := own.stated.num_gpus_per_node:
        wanted = [Given(str(count), Mention(f'num_gpus_per_node={count}', Origin(Layer.TEST)))]
    keys = gpu_keys(context)
    for resource in values.merge(
        replace(context.for_a_trial(), job=context.job._replace(shape=None))
    ):
        if resource.name == 'gpu' and resource.has('type'):
            gpu_type = resource.text('type')
        for key in (key for name, key in keys if name == resource.name and resource.has(key)):
            text, source = resource.text(key), resource.mention(key)
            # A default is for the jobs that say nothing of their GPUs.
            is_count = text.isdecimal() or relative.is_relative(text)
            if is_count and source.origin.layer > Layer.DEFAULTS:
                wanted.insert(0, Given(text, source))
    if option := stated.gpus_per_node:
        wanted.append(Given(str(option.number), option.source))
    elif option := stated.gpus:
        nodes = stated.nodes.number if stated.nodes else nodes_of(given)
        wanted.append(Given(str(max(1, option.number // nodes)), option.source))
    return max(reversed(wanted), key=lambda x: x.source.origin.layer, default=None), gpu_type


def _one_by_one(eligible: EligibleNodes) -> Iterator[EligibleNodes]:
    """Offer each kind of node, the smallest first, and then what all of them have in common."""
    types = sorted(eligible.types, key=lambda node: (node.size.gpus or 0, node.size.cpus or 0))
    fewest_cpus = min(types, key=lambda node: node.size.cpus or 0)
    common = fewest_cpus._replace(size=smallest(node.size for node in types), gpus_by_type=None)
    return (eligible._replace(types=(node,)) for node in (*types, common))


@dataclass
class _Fitter:
    """This works out a job's attributes on one node. Each step notes how, for `explain`."""

    context: Context
    given: Layout
    own: OwnAttributes
    stated: Stated
    gpus: Given | None
    gpu_type: str | None
    eligible: EligibleNodes
    attributes: Attributes = field(init=False)
    placement: Placement = field(init=False)
    told: list[str] = field(init=False, default_factory=list)
    lacks: dict[str, str] = field(init=False, default_factory=dict)  # The node cannot give these.

    def for_any_threads(self) -> '_Fitter':
        """The threads of a core need not be known, if the layout comes to the same either way."""
        is_by_gpus = has_gpus(self.given) and not (self.gpus and self.gpus.text.isdecimal())
        node = self.eligible.smallest(*((GPUS, self.gpu_type) if is_by_gpus else (CPUS, None)))[1]
        if not node.size.cpus:
            raise relative.unknown_node(CPUS, self.eligible.why_unknown)
        if threads := node.topology.threads_per_core:
            return replace(self)._on(node, threads)
        with_one = replace(self)._on(node, 1)
        if not node.size.cpus % 2 and replace(self)._on(node, 2).attributes != with_one.attributes:
            raise _unknown('threads_per_core')
        return with_one

    def suits(self, eligible: EligibleNodes) -> bool:
        """Tell whether enough of these nodes can give the job its shape."""
        tasks, per_node, cpus, gpus = self.attributes

        def can_give(node: NodeType) -> bool:
            cores, threads = self._offer(node, node.topology.threads_per_core or 1)
            by_type = (node.gpus_by_type or {}).get(self.gpu_type or '', node.size.gpus)
            has_gpus = by_type is None or by_type >= (gpus or 0)
            return has_gpus and cores * threads >= (per_node or 1) * (cpus or 1)

        nodes = divide_up(max(1, abs(tasks or 1)), per_node or 1)
        return not self.lacks and sum(x.copies for x in eligible.types if can_give(x)) >= nodes

    @property
    def _unit(self) -> str:
        return text_of(self.given, TASK_PER) or 'node'

    def _offer(self, node: NodeType, hardware_threads: int) -> tuple[int, int]:
        """Where the header has no say in a core's threads, use_multithreading has."""
        cores, threads = node.offer(hardware_threads)
        return (
            cores,
            1 if node.threads_used is None and not self.context.job.uses_threads else threads,
        )

    def _on(self, node: NodeType, hardware_threads: int) -> '_Fitter':
        stated, (whole, threads) = self.stated, self._offer(node, hardware_threads)
        cores, part = self._cores(whole, hardware_threads)
        if on_a_node := stated.cpus_per_node:
            cores = self._cores_for(on_a_node, threads)
            part = min(Fraction(cores, whole), Fraction(1))
        gpus = self._count_gpus(node, part)
        if stated.cpus_per_gpu and gpus:
            on_a_node = stated.cpus_per_gpu._replace(number=stated.cpus_per_gpu.number * gpus)
            cores = self._cores_for(on_a_node, threads)
        parts = node.topology.sockets, node.topology.numa_nodes
        self.placement = Placement(self._unit, cores, whole, threads, hardware_threads, *parts)

        # The header drops a task's own CPUs for those of a GPU.
        for_a_task = None if stated.cpus_per_gpu and gpus else stated.cpus_per_task
        cpus = on_a_node.number if on_a_node else cores * threads
        per_node = self._tasks_on_a_node(cpus // (for_a_task.number if for_a_task else 1), gpus)
        each = self._cpus_of_a_task(for_a_task, per_node, cpus)
        # Options may oversubscribe a node, and then it is for the scheduler to judge them.
        has_options = any(x and x.source is not _BY_THE_TEST for x in stated)
        if per_node * (each or 1) > whole * threads and not has_options:
            asked = f'{_count(per_node, "task")} of {_count(each or 1, "CPU")}'
            self._lack(asked, whole * threads, 'CPU')
        is_set = has_gpus(self.given) or self.own.stated.num_gpus_per_node
        self.attributes = Attributes(
            self._all_tasks(per_node), per_node, each, (is_set and gpus) or None
        )
        return self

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
                told += f'; lowered to {_count(cores, "core")} by {limit.set_by}'
            return ComputedAmount(cores, told)

        cores, told, _ = (
            ComputedAmount(int(text), f'of {whole}, {source}')
            if text.isdecimal()
            else relative.bounded(text, CPUS, part)
        )
        self.told.append(f'{_count(cores, "core")} on each node: {told}{_from(given)}')
        if cores > whole:
            self._lack(_count(cores, 'core'), whole, 'core')
        exact = relative.share_of(text) if relative.is_part(text) else None
        return cores, exact or min(Fraction(cores, whole), Fraction(1))

    def _cores_for(self, cpus: Count, threads: int) -> int:
        cores = divide_up(cpus.number, threads)
        self.told.append(f'{_count(cores, "core")} on each node instead: {cpus.source} states that')
        self.lacks.pop(CPUS, None)
        return cores

    def _count_gpus(self, node: NodeType, part: Fraction) -> int:
        text = self.gpus.text if self.gpus else relative.PROPORTIONAL
        if not has_gpus(self.given):  # It leaves them alone, but its tasks may depend on them.
            return int(text) if text.isdecimal() else self.own.stated.num_gpus_per_node or 0

        def of_node(word: str) -> ComputedAmount:
            share = relative.share_of(word) or part
            whole = self.eligible.smallest(GPUS, self.gpu_type)[0]
            most, told, _ = self.eligible.compute('all', GPUS, self.gpu_type)
            if share < 1 and whole:
                told = f'{float(share * 100):.4g}% of {told.removeprefix("all of ")}'
            return ComputedAmount(min(most, max(1, int(whole * share))), told)

        gpus, told, _ = (
            ComputedAmount(int(text), 'as stated')
            if text.isdecimal()
            else relative.bounded(text, GPUS, of_node)
        )
        self.told.append(f'{_count(gpus, "GPU")} on each node: {told}{_from(self.gpus)}')
        most = max(x.size.gpus or 0 for x in self.eligible.types)
        if self._unit == 'gpu' and not gpus:
            self.lacks[GPUS] = 'it asks for a task for each GPU, but it has no GPU.'
        elif node.size.gpus is not None and gpus > most:
            self._lack(_count(gpus, 'GPU'), most, 'GPU')
        return gpus

    def _units(self, unit: str, gpus: int = 0) -> int:
        """Count the units that the job's share of a node touches."""
        cores, threads = self.placement.cores, self.placement.threads
        if fact := _COUNTED_BY.get(unit):
            if not (count := getattr(self.placement, fact)):
                raise _unknown(fact)
            return layout.touched(count, cores, self.placement.whole)
        for_a_task = self.stated.gpus_per_task.number if self.stated.gpus_per_task else 1
        return {'thread': cores * threads, 'core': cores, 'gpu': gpus // for_a_task, 'node': 1}[
            unit
        ]

    def _tasks_on_a_node(self, room: int, gpus: int) -> int:
        """`room` is the number of tasks for which the job has CPUs."""
        stated = self.stated
        if (count := stated.tasks_per_gpu) and gpus:
            tasks, how = count.number * gpus, f'{count.source} states that'
        elif count := stated.tasks_per_node:
            tasks, how = count.number, f'{count.source} states that'
        elif count := stated.tasks_per_socket:
            tasks = count.number * self._units('socket')
            how = f'{count.source} states {count.number} for each socket'
        else:
            each = int(text_of(self.given, TASKS) or 1)
            wanted = each * self._units(self._unit, gpus)
            # More GPUs than CPUs are a lack, unless something else has set the CPUs.
            is_bounded = (
                each > 1 or stated.cpus_per_task or stated.cpus_per_node or stated.cpus_per_gpu
            )
            tasks = max(1, min(wanted, room) if is_bounded else wanted)
            if stated.tasks_per_core:
                tasks = min(tasks, stated.tasks_per_core.number * self.placement.cores)
            tasks = self._within_all_tasks(self._in_whole_cores(tasks))
            how = f'{each if each > 1 else "one"} for each {UNITS[self._unit]}'
            how += _from(self.given.get(TASKS) or self.given.get(TASK_PER))
            how += ", as far as the job's other figures leave room" if tasks < wanted else ''
        tasks = min(tasks, stated.tasks.number) if stated.tasks else tasks
        self.told.append(f'{_count(tasks, "task")} on each node: {how}')
        return tasks

    def _in_whole_cores(self, tasks: int) -> int:
        """srun 22.05 waits for ever if wide tasks together end in the middle of a core."""
        cpus, threads = self.stated.cpus_per_task, self.placement.threads
        if not cpus or cpus.number <= threads or self._unit not in ('thread', 'core'):
            return tasks
        return next((n for n in range(tasks, 1, -1) if not n * cpus.number % threads), 1)

    def _within_all_tasks(self, per_node: int) -> int:
        """Spread the stated tasks evenly. More bring more nodes, unless an option fixes those."""
        tasks, nodes = self.stated.tasks, self.stated.nodes
        if not tasks:
            return per_node
        needed = max(nodes_of(self.given), divide_up(tasks.number, per_node))
        return divide_up(tasks.number, nodes.number if nodes else needed)

    def _cpus_of_a_task(self, stated: Count | None, tasks: int, cpus: int) -> int | None:
        if stated:
            each, how = stated.number, f'{stated.source} states that'
        elif text_of(self.given, CPUS_KEY) == 'false':
            self.told.append(f'no CPUs are asked for{_from(self.given[CPUS_KEY])}')
            return None
        else:
            cores, threads = self.placement.cores, self.placement.threads
            is_a_thread = self._unit == 'thread' and not self.stated.tasks_per_core
            each = 1 if is_a_thread else layout.cpus_of_a_task(cores, threads, tasks)
            each = min(each, max(1, cpus // tasks))
            how = (
                f'{_count(cores, "core")} of {_count(threads, "CPU")} over {_count(tasks, "task")}'
            )
        self.told.append(f'{_count(each, "CPU")} for each task: {how}')
        return each

    def _all_tasks(self, per_node: int) -> int | None:
        own, text, stated = self.own.stated.num_tasks, text_of(self.given, NODES), self.stated
        if stated.tasks:
            self.told.append(
                f'{_count(stated.tasks.number, "task")} in all: {stated.tasks.source} states that'
            )
            return stated.tasks.number
        if self.own.keeps_tasks:
            self.told.append(f'num_tasks is {own}: the test states that')
            return own
        is_flexible = own is not None and own <= 0 and text in ('', FLEXIBLE)
        if is_flexible or (text == FLEXIBLE and not stated.nodes):
            self.told.append('the test is flexible, so it gets the nodes that ReFrame finds')
            return own if is_flexible else 0
        nodes = stated.nodes.number if stated.nodes else nodes_of(self.given)
        if nodes > 1 and self.context.job.is_local:
            self.lacks[NODES] = f'it asks for {nodes} nodes, but it runs on this machine.'
        tasks = nodes * per_node
        told = f'{_count(tasks, "task")} in all: on {_count(nodes, "node")}'
        replaced = '' if own in (None, 1, tasks) else f", in place of the test's {own}"
        self.told.append(f'{told}{_from(stated.nodes or self.given.get(NODES))}{replaced}')
        return tasks

    def _lack(self, asked: str, has: int, noun: str) -> None:
        resource = GPUS if noun == 'GPU' else CPUS
        source = self.eligible.sources[resource]
        problem = f'it asks for {asked} on a node, but that has {_count(has, noun)}, by {source}.'
        self.lacks.setdefault(resource, problem)


def _count(amount: int, noun: str) -> str:
    return f'{amount} {noun}{"" if amount == 1 else "s"}'


def _from(given: Given | Count | None) -> str:
    return f' ({given.source})' if given else ''


def _unknown(fact: str) -> Fault:
    noun, in_reframe, example = _FACTS[fact]
    return Fault(
        'unknown-amount',
        f"it depends on a node's {noun}, and nothing tells their number. Give a rule of the policy "
        f"node: {{{fact}: {example}}}, or the partition's processor its {in_reframe}.",
    )
