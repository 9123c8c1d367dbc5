"""Start a real, private Slurm for a benchmark, and write a site for it."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sites import CHECKS

SANDBOX = Path(__file__).parents[1] / 'tests' / 'support' / 'slurm-sandbox'


def call(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@contextmanager
def private_slurm(has_accounting, settings=''):
    with tempfile.TemporaryDirectory(prefix='envres-', dir='/tmp') as folder:
        os.environ['SLURM_CONF'] = f'{folder}/slurm.conf'
        os.environ['SANDBOX_ACCOUNTING'] = 'yes' if has_accounting else ''
        os.environ['SANDBOX_CONF'] = settings
        call('bash', SANDBOX, 'start', folder)
        try:
            yield
        finally:
            call('bash', SANDBOX, 'stop', folder)
            os.environ['SLURM_CONF'] = os.devnull


def calls_so_far():
    """Count the calls that the controller has had, except those of sdiag itself."""
    by_type = call('sdiag').partition('by message type')[2].partition('by user')[0]
    counts = re.findall(r'(\w+) +\( *\d+\) count:(\d+)', by_type)
    return sum(int(count) for kind, count in counts if kind != 'REQUEST_STATS_INFO')


@contextmanager
def site(checks, policy, log_level='info', **partition):
    """Give a folder with site.py and checks.py. With no policy, the plugin is off."""
    usual = {'name': 'p', 'launcher': 'local', 'environs': ['builtin']}
    partition = {**usual, 'processor': {'num_cpus': 32}, **partition}
    config = {'systems': [{'name': 's', 'hostnames': ['.*'], 'partitions': [partition]}]}
    config |= {'logging': [{'level': log_level}]} if log_level else {}
    head = f'import reframe_envres\nreframe_envres.enable({policy!r})\n' if policy else ''
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'site.py').write_text(f'{head}site_configuration = {config!r}\n')
        shutil.copy(CHECKS / f'{checks}.py', Path(folder, 'checks.py'))
        yield folder
