"""Keep a cluster's lasting facts in a file, which a site can commit."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..files import Format, Unreadable
from ..model.findings import Fault
from . import REGISTRY, scheduler_named
from .cluster import KnownCluster

FORMAT, VERSION = 'reframe-envres cluster snapshot', 1
SCHEMA = Path(__file__).with_name('snapshot.schema.json')
_REMAKE = 'Make it again with reframe-envres discover --snapshot.'


class Snapshot(NamedTuple):
    path: str
    clusters: Mapping[str, KnownCluster]  # The keys are schedulers.


def document(clusters: Mapping[str, KnownCluster]) -> dict[str, Any]:
    sections = {kind: clusters[kind].snapshot() for kind in sorted(clusters)}
    return {'format': FORMAT, 'version': VERSION, **sections}


def load_snapshot(path: Path) -> Snapshot:
    def wrong(problem: str) -> Fault:
        return Fault('invalid-policy', f'the snapshot {path} {problem}')

    try:
        stored = Format(FORMAT, VERSION, 'snapshot', _REMAKE)
        data = stored.read(path, json.loads(SCHEMA.read_bytes()))
    except OSError as error:
        raise wrong(f"cannot be read: {error.strerror}. Check its path, or write 'live'.") from None
    except Unreadable as problem:
        raise wrong(str(problem)) from None
    readers = (scheduler_named(name).clusters for name in REGISTRY if name in data)
    found = {r.kind: r.from_snapshot(data[r.kind]) for r in readers if r and r.kind in data}
    return Snapshot(str(path), found)
