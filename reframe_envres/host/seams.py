"""Every name of ReFrame's that we rely on and that its manual doesn't promise."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

# A class or a module, and the name of a member or of an attribute that its methods use.
Seam = tuple[str, str]

FOR_RUNS: list[Seam] = []
FOR_TOOLS: list[Seam] = []  # only the command line needs these
_ATTRIBUTES: set[Seam] = set()


def _member(owner: str, name: str, needed: list[Seam] = FOR_RUNS) -> Seam:
    needed.append((owner, name))
    return owner, name


def _attribute(owner: str, name: str, needed: list[Seam] = FOR_RUNS) -> Seam:
    _ATTRIBUTES.add((owner, name))
    return _member(owner, name, needed)


_TEST = 'reframe.core.pipeline:RegressionTest'
_JOB = 'reframe.core.schedulers:Job'
_SLURM = 'reframe.core.schedulers.slurm:SlurmJobScheduler'
_PBS = 'reframe.core.schedulers.pbs:PbsJobScheduler'
_NODE = 'reframe.core.schedulers.slurm:_SlurmNode'
_TASK = 'reframe.frontend.executors:RegressionTask'
_RUNNER = 'reframe.frontend.executors:Runner'
_ASYNC = 'reframe.frontend.executors.policies:AsynchronousExecutionPolicy'
_PARTITION = 'reframe.core.systems:SystemPartition'

# The header
UPDATE_CONFIG = _member('reframe.core.config:_SiteConfig', 'update_config')
MAP_RESOURCES = _member(_TEST, '_map_resources_to_jobopts')
PREPARE = _member(_JOB, 'prepare')
ACCESS = _attribute(_JOB, '_sched_access')
CLI_OPTIONS = _attribute(_JOB, '_cli_options')
for _backend in (_SLURM, _PBS):
    EMIT_PREAMBLE = _member(_backend, 'emit_preamble')
    ACCESS_IN_SUBMIT = _attribute(_backend, '_sched_access_in_submit')
    PREFIX = _attribute(_backend, '_prefix')
PASSED_VARIABLES = (_SLURM, '_envvar_whitelist')  # not in every release

# Counting nodes
FILTER_NODES = _member(_SLURM, 'filternodes')
SATISFIES = _member(_NODE, 'satisfies')
_member(_SLURM, 'allnodes')
_member(_NODE, 'active_features')

# Following and holding jobs
SUBMIT = _member(_JOB, 'submit')
RUN_STAGE = _member(_TASK, '_safe_call')
NOTIFY = _member(_TASK, '_notify_listeners')
RUN_ALL = _member(_RUNNER, 'runall')
ADVANCE_READY = [_member(_ASYNC, f'_advance_ready_{phase}') for phase in ('compile', 'run')]
ADVANCE_SUBMITTED = [_member(_ASYNC, f'_advance_{state}') for state in ('compiling', 'running')]
MAX_JOBS = _attribute(_ASYNC, '_max_jobs')
PARTITION_TASKS = _attribute(_ASYNC, '_partition_tasks')
_member(_RUNNER, 'max_retries')
_member(_RUNNER, 'policy')
_member(_TASK, 'state')
_member(_TASK, 'result')

# A dry run that leaves nothing behind
PARSE_ARGUMENTS = _member('reframe.frontend.argparse:ArgumentParser', 'parse_args', FOR_TOOLS)
RUNTIME = _member('reframe.core.runtime', '_runtime_context', FOR_TOOLS)
LOGGER = _member('reframe.core.logging', '_context_logger', FOR_TOOLS)
SAVE_TOPOLOGY = _member('reframe.frontend.autodetect', '_save_info', FOR_TOOLS)
CLONE = _member(_TEST, '_clone_to_stagedir', FOR_TOOLS)
GUESS_TASKS = _member(_JOB, 'guess_num_tasks', FOR_TOOLS)
DRY_RUN = _attribute(_TEST, '_rfm_dry_run', FOR_TOOLS)
RUN_COMMAND = _member('reframe.utility.osext', 'run_command', FOR_TOOLS)
# Only for speed, so it doesn't matter if they go.
DEPRECATION_WARNINGS = [
    (f'reframe.core.{name}', 'user_deprecation_warning') for name in ('fields', 'variables')
]
TEMPLATES = _attribute(_PARTITION, '_resources', FOR_TOOLS)

# The parameter that --distribute gives to the tests that it generates.
DISTRIBUTED_NODE = '.nid'


def missing(needed: list[Seam]) -> list[str]:
    """The names that the installed ReFrame lacks."""
    return [
        f'{owner.replace(":", ".")}.{name}' for owner, name in needed if not _exists(owner, name)
    ]


def _exists(owner: str, name: str) -> bool:
    try:
        cls = resolve_name(owner)
    except (ImportError, AttributeError):
        return False
    if (owner, name) not in _ATTRIBUTES:
        return hasattr(cls, name)
    # A scheduler can't be instantiated while the configuration loads, so look at its code.
    methods = (member for member in vars(cls).values() if inspect.isfunction(member))
    return any(name in inspect.unwrap(method).__code__.co_names for method in methods)


def original(seam: Seam) -> Any:
    return getattr(resolve_name(seam[0]), seam[1])


def replace(seam: Seam, function: object) -> None:
    setattr(resolve_name(seam[0]), seam[1], function)


def wrap(seam: Seam, wrapper: Callable[..., Any], inner: Callable[..., Any] | None = None) -> None:
    """`wrapper` gets the function that it replaces, or `inner`, as its first argument."""
    wrapped = inner or original(seam)

    @functools.wraps(wrapped)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(wrapped, *arguments, **keywords)

    replace(seam, method)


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
