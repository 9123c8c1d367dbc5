"""Set a test's attributes from its layout, early enough for its own hooks to read them.

That happens twice: at the end of its setup, and again when its pre-run hooks are through. What a
hook has assigned in between stays, and the rest follows from it.
"""

import re
import weakref
from functools import partial
from itertools import chain
from typing import Any

from ..launchers.srun import uses_one_thread
from ..model import layout
from ..model.codes import Level
from ..model.findings import Finding
from ..model.job import Job
from ..model.layers import Layer
from ..model.layout import LAYOUT, Attributes, OwnAttributes, Shape
from ..model.resources import GPUS
from ..model.selectors import Scope
from ..policy.rules import Settings
from ..resolve import lay_out
from ..resolve.layout import Placed
from . import own_tasks, patches
from .backends import (
    JobBackend,
    copy_of,
    job_of_test,
    on_this_machine,
)
from .clusters import lay_out_on_cluster, resolve_on_cluster
from .patches import Original
from .refusals import ResourceRequestError, raise_if_refused
from .session import Session


class _Ours(int):
    """A figure of the layout's. With it, we can tell that a hook has assigned the same number."""


def apply(session: Session, test: Any, reframe_job: Any, is_final: bool = False) -> None:
    """Most jobs have neither a layout nor relative GPUs, and those cost next to nothing here."""
    if not reframe_job or not (
        _is_on_its_partition(test, reframe_job) or _is_local(test, reframe_job)
    ):
        return
    earlier = session.placed.get(id(reframe_job))
    if earlier or session.policy.may_shape_tests() or _may_ask(test, reframe_job):
        session.placed[id(reframe_job)] = _place(session, test, reframe_job, earlier, is_final)
        if not earlier:
            weakref.finalize(reframe_job, session.placed.pop, id(reframe_job), None)
        if not session.explains_layouts and faults_of(session, test):
            session.explains_layouts = True
            patches.wrap(patches.FAIL, partial(_fail, session))


def _is_on_its_partition(test: Any, reframe_job: Any) -> bool:
    return reframe_job.scheduler is test.current_partition.scheduler


def _is_local(test: Any, reframe_job: Any) -> bool:
    """Tell whether this is the run job of a test with `local = True`."""
    is_run = reframe_job is test.job and reframe_job.scheduler.is_local
    return is_run and not _is_on_its_partition(test, reframe_job)


def _may_ask(test: Any, reframe_job: Any) -> bool:
    names = (*test.extra_resources, *test.current_environ.resources)
    is_typed = any(f'{LAYOUT}.' in text for text in reframe_job.cli_options)
    return LAYOUT in names or is_typed or _may_have_relative_gpus(test, reframe_job)


def _may_have_relative_gpus(test: Any, reframe_job: Any) -> bool:
    bound = (*test.extra_resources.values(), *test.current_environ.resources.values())
    options = (reframe_job.sched_access, reframe_job.options, reframe_job.cli_options)
    texts = chain(*options, *test.current_partition.resources.values())
    return layout.may_have_relative_gpus(bound, texts)


def _place(
    session: Session, test: Any, reframe_job: Any, earlier: Placed | None, is_final: bool
) -> Placed:
    is_build = reframe_job is test.build_job
    target = reframe_job if is_build else test
    now = Attributes(*(getattr(target, name, None) for name in Attributes._fields))
    own, policy = own_attributes(now, earlier, None if is_build else test), session.policy
    job, trial = _trial_job(session, test, reframe_job, own.stated)
    is_away = _is_local(test, reframe_job) and not test.current_partition.scheduler.is_local
    if is_away:
        shape = _on_this_machine(session, job, own)
    else:
        shape = lay_out_on_cluster(session, job, JobBackend(trial), own)
    wanted = (shape and shape.attributes) or own.stated
    if not shape and earlier and earlier.shape and LAYOUT not in test.extra_resources:
        # A hook has assigned other extra_resources. It may have read the tasks, so they stay.
        shape, wanted = earlier.shape, now

    has_gpus = is_build or is_away or own.stated.num_gpus_per_node or (shape and shape.bindings)
    if not has_gpus and (
        _may_have_relative_gpus(test, reframe_job)
        or policy.settings_for(job.scope).may_have_relative_gpus()
    ):
        gpus = _relative_gpus(session, test, reframe_job, wanted, shape)
        wanted = wanted._replace(num_gpus_per_node=gpus)
    if is_build:  # ReFrame's jobs have no such attribute.
        wanted = wanted._replace(num_gpus_per_node=None)
    plain = Attributes(*(value and int(value) for value in wanted))
    is_marked = shape and shape.attributes and not is_final
    wanted = Attributes(*(x and _Ours(x) for x in plain)) if is_marked else plain
    for name, value in wanted._asdict().items():
        if getattr(now, name) != value or _Ours in (type(value), type(getattr(now, name))):
            setattr(target, name, value)
    if shape and shape.attributes and is_final and not is_build:
        test.use_multithreading = _multithreading(test)
    if shape and shape.attributes and not is_build and (wanted.num_tasks or 0) > 0:
        # ReFrame does this only in the run stage, but a hook may ask the launcher for a command.
        for name in ('num_tasks', 'num_tasks_per_node', 'num_cpus_per_task'):
            setattr(reframe_job, name, getattr(plain, name))
    return Placed(own, wanted, shape)


def own_attributes(now: Attributes, earlier: Placed | None, test: Any) -> OwnAttributes:
    """`test` is None for a build job."""
    if earlier:
        own, laid_out = earlier.own, earlier.shape and earlier.shape.attributes
        changed = {
            name: value
            for (name, value), ours in zip(now._asdict().items(), earlier.assigned, strict=True)
            if value != ours or (isinstance(ours, _Ours) and not isinstance(value, _Ours))
        }
        own = own._replace(
            before=own.before._replace(**changed),
            stated=own.stated._replace(**changed),
            keeps_tasks=own.keeps_tasks or bool(laid_out and 'num_tasks' in changed),
            laid_out=laid_out,
        )
    else:
        own = OwnAttributes(now, now, *(own_tasks.origin_of(test) if test else (False, False)))
    per_socket, per_core = (getattr(test, f'num_tasks_per_{x}', None) for x in ('socket', 'core'))
    return own._replace(tasks_per_socket=per_socket, tasks_per_core=per_core)


def _on_this_machine(session: Session, job: Job, own: OwnAttributes) -> Shape | None:
    """Lay out a local test of a cluster's partition. What is said of that partition doesn't apply.

    ReFrame would run the test here whatever we find, so a fault only costs it its layout.
    """
    overrides = session.policy.settings_for(job.scope).overrides
    policy = session.policy.with_only(Settings(overrides=overrides), job.scope.phase)
    bindings = tuple(binding for binding in job.bindings if binding.layer >= Layer.TEST)
    job = on_this_machine(job)._replace(bindings=bindings)
    shape = lay_out(job, policy, lambda _: (), None, own)
    if not shape or not any(found.refuses for found in shape.findings):
        return shape
    start = 'it runs on this machine, and does so without its layout: '
    # The usual fix, which is a rule with the partition's node, would change nothing here.
    messages = (
        re.sub('Give a rule.*', 'State numbers in the layout.', x.message) for x in shape.findings
    )
    findings = (
        found._replace(level=Level.WARNING, message=start + message)
        for found, message in zip(shape.findings, messages, strict=True)
    )
    return Shape(None, own.before, findings=tuple(findings))


def report_for_local(session: Session, test: Any, reframe_job: Any) -> None:
    """A job that runs here instead of on its partition is never resolved."""
    if (placed := session.placed.get(id(reframe_job))) and placed.shape:
        session.report(placed.shape.findings, _label_of(test), test.current_partition.fullname)


def skip_if_too_large(session: Session, test: Any, reframe_job: Any) -> None:
    """The test's author has asked for this, so it is the test's own skip and no finding."""
    placed = session.placed.get(id(reframe_job))
    if placed and placed.shape and placed.shape.too_large:
        test.skip(_TooLarge(f'its layout is too large here: {placed.shape.too_large}'))


class _TooLarge(str):
    """This is the reason of a skip that needs nobody's attention."""


def is_skip_for_size(error: BaseException | None) -> bool:
    return bool(error and error.args and isinstance(error.args[0], _TooLarge))


def skip_before_the_build(session: Session, test: Any) -> None:
    """A build for GPUs may fail where there are none. The hooks so far may have made it smaller."""
    placed = session.placed.get(id(test.job))
    if placed and placed.shape and placed.shape.too_large:
        apply(session, test, test.job)
        skip_if_too_large(session, test, test.job)


def _label_of(test: Any) -> str:
    scope = Scope(test.current_partition.fullname, test.current_environ.name)
    return scope.label(test.display_name)


def _trial_job(session: Session, test: Any, reframe_job: Any, given: Attributes) -> tuple[Job, Any]:
    """ReFrame gives a job its test's attributes only when it runs it, so we do that for a copy."""
    trial, is_build = copy_of(reframe_job), reframe_job is test.build_job
    trial.num_tasks, trial.num_tasks_per_node, trial.num_cpus_per_task, _ = given
    stated_time = test.build_time_limit if is_build else test.time_limit
    trial.time_limit = stated_time or test.current_partition.time_limit
    trial.pin_nodes = trial.pin_nodes or getattr(test, patches.DISTRIBUTED_NODE, [])
    if not is_build:
        trial.use_smt, trial.exclusive_access = _multithreading(test), test.exclusive_access
    phase, typed = 'build' if is_build else 'run', tuple(trial.cli_options)
    return job_of_test(session, test, trial, phase, typed)._replace(fewest_tasks=None), trial


def _multithreading(test: Any) -> bool | None:
    """srun can keep to one thread of each core only if the job has been given whole cores."""
    stated: bool | None = test.use_multithreading
    return False if stated is None and uses_one_thread(test.job.launcher.options) else stated


def _relative_gpus(
    session: Session, test: Any, reframe_job: Any, given: Attributes, shape: Shape | None
) -> int | None:
    """Give the job's GPUs on each node, if a relative amount has a say in them."""
    if given.num_tasks is not None and given.num_tasks <= 0:  # Any number of nodes will do.
        given = given._replace(num_tasks=given.num_tasks_per_node or 1)
    job, trial = _trial_job(session, test, reframe_job, given)
    job, backend = job._replace(shape=shape), JobBackend(trial)
    resolution = resolve_on_cluster(session, session.policy, job, backend)
    if not resolution.has_relative_gpus:
        return None
    return int(resolution.allocation.amount(GPUS) or 0) or None


def faults_of(session: Session, test: Any) -> list[Finding]:
    """Give the faults of a layout that has left the test's attributes unset.

    We don't fail the test for them in its setup, because one of its hooks may yet skip it. But a
    hook may also fail on those attributes, and then these faults are the cause.
    """
    found = (session.placed.get(id(reframe_job)) for reframe_job in (test.build_job, test.job))
    shapes = (x.shape for x in found if x and x.shape and not x.shape.attributes)
    return [fault for shape in shapes for fault in shape.findings if fault.level is Level.ERROR]


def _fail(session: Session, original: Original, task: Any, *arguments: Any, **keywords: Any) -> Any:
    """ReFrame takes the error that is being handled, unless it is given one."""
    test, partition, environ = task.testcase
    label = Scope(partition.fullname, environ.name).label(test.display_name)
    try:
        raise_if_refused([] if arguments or keywords else faults_of(session, test), label)
    except ResourceRequestError:
        return original(task)
    return original(task, *arguments, **keywords)
