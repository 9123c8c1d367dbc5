import json
import os
import shutil
from pathlib import Path

import psutil
import pytest
from support.inprocess import site_of
from support.runs import EXAMPLE, EXAMPLE_CHECKS, ROOT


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
def test_make_demo(site, checkout):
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
