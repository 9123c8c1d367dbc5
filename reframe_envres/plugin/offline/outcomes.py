"""Describe what the commands learn about a job."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...model import as_json
from ...model.codes import Level
from ...model.findings import Finding
from ...model.job import Job
from ...model.layers import Layer, Line, Origin
from ...model.resolution import Directive, Resolution
from ...schedulers import scheduler_named
from ...schedulers.base import Scheduler

FileLine = tuple[str, int]

_VERDICTS = ((Level.ERROR, 'refused'), (Level.SKIP, 'skipped'))
_COMMAND = re.compile(r'(?:^|[;&])[ \t]*(export[ \t]|unset[ \t]|(?=\w+=))([^;&#\n]*)', re.MULTILINE)
_ASSIGNMENT = re.compile(r"""(\w+)=(?:"([^"]*)"|'([^']*)'|((?:\$\(.*?\)+|\S)*))""")


class Stock(NamedTuple):
    """What ReFrame writes without the plugin."""

    header: tuple[str, ...] = ()
    submit_arguments: tuple[str, ...] = ()
    launcher: str = ''
    error: str = ''

    @classmethod
    def of(cls, job: Job, partition: Any, reframe_job: Any) -> 'Stock':
        """`reframe_job` is a copy from before it was resolved."""
        launcher, own_options, own_tasks = str(job.launcher), job.launcher_options, job.num_tasks
        try:
            bound = {
                binding.resource: binding.values
                for binding in job.bindings
                if binding.layer <= Layer.TEST
            }
            lines = [line for name in bound for line in partition.get_resource(name, **bound[name])]
            if job.shape:
                laid_out = reframe_job.launcher.command(reframe_job) if launcher else []
                tasks, per_node, cpus, _ = job.shape.before
                own_tasks = tasks if tasks is None or tasks > 0 else job.num_tasks
                reframe_job.num_tasks = own_tasks
                reframe_job.num_tasks_per_node, reframe_job.num_cpus_per_task = per_node, cpus
                if laid_out:
                    words = reframe_job.launcher.command(reframe_job)
                    launcher = launcher.replace(' '.join(laid_out), ' '.join(words), 1)
                    own_options = own_options and (*words[1:], *reframe_job.launcher.options)
            reframe_job.options, reframe_job.num_tasks = [*lines, *job.options], own_tasks
            header = tuple(reframe_job.scheduler.emit_preamble(reframe_job))
        except Exception as error:  # ReFrame fails the test with whatever str.format raises.
            return cls(error=f'{type(error).__name__}: {error}')
        submitted = tuple(reframe_job.sched_access) if job.access_in_submit else own_options
        return cls(header, submitted, launcher)


class Variable(NamedTuple):
    """A run job's script exports this before its launcher, with or without the plugin."""

    name: str
    value: str
    origin: Origin
    is_in_env_vars: bool = True


def variables_of(test: Any) -> tuple[Variable, ...]:
    """Of several with one name, only the last in the script counts."""
    return tuple({variable.name: variable for variable in _exported(test)}.values())


def _exported(test: Any) -> Iterator[Variable]:
    for owner, layer, place in (
        (test.current_partition.local_env, Layer.ACCESS, "the partition's env_vars"),
        (test.current_environ, Layer.ENVIRONMENT, "the environment's env_vars"),
        (test, Layer.TEST, "the test's env_vars"),
    ):
        origin = Origin(layer, place=place)
        yield from (Variable(name, str(x), origin) for name, x in owner.env_vars.items())
    origin = Origin(Layer.TEST, place='prerun_cmds')
    exported = {
        *test.env_vars,
        *test.current_environ.env_vars,
        *test.current_partition.local_env.env_vars,
    }
    for command, words in _COMMAND.findall('\n'.join(map(str, test.prerun_cmds))):
        found = [(name, ''.join(value)) for name, *value in _ASSIGNMENT.findall(words)]
        if command.startswith('unset'):
            found = [(name, '') for name in words.split() if name in exported]
        elif not command:  # A bare assignment changes a variable that is exported already.
            is_alone = not _ASSIGNMENT.sub('', words).strip()
            found = [(name, value) for name, value in found if is_alone and name in exported]
        exported.update(name for name, _ in found)
        yield from (Variable(name, value, origin, is_in_env_vars=False) for name, value in found)


class TestSource(NamedTuple):
    name: str
    class_name: str = ''
    file: str = ''
    # Its own class and its bases, each by file and name.
    classes: tuple[tuple[str, str], ...] = ()


class Outcome(NamedTuple):
    """What became of a test's job, or of a plain one that sets no resource of its own."""

    job: Job  # It has only its scope, if it was not resolved.
    test: TestSource | None
    findings: tuple[Finding, ...]
    resolution: Resolution | None = None
    stock: Stock | None = None
    failed_at: tuple[FileLine, ...] = ()  # Where the test's own code has raised an error.
    variables: tuple[Variable, ...] = ()

    @property
    def scheduler(self) -> Scheduler:
        return scheduler_named(self.job.scheduler)

    @property
    def label(self) -> str:
        return self.job.scope.label(self.test.name if self.test else '')

    @property
    def directives(self) -> tuple[Directive, ...]:
        return self.resolution.directives if self.resolution else ()

    @property
    def telling_directives(self) -> list[Directive]:
        """Leave out the names that ReFrame gives a job and its files, which tell nothing."""
        naming = self.scheduler.syntax.naming_options
        return [
            found
            for found in self.directives
            if found.name not in naming or found.sources[-1].origin.layer is not Layer.DERIVED
        ]

    @property
    def telling_commands(self) -> as_json.CommandsJson:
        assert self.resolution
        launch = self.resolution.launch
        words = tuple(line._replace(text=self.without_names(line.text)) for line in launch.words)
        return as_json.commands(self.resolution.prologue, launch._replace(words=words))

    def without_names(self, launcher: str) -> str:
        """A launcher that allocates the nodes itself has ReFrame's names for the job too."""
        naming = '|'.join(map(re.escape, self.scheduler.syntax.naming_options))
        return re.sub(rf' (?:{naming})=rfm_\S+', '', launcher)

    @property
    def verdict(self) -> str:
        if not self.resolution:
            return 'not explained'
        levels = {found.level for found in self.findings}
        return next((word for level, word in _VERDICTS if level in levels), 'submitted')

    @property
    def is_submitted(self) -> bool:
        return bool(self.resolution) and not any(found.refuses for found in self.findings)

    @property
    def lines(self) -> list[Line]:
        """Give all the lines that went into its directives, or lost to them."""
        return [line for found in self.directives for line in (*found.sources, *found.overridden)]
