"""Install our wrappers in ReFrame, once. A feature gets all of its own, or none."""

import functools
import inspect
import os
from collections.abc import Callable, Collection
from typing import Any

from reframe.core.exceptions import ConfigError
from reframe.core.logging import getlogger
from reframe.core.runtime import runtime

from .. import OFF, ON, SWITCH
from ..model.layout import LAYOUT
from ..policy.document import PolicyError
from ..policy.loading import load_policy
from ..policy.rules import Policy
from . import features, patches, shortcuts
from .patches import Feature, Original
from .session import ADVICE_SWITCH, Session

POLICY_VARIABLE = 'REFRAME_ENVRES_POLICY'
session = Session()


def activate(policy: object, caller: str, line: int | None) -> None:
    if _is_off(SWITCH):
        return
    session.enabling_files.add(caller)
    if policy is not None and not session.command.has_own_policy:
        try:
            loaded = load_policy(policy, caller, line, warn_of_empty)
            session.policy = session.policy.followed_by(as_switched(loaded))
        except PolicyError as error:
            if session.command.policy_problems is None:
                raise ConfigError(f'the policy of reframe-envres is wrong:\n{error}') from None
            session.command.policy_problems += error.problems
    _install()


def as_switched(policy: Policy) -> Policy:
    return policy.without_advice() if _is_off(ADVICE_SWITCH) else policy


def warn_of_empty(name: str) -> None:
    getlogger().warning(f'no-effect: the policy {name} is empty, so it changes nothing.')


def activate_from_environment() -> None:
    activate(None, '', None)
    if policy := os.environ.get(POLICY_VARIABLE):
        features.require(Feature.POLICY_VARIABLE)
        session.policies_to_load.append(policy)


def _is_off(switch: str) -> bool:
    setting = os.environ.get(switch, '').strip().lower()
    if setting not in (*ON, *OFF):
        raise ConfigError(f"{switch} is {os.environ[switch]!r}. Set it to 'on' or 'off'.")
    return setting in OFF


@functools.cache
def _install() -> None:
    features.require(Feature.HEADERS)
    for patch, wrapper in WRAPPERS.items():
        if patches.is_usable(patch):
            patches.wrap(patch, wrapper)
    shortcuts.install()


# Each of these imports its work at its first call, which keeps `reframe -l` within its target.


def _update_config(original: Original, *arguments: Any) -> Any:
    """ReFrame is in a configuration file's folder while it runs that file, and is back by now."""
    while session.policies_to_load:
        activate(session.policies_to_load.pop(), '', None)
    return original(*arguments)


def _argument(name: str, function: Original, /, *arguments: Any, **keywords: Any) -> Any:
    return inspect.signature(function).bind(*arguments, **keywords).arguments.get(name)


def _start_runner(original: Original, *arguments: Any, **keywords: Any) -> None:
    original(*arguments, **keywords)
    given = (_argument(name, original, *arguments, **keywords) for name in ('reruns', 'timeout'))
    session.counts_every_pass = any(given)


def _start_loader(original: Original, loader: Any, *arguments: Any, **keywords: Any) -> None:
    original(loader, *arguments, **keywords)
    session.variables = _argument('external_vars', original, loader, *arguments, **keywords) or ()
    # If that cannot work, the run says so later. An error here would come with a traceback.
    if session.has_setvar and patches.works(Feature.SETVAR):
        _watch_setvar(session.variables)
    environs = runtime().site_config.get('environments') or ()
    in_environs = any(LAYOUT in x.get('resources', ()) for x in environs)
    if (session.policy.may_shape_tests() or in_environs) and patches.works(Feature.LAYOUT):
        from .own_tasks import mark_default

        mark_default()


def _watch_setvar(variables: Collection[str]) -> None:
    from .command_line import watch_variables
    from .own_tasks import watch_typed

    watch_variables(session, variables)
    if any(name.endswith('num_tasks') for name in variables):
        watch_typed()


def _validates(original: Original, expression: str) -> Any:
    if 'num_gpus_per_node' not in expression:
        return original(expression)
    from .selection import seeing_gpus

    return functools.partial(seeing_gpus, session, original(expression))


def _set_up(original: Original, test: Any, *arguments: Any, **keywords: Any) -> None:
    from .launchers import watch
    from .layout import apply

    original(test, *arguments, **keywords)
    apply(session, test, test.build_job)
    apply(session, test, test.job)
    watch(test)


def _run_test(original: Original, test: Any) -> Any:
    from .launchers import stop_watching
    from .layout import apply, skip_if_too_large

    stop_watching(test)
    apply(session, test, test.job, is_final=True)
    skip_if_too_large(session, test, test.job)
    return original(test)


def _run_launcher(original: Original, launcher: Any, job: Any) -> Any:
    from .launchers import run_command

    return run_command(session, original, launcher, job)


def _map_resources(original: Original, test: Any) -> list[str]:
    from .script import map_resources

    return map_resources(session, original, test)


def _prepare(original: Original, *arguments: Any, **keywords: Any) -> Any:
    from .script import prepare

    return prepare(session, original, *arguments, **keywords)


def _filter_nodes(original: Original, backend: Any, job: Any, nodes: Any) -> Any:
    from .slurm import filter_nodes

    return filter_nodes(session, original, backend, job, nodes)


def _satisfies(original: Original, node: Any, constraint: str) -> bool:
    from .slurm import satisfies

    return satisfies(node, constraint)


def _run_all(original: Original, runner: Any, cases: Any, *arguments: Any, **keywords: Any) -> Any:
    from .command_line import report_unmatched

    features.check_run(session, runner, cases)
    session.strict_logger = getlogger() if getattr(getlogger(), 'warn_as_error', False) else None
    report_unmatched(session, runner.policy.sched_options, cases)
    if runner.policy.dry_run_mode or not patches.works(Feature.FOLLOWING):
        return original(runner, cases, *arguments, **keywords)
    from .stages import following

    with following(session, runner, cases):
        return original(runner, cases, *arguments, **keywords)


WRAPPERS: dict[patches.Patch, Callable[..., Any]] = {
    patches.UPDATE_CONFIG: _update_config,
    patches.START_LOADER: _start_loader,
    patches.START_RUNNER: _start_runner,
    patches.VALIDATES: _validates,
    **dict.fromkeys(patches.SET_UP, _set_up),
    patches.RUN_TEST: _run_test,
    patches.RUN_LAUNCHER: _run_launcher,
    patches.MAP_RESOURCES: _map_resources,
    patches.PREPARE: _prepare,
    patches.FILTER_NODES: _filter_nodes,
    patches.SATISFIES: _satisfies,
    patches.RUN_ALL: _run_all,
}
