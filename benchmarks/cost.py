"""Measure what switching the plugin on costs in a dry run."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import sites
from measuring import report, run

from reframe_envres.model.job import Job
from reframe_envres.model.selectors import Scope
from reframe_envres.policy.loading import load_policy
from reframe_envres.resolve import resolve
from reframe_envres.schedulers import scheduler_named

QUIET = {'logging': [{'level': 'info'}]}


def beside_stock(cases, pairs, *arguments, ours='ours.py', logging=QUIET):
    """Give our CPU time over stock ReFrame's, the same for memory, the spread, and our CPU time.

    The two of a pair take turns on one core, so that both meet the same load on the machine.
    """

    def once(site):
        with tempfile.TemporaryDirectory() as folder:
            sites.write(folder, cases=cases, **logging)
            return run(folder, 'reframe', '-C', site, '-c', 'checks.py', *arguments)

    costs = []
    with ThreadPoolExecutor(2) as pool:
        for index in range(pairs):
            order = 1 if index % 2 else -1
            costs.append(list(pool.map(once, (ours, 'stock.py')[::order]))[::order])
    ratios = [ours.cpu / stock.cpu for ours, stock in costs]
    error = 2 * statistics.stdev(ratios) / pairs**0.5 if pairs > 1 else 0
    spread = f'twice the standard error {error:.3f}, in {pairs} pairs'
    memory = statistics.median(ours.memory / stock.memory for ours, stock in costs)
    return (
        statistics.mean(ratios),
        memory,
        spread,
        statistics.median(ours.cpu for ours, _ in costs),
    )


def seconds(work, count):
    def once():
        started = time.process_time()
        work(count)
        return time.process_time() - started

    return min(once() for _ in range(5))


def with_rules(count):
    rules = [
        {'partitions': ['s:*'], 'defaults': {f'r{index}': {'n': 1}}, 'limits': {'nodes': index + 1}}
        for index in range(count)
    ]
    policy = load_policy({'rules': rules})
    for environ in range(10):
        policy.settings_for(Scope('s:p', f'e{environ}'))


def with_options(scheduler, kinds):
    def work(count):
        texts = tuple(kinds[index % len(kinds)].format(index) for index in range(count))
        header = [f'{scheduler_named(scheduler).syntax.prefix} {text}' for text in texts]
        resolve(Job(scheduler=scheduler, options=texts), load_policy({}), lambda _: header)

    return work


def main():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    beside_stock(1, 1, '--dry-run')  # This compiles the modules.
    serial = ('--dry-run', '--exec-policy=serial')
    cpu, _, spread, _ = beside_stock(100, 3, *serial, ours='stock.py')
    report('the control: stock over itself, 100 cases', cpu, detail=spread)
    cpu, _, spread, _ = beside_stock(100, 3, *serial, logging={})
    report('dry run of 100 cases at default logging, CPU time', cpu, at_most=1.03, detail=spread)
    own = {}
    for cases, pairs in ((300, 4), (3000, 1)):
        cpu, memory, spread, own[cases] = beside_stock(cases, pairs, *serial)
        report(f'dry run of {cases} cases at info, CPU time', cpu, at_most=1.10, detail=spread)
        report(f'dry run of {cases} cases at info, peak memory', memory, at_most=1.10)
    cpu, _, spread, _ = beside_stock(10, 11, '-l')
    report('reframe -l on a small site, CPU time over stock', cpu, at_most=1.10, detail=spread)
    report('3,000 cases over 300', own[3000] / own[300], at_most=12)
    slurm = ['--gres=g{}:1', '--uenv={}', '-t 1{}', '-x n{}', '--mem=1{}', '--export=V{}=1']
    pbs = ['-l select=1:k{}=1', '-l r{}=1', '-l walltime=1{}', '-v V{}=1', '-W depend=after:{}']
    for what, work in (
        ('rules', with_rules),
        ('Slurm options', with_options('slurm', slurm)),
        ('PBS options', with_options('pbs', pbs)),
    ):
        report(f'1,000 {what} over 100', seconds(work, 1000) / seconds(work, 100), at_most=12)


if __name__ == '__main__':
    main()
