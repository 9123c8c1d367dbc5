"""Measure what each cache, shortcut and late import saves. One that never saves 1% should go.

Each workload runs in a process whose caches also time a real call whenever they have a hit. A
cache's saving is that time over the time in `resolve`, which is what we add to a run.
"""

import contextlib
import functools
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import sites
from measuring import report, run, side_by_side, use_one_core

WORTH_KEEPING = 0.01
PBS = Path(__file__).parents[1] / 'tests' / 'snapshots' / 'v1-pbs.json'


def time_the_hits(saved):
    """Call this before the package is imported."""
    usual, is_timing = functools.lru_cache, [False]

    def lru_cache(*given, **options):
        def decorate(function):
            cached, inner = usual(*given, **options)(function), getattr(function, 'func', function)
            package, _, module = inner.__module__.partition('.')
            if package != 'reframe_envres' or module == 'plugin.shortcuts':
                return cached
            name = f'{module}.{inner.__name__}'
            saved[name] += 0

            def call(*arguments, **keywords):
                hits, result = cached.cache_info().hits, cached(*arguments, **keywords)
                if cached.cache_info().hits > hits and not is_timing[0]:
                    is_timing[0], started = True, time.perf_counter()
                    function(*arguments, **keywords)
                    saved[name] += time.perf_counter() - started
                    is_timing[0] = False
                return result

            return call

        return usual(*given) if given and callable(given[0]) else decorate

    functools.lru_cache, functools.cache = lru_cache, usual(maxsize=None)


def savings(write_site):
    saved = Counter()
    time_the_hits(saved)
    from reframe_envres.commands import command
    from reframe_envres.plugin import clusters

    def timed(*arguments, resolve=clusters.resolve):
        started, resolution = time.perf_counter(), resolve(*arguments)
        resolving[0] += time.perf_counter() - started
        return resolution

    resolving, clusters.resolve = [0], timed
    with tempfile.TemporaryDirectory() as folder:
        arguments = write_site(Path(folder))
        os.chdir(folder)
        os.environ['HOME'] = folder
        with Path('output').open('w') as output, contextlib.redirect_stdout(output):
            command([*arguments, '-C', 'ours.py'], standalone_mode=False)
        own = resolving[0] - saved.total()
    return {name: seconds / own for name, seconds in saved.items()}


def many_tests(folder):
    sites.write(folder, cases=500)
    return ['explain', '-c', 'checks.py']


def many_partitions(folder):
    sites.write(folder, partitions=40, environs=20)
    return ['lint']


def a_large_centre(folder):
    import centre

    sites.write(folder, cases=500)
    (folder / 'cluster.json').write_text(centre.snapshot_text())
    return ['explain', '-c', 'checks.py', '--cluster=cluster.json', '-J', 'x=nid[000001-000500]']


def like_jobs_on_a_cluster(folder):
    a_large_centre(folder)
    return ['explain', '-c', 'checks.py', '--cluster=cluster.json', '-J', 'memory.size=1G']


def a_pbs_cluster(folder):
    sites.write(folder, partitions=20, environs=50, scheduler='pbs')
    shutil.copy(PBS, folder / 'cluster.json')
    return ['explain', '--cluster=cluster.json']


WORKLOADS = (
    many_tests,
    many_partitions,
    a_large_centre,
    like_jobs_on_a_cluster,
    a_pbs_cluster,
)


# Each of these imports is put off, so that what comes first in its row starts sooner.
LATE_IMPORTS = [
    ('reframe.frontend.cli, reframe_envres.plugin.activation', 'reframe_envres.plugin.script'),
    ('reframe.frontend.cli, reframe_envres.plugin.script', 'reframe_envres.plugin.stages'),
    ('reframe.frontend.cli, reframe_envres.plugin.stages', 'psutil'),
    ('reframe_envres.commands', 'reframe_envres.plugin.offline.checks'),
    ('reframe_envres.commands', 'reframe_envres.commands.report.page'),
]


def share_of_import(first, late):
    code = f'from time import process_time as now; import {first}; a = now(); import {late}'
    command = [sys.executable, '-c', f'{code}; print(now() / a - 1)']
    return statistics.median(float(subprocess.check_output(command)) for _ in range(3))


DRY_RUN, LARGE_SITE = ('--dry-run', {'cases': 20}), ('-l', {'partitions': 200})
# Each line, at the top of a site file, takes one shortcut away. Then comes the work that it is for.
WITHOUT_A_SHORTCUT = {
    'ignored warnings': ('for x in patches.DEPRECATION_WARNINGS: del SHORTCUTS[x]', DRY_RUN),
    "the log's fields": ('del SHORTCUTS[patches.FORMAT_FIELD]', DRY_RUN),
    'partitions': ('del SHORTCUTS[patches.SELECT_PARTITION]', LARGE_SITE),
    'the garbage collector': ('import gc; gc.freeze = lambda: None', ('-l', {})),
}


def share_of_shortcut(line, work):
    action, size = work
    imports = 'from reframe_envres.plugin.shortcuts import SHORTCUTS, patches'

    def once(head):
        with tempfile.TemporaryDirectory() as folder:
            sites.write(folder, **size)
            site = Path(folder, 'ours.py')
            site.write_text(f'{imports}\n{head}\n{site.read_text()}')
            return run(folder, 'reframe', '-C', 'ours.py', '-c', 'checks.py', action)

    return 1 - side_by_side(once, '', line, 3).cpu


def main():
    use_one_core()
    for name, without in WITHOUT_A_SHORTCUT.items():
        report(f'the shortcut for {name}', share_of_shortcut(*without), at_least=WORTH_KEEPING)
    for first, late in LATE_IMPORTS:
        report(f'a late import of {late}', share_of_import(first, late), at_least=WORTH_KEEPING)
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        found = dict(zip(WORKLOADS, pool.map(savings, WORKLOADS, 1), strict=True))
    for name in sorted(set().union(*found.values())):
        saving, best = max((own.get(name, 0), load.__name__) for load, own in found.items())
        report(name, saving, at_least=WORTH_KEEPING, detail=best.replace('_', ' '))


if __name__ == '__main__':
    main()
