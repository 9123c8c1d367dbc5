"""Install our wrappers in ReFrame: all of them, once, or none."""

import functools
import os
from collections.abc import Callable
from typing import Any

import reframe
from reframe.core.exceptions import ConfigError

from . import jobs, nodes, seams

SWITCH = 'REFRAME_ENVRES'

_WRAPPERS: dict[seams.Seam, Callable[..., Any]] = {
    seams.MAP_RESOURCES: jobs.map_resources,
    seams.PREPARE: jobs.prepare,
    seams.FILTER_NODES: nodes.filter_nodes,
    seams.SATISFIES: nodes.satisfies,
}


def activate() -> None:
    if not _switched_off():
        _install()


def _switched_off() -> bool:
    setting = os.environ.get(SWITCH, '').strip().lower()
    if setting not in ('', 'on', '1', 'true', 'yes', 'off', '0', 'false', 'no'):
        raise ConfigError(f"{SWITCH} is {os.environ[SWITCH]!r}. Set it to 'on' or 'off'.")
    return setting in ('off', '0', 'false', 'no')


@functools.cache
def _install() -> None:
    if missing := seams.missing():
        raise ConfigError(
            f'reframe-envres cannot work with ReFrame {reframe.VERSION}, which lacks '
            f'{", ".join(missing)}. Upgrade reframe-envres or use another ReFrame release; '
            f'{SWITCH}=off runs without the plugin.'
        )
    for seam, wrapper in _WRAPPERS.items():
        seams.replace(seam, _wrap(seams.original(seam), wrapper))


def _wrap(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    return method
