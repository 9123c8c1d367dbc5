"""Show `-E` the GPUs of a test's layout. ReFrame selects its tests before their setup."""

from collections.abc import Callable
from typing import Any

from reframe.core.backends import getlauncher
from reframe.core.schedulers import Job as ReframeJob

from ..model.layout import LAYOUT, Attributes
from .backends import JobBackend, bindings_of, job_of, scope_of, with_values_of
from .clusters import lay_out_on_cluster
from .layout import own_attributes
from .session import Session


def seeing_gpus(session: Session, selects: Callable[[Any], Any], case: Any) -> Any:
    test, partition, environ = case
    names = (*test.extra_resources, *environ.resources)
    if test.num_gpus_per_node or not (LAYOUT in names or session.policy.may_shape_tests()):
        return selects(case)
    reframe_job = ReframeJob.create(
        partition.scheduler, getlauncher('local')(), 'rfm_job', sched_access=partition.access
    )
    now = Attributes(*(getattr(test, name) for name in Attributes._fields))
    job = job_of(reframe_job, partition)._replace(
        scope=scope_of(test, partition, environ), bindings=bindings_of(environ, test)
    )
    job, own = with_values_of(session, test, job), own_attributes(now, None, test)
    shape = lay_out_on_cluster(session, job, JobBackend(reframe_job), own)
    if not shape or not shape.has_gpus:
        return selects(case)
    # A test that cannot get its GPUs is still a test for GPUs, and its run says what is wrong.
    test.num_gpus_per_node = (shape.attributes and shape.attributes.num_gpus_per_node) or 1
    try:
        return selects(case)
    finally:
        test.num_gpus_per_node = now.num_gpus_per_node
