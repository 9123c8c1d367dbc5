"""Lists of nodes, such as `n[1-2],gpu7`."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from ..model.findings import Fault

MAX_NODES = 200_000

_HOSTS = re.compile(r'(?:[\w.-]|\[[0-9,-]*\])+', re.ASCII)
_RANGE = re.compile(r'([0-9]+)(?:-([0-9]+))?')


def _count(text: str) -> int:
    """Without naming them, which for n[1-999999999] would take all memory."""

    def within(bracket: str) -> int:
        ranges = _RANGE.findall(bracket)
        return sum(abs(int((last or first)[-18:]) - int(first[-18:])) + 1 for first, last in ranges)

    return sum(
        math.prod(map(within, re.findall(r'\[(.*?)\]', name))) for name in _HOSTS.findall(text)
    )


def check(text: str) -> None:
    if _count(text) > MAX_NODES or re.search(r'[0-9]{19}-|-[0-9]{19}', text):
        raise Fault('invalid-value', f'it names more than {MAX_NODES:,} nodes. Correct its ranges.')


@lru_cache(maxsize=1024)
def expand(text: str) -> tuple[str, ...]:
    """The names; none for a file of names, or for a list that Slurm will refuse."""
    if text.isalnum():
        return (text,)
    names = ','.join(_HOSTS.findall(text))
    if not text or names != text.replace(' ', ',').strip(','):
        return ()
    from ClusterShell import NodeSet  # slow to import, and most runs name no nodes

    try:
        check(names)
        return tuple(NodeSet.NodeSet(names, resolver=NodeSet.RESOLVER_NOGROUP))
    except (Fault, NodeSet.NodeSetException, ValueError, AssertionError):  # it asserts on ranges
        return ()


def fold(names: Iterable[str]) -> str:
    from ClusterShell import NodeSet

    listed = sorted(names)
    if all(re.fullmatch(r'[\w.-]+', name, re.ASCII) for name in listed):
        with suppress(NodeSet.NodeSetException, ValueError):  # numbers that are too long for it
            return str(NodeSet.NodeSet.fromlist(listed, resolver=NodeSet.RESOLVER_NOGROUP))
    return ','.join(listed)


def shortened(names: str) -> str:
    """For a message."""
    return names if len(names) <= 60 else f'{names[:57].rpartition(",")[0] or names[:57]}...'
