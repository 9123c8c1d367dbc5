"""The benchmarks share these helpers."""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
RUN = ('reframe', '-C', 'site.py', '-c', 'checks.py', '-r')
# An installed package has its bytecode, and no benchmark may reach a cluster that isn't its own.
os.environ.update(PYTHONDONTWRITEBYTECODE='', SLURM_CONF=os.devnull)


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float  # The peak.


def run(folder, program, *arguments, statuses=(0,)):
    """Give the cost of one of this environment's commands."""
    started = time.perf_counter()
    with Path(folder, 'output.log').open('w') as log:
        process = subprocess.Popen(
            [BIN / program, *arguments],
            cwd=folder,
            env={**os.environ, 'HOME': str(folder), 'TMPDIR': str(folder)},
            stdout=log,
            stderr=log,
        )
        _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    output = Path(folder, 'output.log').read_text()
    assert process.returncode in statuses and 'Traceback' not in output, output[-3000:]
    return Cost(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)


def use_one_core():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


class Compared(NamedTuple):
    cpu: float
    memory: float
    spread: str
    seconds: float  # The CPU time of the first side.


def side_by_side(once, first, second, pairs):
    """Give the cost of `once(first)` over that of `once(second)`.

    The two of a pair run at the same time. After `use_one_core` they take turns on one core, so
    both meet the same load on the machine.
    """
    costs = []
    with ThreadPoolExecutor(2) as pool:
        for index in range(pairs):
            order = 1 if index % 2 else -1
            costs.append(list(pool.map(once, (first, second)[::order]))[::order])
    ratios = [one.cpu / other.cpu for one, other in costs]
    error = 2 * statistics.stdev(ratios) / pairs**0.5 if pairs > 1 else 0
    return Compared(
        statistics.mean(ratios),
        statistics.median(one.memory / other.memory for one, other in costs),
        f'twice the standard error {error:.3f}, in {pairs} pairs',
        statistics.median(one.cpu for one, _ in costs),
    )


def best(costs):
    """Other work on the machine only ever adds, so take the least of each."""
    return Cost(*map(min, zip(*costs, strict=True)))


def report(what, ratio, at_most=None, at_least=None, detail=''):
    notes = [detail] if detail else []
    if at_most or at_least:
        met = ratio <= at_most if at_most else ratio >= at_least
        target = f'at most {at_most}' if at_most else f'at least {at_least}'
        notes.append(f'target: {target}, {"met" if met else "MISSED"}')
    print(f'{what}: {ratio:.3f}' + (f' ({"; ".join(notes)})' if notes else ''), flush=True)
