"""Install our wrappers in ReFrame: all of them, once, or none."""

import functools
import os
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

import reframe
from reframe.core.exceptions import ConfigError
from reframe.core.logging import getlogger

from ..loading import load_policy
from ..policy.document import PolicyError
from ..policy.model import Policy
from . import seams, session

SWITCH = 'REFRAME_ENVRES'
POLICY_VARIABLE = 'REFRAME_ENVRES_POLICY'

_named_in_environment: list[str] = []


def activate(policy: object, caller: str, line: int | None) -> None:
    if _switched_off():
        return
    current = session.current
    current.enabling_files.add(caller)
    if policy is not None and not current.policy_is_final:
        try:
            current.policy = current.policy.followed_by(_load(policy, caller, line))
        except PolicyError as error:
            if current.policy_problems is None:
                raise ConfigError(f'the policy of reframe-envres is wrong:\n{error}') from None
            current.policy_problems += error.problems
    _install()


def _load(source: object, caller: str, line: int | None) -> Policy:
    policy = load_policy(source, caller, line)
    if policy == Policy() and not isinstance(source, Mapping):  # as a failed `discover >` leaves it
        getlogger().warning(f'no-effect: the policy {source} is empty, so nothing is limited.')
    return policy


def activate_from_environment() -> None:
    activate(None, '', None)
    if policy := os.environ.get(POLICY_VARIABLE):
        _named_in_environment.append(policy)


def _update_config(original: Callable[..., Any], *arguments: Any) -> Any:
    """ReFrame is in a configuration file's folder while it runs it, and is back by now."""
    while _named_in_environment:
        activate(_named_in_environment.pop(), '', None)
    return original(*arguments)


def _switched_off() -> bool:
    setting = os.environ.get(SWITCH, '').strip().lower()
    if setting not in ('', 'on', '1', 'true', 'yes', 'off', '0', 'false', 'no'):
        raise ConfigError(f"{SWITCH} is {os.environ[SWITCH]!r}. Set it to 'on' or 'off'.")
    return setting in ('off', '0', 'false', 'no')


# By module and function. They are imported at their first call, which `reframe -l` never makes.
_WRAPPERS = {
    seams.UPDATE_CONFIG: 'activation:_update_config',
    seams.MAP_RESOURCES: 'jobs:map_resources',
    seams.PREPARE: 'jobs:prepare',
    seams.FILTER_NODES: 'nodes:filter_nodes',
    seams.SATISFIES: 'nodes:satisfies',
    seams.RUN_ALL: 'runs:run_all',
}


@functools.cache
def _wrapper(name: str) -> Any:
    return resolve_name(f'{__package__}.{name}')


def _call(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    return _wrapper(name)(*arguments, **keywords)


@functools.cache
def _install() -> None:
    require(seams.FOR_RUNS)
    for seam, name in _WRAPPERS.items():
        seams.wrap(seam, functools.partial(_call, name))


def require(needed: list[seams.Seam]) -> None:
    if missing := seams.missing(needed):
        raise ConfigError(
            f'reframe-envres cannot work with ReFrame {reframe.VERSION}, which lacks '
            f'{", ".join(missing)}. Upgrade reframe-envres or use another ReFrame release; '
            f'{SWITCH}=off runs without the plugin.'
        )
