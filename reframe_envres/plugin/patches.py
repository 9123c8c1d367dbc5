"""Every private name of ReFrame's that we rely on, and every function that we wrap."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Name(NamedTuple):
    owner: str  # a class or a module
    name: str
    is_attribute: bool = False  # of the class's objects
    only_for_commands: bool = False


NEEDED: list[Name] = []


def _needed(owner: str, name: str, **kind: bool) -> Name:
    NEEDED.append(Name(f'reframe.{owner}', name, **kind))
    return NEEDED[-1]


_TEST = 'core.pipeline:RegressionTest'
_JOB = 'core.schedulers:Job'
_SLURM = 'core.schedulers.slurm:SlurmJobScheduler'
_NODE = 'core.schedulers.slurm:_SlurmNode'
_ASYNC = 'frontend.executors.policies:AsynchronousExecutionPolicy'

# The header
UPDATE_CONFIG = _needed('core.config:_SiteConfig', 'update_config')
WHOLE_CONFIG = _needed('core.config:_SiteConfig', '_site_config', is_attribute=True)
MAP_RESOURCES = _needed(_TEST, '_map_resources_to_jobopts')
PREPARE = _needed(_JOB, 'prepare')
ACCESS = _needed(_JOB, '_sched_access', is_attribute=True)
PREFIX = _needed(_SLURM, '_prefix', is_attribute=True)
_needed('core.schedulers.pbs:PbsJobScheduler', '_prefix', is_attribute=True)

# What -S does to extra_resources
START_LOADER = _needed('frontend.loader:RegressionCheckLoader', '__init__')
EXTERNAL_VARIABLES = _needed(
    'frontend.loader:RegressionCheckLoader', '_external_vars', is_attribute=True
)
SET_VARIABLE = _needed('core.meta:RegressionTestMeta', 'setvar')

# Counting nodes
FILTER_NODES = _needed(_SLURM, 'filternodes')
SATISFIES = _needed(_NODE, 'satisfies')
_needed(_NODE, 'active_features')
DISTRIBUTED_NODE = '.nid'  # the parameter that --distribute gives to the tests that it generates

# Following and holding jobs
RUN_ALL = _needed('frontend.executors:Runner', 'runall')
SUBMIT = _needed(_JOB, 'submit')
POLL_LOCAL = _needed('core.schedulers.local:LocalJobScheduler', 'poll')
RUN_STAGE = _needed('frontend.executors:RegressionTask', '_safe_call')
FINISHED = [
    _needed(backend, 'finished') for backend in (_SLURM, 'core.schedulers.pbs:PbsJobScheduler')
]
CANCEL_IF_BLOCKED = _needed(_SLURM, '_cancel_if_blocked')
ABORT = _needed('frontend.executors:RegressionTask', 'abort')
JOB_STATE = _needed(_JOB, '_state', is_attribute=True)
JOB_ERROR = _needed(_JOB, '_exception', is_attribute=True)
ADVANCE_READY = [_needed(_ASYNC, f'_advance_ready_{phase}') for phase in ('compile', 'run')]
ADVANCE_SUBMITTED = [_needed(_ASYNC, f'_advance_{state}') for state in ('compiling', 'running')]
MAX_JOBS = _needed(_ASYNC, '_max_jobs', is_attribute=True)
PARTITION_TASKS = _needed(_ASYNC, '_partition_tasks', is_attribute=True)
TIMESTAMPS = _needed('frontend.executors:RegressionTask', '_timestamps', is_attribute=True)
POLICY_CLOCK = _needed('frontend.executors.policies', 'time')

# A dry run that leaves nothing behind
PARSE_ARGUMENTS = _needed('frontend.argparse:ArgumentParser', 'parse_args', only_for_commands=True)
SAVE_TOPOLOGY = _needed('frontend.autodetect', '_save_info', only_for_commands=True)
GUESS_TASKS = _needed(_JOB, 'guess_num_tasks', only_for_commands=True)
DRY_RUN = _needed(_TEST, '_rfm_dry_run', is_attribute=True, only_for_commands=True)
BACKENDS = [
    _needed('core.backends', name, only_for_commands=True) for name in ('_launchers', '_schedulers')
]
# Replaced only for speed, so it doesn't matter if they go.
DEPRECATION_WARNINGS = [
    Name(f'reframe.core.{module}', 'user_deprecation_warning') for module in ('fields', 'variables')
]


def missing(for_commands: bool) -> list[str]:
    """What the installed ReFrame lacks. What only the commands need stops no run."""
    wanted = (name for name in NEEDED if for_commands or not name.only_for_commands)
    return [f'{name.owner.replace(":", ".")}.{name.name}' for name in wanted if not _exists(name)]


def _exists(name: Name) -> bool:
    try:
        owner = resolve_name(name.owner)
    except (ImportError, AttributeError):
        return False
    if not name.is_attribute:
        return hasattr(owner, name.name)
    # A scheduler can't be instantiated while the configuration loads, so look at its code.
    methods = (member for member in vars(owner).values() if inspect.isfunction(member))
    return any(name.name in inspect.unwrap(method).__code__.co_names for method in methods)


def original(name: Name) -> Any:
    return getattr(resolve_name(name.owner), name.name)


def replace(name: Name, function: object) -> None:
    setattr(resolve_name(name.owner), name.name, function)


def wrap(name: Name, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the function that it replaces as its first argument."""
    replace(name, wrapped(original(name), wrapper))


def wrapped(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(function, *arguments, **keywords)

    return method


def read(target: object, name: Name) -> Any:
    return getattr(target, name.name, None)


def write(target: object, name: Name, value: object) -> None:
    setattr(target, name.name, value)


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
