"""The benchmarks share these helpers."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
RUN = ('reframe', '-C', 'site.py', '-c', 'checks.py', '-r')
# An installed package has its bytecode, and no benchmark may reach a cluster that isn't its own.
os.environ.update(PYTHONDONTWRITEBYTECODE='', SLURM_CONF=os.devnull)


class Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float  # This is the peak.


def run(folder, program, *arguments):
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
    assert process.returncode == 0, Path(folder, 'output.log').read_text()[-3000:]
    return Cost(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)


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
