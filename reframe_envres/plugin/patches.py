"""This table has everything in ReFrame that we replace, and every private name that we use.

No other module changes ReFrame or reads a private name. Each name serves some features, so a
ReFrame that lacks it stops only a site that uses one of those. `features.py` finds out which do.
"""

import functools
import inspect
import linecache
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pkgutil import resolve_name
from typing import Any

import reframe


class Feature(Enum):
    """Each value ends the sentence "reframe-envres needs this name for"."""

    HEADERS = 'writing any job header'
    POLICY_VARIABLE = 'the policy that REFRAME_ENVRES_POLICY names'
    SETVAR = '-S with num_tasks or extra_resources'
    LAYOUT = 'layouts, binding and relative numbers of GPUs'
    FLEXIBLE = 'flexible and distributed tests on Slurm'
    FOLLOWING = 'following the jobs of a run on a cluster, or with a policy'
    SLURM = 'jobs on Slurm'
    PBS = "jobs on PBS, and on the schedulers that share ReFrame's backend for it"
    QUOTAS = 'quotas'
    FIRST_FIT = 'first_fit'
    SECOND_ATTEMPTS = 'the second attempts of advice and of memory_oversubscription'
    LOGS = "showing in ReFrame's logs what a rule or -J has given a job"
    RECORD = 'the record'
    PERFLOG = 'record.perflog'
    COMMANDS = 'the commands explain, lint and discover'


@dataclass(eq=False)
class Patch:
    owner: str  # This is a class or a module.
    name: str
    why: str
    serves: tuple[Feature, ...]  # With none, it only saves time or adds to a message.
    is_attribute: bool = False  # The objects of the class have it, and not the class itself.
    checksum: int | None = None  # A shortcut is right for the function whose text has this CRC-32.

    def __str__(self) -> str:
        return f'{self.owner.replace(":", ".")}.{self.name}'


Original = Callable[..., Any]  # A wrapper gets the function of ReFrame's that it replaces.
PATCHES: list[Patch] = []


def _serving(*features: Feature) -> Callable[..., Patch]:
    def add(owner: str, name: str, why: str, *more: Feature, **kind: Any) -> Patch:
        PATCHES.append(Patch(f'reframe.{owner}', name, why, (*features, *more), **kind))
        return PATCHES[-1]

    return add


_RELEASE = tuple(map(int, reframe.VERSION.split('.')[:2]))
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

_RUNNER = 'frontend.executors:Runner'
_LOGGER = 'core.logging:LoggerAdapter'
_ON_OBJECTS = {'is_attribute': True}

_name = _serving(Feature.HEADERS)
START_LOADER = _name(_LOADER, '__init__', 'We learn whether the run has a -S.')
RUN_ALL = _name(_RUNNER, 'runall', 'We follow the jobs of the run.')
MAP_RESOURCES = _name(_TEST, '_map_resources_to_jobopts', 'We fill the templates later.')
PREPARE = _name(_JOB, 'prepare', 'We resolve the job, also in a subclass that overrides this.')
EMIT_PREAMBLE = _name(_BACKEND, 'emit_preamble', 'We give the merged header in its place.')
ACCESS = _name(_JOB, '_sched_access', 'We put the merged submit arguments there.', **_ON_OBJECTS)
WHOLE_CONFIG = _name(_CONFIG, '_site_config', "It has all partitions' templates.", **_ON_OBJECTS)

_name = _serving(Feature.POLICY_VARIABLE)
UPDATE_CONFIG = _name(_CONFIG, 'update_config', 'We load that policy after the site files.')

_name = _serving(Feature.LAYOUT)
SET_VARIABLE = _name(
    'core.meta:RegressionTestMeta', 'setvar', 'We see what -S sets.', Feature.SETVAR
)
VALIDATES = _name('frontend.filters', 'validates', 'We show -E the GPUs of a layout.')
SET_UP = [
    _name(f'core.pipeline:{kind}RegressionTest', 'setup', 'We set the tasks before its hooks.')
    for kind in ('', 'RunOnly', 'CompileOnly')
]
RUN_TEST = _name(_TEST, 'run', 'We set them again after the pre-run hooks.')
FAIL = _name(_TASK, 'fail', 'We name a faulty layout, where a hook has failed for it.')
RUN_LAUNCHER = _name('core.launchers:JobLauncher', 'run_command', 'It gives a hook the bound line.')

_name = _serving(Feature.FLEXIBLE)
FILTER_NODES = _name(_SLURM, 'filternodes', 'We filter by the merged request.')
SATISFIES = _name(_NODE, 'satisfies', 'We read a constraint as Slurm does.')
_name(_NODE, 'active_features', 'We read it to match a constraint.')
GUESS_TASKS = _name(_JOB, 'guess_num_tasks', 'A held test gets its minimum.', Feature.COMMANDS)
DISTRIBUTED_NODE = '.nid'  # --distribute gives this parameter to the tests that it generates.

_name = _serving(Feature.FOLLOWING)
SUBMIT = _name(_JOB, 'submit', 'We hold the job for its quota, and follow it.', Feature.COMMANDS)
RUN_STAGE = _name(_TASK, '_safe_call', 'We see each stage of a test, and explain its failure.')
ABORT = _name(_TASK, 'abort', 'We stop waiting for a job that ReFrame cannot cancel.')
POLL_LOCAL = _name('core.schedulers.local:LocalJobScheduler', 'poll', 'It may reap our commands.')

_name = _serving(Feature.SLURM)
PREFIX = _name(_SLURM, '_prefix', 'A subclass may have another.', Feature.COMMANDS, **_ON_OBJECTS)
SLURM_FINISHED = _name(_SLURM, 'finished', 'We end the wait for a job on give_up.')
JOB_STATE = _name(_JOB, '_state', 'We set it when we give up.', Feature.PBS, **_ON_OBJECTS)
CANCEL_IF_BLOCKED = _name(_SLURM, '_cancel_if_blocked', 'We spare a job whose nodes are busy.')
CANCELS_MANY = _RELEASE >= (4, 10)
CANCEL = _name(_SLURM, 'cancel_many' if CANCELS_MANY else 'cancel', 'We collect its jobs.')
JOB_ERROR = _name(_JOB, '_exception', 'We clear it for a job that we have spared.', **_ON_OBJECTS)

_name = _serving(Feature.PBS)
PBS_PREFIX = _name(_PBS, '_prefix', 'A subclass may have another.', Feature.COMMANDS, **_ON_OBJECTS)
PBS_FINISHED = _name(_PBS, 'finished', 'We end the wait for a job on give_up.')

_name = _serving(Feature.FIRST_FIT)
RESUBMIT_ON = _name(_SLURM, '_resubmit_on_errors', 'We pass over a full queue.', **_ON_OBJECTS)

_name = _serving(Feature.QUOTAS, Feature.FIRST_FIT)
ADVANCE_READY = {
    state: _name(
        _ASYNC, f'_advance_{state}', 'A held job gives its slot back.', Feature.SECOND_ATTEMPTS
    )
    for state in ('ready_compile', 'ready_run')
}
ADVANCE_SUBMITTED = [
    _name(_ASYNC, f'_advance_{state}', 'A held job takes a slot.', Feature.SECOND_ATTEMPTS)
    for state in ('compiling', 'running')
]
MAX_JOBS = _name(_ASYNC, '_max_jobs', 'We lift it once, to queue a starved pool.', **_ON_OBJECTS)
PARTITION_TASKS = _name(_ASYNC, '_partition_tasks', 'These take a slot.', **_ON_OBJECTS)
TIMESTAMPS = _name(_TASK, '_timestamps', "We take a hold out of the test's time.", **_ON_OBJECTS)

_name = _serving(Feature.SECOND_ATTEMPTS)
RUN_CASE = _name(_SERIAL, 'runcase', 'We give it the case again.')
ADVANCE_COMPLETING = _name(_ASYNC, '_advance_completing', 'We end the first attempt at once.')
ADVANCE_STARTUP = _name(_ASYNC, '_advance_startup', 'We set the second one up at once.')
CURRENT_TASKS = _name(_ASYNC, '_current_tasks', 'We move that to its front.', **_ON_OBJECTS)
CURRENT_STAGE = _name(_TASK, '_current_stage', 'The first has to look unfinished.', **_ON_OBJECTS)
ALL_RUNS = _name('frontend.executors:TestStats', 'runs', "We take the first's task out.")
CASE_TEST = _name(_CASE, '_check', 'We put the untouched test back.', **_ON_OBJECTS)
CASE_IS_READY = _name(_CASE, '_is_ready', 'ReFrame then copies that test again.', **_ON_OBJECTS)

_name = _serving(Feature.LOGS)
LOG_RESULT = _name(
    _LOGGER, 'log_result' if _RELEASE >= (4, 9) else 'log_performance', 'It writes the perflog.'
)
FILL_REPORT = _name('frontend.reporting:RunReport', 'update_run_stats', 'It reads the tests.')

_name = _serving(Feature.RECORD)
START_RUNNER = _name(_RUNNER, '__init__', 'Under --reruns, no later pass undoes a failure.')

_name = _serving(Feature.PERFLOG)
LOGGABLE = _name(_TEST, '_rfm_loggable_props', 'We add our figures.')

# These let a command load a site and its tests, and leave nothing behind.
_name = _serving(Feature.COMMANDS)
PARSE_ARGUMENTS = _name('frontend.argparse:ArgumentParser', 'parse_args', 'We take the parser.')
LOG_WARNING = _name(_LOGGER, 'warning', 'We collect the warnings.')
LOAD_FILE = _name(_LOADER, 'load_from_file', 'A file that fails becomes a finding.')
LOAD_MODULE = _name(_LOADER, 'load_from_module', 'We note the classes that it defines.')
DRY_RUN = _name(_TEST, '_rfm_dry_run', 'We set it on each test.', **_ON_OBJECTS)
SAVE_TOPOLOGY = _name('frontend.autodetect', '_save_info', 'We save nothing.')
GET_OPTION = _name('core.runtime:RuntimeContext', 'get_option', 'We detect no remote node.')
GIT_CLONE = _name('utility.osext', 'git_clone', 'We clone nothing.')
BACKENDS = [
    _name('core.backends', name, "We drop a test file's backends before its next import.")
    for name in ('_launchers', '_schedulers')
]
RUN_COMMAND = _name('utility.osext', 'run_command', 'A launcher asks its version for each job.')

# These only add to a message, or save time.
_name = _serving()
CANCEL_REASONS = _name(_SLURM, '_cancel_reasons', 'We say that it will cancel.', **_ON_OBJECTS)
PRINT_FAILURES = _name('frontend.printer:PrettyPrinter', 'failure_report', 'We name the advice.')
POLICY_CLOCK = _name('frontend.executors.policies', 'time', 'We wake it when a held job may go.')
# Each of these functions has had the same text from ReFrame 4.7.0 to 4.10.4.
DEPRECATION_WARNINGS = [
    _name(owner, 'user_deprecation_warning', 'It reads the whole stack.', checksum=0x89529A27)
    for owner in ('core.fields', 'core.variables')
]
FORMAT_FIELD = _name('core.logging', '_xfmt', 'It repeats itself.', checksum=0x06D7B45E)
SELECT_PARTITION = _name(_CONFIG, 'select_subconfig', 'It copies all.', checksum=0x347B1AAA)
SELECTED = _name(_CONFIG, '_subconfigs', 'It has what is copied already.', **_ON_OBJECTS)


@functools.cache
def lacking() -> dict[Feature, list[Patch]]:
    """Give the features that cannot work with this ReFrame, each with the names that it lacks."""
    found: dict[Feature, list[Patch]] = {}
    for patch in (patch for patch in PATCHES if patch.serves and not exists(patch)):
        for feature in patch.serves:
            found.setdefault(feature, []).append(patch)
    return found


def works(feature: Feature) -> bool:
    return feature not in lacking()


def is_usable(patch: Patch) -> bool:
    """Tell whether to wrap it. Half of a feature's wrappers would be worse than none."""
    return any(map(works, patch.serves)) if patch.serves else exists(patch)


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
