"""Count the calls that a real Slurm's controller gets, with 40 jobs pending and one running."""

import os
import subprocess
import sys
import time

from measuring import BIN, RUN, report
from on_slurm import call, calls_so_far, private_slurm, site

SECONDS = 60
POLICY = {
    'rules': [{'portable': True, 'memory_oversubscription': True}],
    'record': {'path': 'record.json'},
}


def calls_of_a_run(backend, policy):
    access = ['--licenses=ansys:2']  # These are all that there are, so one job runs at a time.
    with site('waiting', policy, scheduler=backend, access=access, max_jobs=50) as folder:
        before = calls_so_far()
        with subprocess.Popen(
            [BIN / RUN[0], *RUN[1:]],
            cwd=folder,
            env={**os.environ, 'HOME': folder},
            stdout=subprocess.DEVNULL,
        ) as reframe:
            time.sleep(SECONDS)
            calls = calls_so_far() - before
            reframe.kill()
    states = call('squeue', '-h', '-o', '%T').split()
    if sorted(states) != ['PENDING'] * 40 + ['RUNNING']:
        sys.exit(f'the jobs were {states}')
    call('scancel', '--me')
    while call('squeue', '-h'):
        time.sleep(1)
    return calls


def main():
    with private_slurm(has_accounting=True, settings='JobAcctGatherParams=""'):
        for backend in ('squeue', 'slurm'):
            stock, ours = calls_of_a_run(backend, None), calls_of_a_run(backend, POLICY)
            what = f'calls to the controller over stock, {backend} backend'
            report(what, ours / stock, at_most=2, detail=f'{ours} over {stock} in {SECONDS} s')


if __name__ == '__main__':
    main()
