"""Read what sstat and sacct say about jobs that run or have run."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from ...model.allocation import Granted
from ...model.findings import Fault
from ...model.units import MIB, parse_duration, parse_size
from .. import hosts
from ..clients import Ending, History, MemoryTotals, Part, Usage
from . import values

_TOTAL_MEMORY = re.compile(r'(?<![\w/])mem=([^,]+)')
_TOTAL_CPU = re.compile(r'(?<![\w/])cpu=([^,]+)')
_BATCH_SCRIPT = 32 * MIB  # with its srun
_UNENDED = 10**12


def read_granted(components: list[str]) -> Granted | None:
    """Slurm lists GPUs and memory only where it accounts for them."""
    held: Counter[str] = Counter()
    for text in components:
        held.update(values.read_tres(text))
    if not held['node']:
        return None
    return Granted(held['node'], held['cpu'], held.get('gres/gpu'), held.get('mem'))


def read_steps(text: str, parents: Mapping[str, str]) -> dict[str, Usage]:
    """The steps on a node add up. A step's total says nothing of how its nodes share it."""
    even: dict[str, Counter[str]] = defaultdict(Counter)
    most: dict[str, Counter[str]] = defaultdict(Counter)
    largest_task: Counter[str] = Counter()
    in_all: Counter[str] = Counter()
    busy: dict[str, dict[str, float]] = defaultdict(dict)
    # sstat prints the tasks of an array once more for the array's own id.
    rows = {line.partition('|')[0]: line.split('|') for line in text.splitlines()}
    for step, row in rows.items():
        part = step.partition('.')[0]
        if len(row) != 4 or re.split('[_+]', part)[0] not in parents:
            continue
        with suppress(Fault):
            nodes, found = hosts.expand(row[1]) or (row[1],), _TOTAL_MEMORY.search(row[3])
            total = parse_size(found[1], bare_unit=1) if found else 0
            even[part].update(dict.fromkeys(nodes, total // len(nodes)))
            most[part].update(dict.fromkeys(nodes, total))
            largest_task[part] = max(largest_task[part], parse_size(row[2] or '0', bare_unit=1))
            in_all[part] += total
            if cpu := _TOTAL_CPU.search(row[3]):
                busy[parents[re.split('[_+]', part)[0]]][step] = _cpu_seconds(cpu[1])
    usage: dict[str, Usage] = {}
    for part in sorted(even, key=lambda part: max(most[part].values())):
        job_id = parents[re.split('[_+]', part)[0]]
        other = usage.get(job_id, Usage(0, 0))
        now = max(other.now, *even[part].values())
        peak, nodes = max(other.peak, now, largest_task[part]), (*other.nodes, *even[part])
        extent = other.extent.widened(MemoryTotals(in_all[part], largest_task[part]))
        usage[job_id] = Usage(
            now, peak, max(most[part].values()), nodes, part, extent, busy[job_id]
        )
    return usage


def _cpu_seconds(text: str) -> float:
    whole, point, fraction = text.partition('.')
    return parse_duration(whole) + (float(point + fraction) if fraction.isdecimal() else 0)


def read_verdict(text: str, job_id: str, cause: str, ending: Ending) -> bool | None:
    """Whether the states of a job's parts and steps bear out the kill that its output tells of."""
    rows = re.findall(r'^(\d+)(\.\S+)?\|([A-Z_]+)', text, re.MULTILINE)
    steps = {state for _, step, state in rows if step}
    jobs = {state for _, step, state in rows if not step}
    if ending.exit_code is not None:  # then ReFrame has its state from the accounts too
        jobs.update(ending.state.split(','))
    ids = '|'.join({job_id, *(own for own, _, _ in rows)})
    if cause == 'time':
        is_its_own = re.search(rf'JOB ({ids}) ON .* TIME LIMIT', ending.output)
        return 'TIMEOUT' in jobs or (None if is_its_own and not jobs else False)
    if 'OUT_OF_MEMORY' in jobs | steps:
        return True
    # Of a kill for memory the states tell only that it was one, and its message names the job.
    named = rf'(?:StepId=|Step |[Jj]ob |step )({ids})\b'
    if not re.search(rf'{named}\S* exceeded .*memory|oom[-_]kill event.* {named}', ending.output):
        is_cancelled = re.search(rf'\*\*\* (JOB|STEP) ({ids})\b.* CANCELLED', ending.output)
        if not (is_cancelled and 'Exceeded job memory limit' in ending.output):
            return False
    if (jobs | steps) & {'FAILED', 'CANCELLED'}:
        return True
    return False if steps == {'COMPLETED'} else None


class _Step(NamedTuple):
    started: int
    ended: int
    peak: int  # per node
    extent: MemoryTotals


def read_history(text: str, gathering_interval: int) -> dict[str, History]:
    found: dict[str, History] = defaultdict(History)
    steps: dict[str, dict[str, list[_Step]]] = defaultdict(lambda: defaultdict(list))
    for row in (line.split('|') for line in text.splitlines()):
        if len(row) != 8 or row[1].startswith(('None', '(')):
            continue
        job_id, nodes = re.split('[_+.]', row[0])[0], hosts.expand(row[1])
        history, (part, _, step) = found[job_id], row[0].partition('.')
        started, ended = (
            int(when) if re.fullmatch('[0-9]{1,12}', when) else None for when in row[2:4]
        )
        with suppress(Fault):
            if not step and nodes:
                history.parts.append(Part(nodes, started, ended))
                history.granted = read_granted([row[6]]) if row[0].isdecimal() else None
                if ended and (busy := _cpu_seconds(row[7])):  # none until its steps are in
                    history.cpu_seconds = (history.cpu_seconds or 0) + busy
            elif step != 'extern' and nodes and started:
                total = _TOTAL_MEMORY.search(row[5])
                sizes = (total[1], row[4]) if total and ended else ('0', '0')
                extent = MemoryTotals(*(parse_size(size or '0', bare_unit=1) for size in sizes))
                peak = max(extent.total // len(nodes), extent.largest_task)
                steps[job_id][part].append(_Step(started, ended or _UNENDED, peak, extent))
    for job_id, parts in steps.items():
        _take_peak(found[job_id], list(parts.values()), gathering_interval)
    return dict(found)


def _take_peak(history: History, parts: list[list[_Step]], interval: int) -> None:
    """Steps may have run one after the other, so the peak is that of the largest."""
    unseen: float = interval or math.inf
    for steps in parts:
        # Of a shorter step, Slurm has seen only the start.
        sampled = [step for step in steps if step.peak and step.ended - step.started > interval]
        unseen = max(unseen, sum(s.ended - s.started for s in set(steps).difference(sampled)))
        if not sampled:
            unseen = math.inf
            continue
        top = max(sampled, key=lambda step: step.peak)
        history.peak = max(history.peak or 0, top.peak)
        for step in sampled:
            history.extent = history.extent.widened(step.extent)
        if _most_at_once(sampled) > top.peak + max(top.peak // 8, _BATCH_SCRIPT):
            unseen = math.inf  # they may have added up
    history.unseen = unseen if unseen < math.inf else None


def _most_at_once(steps: list[_Step]) -> int:
    changes = [change for s in steps for change in ((s.started, s.peak), (s.ended, -s.peak))]
    return max(accumulate(change for _, change in sorted(changes)))
