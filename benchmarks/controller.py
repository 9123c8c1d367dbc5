"""Count the calls that a real Slurm's controller gets, with 40 jobs pending and one running."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import report

SANDBOX = Path(__file__).parents[1] / 'tests' / 'support' / 'slurm-sandbox'
SECONDS = 60
POLICY = {
    'rules': [{'portable': True, 'memory_oversubscription': True}],
    'record': {'path': 'record.json'},
}
CHECKS = """\
import reframe as rfm

@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(41))
    valid_systems = valid_prog_environs = ['*']
    executable = 'sleep 600'
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
"""


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def calls_so_far():
    by_type = call('sdiag').partition('by message type')[2].partition('by user')[0]
    counts = re.findall(r'(\w+) +\( *\d+\) count:(\d+)', by_type)
    return sum(int(count) for kind, count in counts if kind != 'REQUEST_STATS_INFO')


def calls_of_a_run(backend, head):
    partition = {
        'name': 'p',
        'scheduler': backend,
        'launcher': 'local',
        'environs': ['builtin'],
        'access': ['--licenses=ansys:2'],  # These are all that there are.
        'max_jobs': 50,
        'processor': {'num_cpus': 32},
    }
    config = {
        'systems': [{'name': 's', 'hostnames': ['.*'], 'partitions': [partition]}],
        'logging': [{'level': 'info'}],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'site.py').write_text(f'{head}\nsite_configuration = {config!r}\n')
        Path(folder, 'checks.py').write_text(CHECKS)
        command = [Path(sys.executable).with_name('reframe'), '-C', 'site.py', '-c', 'checks.py']
        before = calls_so_far()
        with subprocess.Popen(
            [*command, '-r'],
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
    with tempfile.TemporaryDirectory(prefix='envres-', dir='/tmp') as folder:
        os.environ.update(SLURM_CONF=f'{folder}/slurm.conf', SANDBOX_ACCOUNTING='yes')
        call('bash', SANDBOX, 'start', folder)
        try:
            for backend in ('squeue', 'slurm'):
                stock = calls_of_a_run(backend, '')
                ours = calls_of_a_run(backend, f'import reframe_envres as e; e.enable({POLICY!r})')
                what = f'calls to the controller over stock, {backend} backend'
                report(what, ours / stock, at_most=2, detail=f'{ours} over {stock} in {SECONDS} s')
        finally:
            call('bash', SANDBOX, 'stop', folder)


if __name__ == '__main__':
    main()
