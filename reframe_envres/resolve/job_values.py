"""What templates and bound values may say of their job and its node."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..model.allocation import CPUS, GPUS
from ..model.findings import Fault, Findings, suggestion
from ..model.job import Job
from ..model.layers import Line
from ..model.relative import EligibleNodes, describe, share_of, unknown_layout
from ..model.secrets import masked
from ..model.templates import JOB_VALUE, JOB_VALUES, Value, check_option_text
from ..model.units import divide_up
from ..schedulers.base import Scheduler
from ..schedulers.sizer import Sizer
from .values import ResourceValues

_LOOKS_LIKE_ONE = re.compile(r'\{((?:job|node)\.\w{1,30})\}')


@dataclass
class JobValues:
    """A job's node follows from its header. So a job that asks for it is filled a second time."""

    job: Job
    scheduler: Scheduler
    sizer: Sizer
    findings: Findings
    room: EligibleNodes | None = None
    wants_room: bool = False
    sums: list[str] = field(default_factory=list)

    def get(self, name: str) -> int | str:
        job = self.job
        if name == 'job.stagedir':
            return job.stagedir
        if name.startswith('node.'):
            self.wants_room = True
            return self.room.smallest(CPUS if name == 'node.cpus' else GPUS)[0] if self.room else 1
        if name == 'job.cpus_per_task':
            return job.num_cpus_per_task or 1
        on_a_node = job.tasks_on_a_node(self.scheduler.is_local)
        tasks = job.num_tasks or (on_a_node if job.scope.phase == 'build' else None)
        if name != 'job.tasks_per_node' and not tasks:
            raise Fault('unknown-amount', f'{{{name}}} needs the tasks. Set num_tasks in the test.')
        if name in ('job.tasks', 'job.cpus'):
            return (tasks or 1) * ((job.num_cpus_per_task or 1) if name == 'job.cpus' else 1)
        if not on_a_node:
            raise unknown_layout('tasks')
        return divide_up(tasks or 1, on_a_node) if name == 'job.nodes' else on_a_node

    def work_out(self, text: str, kind: str, source: str) -> int | None:
        """A relative amount that no directive holds. None until the node is known."""
        share_of(text)
        self.wants_room = True
        if not self.room:
            return None
        amount, told = self.sizer.work_out(text, kind, self.room)
        self.sums.append(f'{source} is {describe(kind, amount)}: {told}')
        return amount

    @contextmanager
    def catching(self, resource: ResourceValues, key: str) -> Iterator[None]:
        """A scheduler that we don't know may understand the word itself."""
        source = resource.source(key)
        try:
            yield
        except Fault as fault:
            is_sure = self.scheduler.is_local or self.scheduler.knows_options
            tell = self.findings.add if is_sure else self.findings.warn
            tell(fault.code, resource.name, f'{source}: {fault}')

    def put_into(self, resource: ResourceValues, key: str) -> None:
        value, source = resource.values[key], resource.source(key)
        items = value if isinstance(value, list | tuple) else [value]
        used: dict[str, str] = {}
        filled = None
        with self.findings.catching(resource.name, source):
            filled = [
                ''.join(self._pieces(item, used, resource.name, source))
                if isinstance(item, str)
                else item
                for item in items
            ]
        if used or filled is None:
            resource.values[key] = filled if items is value else filled and filled[0]
            resource.job_values[key], resource.by_policy = used, True

    def in_option(self, line: Line) -> Line | None:
        """One of the policy's."""
        used: dict[str, str] = {}
        with self.findings.catching(subject := masked(line.text), line):
            pieces = self._pieces(line.text, used, subject, str(line))
            if not used:
                return line
            check_option_text(''.join(pieces))
            is_verbatim = self.scheduler.is_verbatim(line.text)
            text = ''.join(pieces) if is_verbatim else self.scheduler.fill(pieces)
            return Line(text, line.origin._replace(job_values=tuple(used.items())))
        return None

    def _pieces(self, text: str, used: dict[str, str], subject: str, source: str) -> list[str]:
        for name in set(_LOOKS_LIKE_ONE.findall(text)).difference(JOB_VALUES):
            if hint := suggestion(name, JOB_VALUES, likeness=0.8):
                message = f'{source}: {{{name}}} is no job value, so it stays text.{hint}'
                self.findings.add('unknown-key', subject, message)
        pieces = JOB_VALUE.split(text)
        for index in range(1, len(pieces), 2):
            name = pieces[index]
            pieces[index] = used[name] = Value(self.get(name))
        return pieces
