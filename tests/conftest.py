import os
import shutil
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support.runs import ROOT, Site
from support.slurm import Slurm

settings.register_profile(
    'seeded',
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile('seeded')

# A developer's own settings must not reach the ReFrame under test, nor their cluster its jobs.
for name in list(os.environ):
    if name.startswith(('RFM_', 'REFRAME_ENVRES', 'SBATCH_', 'SLURM_')):
        del os.environ[name]
os.environ['SLURM_CONF'] = os.devnull


def pytest_collection_modifyitems(items):
    for item in items:
        if 'start_slurm' in item.fixturenames:
            item.add_marker('slurm')
        if 'chromium' in item.fixturenames:
            item.add_marker('browser')


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get('CI') else pytest.skip)(reason)


@pytest.fixture
def chromium():
    return shutil.which('chromium') or skip_outside_ci('needs chromium on the PATH')


@pytest.fixture(scope='session')
def start_slurm():
    """Starts a private Slurm, with the given replacements in its configuration."""
    if missing := Slurm.missing_programs():
        skip_outside_ci(f'needs a real Slurm: {", ".join(missing)} not installed')
    started = []

    def start(**changes):
        started.append(Slurm(tempfile.mkdtemp(prefix='envres-', dir='/tmp')))
        started[-1].start(**changes)
        return started[-1]

    yield start
    for cluster in started:
        cluster.stop()
        shutil.rmtree(cluster.folder)


@pytest.fixture(scope='session')
def slurm(start_slurm):
    return start_slurm()


@pytest.fixture(scope='session')
def lenient_slurm(start_slurm):
    """A Slurm that doesn't kill a job at its reservation."""
    return start_slurm(settings='JobAcctGatherParams=""')


@pytest.fixture
def mock_pbs_site(tmp_path):
    site = Site(tmp_path, {'MOCK_PBS': str(tmp_path)}, scheduler='pbs')
    for name in ('qsub', 'qstat', 'qdel'):
        site.program(name, f'exec {sys.executable} {ROOT}/tests/support/mock_pbs.py {name} "$@"')
    return site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def slurm_site(tmp_path, slurm):
    yield Site(tmp_path, slurm.environment, scheduler='squeue')
    slurm.drain()
