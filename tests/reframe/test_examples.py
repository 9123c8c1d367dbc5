import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest
from support.inprocess import site_of
from support.pages import DOCS, follow
from support.runs import EXAMPLE, EXAMPLE_CHECKS, ROOT, Site
from support.suites import plain


def test_the_checks_pass_on_a_laptop(site):
    run = site.reframe('-r', files=EXAMPLE).passed()
    classes = {name.split()[0] for name in run.results}
    assert classes == {'BindingCheck', 'MemoryCheck', 'MemoryBurstCheck', 'NodeShareCheck'}
    assert 'WARNING' not in run.output


def test_on_a_laptop_the_watchdog_holds_a_job_to_its_share(site):
    site.configure(
        f'reframe_envres.enable({str(ROOT / "config" / "envres.yaml")!r})\n'
        "reframe_envres.enable({'record': {}})",
        config=site_of(scheduler='local', processor={'num_cpus': 256}, environs=['plain'])
        | {'environments': [{'name': 'plain'}]},
    )
    site.reframe('-r', '-n', 'NodeShare', files=('-C', 'site.py', *EXAMPLE_CHECKS)).passed()
    (job,) = json.loads((site.folder / 'envres-run.json').read_text())['jobs']
    share = psutil.virtual_memory().total * 2 // 256 >> 20 << 20
    assert (job['memory']['hard'], job['memory']['enforced_by']) == (share, 'watchdog')
    assert job['request']['gpus_per_node'] == 0
    assert "2 of 256 CPUs' share" in job['sums'][0]


@pytest.fixture
def checkout(site):
    """Make a copy of the project as a fresh clone has it."""
    for name in ('reframe_envres', 'config', 'checks'):
        ignored = shutil.ignore_patterns('__pycache__')
        shutil.copytree(ROOT / name, site.folder / 'clone' / name, ignore=ignored)
    for name in ('pyproject.toml', 'README.md', 'Makefile', '.gitignore', '.pre-commit-hooks.yaml'):
        shutil.copy(ROOT / name, site.folder / 'clone')
    return site.folder / 'clone'


@pytest.mark.install
def test_make_demo_and_each_way_of_installing(site, checkout):
    def succeed(*command):
        done = site.call(*map(str, command))
        assert done.status == 0, done.output
        return done.output

    # pip must still find the settings that name its index.
    site.variables['XDG_CONFIG_HOME'] = os.environ.get('XDG_CONFIG_HOME', Path.home() / '.config')
    demo = succeed('make', '-C', checkout, 'demo')
    assert 'PASSED' in demo
    assert '--constraint=(intel|amd)&ib' in demo
    assert 'select=1:mpiprocs=1:ncpus=1:mem=1536mb' in demo

    scripts = checkout / '.venv' / 'bin'
    succeed(scripts / 'pip', 'wheel', '--no-deps', '-w', 'wheels', checkout)
    git = ('git', '-C', checkout, '-c', 'user.name=test', '-c', 'user.email=test@example.org')
    for step in (['init'], ['add', '.'], ['commit', '-m', 'All']):
        succeed(*git, *step)
    site.configure('', access=['--mem-per-cpu=1G', '--mem=1Gi'])
    site.checks(plain(T={}))
    for source in (*site.folder.glob('wheels/*.whl'), f'git+{checkout.as_uri()}'):
        succeed(scripts / 'pip', 'uninstall', '-y', 'reframe-envres')
        succeed(scripts / 'pip', 'install', source)
        switch = succeed(scripts / 'reframe-envres', 'config-path').strip()
        assert 'site-packages' in switch
        assert list(scripts.parent.glob('lib/*/site-packages/reframe_envres/py.typed'))
        succeed(scripts / 'reframe', '-C', switch, '-C', 'site.py', '-c', 'checks.py', '--dry-run')
        (script,) = site.folder.glob('stage/site/*/*/T/rfm_job.sh')
        assert '--error=rfm_job.err\n#SBATCH --mem=1G\n' in script.read_text()
        script.unlink()
        newcomer = Site(Path(tempfile.mkdtemp(dir=site.folder)))
        newcomer.variables['PATH'] = f'{scripts}:{os.environ["PATH"]}'
        follow(DOCS / 'tutorial.md', newcomer)

    # The hook runs as the docs show it, under pre-commit itself.
    shown = re.search(r'repos:.*?(?=```)', (DOCS / 'how-to/ci.md').read_text(), re.DOTALL)[0]
    shown = re.sub('<the URL.*>', str(checkout), shown)
    commit = succeed(*git, 'rev-parse', 'HEAD').strip()
    (checkout / '.pre-commit-config.yaml').write_text(shown.replace('<a commit>', repr(commit)))
    hook = ('env', '-C', checkout, 'pre-commit', 'run', '--all-files')
    store = ('explain', '-C', 'config/site.py', '-c', 'checks/', '-R', '--write=headers.txt')
    succeed('env', '-C', checkout, scripts / 'reframe-envres', *store)
    assert succeed(*hook).count('Passed') == 2
    config = checkout / 'config' / 'site.py'
    config.write_text(config.read_text().replace('1.5Gi', 'lots'))
    done = site.call(*map(str, hook))
    assert (done.status, "'lots' is not a size" in done.output) == (1, True)
    assert 'becomes (refused) invalid-value' in done.output
