"""Install our wrappers in ReFrame: all of them, once, or none."""

import functools
import os
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import reframe
from reframe.core.exceptions import ConfigError
from reframe.core.logging import getlogger
from reframe.core.runtime import runtime

from ..policy.document import PolicyError
from ..policy.loading import load_policy
from . import patches
from .session import Session

SWITCH = 'REFRAME_ENVRES'
POLICY_VARIABLE = 'REFRAME_ENVRES_POLICY'
# By module and function. They are imported at their first call, which `reframe -l` never makes.
_WRAPPERS = {
    patches.UPDATE_CONFIG: 'activation:_update_config',
    patches.START_LOADER: 'activation:_start_loader',
    patches.MAP_RESOURCES: 'scripts:map_resources',
    patches.PREPARE: 'scripts:prepare',
    patches.FILTER_NODES: 'nodes:filter_nodes',
    patches.SATISFIES: 'nodes:satisfies',
    patches.RUN_ALL: 'activation:_run_all',
}

session = Session()


def activate(policy: object, caller: str, line: int | None) -> None:
    if _switched_off():
        return
    session.enabling_files.add(caller)
    if policy is not None and not session.policy_is_final:
        try:
            loaded = load_policy(policy, caller, line, warn_of_empty)
            session.policy = session.policy.followed_by(loaded)
        except PolicyError as error:
            if session.policy_problems is None:
                raise ConfigError(f'the policy of reframe-envres is wrong:\n{error}') from None
            session.policy_problems += error.problems
    _install()


def warn_of_empty(name: str) -> None:
    getlogger().warning(f'no-effect: the policy {name} is empty, so it changes nothing.')


def activate_from_environment() -> None:
    activate(None, '', None)
    if policy := os.environ.get(POLICY_VARIABLE):
        session.policies_to_load.append(policy)


def _switched_off() -> bool:
    setting = os.environ.get(SWITCH, '').strip().lower()
    if setting not in ('', 'on', '1', 'true', 'yes', 'off', '0', 'false', 'no'):
        raise ConfigError(f"{SWITCH} is {os.environ[SWITCH]!r}. Set it to 'on' or 'off'.")
    return setting in ('off', '0', 'false', 'no')


@functools.cache
def _install() -> None:
    check_reframe(for_commands=False)
    for name, wrapper in _WRAPPERS.items():
        patches.wrap(name, functools.partial(_call, wrapper))


def _call(wrapper: str, /, *arguments: Any, **keywords: Any) -> Any:
    return _imported(wrapper)(session, *arguments, **keywords)


@functools.cache
def _imported(wrapper: str) -> Any:
    return resolve_name(f'{__package__}.{wrapper}')


def _update_config(session: Session, original: Callable[..., Any], *arguments: Any) -> Any:
    """ReFrame is in a configuration file's folder while it runs it, and is back by now."""
    while session.policies_to_load:
        activate(session.policies_to_load.pop(), '', None)
    return original(*arguments)


def _start_loader(
    session: Session, original: Callable[..., Any], loader: Any, *arguments: Any, **keywords: Any
) -> None:
    original(loader, *arguments, **keywords)
    if variables := patches.read(loader, patches.EXTERNAL_VARIABLES):
        from .command_line import watch_variables

        watch_variables(session, variables)


def _run_all(
    session: Session,
    original: Callable[..., Any],
    runner: Any,
    cases: Any,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    from .command_line import unmatched

    session.strict_logger = getlogger() if getattr(getlogger(), 'warn_as_error', False) else None
    classes = {type(case.check).__name__ for case in cases}
    resources = {name for partition in runtime().system.partitions for name in partition.resources}
    for test, message in unmatched(runner.policy.sched_options, classes, resources):
        session.report([session.policy.finding('matches-nothing', test, message)], '-J', '')
    arguments = (cases, *arguments)
    if runner.policy.dry_run_mode:
        return original(runner, *arguments, **keywords)
    from .running import following  # a dry run needs none of that

    with following(session, runner):
        return original(runner, *arguments, **keywords)


def check_reframe(for_commands: bool) -> None:
    if missing := patches.missing(for_commands):
        raise ConfigError(
            f'reframe-envres cannot work with ReFrame {reframe.VERSION}, which lacks '
            f'{", ".join(missing)}. Upgrade reframe-envres or use another ReFrame release; '
            f'{SWITCH}=off runs without the plugin.'
        )
