"""Read a test's launcher, and write the line that the resolution has made of it.

A hook that asks the launcher for its command gets the same line as the test's own executable.
"""

import re
import shlex
import weakref
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from .. import launchers
from ..model.job import Launcher
from ..model.layout import BINDING
from ..model.resolution import Launch
from . import layout, patches
from .backends import JobBackend, copy_of, job_of_test
from .clusters import resolve_on_cluster
from .patches import Original
from .session import Session

# ReFrame copies these from a test to its job, but only after the hooks.
_COPIED = {
    **{x: x for x in ('num_tasks', 'num_tasks_per_node', 'num_cpus_per_task', 'exclusive_access')},
    **{x: x for x in ('num_tasks_per_core', 'num_tasks_per_socket')},
    'use_smt': 'use_multithreading',
}


class _Watched(NamedTuple):
    test: weakref.ref[Any]
    attributes: dict[str, object]  # Its job had these before any hook could change them.


_watched: dict[int, _Watched] = {}  # Each key is the id of a job whose hooks are running.
_has_asked: set[int] = set()  # A hook has got a line with our helper for each of these jobs.


def launcher_of(test: Any, text: str) -> Launcher:
    """`text` is what the job's launcher has given as its command."""
    launcher = test.job.launcher
    options = ' '.join(launcher.options)
    has_options = options and text.endswith(f' {options}')
    environs = (test.current_partition.local_env, test.current_environ, test)
    executable = ' '.join(map(str, (getattr(test, 'executable', ''), *test.executable_opts)))
    return Launcher(
        command=text.removesuffix(f' {options}') if has_options else text,
        options=options if has_options else '',
        kind='' if _is_function(test, text or executable) else _kind_of(type(launcher)),
        executable=executable.strip(),
        variables=frozenset(name for each in environs for name in each.env_vars),
    )


def _kind_of(launcher: Any) -> str:
    stock = next(cls for cls in launcher.__mro__ if cls.__module__.startswith('reframe.'))
    return str(getattr(stock, 'registered_name', ''))


def _is_function(test: Any, command: str) -> bool:
    """Our helper is another shell, which does not have the functions of the job's."""
    name = re.escape(next(iter(command.split()), ''))
    script = '\n'.join(map(str, (*test.current_partition.prepare_cmds, *test.prerun_cmds)))
    return bool(re.search(rf'\bfunction\s+{name}\b|(?<![\w-]){name}\s*\(\)', script))


def spell(launch: Launch, reframe_job: Any) -> str:
    """The helper has its whole path, because the test may have left its folder by then."""
    if not launch.helper:
        return str(launch)
    path = shlex.quote(str(Path(reframe_job.workdir, launch.helper)))
    return f'bash {path}{str(launch).removeprefix(launch.helper)}'


def write_helper(reframe_job: Any, launch: Launch) -> None:
    folder = Path(reframe_job.workdir)
    if (launch.helper or id(reframe_job) in _has_asked) and folder.is_dir():
        (folder / launchers.HELPER_FILE).write_bytes(_helper())


@cache
def _helper() -> bytes:
    return resources.files(launchers).joinpath('bind.sh').read_bytes()


def watch(session: Session, test: Any) -> None:
    """From its setup until its run, the test's hooks may ask for its launcher's command."""
    if job := test.job:
        _install(session)
        attributes = {name: getattr(job, name) for name in _COPIED}
        _watched[id(job)] = _Watched(weakref.ref(test), attributes)
        weakref.finalize(job, _forget, id(job))


def stop_watching(test: Any) -> None:
    _watched.pop(id(test.job), None)


def _forget(key: int) -> None:
    _watched.pop(key, None)
    _has_asked.discard(key)


def _install(session: Session) -> None:
    if not hasattr(patches.original(patches.RUN_LAUNCHER), '__wrapped__'):
        patches.wrap(patches.RUN_LAUNCHER, partial(_run_command, session))


def _run_command(session: Session, original: Original, launcher: Any, job: Any) -> Any:
    watched = _watched.get(id(job))
    test = watched and watched.test()
    if not watched or not test or launcher is not job.launcher or not _may_bind(session, test):
        return original(launcher, job)
    layout.apply(session, test, job)
    trial = copy_of(job)
    for name, of_test in _COPIED.items():
        if getattr(job, name) == watched.attributes[name]:
            setattr(trial, name, getattr(test, of_test))
    trial.time_limit = test.time_limit or test.current_partition.time_limit
    if any(getattr(trial, name) != getattr(test, x) for name, x in _COPIED.items()):
        return original(launcher, job)  # The hook has sized the job for a command of its own.

    plain = job_of_test(session, test, trial, 'run', tuple(trial.cli_options))
    if placed := session.placed.get(id(job)):
        plain = placed.on(plain)
    if plain.fewest_tasks is not None:  # It has yet to count its nodes.
        trial.num_tasks = plain.fewest_tasks or plain.num_tasks_per_node or 1
        plain = plain._replace(num_tasks=trial.num_tasks, fewest_tasks=None)
        text = original(launcher, job)
    else:
        text = original(launcher, trial)
    plain = plain._replace(launcher=launcher_of(test, text))
    launch = resolve_on_cluster(session, session.policy, plain, JobBackend(trial)).launch
    if launch.helper:
        _has_asked.add(id(job))
        if '://' not in (test.sourcesdir or ''):  # git clones only into an empty folder.
            write_helper(job, launch)
    return spell(launch, job)


def _may_bind(session: Session, test: Any) -> bool:
    job, placed = test.job, session.placed.get(id(test.job))
    if placed and placed.shape and placed.shape.placement:
        return True
    plain = job_of_test(session, test, job, 'run', tuple(job.cli_options))
    settings = session.policy.settings_for(plain.scope)
    names = (*settings.defaults, *(x.resource for x in (*plain.bindings, *settings.overrides)))
    return BINDING in names and BINDING not in test.current_partition.resources
