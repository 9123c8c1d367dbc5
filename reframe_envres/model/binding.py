"""Describe how a job's tasks and threads are to be bound to its CPUs and GPUs."""

import re
from typing import NamedTuple

from .findings import Fault
from .layers import Line, Mention
from .printing import brief

TASKS, THREADS, GPUS_KEY = BINDING_KEYS = 'tasks', 'threads', 'gpus'
PER_CORE, PER_CPU = 'cores', 'cpus'  # `threads` may be one of these words.
_SWITCHES = dict.fromkeys(('true', 'yes', 'on', '1'), True) | dict.fromkeys(
    ('false', 'no', 'off', '0'), False
)


def parse(key: str, value: object) -> bool | int | str:
    """A value from -J or -S is text, whatever it stands for."""
    text = str(value).strip().lower() if isinstance(value, str | int) else brief(value)
    if key != THREADS:
        if text not in _SWITCHES:
            raise Fault('invalid-value', f'{brief(value)} is neither true nor false. Write one.')
        return _SWITCHES[text]
    if re.fullmatch('[1-9][0-9]{0,5}', text):
        return int(text)
    if text not in (PER_CORE, PER_CPU):
        fix = f'Write {PER_CORE}, {PER_CPU}, or a number from 1.'
        raise Fault('invalid-value', f'{brief(value)} is no number of threads. {fix}')
    return text


def check(key: str, value: object) -> None:
    parse(key, value)


class Tasks(NamedTuple):
    """This is what a merged header gives to the tasks of a job. None is what it leaves open."""

    total: int | None
    on_a_node: int | None
    cpus: int | None  # Each task has this many.
    gpus: int = 0  # Each node has this many.
    one_cpu_per_core: bool = False  # The job uses only one hardware thread of each core.
    # These options of the header have a say in the order, the CPUs and the GPUs of the tasks.
    own_order: Line | None = None
    own_cpus: Line | None = None
    own_gpus: Line | None = None
    for_a_core: Line | None = None  # This option limits the tasks on a core.


class Plan(NamedTuple):
    """A launcher makes its variables from this."""

    tasks: Tasks
    cpus: int
    threads_per_cpu: int | None  # The job holds this many hardware threads for each CPU.
    cores: int | None  # Each task has this many. It is 0 if tasks share a core.
    is_exclusive: bool
    # If the tasks leave gaps, they are dealt out to these parts of a node, such as ('socket', 2).
    parts: tuple[str, int] | None
    source: Mention  # This has asked for the binding.
