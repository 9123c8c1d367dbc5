"""Take one job from ReFrame to its script. The functions stand in the order in which they run."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from ..model.findings import Finding
from ..model.job import LOCAL, Choice, Job, Rejection
from ..model.selectors import Scope
from ..policy.rules import Policy
from ..resolve import preview, resolve
from ..resolve.first_fit import first_choice
from . import features, launchers, layout, patches, slurm
from .backends import JobBackend, job_of_test, scope_of
from .clusters import lay_out_on_cluster, resolve_on_cluster, what_if_of, with_enforcement
from .command_line import scheduler_options
from .patches import Original
from .refusals import raise_if_refused
from .session import BeingSized, Session


class _Resources(str):
    """This stands for a test's resources in the options of the job that they are meant for."""

    test: Any
    stock_lines: Callable[[], list[str]]


def map_resources(session: Session, original: Original, test: Any) -> list[str]:
    """ReFrame would fill the templates now. We leave that to `prepare`, which knows the job."""
    for kind in (type(test.build_job), type(test.job)):
        # A site's own kind of job may never call ReFrame's `prepare`.
        own = patches.read(kind, patches.PREPARE)
        if own and not hasattr(own, '__wrapped__'):
            patches.wrap(patches.PREPARE, partial(prepare, session), kind)
    resources = _Resources('#reframe_envres was not asked to write the resources of this job')
    resources.test, resources.stock_lines = test, partial(original, test)
    return [resources]


def prepare(
    session: Session, original: Original, reframe_job: Any, *arguments: Any, **keywords: Any
) -> Any:
    """ReFrame is about to write a job's script. The test's hooks have set its size by now."""
    write_script = partial(original, reframe_job, *arguments, **keywords)
    commands = arguments[0] if arguments else keywords['commands']
    typed = _take_resource_values_out(reframe_job, commands)
    resources = next((x for x in reframe_job.options if isinstance(x, _Resources)), None)
    if not resources:  # The job belongs to no test.
        return write_script()
    reframe_job.options = options = [
        x for x in reframe_job.options if not isinstance(x, _Resources)
    ]
    test, backend = resources.test, resources.test.current_partition.scheduler
    is_the_tests = reframe_job is test.job or reframe_job is test.build_job
    if reframe_job is test.build_job:
        layout.skip_before_the_build(session, test)
    if is_the_tests and _runs_here_instead(test, reframe_job):
        layout.report_for_local(session, test, reframe_job)
        if reframe_job is test.job and (found := launchers.bind_here(session, test, commands)):
            scope = _scope_of(test, reframe_job)
            session.report(found, scope.label(test.display_name), scope.partition)
        with suppress(Exception):  # ReFrame cannot fill all of our templates, and none counts here.
            reframe_job.options = resources.stock_lines() + options
        if backend.is_local:
            _count_local_build(session, test, reframe_job)
        return write_script()
    if is_the_tests and type(reframe_job.scheduler) is type(backend):
        if reframe_job is test.build_job:  # Its hooks are through by now.
            layout.apply(session, test, reframe_job, is_final=True)
            layout.skip_if_too_large(session, test, reframe_job)
        script = _Script(session, test, reframe_job, commands, typed)
        result = script.write(write_script)
        if script.is_resolved:
            return result
    reframe_job.options = resources.stock_lines() + options
    _report_unrecognised(session, test, reframe_job)
    return write_script()


class _Script:
    """The script of a test's job.

    ReFrame writes it, and on the way asks its backend for the header. We answer in the backend's
    place: we resolve the job, make ReFrame's job what the resolution says, and change the launcher
    among the commands, which ReFrame has yet to write. A job that has to wait for its quota or for
    a full queue may have all of that done again.
    """

    def __init__(
        self,
        session: Session,
        test: Any,
        reframe_job: Any,
        commands: list[str],
        cli: tuple[str, ...],
    ) -> None:
        self._session, self._test, self._reframe_job = session, test, reframe_job
        self._commands, self._emit = commands, reframe_job.scheduler.emit_preamble
        self._backend = JobBackend(reframe_job, self._emit)
        self.is_resolved = False  # It stays so if ReFrame never asks us for the header.
        self.is_short = False  # It is flexible, and has found too few nodes.
        job = job_of_test(session, test, reframe_job, _phase_of(test, reframe_job), cli)
        features.check_job(session, job, reframe_job.scheduler)
        self._job = job._replace(commands=tuple(map(str, commands)))
        if reframe_job is test.job:
            self._launching, text = launchers.find_launcher(test, commands)
            if text is not None:
                self._job = self._job._replace(launcher=launchers.launcher_of(test, text))
        if id(reframe_job) in session.placed:
            self._job = session.placed[id(reframe_job)].on(self._job)
        self._label = job.scope.label(test.display_name)

    def write(self, write_script: Callable[[], Any]) -> Any:
        """Let ReFrame write the script. It first sizes a flexible job, and then calls `_answer`."""
        self._write_script, session = write_script, self._session
        if self._job.fewest_tasks is None or not session.take or not session.policy.quotas:
            return self._write()
        # The job may yet wait for its quota, and the nodes that it lacks now may be free by then.
        with self._at_least_its_minimum() as count:
            result = self._write()
        self.is_short = count() < self._job.minimum_tasks
        return result

    def write_without(self, rejections: Iterable[Rejection]) -> None:
        self._job = self._job._replace(rejections=tuple(rejections))
        # A flexible test has found its nodes once, and must not be skipped for a full queue.
        with self._at_least_its_minimum():
            self.write_again()

    def keeps_layout_with(self, choice: Choice) -> bool:
        session, job, reframe_job = self._session, self._job, self._reframe_job
        if not job.shape or choice == job.shape.planned_for:
            return True
        own, bare = session.placed[id(reframe_job)].own, job._replace(shape=None, fewest_tasks=None)
        planned, other = (
            lay_out_on_cluster(session, bare, self._backend, own, choice=each)
            for each in (job.shape.planned_for, choice)
        )
        return (planned and planned.attributes) == (other and other.attributes)

    @contextmanager
    def _at_least_its_minimum(self) -> Iterator[Callable[[], int]]:
        """Keep ReFrame from skipping a flexible test. The block gets the true count of tasks."""
        job, least = self._reframe_job, self._job.minimum_tasks
        count = cache(job.guess_num_tasks)
        with patches.shadowed(job, patches.GUESS_TASKS, lambda: max(least, count())):
            yield count

    def write_again(self) -> None:
        """Take back what the last writing has changed, and start anew."""
        reframe_job = self._reframe_job
        reframe_job.num_tasks, self._commands[:] = self._job.num_tasks, self._job.commands
        patches.write(reframe_job, patches.ACCESS, list(self._job.access))
        self._write()
        if reframe_job is self._test.job:
            self._test.num_tasks = reframe_job.num_tasks

    def _choice_for_counting(self) -> Choice:
        """A flexible test counts the nodes of the first alternative that takes its minimum."""
        job, policy = self._job, self._session.policy
        if not first_choice(job, policy):
            return ()
        least = job._replace(num_tasks=self._job.minimum_tasks, may_grow=True)
        return resolve_on_cluster(self._session, policy, least, self._backend).choice

    def _write(self) -> Any:
        session, reframe_job = self._session, self._reframe_job
        if self._job.fewest_tasks is not None:
            request, directives, findings = preview(
                self._job, session.policy, self._choice_for_counting()
            )
            reframe_job.options = request.options
            session.being_sized[id(reframe_job)] = BeingSized(
                self._label, directives, tuple(findings)
            )
        try:
            with patches.shadowed(reframe_job.scheduler, patches.EMIT_PREAMBLE, self._answer):
                return self._write_script()
        finally:
            session.being_sized.pop(id(reframe_job), None)

    def _answer(self, reframe_job: Any) -> list[str]:
        """While we work, the backend is its own self again, as `explain --diff` needs it to be."""
        with patches.shadowed(reframe_job.scheduler, patches.EMIT_PREAMBLE, self._emit):
            return self._header(reframe_job)

    def _header(self, reframe_job: Any) -> list[str]:
        """Resolve the job, tell the user what there is to tell, and give the header."""
        session, test, policy = self._session, self._test, self._session.policy
        job, submits = self._job._replace(num_tasks=reframe_job.num_tasks), not test.is_dry_run()
        job = with_enforcement(session, policy, job, submits)
        what_if, lifted = None, tuple[Finding, ...]()
        if (submits or job.kill_reasons) and (
            policy.record or policy.settings_for(job.scope).overrides
        ):
            what_if = what_if_of(session, job, self._backend)
        if what_if and job.kill_reasons:  # An override may have got an earlier attempt killed.
            retry, lifted = what_if.for_retry()
            job, policy = (retry.job, retry.policy) if lifted else (job, policy)

        resolution = resolve_on_cluster(session, policy, job, self._backend, submits)
        self._backend.commit(resolution)
        self.is_resolved = True

        if session.command.collect:
            session.command.collect(test, job, resolution.findings, resolution)
        else:
            pinned = slurm.check_pinned(session, reframe_job, resolution)
            session.report(
                [*lifted, *resolution.findings, *pinned], self._label, job.scope.partition
            )
        if submits and session.take:
            session.take(test, reframe_job, resolution, what_if, self)
        launchers.write_helper(reframe_job, resolution.launch)
        before, after = str(job.launcher), launchers.spell(resolution.launch, reframe_job)
        if before != after:
            rest = job.commands[self._launching].removeprefix(before).lstrip()
            self._commands[self._launching] = f'{after} {rest}'.strip()
        return [*resolution.header, *(line.text for line in resolution.prologue)]


def _take_resource_values_out(reframe_job: Any, commands: list[str]) -> tuple[str, ...]:
    """Take `-J resource.key=value` away from the scheduler and the launcher. Give all of -J.

    A launcher that passes them on would fail, also where a hook has asked it for a command.
    """
    typed = tuple(reframe_job.cli_options)
    if (others := scheduler_options(typed)) != typed:
        before = reframe_job.launcher.run_command(reframe_job)
        reframe_job.cli_options[:] = others
        if before != reframe_job.launcher.run_command(reframe_job):
            for value in set(typed) - set(others):
                word = re.compile(rf' {re.escape(value)}(?!\S)')
                commands[:] = [word.sub('', command) for command in commands]
    return typed


def _scope_of(test: Any, reframe_job: Any) -> Scope:
    partition, environ = test.current_partition, test.current_environ
    return scope_of(test, partition, environ, _phase_of(test, reframe_job))


def _phase_of(test: Any, reframe_job: Any) -> str:
    return 'build' if reframe_job is test.build_job else 'run'


def _runs_here_instead(test: Any, reframe_job: Any) -> bool:
    """A local build asks nothing of its partition, and neither does a local test on a cluster's."""
    if not reframe_job.scheduler.is_local:
        return False
    is_local_build = reframe_job is test.build_job and (test.local or test.build_locally)
    return bool(is_local_build or not test.current_partition.scheduler.is_local)


def _count_local_build(session: Session, test: Any, reframe_job: Any) -> None:
    """On a local partition, a quota counts a build as one job of one CPU. No rule applies to it."""
    if not session.take or not session.policy.quotas:
        return
    job = Job(_scope_of(test, reframe_job), LOCAL, num_tasks=1, time_limit=reframe_job.time_limit)
    quotas_alone = Policy(levels=session.policy.levels, quotas=session.policy.quotas)
    resolution = resolve(job, quotas_alone, lambda _: ())
    session.take(test, reframe_job, resolution, None, None)
    too_large = [found for found in resolution.findings if found.code == 'never-fits']
    raise_if_refused(too_large, job.scope.label(test.display_name))


def _report_unrecognised(session: Session, test: Any, reframe_job: Any) -> None:
    found = session.policy.finding(
        'unrecognised-job',
        'job',
        'reframe-envres does not recognise how this job is made, so it gets the header that '
        'ReFrame writes by itself: nothing is merged, and the policy does not apply. Upgrade '
        "reframe-envres, or look for a hook that replaces the test's job or its scheduler.",
    )
    scope = _scope_of(test, reframe_job)
    if session.command.collect:
        session.command.collect(test, Job(scope), (found,), None)
    else:
        session.report([found], scope.label(test.display_name), scope.partition)
