"""Measure what 200 jobs on a real Slurm cost with a record and a shared quota that never binds."""

import multiprocessing
import os
import statistics

from measuring import RUN, report, run
from on_slurm import calls_so_far, private_slurm, site

PAIRS = int(os.environ.get('PAIRS', 3))
POLICY = {
    'record': {'path': 'run.json'},
    'quotas': {'capacity': {'cpus': 10_000}, 'shared': 'quota'},
}
TARGETS = {'CPU time': 1.3, 'calls to the controller': 1.3, 'wall time': 1.05}
PARTITION = {
    'scheduler': 'squeue',
    'max_jobs': 32,
    'resources': [{'name': 'memory', 'options': ['--mem={size}']}],
}


def costs_of(policy, together):
    """Each side has a Slurm of its own. They run at the same time, and so meet the same load."""
    costs = []
    with private_slurm(has_accounting=False):
        for _ in range(PAIRS):
            with site('sized', policy, **PARTITION) as folder:
                before = calls_so_far()
                together.wait()
                cost = run(folder, *RUN)
                costs.append((cost.cpu, calls_so_far() - before, cost.wall))
    return costs


def main():
    with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
        together = manager.Barrier(2)
        stock, ours = pool.starmap(costs_of, [(None, together), (POLICY, together)], 1)
    for index, (what, target) in enumerate(TARGETS.items()):
        own, theirs = (statistics.mean(cost[index] for cost in costs) for costs in (ours, stock))
        detail = f'{own:.1f} over {theirs:.1f}, in {PAIRS} pair(s)'
        report(f'200 jobs, {what} over stock', own / theirs, at_most=target, detail=detail)


if __name__ == '__main__':
    main()
