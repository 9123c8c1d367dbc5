"""Read what sstat and sacct say about jobs that run or have run."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from ...model.findings import Fault
from ...model.units import MIB, parse_duration, parse_size
from .. import hosts
from ..status import Accounting, Coverage, MemoryTotals, Part, Usage

_TOTAL_MEMORY = re.compile(r'(?<![\w/])mem=([^,]+)')
_TOTAL_CPU = re.compile(r'(?<![\w/])cpu=([^,]+)')
_BATCH_SCRIPT = 32 * MIB  # A batch script holds about this much, with its srun.
_UNENDED = 10**12


def read_steps(text: str, parents: Mapping[str, str]) -> dict[str, Usage]:
    """The steps on a node add up. A step's total says nothing of how its nodes share it."""
    even: dict[str, Counter[str]] = defaultdict(Counter)
    most: dict[str, Counter[str]] = defaultdict(Counter)
    largest_task: Counter[str] = Counter()
    in_all: Counter[str] = Counter()
    busy: dict[str, dict[str, float]] = defaultdict(dict)
    users: Counter[str] = Counter()  # These are srun's steps, and a script that holds much.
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
            task = parse_size(row[2] or '0', bare_unit=1)
            largest_task[part] = max(largest_task[part], task)
            users[part] += step.partition('.')[2].isdecimal() or max(task, total) > _BATCH_SCRIPT
            in_all[part] += total
            if cpu := _TOTAL_CPU.search(row[3]):
                busy[parents[re.split('[_+]', part)[0]]][step] = _cpu_seconds(cpu[1])
    usage: dict[str, Usage] = {}
    for part in sorted(even, key=lambda part: max(most[part].values())):
        job_id = parents[re.split('[_+]', part)[0]]
        other = usage.get(job_id, Usage(0, 0))
        now = max(other.now, *even[part].values())
        peak, nodes = max(other.peak, now, largest_task[part]), (*other.nodes, *even[part])
        totals = other.totals.widened(MemoryTotals(in_all[part], largest_task[part]))
        usage[job_id] = Usage(
            now,
            peak,
            max(most[part].values()),
            nodes,
            part,
            totals,
            busy[job_id],
            has_steps_that_add_up=users[part] > 1,
        )
    return usage


def read_coverage(text: str) -> dict[str, Coverage]:
    """Read sacct's JobID and End. A job counts once the accounts have its script's step."""
    ends: dict[str, dict[str, bool]] = defaultdict(dict)
    for job_id, step, end in re.findall(r'^(\d+)\.(batch|\d+)\|(.*)$', text, re.MULTILINE):
        ends[job_id][step] = end.isdecimal()
    found = {}
    for job_id, steps in ends.items():
        if (has_ended := steps.pop('batch', None)) is not None:
            found[job_id] = Coverage(len(steps), not all(steps.values()), has_ended)
    return found


def _cpu_seconds(text: str) -> float:
    whole, point, fraction = text.partition('.')
    return parse_duration(whole) + (float(point + fraction) if fraction.isdecimal() else 0)


def _elapsed(text: str) -> int | None:
    """Slurm leaves the time for which a job was suspended out of this."""
    with suppress(Fault):
        return parse_duration(text)
    return None


class _Step(NamedTuple):
    started: int
    ended: int
    peak: int  # This is per node.
    totals: MemoryTotals


def read_accounting(text: str, gathering_interval: int) -> dict[str, Accounting]:
    found: dict[str, Accounting] = defaultdict(Accounting)
    steps: dict[str, dict[str, list[_Step]]] = defaultdict(lambda: defaultdict(list))
    for row in (line.split('|') for line in text.splitlines()):
        if len(row) != 9 or row[1].startswith(('None', '(')):
            continue
        job_id, nodes = re.split('[_+.]', row[0])[0], hosts.expand(row[1])
        account, (part, _, step) = found[job_id], row[0].partition('.')
        started, ended = (
            int(when) if re.fullmatch('[0-9]{1,12}', when) else None for when in row[2:4]
        )
        with suppress(Fault):
            if not step and nodes:
                account.parts.append(Part(nodes, started, ended, _elapsed(row[8])))
                # There is none until its steps are in the accounts.
                if ended and (busy := _cpu_seconds(row[7])):
                    account.cpu_seconds = (account.cpu_seconds or 0) + busy
            elif step != 'extern' and nodes and started:
                total = _TOTAL_MEMORY.search(row[5])
                sizes = (total[1], row[4]) if total and ended else ('0', '0')
                totals = MemoryTotals(*(parse_size(size or '0', bare_unit=1) for size in sizes))
                peak = max(totals.total // len(nodes), totals.largest_task)
                steps[job_id][part].append(_Step(started, ended or _UNENDED, peak, totals))
    for job_id, parts in steps.items():
        _take_peak(found[job_id], list(parts.values()), gathering_interval)
    return dict(found)


def _take_peak(account: Accounting, parts: list[list[_Step]], interval: int) -> None:
    """Steps may have run one after the other, so the peak is that of the largest."""
    unseen: float = interval or math.inf
    account.has_last_figures = all(step.ended < _UNENDED for steps in parts for step in steps)
    for steps in parts:
        # Of a shorter step, Slurm has seen only the start.
        sampled = [step for step in steps if step.peak and step.ended - step.started > interval]
        unseen = max(unseen, sum(s.ended - s.started for s in set(steps).difference(sampled)))
        if not sampled:
            unseen = math.inf
            continue
        top = max(sampled, key=lambda step: step.peak)
        account.peak = max(account.peak or 0, top.peak)
        for step in sampled:
            account.totals = account.totals.widened(step.totals)
        together = _most_at_once(sampled)
        account.peak_together = max(account.peak_together, together)
        if together > top.peak + max(top.peak // 8, _BATCH_SCRIPT):
            unseen = math.inf  # They may have added up.
    account.unseen = unseen if unseen < math.inf else None


def _most_at_once(steps: list[_Step]) -> int:
    changes = [change for s in steps for change in ((s.started, s.peak), (s.ended, -s.peak))]
    return max(accumulate(change for _, change in sorted(changes)))
