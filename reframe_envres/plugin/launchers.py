"""Read a test's launcher, and write the line that the resolution has made of it.

A hook that asks the launcher for its command gets the same line as the test's own executable.
"""

import os
import re
import shlex
import weakref
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from .. import launchers
from ..model.findings import Finding
from ..model.job import Job, Launcher
from ..model.layers import Layer
from ..model.layout import BINDING
from ..model.resolution import Launch, Resolution
from ..policy.rules import Policy
from ..resolve import resolve
from . import layout
from .backends import JobBackend, copy_of, job_of_test, on_this_machine, stock_class_of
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


def find_launcher(test: Any, commands: Sequence[object]) -> tuple[int, str | None]:
    """Give the place of the test's own command, and its launcher's part if we can tell that.

    We read it from ReFrame's command, because a site's launcher may mind being asked twice.
    """
    index = len(commands) - len(test.postrun_cmds) - 1
    command = str(commands[index]) if 0 <= index < len(commands) else ''
    rest = _executable_of(test)
    return index, command.removesuffix(rest).rstrip() if command.endswith(rest) else None


def _executable_of(test: Any) -> str:
    return ' '.join(map(str, (getattr(test, 'executable', ''), *test.executable_opts))).strip()


def launcher_of(test: Any, text: str) -> Launcher:
    """`text` is what the job's launcher has given as its command."""
    launcher = test.job.launcher
    options = ' '.join(launcher.options)
    has_options = options and text.endswith(f' {options}')
    environs = (test.current_partition.local_env, test.current_environ, test)
    executable = _executable_of(test)
    return Launcher(
        command=text.removesuffix(f' {options}') if has_options else text,
        options=options if has_options else '',
        kind='' if _is_function(test, text or executable) else _kind_of(type(launcher)),
        executable=executable,
        variables=frozenset(name for each in environs for name in each.env_vars),
    )


def _kind_of(launcher: Any) -> str:
    return str(getattr(stock_class_of(launcher), 'registered_name', ''))


def _is_function(test: Any, command: str) -> bool:
    """Our helper is another shell, which does not have the functions of the job's."""
    name = re.escape(next(iter(command.split()), ''))
    script = '\n'.join(map(str, (*test.current_partition.prepare_cmds, *test.prerun_cmds)))
    return bool(re.search(rf'\bfunction\s+{name}\b|(?<![\w-]){name}\s*\(\)', script))


def spell(launch: Launch, reframe_job: Any) -> str:
    """The helper has its whole path, because the test may have left its folder by then."""
    if not launch.helper:
        return str(launch)
    path = shlex.quote(str(_path_of_helper(reframe_job)))
    return f'bash {path}{str(launch).removeprefix(launch.helper)}'


def _path_of_helper(reframe_job: Any) -> Path:
    """It lies beside the stage folder, because a test may clean that, or clone into it."""
    return Path(reframe_job.workdir).parent / launchers.HELPER_FILE


def write_helper(reframe_job: Any, launch: Launch) -> None:
    """Other jobs may be reading the file, so it is replaced whole, and only if it differs."""
    path = _path_of_helper(reframe_job)
    if launch.helper and not (path.exists() and path.read_bytes() == _helper()):
        new = path.with_name(f'{path.name}.{os.getpid()}')
        new.write_bytes(_helper())
        new.replace(path)


@cache
def _helper() -> bytes:
    return resources.files(launchers).joinpath('bind.sh').read_bytes()


def watch(test: Any) -> None:
    """From its setup until its run, the test's hooks may ask for its launcher's command."""
    if job := test.job:
        attributes = {name: getattr(job, name) for name in _COPIED}
        _watched[id(job)] = _Watched(weakref.ref(test), attributes)
        weakref.finalize(job, _watched.pop, id(job), None)


def stop_watching(test: Any) -> None:
    _watched.pop(id(test.job), None)


def run_command(session: Session, original: Original, launcher: Any, job: Any) -> Any:
    watched = _watched.get(id(job))
    test = watched and watched.test()
    if not watched or not test or launcher is not job.launcher or not _may_bind(session, test):
        return original(launcher, job)
    for name, of_test in _COPIED.items():
        if getattr(job, name) not in (watched.attributes[name], getattr(test, of_test)):
            return original(launcher, job)  # The hook has sized the job for a command of its own.
    layout.apply(session, test, job)
    watched.attributes.update((name, getattr(job, name)) for name in _COPIED)

    trial = copy_of(job)
    for name, of_test in _COPIED.items():
        setattr(trial, name, getattr(test, of_test))
    trial.time_limit = test.time_limit or test.current_partition.time_limit
    resolution = _resolve(session, test, trial, original(launcher, trial))
    write_helper(job, resolution.launch)
    return spell(resolution.launch, job)


def _resolve(session: Session, test: Any, trial: Any, text: str) -> Resolution:
    """`trial` is the test's job, or a copy of it, and `text` is its launcher's command."""
    job = job_of_test(session, test, trial, 'run', tuple(trial.cli_options))
    if placed := session.placed.get(id(test.job)):
        job = placed.on(job)
    if job.fewest_tasks is not None:  # It has yet to count its nodes.
        job = job._replace(num_tasks=job.minimum_tasks, fewest_tasks=None)
    job = job._replace(launcher=launcher_of(test, text))
    if job.is_local and not test.current_partition.scheduler.is_local:
        return _resolve_here(session, job)
    return resolve_on_cluster(session, session.policy, job, JobBackend(trial))


def _resolve_here(session: Session, job: Job) -> Resolution:
    """Of all that is said about a test with `local = True`, only its own binding counts here."""
    here = on_this_machine(job)._replace(
        bindings=tuple(x for x in job.bindings if x.resource == BINDING and x.layer >= Layer.TEST),
        num_tasks=job.num_tasks,
        num_cpus_per_task=job.num_cpus_per_task,
        shape=job.shape and job.shape._replace(bindings=(), findings=()),
        launcher=job.launcher,
    )
    return resolve(here, Policy(levels=session.policy.levels), lambda _: ())


def bind_here(session: Session, test: Any, commands: list[str]) -> tuple[Finding, ...]:
    """Bind a test with `local = True`, whose script we otherwise leave alone."""
    index, text = find_launcher(test, commands)
    if text is None or not _may_bind(session, test):
        return ()
    resolution = _resolve(session, test, test.job, text)
    write_helper(test.job, resolution.launch)
    rest = commands[index].removeprefix(text).lstrip()
    commands[index] = f'{spell(resolution.launch, test.job)} {rest}'.strip()
    return resolution.findings


def _may_bind(session: Session, test: Any) -> bool:
    job, placed = test.job, session.placed.get(id(test.job))
    if placed and placed.shape and placed.shape.placement:
        return True
    plain = job_of_test(session, test, job, 'run', tuple(job.cli_options))
    settings = session.policy.settings_for(plain.scope)
    names = (*settings.defaults, *(x.resource for x in (*plain.bindings, *settings.overrides)))
    return BINDING in names and BINDING not in test.current_partition.resources
