"""Every name of ReFrame's that we rely on and that its manual doesn't promise."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

_TEST = 'reframe.core.pipeline:RegressionTest'
_JOB = 'reframe.core.schedulers:Job'
_SLURM = 'reframe.core.schedulers.slurm:SlurmJobScheduler'
_PBS = 'reframe.core.schedulers.pbs:PbsJobScheduler'
_NODE = 'reframe.core.schedulers.slurm:_SlurmNode'
_TASK = 'reframe.frontend.executors:RegressionTask'
_RUNNER = 'reframe.frontend.executors:Runner'
_ASYNC = 'reframe.frontend.executors.policies:AsynchronousExecutionPolicy'

# Each is a class, and the name of a member or of an attribute that its methods use.
UPDATE_CONFIG = ('reframe.core.config:_SiteConfig', 'update_config')
MAP_RESOURCES = (_TEST, '_map_resources_to_jobopts')
PREPARE = (_JOB, 'prepare')
FILTER_NODES = (_SLURM, 'filternodes')
SATISFIES = (_NODE, 'satisfies')
SUBMIT = (_JOB, 'submit')
RUN_STAGE = (_TASK, '_safe_call')
NOTIFY = (_TASK, '_notify_listeners')
RUN_ALL = (_RUNNER, 'runall')
ADVANCE_READY = [(_ASYNC, '_advance_ready_compile'), (_ASYNC, '_advance_ready_run')]
ADVANCE_SUBMITTED = [(_ASYNC, '_advance_compiling'), (_ASYNC, '_advance_running')]
MAX_JOBS = (_ASYNC, '_max_jobs')
PARTITION_TASKS = (_ASYNC, '_partition_tasks')
ACCESS = (_JOB, '_sched_access')
CLI_OPTIONS = (_JOB, '_cli_options')
ACCESS_IN_SUBMIT = (_SLURM, '_sched_access_in_submit')
PREFIX = (_SLURM, '_prefix')

_ALL = [
    UPDATE_CONFIG,
    MAP_RESOURCES,
    PREPARE,
    FILTER_NODES,
    SATISFIES,
    SUBMIT,
    RUN_STAGE,
    NOTIFY,
    RUN_ALL,
    *ADVANCE_READY,
    *ADVANCE_SUBMITTED,
    MAX_JOBS,
    PARTITION_TASKS,
    (_RUNNER, 'policy'),
    (_TASK, 'state'),
    (_RUNNER, 'max_retries'),
    ACCESS,
    CLI_OPTIONS,
    ACCESS_IN_SUBMIT,
    PREFIX,
    (_PBS, ACCESS_IN_SUBMIT[1]),
    (_PBS, PREFIX[1]),
    (_SLURM, 'emit_preamble'),
    (_PBS, 'emit_preamble'),
    (_SLURM, 'allnodes'),
    (_NODE, 'active_features'),
]
_INSTANCE_ATTRIBUTES = {
    name for _, name in (ACCESS, CLI_OPTIONS, ACCESS_IN_SUBMIT, PREFIX, MAX_JOBS, PARTITION_TASKS)
}

# The parameter that --distribute gives to the tests that it generates.
DISTRIBUTED_NODE = '.nid'

Seam = tuple[str, str]


def missing() -> list[str]:
    """The names that the installed ReFrame lacks."""
    return [f'{owner.replace(":", ".")}.{name}' for owner, name in _ALL if not _exists(owner, name)]


def _exists(owner: str, name: str) -> bool:
    try:
        cls = resolve_name(owner)
    except (ImportError, AttributeError):
        return False
    if name not in _INSTANCE_ATTRIBUTES:
        return hasattr(cls, name)
    # A scheduler can't be instantiated while the configuration loads, so look at its code.
    methods = (member for member in vars(cls).values() if inspect.isfunction(member))
    return any(name in inspect.unwrap(method).__code__.co_names for method in methods)


def original(seam: Seam) -> Any:
    return getattr(resolve_name(seam[0]), seam[1])


def replace(seam: Seam, function: object) -> None:
    setattr(resolve_name(seam[0]), seam[1], function)


def read(target: object, seam: Seam) -> Any:
    return getattr(target, seam[1], None)


def write(target: object, seam: Seam, value: object) -> None:
    setattr(target, seam[1], value)


@contextmanager
def shadowed(target: object, name: str, method: object) -> Iterator[None]:
    """Give one object another method for a while: this wraps a subclass's override too."""
    before = vars(target).get(name)
    setattr(target, name, method)
    try:
        yield
    finally:
        if before is None:
            delattr(target, name)
        else:
            setattr(target, name, before)
