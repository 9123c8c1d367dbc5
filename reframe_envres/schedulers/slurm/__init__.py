"""Slurm."""

import math
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ...model.allocation import Measurement
from ...model.findings import Fault, Findings
from ...model.forecast import Forecast
from ...model.job import Job, Request
from ...model.layers import Layer, Line
from ...model.relative import EligibleNodes
from ...model.resolution import Directive, Resolution
from ...model.units import MIB, describe_size
from ..base import NodeChoice, Reading, Scheduler
from ..collisions import changes_from_stock, report_changes, with_repeats
from ..header import Header, Option
from ..parsing import DERIVED
from ..sizer import Sizer
from ..warnings import check_empty, check_lines, check_variables
from . import allocation, features, merging, parsing, quoting, shape, stock, table, values, warnings
from .control import SlurmClient

if TYPE_CHECKING:
    from ..clients import Client, Commands
    from ..cluster import KnownCluster
    from .relative import RelativeAmounts

_CONSTRAINT = re.compile(r'\s*(?:-C|--cons)')
_TAKES_NONE = re.compile(r'--(?:export|gres|mail-type|profile|\w+-bind)[= ]None')
_LONG_OPTION = re.compile(r'(?<!\S)--[\w-]+(?![^\s=])')
_QUOTED = re.compile(r'"[^"]*"|\'[^\']*\'')
_KILLED = re.compile(
    r'(?P<memory>error: (?:Exceeded job memory limit|\S+ ?\S* exceeded (?:virtual )?memory limit'
    r'|Detected \d+ oom[-_]kill event|\S+ tasks? \S+ Out Of Memory))'
    r'|(?P<time>\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT)'
)
_STEP_KILLED = re.compile(r'(?:StepId=|Step )\d+\.\d+ exceeded memory limit \(\d+ > (\d{1,20})\)')
_WHOLE_JOB_KILLED = re.compile(
    r'Job \d+ exceeded memory|\d\.batch\b.*(?:exceeded|OOM|out-of-memory)'
)
_SRUN_WITH_MEMORY = re.compile(r'\bsrun\b.* --mem(?:-per-[cg]pu)?[= ]')


class Slurm(Scheduler):
    name = cluster_kind = 'slurm'
    attributes = table.WRITTEN_FOR
    prefix = parsing.PREFIX
    bare_memory_unit = MIB
    naming_options = ('--job-name', '--output', '--error')
    timed_options = ('--signal',)
    deadline_option = '--deadline'
    portable_memory = ('--mem={size}',)
    portable_memory_per_cpu = ('--mem-per-cpu={per_cpu}',)
    portable_time = ('--time={limit}',)
    portable_gpu = ('--gres=gpu:{num_gpus_per_node}',)
    portable_typed_gpu = ('--gres=gpu:{type}:{num_gpus_per_node}',)

    def value_is_a_name(self, option: str) -> bool:
        return option in table.NAMES or (option not in table.KNOWN and option.startswith('--'))

    def accepts_none(self, text: str) -> bool:
        return bool(_TAKES_NONE.search(text))

    def protect(self, text: str) -> str:
        # The backend drops and rewrites constraints, but not in a line that has its prefix.
        return f'{self.prefix} {text}' if _CONSTRAINT.match(text) else text

    def misspellings(self, text: str) -> Iterable[tuple[str, str]]:
        names = [] if self.is_verbatim(text) else _LONG_OPTION.findall(_QUOTED.sub('', text))
        return [(name, hint) for name in names if (hint := table.likely_meant(name))]

    def fill(self, pieces: Sequence[str]) -> str:
        return quoting.fill(pieces)

    def accepts(self, text: str) -> bool:
        if self.is_verbatim(text):
            return True
        try:
            words = quoting.split(text.removeprefix(self.prefix))
            options = list(parsing.parse(words, Line(text, DERIVED)))
            for option in options:
                values.normalise(option)
        except Fault:
            return False
        return not any(option.rewritten or values.relative_amounts(option) for option in options)

    def merge(self, request: Request, findings: Findings, sizer: Sizer | None = None) -> Header:
        header = parsing.read(request, findings)
        check_empty(header.options, table.MAY_BE_EMPTY, findings)
        merging.round_up_nodes(header)
        all_valid = merging.normalise(header, findings)
        relative = [option for option in header.options if values.relative_amounts(option)]
        is_stocks = all_valid and all(option.line.origin.by_policy for option in relative)
        before = stock.reading(header) if is_stocks else None
        merging.merge(header, request.job, findings)
        if relative and sizer:
            self._amounts(header, sizer).work_out(findings)
        for given in merging.in_force(header):
            shape.check_shape(given, findings)
        if before and header.touched:
            changes = changes_from_stock(header, before, stock.same)
            if changes and not stock.is_refused(before):
                report_changes(changes, findings)
        check_variables(header.options, findings)
        check_lines(request, self.prefix, findings)
        warnings.check(header, request.job, bool(sizer and sizer.writes_memory_per_cpu), findings)
        return header

    def reading(self, request: Request) -> Reading | None:
        header = parsing.read(request, Findings())
        read = stock.reading(header)
        in_force = {(option.component, option.name): option for option in header.options}
        is_taken = all(self.accepts(option.line.text) for option in in_force.values())
        is_read = all(self.accepts(e.lines[0]) for e in header.entries if not e.options)
        if read is None or stock.is_refused(read) or not (is_taken and is_read):
            return None
        # Also one that only some versions ignore.
        read = {key: option.text for key, option in in_force.items()} | read
        return with_repeats(read, header, table.ACCUMULATING)

    def means_the_same(self, option: str, before: str, after: str) -> bool:
        return stock.same(option, before, after)

    def _amounts(self, header: Header, sizer: Sizer) -> 'RelativeAmounts':
        from .relative import RelativeAmounts  # most jobs have none that depends on the node

        return RelativeAmounts(
            header, sizer, lambda merged: merged.directives(self.prefix, self.spell)
        )

    def room(self, header: Header, sizer: Sizer) -> EligibleNodes:
        return self._amounts(header, sizer).room(0)

    def write_memory_per_cpu(
        self, header: Header, request: Request, sizer: Sizer, findings: Findings
    ) -> bool:
        return self._amounts(header, sizer).write_per_cpu(request.memory.hard, findings)

    def bound_nodes(self, header: Header, nodes: int, why: str = '') -> bool:
        return allocation.bound_nodes(header, nodes, why)

    def dropped_attributes(self, header: Header) -> tuple[str, ...]:
        own = [o for o in header.all_options if o.name in table.ATTRIBUTES and not o.component]
        gone = {o.name for o in own if o.layer is Layer.DERIVED} - {
            o.name for o in own if not o.dropped
        }
        return tuple(table.ATTRIBUTES[name] for name in sorted(gone))

    def measure(self, header: Header, request: Request, forecast: Forecast) -> Measurement:
        return allocation.measure(header, request, forecast)

    def cluster_name(self, options: Mapping[str, str]) -> str:
        return options.get('--clusters', '').partition(',')[0]

    def cluster_of(self, facts: Any) -> 'KnownCluster':
        from .cluster import SlurmCluster

        return SlurmCluster(facts)

    def kill_reason(self, state: str, exit_code: int | None) -> str | None:
        return 'memory' if 'OUT_OF_MEMORY' in state else 'time' if 'TIMEOUT' in state else None

    def claimed_kill(self, output: str, errors: str) -> str | None:
        # The squeue backend knows no final state, and OverMemoryKill leaves just FAILED.
        claims = [found.lastgroup for found in _KILLED.finditer(f'{output}\n{errors}')]
        return claims[-1] if claims else None

    def step_limit(self, output: str, job: Job, resolution: Resolution) -> str:
        if _WHOLE_JOB_KILLED.search(output):
            return ''
        size, has_own = resolution.memory.size, any(map(_SRUN_WITH_MEMORY.search, job.commands))
        if not (limits := [int(limit) for limit in _STEP_KILLED.findall(output)]):
            return "a limit of its own or at the job's" if has_own else ''
        # A step with no option of its own gets the job's memory, or its CPUs' share of that.
        is_per_node = any(directive.name == '--mem' for directive in resolution.directives)
        is_own = (has_own or is_per_node) and max(limits) < (size or math.inf)
        return f'its own limit of {describe_size(max(limits))}' if is_own else ''

    def spell(self, option: Option) -> str:
        if option.value is None:
            return option.name
        quote = shlex.quote if option.on_command_line else quoting.quote
        return f'{option.name}={quote(option.value) if option.value else ""}'

    def submit_variables(
        self, variables: Mapping[str, str], backend_option: Callable[[str], Any]
    ) -> tuple[tuple[str, str], ...]:
        # ReFrame 4.10 passes only the SBATCH_* on this list; earlier ones pass them all.
        passed = backend_option('slurm_envvar_whitelist')
        return tuple(
            (name, variables[name])
            for name in sorted({*table.VARIABLES, *table.MEMORY_VARIABLES}.intersection(variables))
            if passed is None or name in passed or not name.startswith('SBATCH_')
        )

    def node_choice(self, directives: Sequence[Directive]) -> NodeChoice:
        def word(directive: Directive) -> str:
            name, value = directive.name, directive.value
            return shlex.quote(name if value is None else f'{name}={value}')

        first = [directive for directive in directives if not directive.component]
        selecting = [directive for directive in first if directive.name in table.SELECTING]
        constraint = next((d.value for d in first if d.name == '--constraint'), None)
        choices = features.alternatives(features.parse(constraint)) if constraint else []
        return NodeChoice(
            tuple(map(word, first)),
            tuple(word(directive) for directive in selecting if directive.name != '--nodelist'),
            tuple(line for directive in selecting for line in directive.sources),
            tuple(partial(features.allows, choice) for choice in choices),
        )

    def node_satisfies(self, constraint: str, has: Collection[str]) -> bool:
        try:
            return features.allows(features.parse(constraint), has)
        except Fault:
            return False

    def client(self, commands: 'Commands') -> 'Client':
        return SlurmClient(commands)
