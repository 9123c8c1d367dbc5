"""Measure how long a suite takes on a real, private Slurm with the advice of its first run."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import BIN, report

SANDBOX = Path(__file__).parents[1] / 'tests' / 'support' / 'slurm-sandbox'
POLICY = {
    'include': 'sizes.yaml',
    'rules': [{'portable': True}],
    'record': {'path': 'runs/run.json', 'sample_every': '1s'},
}
CHECKS = f"""\
import reframe as rfm
import reframe.utility.sanity as sn

@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(16))
    valid_systems = valid_prog_environs = ['*']
    time_limit = '2h'
    extra_resources = {{'memory': {{'size': '40Gi'}}}}
    executable = {sys.executable!r}
    executable_opts = ['-c', '"import time; b = bytes([1]) * (100 << 20); time.sleep(20);print(1)"']

    @sanity_function
    def has_ended(self):
        return sn.assert_found('1', self.stdout)
"""


def call(folder, *command):
    variables = {**os.environ, 'HOME': str(folder)}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def nights(backend):
    """Give the seconds of the first run and of the second."""
    partition = {'name': 'p', 'scheduler': backend, 'launcher': 'srun', 'environs': ['builtin']}
    partition |= {'max_jobs': 100, 'processor': {'num_cpus': 32}}
    config = {'systems': [{'name': 's', 'hostnames': ['.*'], 'partitions': [partition]}]}
    head = f'import reframe_envres\nreframe_envres.enable({POLICY!r})'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'site.py').write_text(f'{head}\nsite_configuration = {config!r}\n')
        Path(folder, 'checks.py').write_text(CHECKS)
        Path(folder, 'sizes.yaml').write_text('rules: []')
        for _ in range(2):
            started = time.perf_counter()
            call(folder, BIN / 'reframe', '-C', 'site.py', '-c', 'checks.py', '-r')
            yield time.perf_counter() - started
            call(folder, BIN / 'reframe-envres', 'suggest', 'runs', '-o', 'sizes.yaml')


def main():
    for backend, accounting in (('slurm', 'yes'), ('squeue', '')):
        with tempfile.TemporaryDirectory(prefix='envres-', dir='/tmp') as folder:
            os.environ.update(SLURM_CONF=f'{folder}/slurm.conf', SANDBOX_ACCOUNTING=accounting)
            call(folder, 'bash', SANDBOX, 'start', folder)
            try:
                first, second = nights(backend)
            finally:
                call(folder, 'bash', SANDBOX, 'stop', folder)
        what = f'the second night over the first, {"with" if accounting else "without"} accounting'
        report(what, second / first, at_most=0.5, detail=f'{second:.0f} s over {first:.0f} s')


if __name__ == '__main__':
    main()
