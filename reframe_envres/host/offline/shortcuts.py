"""Spare ReFrame the work for each test that has no bearing on its job."""

import functools
from collections.abc import Callable
from typing import Any

from .. import seams


def install() -> None:
    for seam in seams.DEPRECATION_WARNINGS:  # each walks the whole stack, twice per test
        seams.replace(seam, lambda *arguments, **keywords: None)
    seams.wrap(seams.RUN_COMMAND, _run_command)


def _run_command(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if arguments == ('srun --version',) and not keywords:  # the launcher asks for every job
        return _once(original, *arguments)
    return original(*arguments, **keywords)


@functools.cache
def _once(run: Callable[..., Any], command: str) -> Any:
    return run(command)
