"""Set a test's attributes from its layout, early enough for its own hooks to read them.

That happens twice: at the end of its setup, and again when its pre-run hooks are through. What a
hook has assigned in between stays, and the rest follows from it.
"""

import weakref
from functools import partial
from itertools import chain
from typing import Any

from ..model import layout
from ..model.codes import Level
from ..model.findings import Finding
from ..model.job import Job
from ..model.layout import LAYOUT, Attributes, OwnAttributes, Shape
from ..model.resources import GPUS
from ..model.selectors import Scope
from ..resolve.layout import Placed
from . import patches
from .backends import JobBackend, copy_of, job_of_test
from .clusters import lay_out_on_cluster, resolve_on_cluster
from .patches import Original
from .refusals import ResourceRequestError, raise_if_refused
from .session import Session


def apply(session: Session, test: Any, reframe_job: Any) -> None:
    """Most jobs have neither a layout nor relative GPUs, and those cost next to nothing here."""
    if not reframe_job or reframe_job.scheduler is not test.current_partition.scheduler:
        return
    earlier = session.placed.get(id(reframe_job))
    if earlier or session.policy.may_shape_tests() or _may_ask(test, reframe_job):
        session.placed[id(reframe_job)] = placed = _place(session, test, reframe_job, earlier)
        if not earlier:
            weakref.finalize(reframe_job, session.placed.pop, id(reframe_job), None)
        if placed.shape and not placed.shape.attributes and not session.explains_layouts:
            session.explains_layouts = True
            patches.wrap(patches.FAIL, partial(_fail, session))


def _may_ask(test: Any, reframe_job: Any) -> bool:
    names = (*test.extra_resources, *test.current_environ.resources)
    is_typed = any(f'{LAYOUT}.' in text for text in reframe_job.cli_options)
    return LAYOUT in names or is_typed or _may_have_relative_gpus(test, reframe_job)


def _may_have_relative_gpus(test: Any, reframe_job: Any) -> bool:
    bound = (*test.extra_resources.values(), *test.current_environ.resources.values())
    options = (reframe_job.sched_access, reframe_job.options, reframe_job.cli_options)
    texts = chain(*options, *test.current_partition.resources.values())
    return layout.may_have_relative_gpus(bound, texts)


def _place(session: Session, test: Any, reframe_job: Any, earlier: Placed | None) -> Placed:
    is_build = reframe_job is test.build_job
    target = reframe_job if is_build else test
    now = Attributes(*(getattr(target, name, None) for name in Attributes._fields))
    own, policy = _own_attributes(now, earlier), session.policy
    job, trial = _trial_job(session, test, reframe_job, own.stated)
    shape = lay_out_on_cluster(session, job, JobBackend(trial), own)
    wanted = (shape and shape.attributes) or own.stated
    if not shape and earlier and earlier.shape and LAYOUT not in test.extra_resources:
        # A hook has assigned other extra_resources. It may have read the tasks, so they stay.
        shape, wanted = earlier.shape, now

    has_gpus = is_build or own.stated.num_gpus_per_node or (shape and shape.bindings)
    if not has_gpus and (
        _may_have_relative_gpus(test, reframe_job)
        or policy.settings_for(job.scope).may_have_relative_gpus()
    ):
        gpus = _relative_gpus(session, test, reframe_job, wanted, shape)
        wanted = wanted._replace(num_gpus_per_node=gpus)
    if is_build:  # ReFrame's jobs have no such attribute.
        wanted = wanted._replace(num_gpus_per_node=None)
    for name, value in wanted._asdict().items():
        if getattr(now, name) != value:
            setattr(target, name, value)
    return Placed(own, wanted, shape)


def _own_attributes(now: Attributes, earlier: Placed | None) -> OwnAttributes:
    if not earlier:
        return OwnAttributes(now, now)
    before, stated, keeps_tasks = earlier.own
    changed = {name: x for name, x in now._asdict().items() if x != getattr(earlier.assigned, name)}
    is_after_a_layout = bool(earlier.shape and earlier.shape.attributes)
    keeps_tasks |= is_after_a_layout and 'num_tasks' in changed
    return OwnAttributes(before._replace(**changed), stated._replace(**changed), keeps_tasks)


def _trial_job(session: Session, test: Any, reframe_job: Any, given: Attributes) -> tuple[Job, Any]:
    """ReFrame gives a job its test's attributes only when it runs it, so we do that for a copy."""
    trial, is_build = copy_of(reframe_job), reframe_job is test.build_job
    trial.num_tasks, trial.num_tasks_per_node, trial.num_cpus_per_task, _ = given
    stated_time = test.build_time_limit if is_build else test.time_limit
    trial.time_limit = stated_time or test.current_partition.time_limit
    trial.pin_nodes = trial.pin_nodes or getattr(test, patches.DISTRIBUTED_NODE, [])
    if not is_build:
        trial.use_smt, trial.exclusive_access = test.use_multithreading, test.exclusive_access
    phase, typed = 'build' if is_build else 'run', tuple(trial.cli_options)
    return job_of_test(session, test, trial, phase, typed)._replace(fewest_tasks=None), trial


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
