"""Keep a cluster's lasting facts in a file, which a site can commit."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, NamedTuple, TypedDict

from ..checking import Shape
from ..files import Format, Unreadable
from ..model.findings import Fault
from ..model.shapes import Later, OneOf, Within
from . import REGISTRY, scheduler_named
from .cluster import KnownCluster

FORMAT, VERSION = 'reframe-envres cluster snapshot', 1
# Each kind of cluster has a section of this type. A site imports only those that it has.
_SECTIONS = {
    'slurm': f'{__package__}.slurm.cluster.facts:Facts',
    'pbs': f'{__package__}.pbs.cluster.facts:Facts',
}
_REMAKE = 'Make it again with reframe-envres discover --snapshot.'


class Snapshot(NamedTuple):
    path: str
    clusters: Mapping[str, KnownCluster]  # The keys are schedulers.


def document(clusters: Mapping[str, KnownCluster]) -> dict[str, Any]:
    sections = {kind: clusters[kind].snapshot() for kind in sorted(clusters)}
    return {'format': FORMAT, 'version': VERSION, **sections}


def _shape(kinds: Iterable[str]) -> Shape:
    fields: dict[str, object] = {
        'format': Annotated[str, OneOf(FORMAT)],
        'version': Annotated[int, Within(1, VERSION)],
        **{kind: Annotated[resolve_name(_SECTIONS[kind]), Later()] for kind in kinds},
    }
    whole = TypedDict('whole', fields)  # type: ignore[misc]
    whole.__doc__ = 'As one user sees it. null is what is not told, and an absent limit is none.'
    return Shape(whole, is_closed=True)


def schema() -> dict[str, Any]:
    return _shape(_SECTIONS).schema(FORMAT)


def load_snapshot(path: Path, fix: str = "Check its path, or write 'live'.") -> Snapshot:
    def wrong(problem: str) -> Fault:
        return Fault('invalid-policy', f'the snapshot {path} {problem}')

    try:
        stored = Format(FORMAT, VERSION, 'snapshot', _REMAKE)
        data = stored.load(path)
        _shape(kind for kind in _SECTIONS if kind in data).check(data, stored)
    except OSError as error:
        raise wrong(f'cannot be read: {error.strerror}. {fix}') from None
    except Unreadable as problem:
        raise wrong(str(problem)) from None
    readers = (scheduler_named(name).clusters for name in REGISTRY if name in data)
    found = {r.kind: r.from_snapshot(data[r.kind]) for r in readers if r and r.kind in data}
    return Snapshot(str(path), found)
