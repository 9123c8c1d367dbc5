"""Slurm's lists of nodes, such as `n[1-2],gpu7`."""

from functools import lru_cache


@lru_cache(maxsize=1024)
def expand(text: str) -> tuple[str, ...]:
    """The names; none for a file of names, or for a list that Slurm will refuse."""
    if not text or '/' in text:
        return ()
    if text.isalnum():
        return (text,)
    from ClusterShell import NodeSet  # slow to import, and most runs name no nodes

    try:
        nodes = NodeSet.NodeSet(text, resolver=NodeSet.RESOLVER_NOGROUP)
    except (NodeSet.NodeSetException, ValueError):
        return ()
    return tuple(nodes)
