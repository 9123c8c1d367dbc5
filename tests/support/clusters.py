"""Snapshots that were taken of the test clusters, and changed as a test needs."""

import json
import tempfile

from .inprocess import script
from .runs import ROOT

SNAPSHOTS = ROOT / 'tests' / 'snapshots'
GIB = 1024**3


def stored(kind):
    return json.loads((SNAPSHOTS / f'v1-{kind}.json').read_text())


def judged(kind, options='', change=None, rule=(), policy=(), **given):
    """`options` are apart by `;`. `change` edits the scheduler's section of the snapshot."""
    snapshot = stored(kind)
    if change:
        change(snapshot[kind])
    with tempfile.NamedTemporaryFile('w', suffix='.json') as file:
        json.dump(snapshot, file)
        file.flush()
        policy = {'rules': [{'cluster': file.name, **dict(rule)}], **dict(policy)}
        job_options = options.split(';') if options else []
        return script(scheduler=kind, policy=policy, job_options=job_options, **given)


def bounds_of(outcome):
    """Nodes, CPUs, GPUs and GiB, each a number or a pair."""
    assert not outcome.error, outcome.error
    allocation = outcome.resolution.allocation
    least, most = (
        (bound.nodes, bound.cpus, bound.gpus, bound.memory / GIB)
        for bound in (allocation.least, allocation.most)
    )
    return tuple(low if low == high else (low, high) for low, high in zip(least, most, strict=True))
