"""Measure what switching the plugin on costs or saves, in a dry run and in a real run."""

import tempfile
import time

import sites
from measuring import report, run, side_by_side, use_one_core

from reframe_envres.model.job import Job
from reframe_envres.model.selectors import Scope
from reframe_envres.policy.loading import load_policy
from reframe_envres.resolve import resolve
from reframe_envres.schedulers import scheduler_named

QUIET = {'logging': [{'level': 'info'}]}


def beside_stock(cases, pairs, *arguments, ours='ours.py', **site):
    def once(file):
        with tempfile.TemporaryDirectory() as folder:
            sites.write(folder, cases=cases, **site)
            return run(folder, 'reframe', '-C', file, '-c', 'checks.py', *arguments)

    return side_by_side(once, ours, 'stock.py', pairs)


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
    use_one_core()
    beside_stock(1, 1, '--dry-run')  # This compiles the modules.
    serial = ('--dry-run', '--exec-policy=serial')
    cpu, _, spread, _ = beside_stock(100, 3, *serial, ours='stock.py', **QUIET)
    report('the control: stock over itself, 100 cases', cpu, detail=spread)
    cpu, _, spread, _ = beside_stock(100, 3, *serial)
    report('dry run of 100 cases at default logging, CPU time', cpu, at_most=0.5, detail=spread)
    for level, logging, at_most in (('default logging', {}, 0.5), ('info', QUIET, 1.10)):
        cpu, _, spread, _ = beside_stock(100, 3, '-r', scheduler='local', **logging)
        report(f'real run of 100 local jobs at {level}, CPU time', cpu, at_most, detail=spread)
    own = {}
    for cases, pairs in ((300, 4), (3000, 1)):
        cpu, memory, spread, own[cases] = beside_stock(cases, pairs, *serial, **QUIET)
        report(f'dry run of {cases} cases at info, CPU time', cpu, at_most=1.10, detail=spread)
        report(f'dry run of {cases} cases at info, peak memory', memory, at_most=1.10)
    cpu, _, spread, _ = beside_stock(10, 11, '-l', **QUIET)
    report('reframe -l on a small site, CPU time over stock', cpu, at_most=1.05, detail=spread)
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
