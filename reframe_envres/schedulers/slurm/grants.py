"""Read what Slurm has given to a job, from squeue or from sacct."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...model.allocation import Granted
from ...model.findings import Fault
from ...model.units import parse_duration
from . import gres, values

ACCOUNT_FIELDS = 'JobID,NodeList,Partition,QOS,Timelimit,AllocTRES'
_YEAR = 365 * 86400  # The backfill scheduler writes this into a job that has no limit.


class Held(NamedTuple):
    """One job, component or task of an array that has started. The texts are Slurm's."""

    id: str
    partition: str
    qos: str
    time: str
    tres: str
    # Only the controller knows the rest.
    is_exclusive: bool | None = None
    gpus_by_request: int | None = None


def gpus_by_request(nodes: int, tasks: str, *lists: str) -> int | None:
    """Slurm's totals lack the GPUs unless it accounts for them. The request that it holds has them.

    `lists` are its generic resources for each node, for the job, for each task and for each socket.
    """
    per_node, per_job, per_task, per_socket = (gres.total(text, named=True) for text in lists)
    if per_socket:
        return None
    return max(per_node * nodes, per_job, per_task * gres.number(tasks))


def read_accounted(text: str) -> list[Held]:
    """Read sacct's ACCOUNT_FIELDS."""
    rows = (line.split('|') for line in text.splitlines())
    return [
        Held(row[0], *row[2:6])  # type: ignore[arg-type]
        for row in rows
        if len(row) == 6 and '.' not in row[0] and not row[1].startswith(('None', '('))
    ]


def by_job(parts: Iterable[Held], counts_gpus: bool) -> dict[str, Granted]:
    """`counts_gpus` is true if we know that Slurm's totals have them."""
    jobs = defaultdict(list)
    for part in parts:
        jobs[values.job_of(part.id)].append(part)
    found = {job_id: _granted(own, counts_gpus) for job_id, own in jobs.items()}
    return {job_id: granted for job_id, granted in found.items() if granted.nodes}


def _granted(parts: Sequence[Held], counts_gpus: bool) -> Granted:
    """The components of a job add up. The tasks of an array have one request, so one will do."""
    is_array = '_' in parts[0].id
    first, *others = parts = parts[:1] if is_array else parts
    totals = [values.read_tres(part.tres) for part in parts]
    gpus = [
        own.get('gres/gpu', 0 if counts_gpus else _unaccounted_gpus(part))
        for own, part in zip(totals, parts, strict=True)
    ]
    limits, sharing = [_seconds(part.time) for part in parts], {x.is_exclusive for x in parts}
    return Granted(
        nodes=sum(own.get('node', 0) for own in totals),
        cpus=sum(own.get('cpu', 0) for own in totals),
        gpus=None if None in gpus else sum(filter(None, gpus)),
        memory=sum(own.get('mem', 0) for own in totals) or None,
        seconds=None if None in limits else max(filter(None, limits)),
        is_exclusive=None if None in sharing else any(sharing),
        partition='' if others else first.partition,
        qos='' if others or first.qos == '(null)' else first.qos.lower(),
        components=len(parts),
        is_of_one_task=is_array,
    )


def _unaccounted_gpus(part: Held) -> int | None:
    """With whole nodes, a job gets all of their GPUs, whatever it asks for."""
    return part.gpus_by_request if part.is_exclusive is False else None


def _seconds(text: str) -> float | None:
    if text == 'UNLIMITED':
        return math.inf
    with suppress(Fault):
        seconds = parse_duration(text)
        return math.inf if seconds >= _YEAR else seconds or None
    return None
