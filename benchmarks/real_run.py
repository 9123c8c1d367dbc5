"""Measure what a record and a shared quota that never binds cost on a real Slurm with accounting.

`real_run.py short` or `real_run.py long` measures only one of the two runs.
"""

import json
import multiprocessing
import os
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from measuring import RUN, report, run
from on_slurm import calls_so_far, private_slurm, site

POLICY = {
    'record': {'path': 'run.json'},
    'quotas': {'capacity': {'cpus': 10_000}, 'shared': 'quota'},
}
PARTITION = {
    'scheduler': 'squeue',
    'max_jobs': 32,
    'resources': [{'name': 'memory', 'options': ['--mem={size}']}],
}


class Suite(NamedTuple):
    jobs: int
    seconds: int
    pairs: int
    targets: tuple  # These are in the order of MEASURES.


MEASURES = ('CPU time', 'calls to the controller', 'wall time')
SUITES = {
    'short': Suite(200, 8, int(os.environ.get('PAIRS', 3)), (1.3, 1.3, 1.05)),
    'long': Suite(20, 600, 1, (None, 2, 1.05)),
}


def costs_of(suite, policy, together):
    """Each side has a Slurm of its own. They run at the same time, and so meet the same load."""
    costs = []
    os.environ.update(BENCHMARK_JOBS=str(suite.jobs), BENCHMARK_SECONDS=str(suite.seconds))
    with private_slurm(has_accounting=True):
        for _ in range(suite.pairs):
            with site('sized', policy, **PARTITION) as folder:
                before = calls_so_far()
                together.wait(timeout=600)
                cost = run(folder, *RUN)
                costs.append((cost.cpu, calls_so_far() - before, cost.wall))
                if policy:
                    check_evidence(Path(folder, policy['record']['path']))
    return costs


def check_evidence(record):
    """A record that is cheap because it knows nothing would not count."""
    jobs = json.loads(record.read_text())['jobs']
    doubts = [job['peak_doubts']['too_low'] for job in jobs if job['peak_doubts']['too_low']]
    assert jobs and not doubts, doubts


def measure(suite):
    with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
        together = manager.Barrier(2)
        sides = [(suite, None, together), (suite, POLICY, together)]
        stock, ours = pool.starmap(costs_of, sides, 1)
    for index, (what, target) in enumerate(zip(MEASURES, suite.targets, strict=True)):
        own, theirs = (statistics.mean(cost[index] for cost in costs) for costs in (ours, stock))
        detail = f'{own:.1f} over {theirs:.1f}, in {suite.pairs} pair(s)'
        title = f'{suite.jobs} jobs of {suite.seconds} s, {what} over stock'
        report(title, own / theirs, at_most=target, detail=detail)


def main():
    for name in sys.argv[1:] or SUITES:
        measure(SUITES[name])


if __name__ == '__main__':
    main()
