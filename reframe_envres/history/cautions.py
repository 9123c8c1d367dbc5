"""Find the reasons not to lower a job's request, however little it has used."""

import math
import os
import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..files import read_at_most
from ..model.resolution import Resolution
from ..model.units import MIB
from ..schedulers import scheduler_named
from .record import Caution
from .verdicts import UNCOUNTED

_UNLESS = 'and no rule has resize: true for it'
REASONS = {
    Caution.PART_OF_NODE: f'it is exclusive or asks for a part of a node, {_UNLESS}',
    Caution.READS_ALLOCATION: f'its script reads how much memory it has, {_UNLESS}',
    Caution.LOGS_PERFORMANCE: f'it logs performance at over a tenth of its request, {_UNLESS}',
    Caution.OWN_STEPS: 'its steps ask for memory of their own, and we cannot tell how much in all',
    Caution.UNCOUNTED: UNCOUNTED,
    Caution.UNFOLLOWED: 'we cannot ask its scheduler about it, so a kill would cost its result',
}
_LIFTED_BY_RESIZE = (Caution.PART_OF_NODE, Caution.READS_ALLOCATION, Caution.LOGS_PERFORMANCE)

# On any scheduler, a script can ask the kernel for its limit.
_ASKS_THE_KERNEL = re.compile(
    r'\bulimit\s+-[HS]?[mv]\s*[)`]|\bmemory\.(?:max|high|limit_in_bytes)\b|\bRLIMIT_(?:RSS|AS)\b'
)
_READS_NOTHING = re.compile(r'^\s*#.*|\bunset\b[^;&|\n]*', re.MULTILINE)
_FILE_NAME = re.compile(r'[\w.+-]+')
_MOST_LISTED, _MOST_READ, _MAX_BYTES = 2000, 20, MIB


class Cautions(NamedTuple):
    kinds: frozenset[Caution] = frozenset()
    step_memory: float = 0  # One of its steps asks for so much on a node.


def look_at(
    resolution: Resolution, script: Path, logs_performance: bool, resize: bool | None
) -> Cautions:
    """`resize` is that key of the job's rules."""
    scheduler, text = scheduler_named(resolution.job.scheduler), _text_of(script)
    readers = filter(None, (scheduler.syntax.tells_memory, _ASKS_THE_KERNEL))
    steps = scheduler.dialect.memory_of_steps(text, resolution.allocation)
    found = {
        Caution.PART_OF_NODE: resolution.is_part_of_a_node,
        Caution.READS_ALLOCATION: any(pattern.search(text) for pattern in readers),
        Caution.LOGS_PERFORMANCE: logs_performance and resolution.job.scope.phase == 'run',
        Caution.OWN_STEPS: steps == math.inf,
        Caution.UNFOLLOWED: not (scheduler.control and resolution.allocation.can_query),
    }
    lifted = _LIFTED_BY_RESIZE if resize else ()
    kinds = frozenset(x for x, applies in found.items() if applies and x not in lifted)
    return Cautions(kinds, steps if steps < math.inf else 0)


def _text_of(script: Path) -> str:
    """Give the script, the files of its folder that it names, and those that they name."""
    found = (Path(folder, name) for folder, _, names in os.walk(script.parent) for name in names)
    by_name = defaultdict(list)
    for file in islice(found, _MOST_LISTED):
        if file != script and not file.name.startswith('.'):  # Our own helpers' names start so.
            by_name[file.name].append(file)
    texts = [_read(script)]
    for text in texts:
        for name in dict.fromkeys(_FILE_NAME.findall(text)):
            texts += map(_read, by_name.pop(name, [])[: max(0, _MOST_READ - len(texts))])
    return '\n'.join(texts)


def _read(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():  # A job may leave a named pipe.
            text = (read_at_most(file, _MAX_BYTES) or b'').decode(errors='replace')
            return _READS_NOTHING.sub('', text)
    return ''
