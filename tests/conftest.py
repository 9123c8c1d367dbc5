import os
import re
import shutil
import subprocess
import tempfile
import warnings
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# This has to come before the helpers are imported, so that their assertions show their values.
pytest.register_assert_rewrite('support')

from support import binding, releases  # noqa: E402
from support.clock import SteppedClock  # noqa: E402
from support.effort import tries  # noqa: E402
from support.pbs import Pbs  # noqa: E402
from support.runs import Site  # noqa: E402
from support.slurm import Slurm  # noqa: E402
from support.vm import Vm  # noqa: E402

settings.register_profile(
    'seeded',
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=tries(150),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile('seeded')

# A developer's own settings must not reach the ReFrame under test, nor their cluster its jobs.
for name in list(os.environ):
    if name.startswith(('RFM_', 'REFRAME_ENVRES', 'SBATCH_', 'SLURM_', 'PBS_')):
        del os.environ[name]
os.environ['SLURM_CONF'] = os.devnull
# Container images set this, and then each command that a test starts compiles the package anew.
os.environ.pop('PYTHONDONTWRITEBYTECODE', None)


def pytest_configure(config):
    config.addinivalue_line('markers', 'any_release: is slow, and any one Slurm will do for it')


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if 'chromium' in item.fixturenames:
            item.add_marker('browser')
        if 'vm' in item.fixturenames:
            item.add_marker('cgroups')
        elif 'cluster' in item.fixturenames or item.path.parent.name in ('pbs', 'slurm'):
            item.add_marker('cluster')


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """slurmd removes a job's script if it connects to the job's socket before that listens.

    The two are microseconds apart, except on the emulated machine. The job then never runs.
    """
    try:
        return (yield)
    except AssertionError as error:
        is_lost = re.search(r'execve\(\): \S+/slurm_script: No such file', str(error))
        if is_lost and item.get_closest_marker('cgroups'):
            pytest.skip("Slurm has lost a job's script on the emulated machine")
        raise


def pytest_terminal_summary(terminalreporter):
    outcomes = ('passed', 'failed', 'skipped', 'error')
    reports = (report for outcome in outcomes for report in terminalreporter.getreports(outcome))
    if any('cluster' in getattr(report, 'keywords', ()) for report in reports):
        terminalreporter.section('schedulers')
        for line in releases.summary():
            terminalreporter.line(line)


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get('CI') else pytest.skip)(reason)


@pytest.fixture
def chromium():
    return shutil.which('chromium') or skip_outside_ci('needs chromium on the PATH')


@pytest.fixture
def clock():
    with closing(SteppedClock()) as stepped:
        yield stepped


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def start(kind, *arguments):
    """A scheduler's daemons may trip over each other at their start, which is no test's fault."""
    for is_last in (False, False, True):
        new = kind(tempfile.mkdtemp(prefix='envres-', dir='/tmp'))
        try:
            new.start(*arguments)
            return new
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            new.stop()
            shutil.rmtree(new.folder)
            if is_last:
                raise
            warnings.warn(f'{kind.__name__} did not start: {failure}', stacklevel=1)


class Clusters:
    """Gives a private cluster of a class, which is started once for each set of arguments."""

    def __init__(self):
        self._started = {}

    def __call__(self, kind, *arguments):
        if (kind, arguments) not in self._started:
            self._started[kind, arguments] = start(kind, *arguments)
        return self._started[kind, arguments]

    def stop(self, kind=object):
        for key in [key for key, running in self._started.items() if isinstance(running, kind)]:
            running = self._started.pop(key)
            running.stop()
            shutil.rmtree(running.folder)


@pytest.fixture(scope='session')
def cluster():
    clusters = Clusters()
    yield clusters
    clusters.stop()


@pytest.fixture(scope='session', params=['installed', *releases.SUITES])
def slurm_prefix(request, cluster):
    """Debian 12 installs 22.05."""
    if missing := Slurm.missing_programs():
        skip_outside_ci(f'needs {", ".join(missing)}: see docs/development/tests.md')
    try:
        prefix = None if request.param == 'installed' else releases.unpacked(request.param)
    except releases.LeftDebian as reason:
        pytest.skip(str(reason))
    except releases.NotUnpacked as reason:
        skip_outside_ci(str(reason))
    yield prefix
    cluster.stop(Slurm)  # Idle clusters would take time from the tests of the next release.


@pytest.fixture(scope='session')
def slurm(cluster, slurm_prefix):
    """This Slurm has accounting."""
    return cluster(Slurm, slurm_prefix, True)


@pytest.fixture(scope='session')
def lenient_slurm(cluster, slurm_prefix):
    """This Slurm has no accounting, and doesn't kill a job at its reservation."""
    return cluster(Slurm, slurm_prefix, False, 'JobAcctGatherParams=""')


@pytest.fixture(scope='session')
def vm(slurm_prefix):
    if not Vm.is_installed():
        skip_outside_ci('needs the emulated machine: run tests/support/cluster-vm deps as root')
    machine = start(Vm, slurm_prefix)
    yield machine
    machine.stop()
    shutil.rmtree(machine.folder)


@pytest.fixture
def slurm_site(tmp_path, slurm):
    yield Site(tmp_path, slurm.environment, scheduler='squeue')
    slurm.drain()


@pytest.fixture
def lenient_slurm_site(tmp_path, lenient_slurm):
    yield Site(tmp_path, lenient_slurm.environment, scheduler='squeue', launcher='srun')
    lenient_slurm.drain()


@pytest.fixture
def binding_site(tmp_path, slurm_prefix):
    """Its Slurm binds tasks, on nodes with sockets, NUMA domains and hardware threads."""
    if missing := binding.missing_needs():
        skip_outside_ci(f'needs {", ".join(missing)}: see docs/development/tests.md')
    return binding.BindingSite(tmp_path, slurm_prefix)


@pytest.fixture(scope='session')
def pbs_prefix():
    """Debian has no OpenPBS, so CI may lack one too. One that OPENPBS names has to be there."""
    if not releases.has_openpbs():
        reason = f'needs an OpenPBS, and {releases.OPENPBS} has none: set OPENPBS to its prefix'
        (pytest.fail if os.environ.get('OPENPBS') else pytest.skip)(reason)
    if missing := Pbs.missing_needs():
        skip_outside_ci(f'needs {", ".join(missing)}: see docs/development/tests.md')
    return releases.OPENPBS


@pytest.fixture(scope='session')
def pbs(cluster, pbs_prefix):
    return cluster(Pbs, pbs_prefix, '$enforce mem')


@pytest.fixture(scope='session')
def lenient_pbs(cluster, pbs_prefix):
    """This PBS doesn't kill a job at its reservation, which is PBS's default."""
    return cluster(Pbs, pbs_prefix, '')


@pytest.fixture
def own_pbs(pbs_prefix):
    """For a test that changes its settings."""
    pbs = start(Pbs, pbs_prefix, '')
    yield pbs
    pbs.stop()
    shutil.rmtree(pbs.folder)


@pytest.fixture
def sites_on():
    """Makes sites in folders that PBS's user can reach, as pytest's own are private."""
    with ExitStack() as stack:

        def make(pbs):
            folder = tempfile.TemporaryDirectory(prefix='envres-site-', dir='/tmp')
            path = Path(stack.enter_context(folder))
            path.chmod(0o777)
            return Site(path, pbs.environment, umask=0, scheduler='pbs')

        yield make


@pytest.fixture
def pbs_site(pbs, sites_on):
    yield sites_on(pbs)
    pbs.drain()


@pytest.fixture
def lenient_pbs_site(lenient_pbs, sites_on):
    yield sites_on(lenient_pbs)
    lenient_pbs.drain()
