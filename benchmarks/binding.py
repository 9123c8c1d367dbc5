"""Measure one OpenMP task under Open MPI on this machine, bound and as stock ReFrame starts it.

The time is that of the whole job script, so it includes what the binding itself costs.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import report, run

CHECKS = Path(__file__).with_name('checks')
PARTITION = {'name': 'here', 'scheduler': 'local', 'launcher': 'mpirun', 'environs': ['builtin']}
SITE = {'systems': [{'name': 'this', 'hostnames': ['.*'], 'partitions': [PARTITION]}]}
ROUNDS = 3


def script_with(folder, switch):
    os.environ['REFRAME_ENVRES'] = switch
    files = ('-C', 'site.py', '-c', CHECKS / 'one_task.py')
    run(folder, 'reframe', *files, '--stage', switch, '--dry-run')
    return next(Path(folder, switch).rglob('rfm_job.sh'))


def seconds_of(script):
    started = time.perf_counter()
    output = subprocess.check_output([script], cwd=script.parent, text=True)
    assert output.startswith('sum'), output
    return time.perf_counter() - started


def main():
    mpirun = shutil.which('mpirun.openmpi')
    assert mpirun, "This needs Debian's openmpi-bin."
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / 'mpirun').symlink_to(mpirun)
        (folder / 'site.py').write_text(
            f'import reframe_envres\nreframe_envres.enable()\nsite_configuration = {SITE}\n'
        )
        subprocess.check_call(['gcc', '-O2', '-fopenmp', '-o', folder / 'spin', CHECKS / 'spin.c'])
        os.environ.update(
            PATH=f'{folder}:{os.environ["PATH"]}',
            SPIN=str(folder / 'spin'),
            OMPI_ALLOW_RUN_AS_ROOT='1',
            OMPI_ALLOW_RUN_AS_ROOT_CONFIRM='1',
        )
        scripts = [script_with(folder, switch) for switch in ('off', 'on')]
        rounds = [[seconds_of(script) for script in scripts] for _ in range(ROUNDS)]
    stock, bound = map(min, zip(*rounds, strict=True))
    detail = f'{stock:.2f} s over {bound:.2f} s, on {len(os.sched_getaffinity(0))} CPUs'
    report('one OpenMP task, stock over bound', stock / bound, at_least=1.8, detail=detail)


if __name__ == '__main__':
    main()
