"""This table has everything in ReFrame that we replace, and every private name that we use.

No other module changes ReFrame or reads a private name. The whole table is checked before the
first patch is made, so a ReFrame that lacks a name is refused with a clear message.
"""

import functools
import inspect
import linecache
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Patch(NamedTuple):
    owner: str  # This is a class or a module.
    name: str
    why: str
    is_attribute: bool = False  # The objects of the class have it, and not the class itself.
    only_for_commands: bool = False  # A run works without it.
    is_optional: bool = False  # Some releases lack it, or it only saves time.
    checksum: int | None = None  # A shortcut is right for the function whose text has this CRC-32.


Original = Callable[..., Any]  # A wrapper gets the function of ReFrame's that it replaces.
PATCHES: list[Patch] = []


def _patch(owner: str, name: str, why: str, **kind: Any) -> Patch:
    PATCHES.append(Patch(f'reframe.{owner}', name, why, **kind))
    return PATCHES[-1]


_attribute = functools.partial(_patch, is_attribute=True)
_for_commands = functools.partial(_patch, only_for_commands=True)
_shortcut = functools.partial(_patch, is_optional=True)

_CONFIG = 'core.config:_SiteConfig'
_LOADER = 'frontend.loader:RegressionCheckLoader'
_TEST = 'core.pipeline:RegressionTest'
_JOB = 'core.schedulers:Job'
_BACKEND = 'core.schedulers:JobScheduler'
_SLURM = 'core.schedulers.slurm:SlurmJobScheduler'
_NODE = 'core.schedulers.slurm:_SlurmNode'
_PBS = 'core.schedulers.pbs:PbsJobScheduler'
_TASK = 'frontend.executors:RegressionTask'
_CASE = 'frontend.executors:TestCase'
_SERIAL = 'frontend.executors.policies:SerialExecutionPolicy'
_ASYNC = 'frontend.executors.policies:AsynchronousExecutionPolicy'

# These switch the plugin on.
UPDATE_CONFIG = _patch(_CONFIG, 'update_config', 'We load the policy that a variable names.')
START_LOADER = _patch(_LOADER, '__init__', 'We learn whether the run has a -S.')
EXTERNAL_VARIABLES = _attribute(_LOADER, '_external_vars', 'It has the variables of -S.')
SET_VARIABLE = _patch('core.meta:RegressionTestMeta', 'setvar', 'We see what -S replaces.')
RUN_ALL = _patch('frontend.executors:Runner', 'runall', 'We follow the jobs of the run.')

# These write the header.
MAP_RESOURCES = _patch(_TEST, '_map_resources_to_jobopts', 'We fill the templates later.')
PREPARE = _patch(_JOB, 'prepare', 'We resolve the job, also in a subclass that overrides this.')
EMIT_PREAMBLE = _patch(_BACKEND, 'emit_preamble', 'We give the merged header in its place.')
ACCESS = _attribute(_JOB, '_sched_access', 'We put the merged submit arguments there.')
WHOLE_CONFIG = _attribute(_CONFIG, '_site_config', 'It has the templates of all partitions.')
PREFIX = _attribute(_SLURM, '_prefix', 'It tells whether a subclass is for another scheduler.')
_attribute(_PBS, '_prefix', 'It tells whether a subclass is for another scheduler.')

# These apply a layout.
VALIDATES = _patch('frontend.filters', 'validates', 'We show -E the GPUs of a layout.')
END_SETUP = _patch(_TEST, '_resolve_fixtures', 'We set the tasks before the post-setup hooks.')
RUN_TEST = _patch(_TEST, 'run', 'We set them again after the pre-run hooks.')
FAIL = _patch(_TASK, 'fail', 'We name a faulty layout, where a hook has failed for it.')

# This binds the tasks of a command that a hook makes.
RUN_LAUNCHER = _patch('core.launchers:JobLauncher', 'run_command', 'It gives the bound line.')

# These count the nodes of a flexible or distributed test.
FILTER_NODES = _patch(_SLURM, 'filternodes', 'We filter by the merged request.')
SATISFIES = _patch(_NODE, 'satisfies', 'We read a constraint as Slurm does.')
GUESS_TASKS = _patch(_JOB, 'guess_num_tasks', 'A held or unsubmitted test takes its minimum.')
_patch(_NODE, 'active_features', 'We read it to match a constraint.')
DISTRIBUTED_NODE = '.nid'  # --distribute gives this parameter to the tests that it generates.

# These follow jobs.
SUBMIT = _patch(_JOB, 'submit', 'We hold the job for its quota, and then follow it.')
RESUBMIT_ON = _attribute(_SLURM, '_resubmit_on_errors', 'first_fit passes over a full queue first.')
RUN_STAGE = _patch(_TASK, '_safe_call', 'We see each stage of a test, and explain its failure.')
ABORT = _patch(_TASK, 'abort', 'We stop waiting for a job that ReFrame cannot cancel.')
FINISHED = [_patch(x, 'finished', 'We end the wait for a job on give_up.') for x in (_SLURM, _PBS)]
JOB_STATE = _attribute(_JOB, '_state', 'We set it for a job that we have given up.')
POLL_LOCAL = _patch(
    'core.schedulers.local:LocalJobScheduler', 'poll', 'It must not reap our commands.'
)
CANCEL_IF_BLOCKED = _patch(_SLURM, '_cancel_if_blocked', 'We spare a job whose nodes are busy.')
CANCEL_REASONS = _attribute(
    _SLURM, '_cancel_reasons', 'We say that it will cancel a job.', is_optional=True
)
CANCEL = _patch(_BACKEND, 'cancel', 'We collect the jobs that it takes for blocked.')
CANCEL_MANY = _patch(_SLURM, 'cancel_many', 'Newer releases call it instead.', is_optional=True)
JOB_ERROR = _attribute(_JOB, '_exception', 'We clear it for a job that we have spared.')

# These hold jobs back for a quota.
ADVANCE_READY = {
    state: _patch(_ASYNC, f'_advance_{state}', 'A held job gives its slot back.')
    for state in ('ready_compile', 'ready_run')
}
ADVANCE_SUBMITTED = [
    _patch(_ASYNC, f'_advance_{state}', 'A held job takes a slot when it may go.')
    for state in ('compiling', 'running')
]
MAX_JOBS = _attribute(_ASYNC, '_max_jobs', 'We lift it for one call, to queue a starved pool.')
PARTITION_TASKS = _attribute(_ASYNC, '_partition_tasks', 'It has the tasks that take a slot.')
TIMESTAMPS = _attribute(_TASK, '_timestamps', "We take a hold out of the test's time.")
POLICY_CLOCK = _patch('frontend.executors.policies', 'time', 'We wake it when a held job may go.')

# These give a second attempt to a test whose job we have got killed.
RUN_CASE = _patch(_SERIAL, 'runcase', 'We give it the case again.')
ADVANCE_COMPLETING = _patch(_ASYNC, '_advance_completing', 'We end the first attempt at once.')
ADVANCE_STARTUP = _patch(_ASYNC, '_advance_startup', 'We set the second one up at once.')
CURRENT_TASKS = _attribute(_ASYNC, '_current_tasks', 'We move the second one to its front.')
CURRENT_STAGE = _attribute(_TASK, '_current_stage', 'The failed task has to look unfinished.')
ALL_TASKS = _attribute('frontend.executors:TestStats', '_alltasks', 'We take that task out.')
CASE_TEST = _attribute(_CASE, '_check', 'We put the untouched test back.')
CASE_IS_READY = _attribute(_CASE, '_is_ready', 'ReFrame then copies that test again.')

# These make ReFrame's logs and reports tell what was submitted.
LOG_RESULT = [
    _patch('core.logging:LoggerAdapter', name, 'It writes the performance log.', is_optional=True)
    for name in ('log_result', 'log_performance')  # Older releases have the second.
]
FILL_REPORT = _patch('frontend.reporting:RunReport', 'update_run_stats', 'It reads the tests.')
EVERY_PASS = _attribute('frontend.executors:Runner', '_global_stats', 'No pass undoes a failure.')
PRINT_FAILURES = _patch('frontend.printer:PrettyPrinter', 'failure_report', 'We name the advice.')
LOGGABLE = _patch(_TEST, '_rfm_loggable_props', 'We add our figures under record.perflog.')

# These let a command load a site and its tests, and leave nothing behind.
PARSE_ARGUMENTS = _for_commands(
    'frontend.argparse:ArgumentParser', 'parse_args', 'We take the parser.'
)
LOG_WARNING = _for_commands('core.logging:LoggerAdapter', 'warning', 'We collect the warnings.')
LOAD_FILE = _for_commands(_LOADER, 'load_from_file', 'A file that fails becomes a finding.')
LOAD_MODULE = _for_commands(_LOADER, 'load_from_module', 'We note the classes that it defines.')
DRY_RUN = _for_commands(_TEST, '_rfm_dry_run', 'We set it on each test.', is_attribute=True)
SAVE_TOPOLOGY = _for_commands('frontend.autodetect', '_save_info', 'We save nothing.')
GET_OPTION = _for_commands('core.runtime:RuntimeContext', 'get_option', 'We detect no remote node.')
GIT_CLONE = _for_commands('utility.osext', 'git_clone', 'We clone nothing.')
BACKENDS = [
    _for_commands('core.backends', name, "We drop a test file's backends before its next import.")
    for name in ('_launchers', '_schedulers')
]
RUN_COMMAND = _for_commands('utility.osext', 'run_command', 'A launcher asks its version per job.')

# These only save time. Each function has had the same text from ReFrame 4.7.0 to 4.10.4.
DEPRECATION_WARNINGS = [
    _shortcut(owner, 'user_deprecation_warning', 'It reads the whole stack.', checksum=0x89529A27)
    for owner in ('core.fields', 'core.variables')
]
FORMAT_FIELD = _shortcut('core.logging', '_xfmt', 'It repeats itself.', checksum=0x06D7B45E)
SELECT_PARTITION = _shortcut(_CONFIG, 'select_subconfig', 'It copies all.', checksum=0x347B1AAA)
SELECTED = _shortcut(_CONFIG, '_subconfigs', 'It has what is copied already.', is_attribute=True)


def missing(for_commands: bool) -> list[str]:
    """Name what the installed ReFrame lacks. What only the commands need stops no run."""
    wanted = (x for x in PATCHES if not x.is_optional and (for_commands or not x.only_for_commands))
    return [f'{x.owner.replace(":", ".")}.{x.name}' for x in wanted if not exists(x)]


def exists(patch: Patch) -> bool:
    try:
        owner = resolve_name(patch.owner)
    except (ImportError, AttributeError):
        return False
    if not patch.is_attribute:
        return hasattr(owner, patch.name)
    # A scheduler can't be instantiated while the configuration loads, so we look at its code.
    methods = (member for member in vars(owner).values() if inspect.isfunction(member))
    return any(patch.name in inspect.unwrap(method).__code__.co_names for method in methods)


def is_unchanged(patch: Patch) -> bool:
    """Tell whether ReFrame has the very function that a shortcut was written for."""
    code = getattr(original(patch), '__code__', None) if exists(patch) else None
    if code is None:
        return False
    # inspect.getsource would take longer, and would look through a wrapper of the site's.
    last = max(line or 0 for *_, line in code.co_lines())
    text = ''.join(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last])
    return zlib.crc32(text.encode()) == patch.checksum


def original(patch: Patch) -> Any:
    return getattr(resolve_name(patch.owner), patch.name)


def replace(patch: Patch, function: object) -> None:
    setattr(resolve_name(patch.owner), patch.name, function)


def wrap(patch: Patch, wrapper: Callable[..., Any], target: object = None) -> None:
    """Put `wrapper` in the place of a function, which it gets as its first argument.

    `target` is a subclass or an object that is to be changed instead of the patch's owner.
    """
    owner = resolve_name(patch.owner) if target is None else target
    function = getattr(owner, patch.name)

    @functools.wraps(function)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(function, *arguments, **keywords)

    setattr(owner, patch.name, method)


def read(target: object, patch: Patch) -> Any:
    return getattr(target, patch.name, None)


def write(target: object, patch: Patch, value: object) -> None:
    setattr(target, patch.name, value)


@contextmanager
def shadowed(target: object, patch: Patch, method: object) -> Iterator[None]:
    """Give one object another method or value for a while. This hides a subclass's too."""
    before = vars(target).get(patch.name)
    setattr(target, patch.name, method)
    try:
        yield
    finally:
        if before is None:
            delattr(target, patch.name)
        else:
            setattr(target, patch.name, before)
