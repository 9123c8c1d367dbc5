"""A cluster's lasting facts as a file, which a site can commit."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..model.diagnostics import Fault
from . import scheduler_named
from .cluster import KnownCluster

FORMAT, VERSION = 'reframe-envres cluster snapshot', 1
SCHEMA = Path(__file__).with_name('snapshot.schema.json')
_REMAKE = 'Make it anew with reframe-envres discover --snapshot.'


class Snapshot(NamedTuple):
    path: str
    clusters: Mapping[str, KnownCluster | None]  # by scheduler


def document(clusters: Mapping[str, KnownCluster]) -> dict[str, Any]:
    sections = {kind: clusters[kind].lasting_facts for kind in sorted(clusters)}
    return {'format': FORMAT, 'version': VERSION, **sections}


def load_snapshot(path: Path) -> Snapshot:
    def wrong(problem: str) -> Fault:
        return Fault('invalid-policy', f'the snapshot {path} {problem}')

    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise wrong(f"cannot be read: {error.strerror}. Check its path, or write 'live'.") from None
    except (ValueError, RecursionError) as error:
        raise wrong(f'is empty, cut short or not JSON: {error}. {_REMAKE}') from None
    if not isinstance(data, dict) or data.get('format') != FORMAT:
        raise wrong(f'is some other file. {_REMAKE}')
    if data.get('version') != VERSION:
        raise wrong(
            f'is of version {data.get("version")!r}, and this release reads version {VERSION}. '
            'Upgrade reframe-envres.'
        )
    if damage := _damage(data):
        raise wrong(f'is damaged at {damage}. {_REMAKE}')
    kinds = (kind for kind in ('pbs', 'slurm') if kind in data)
    return Snapshot(
        str(path), {kind: scheduler_named(kind).cluster_of(data[kind]) for kind in kinds}
    )


def _damage(data: Mapping[str, Any]) -> str:
    import jsonschema

    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    for error in validator.iter_errors(data):
        said = error.message if len(error.message) < 200 else f'...{error.message[-150:]}'
        return f'{error.json_path}: {said}'
    return ''
