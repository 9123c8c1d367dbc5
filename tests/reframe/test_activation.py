import subprocess
import sys

import pytest
from support.suites import suite

from reframe_envres.plugin import patches

COLLIDING = {'access': ['--mem-per-cpu=1G'], 'templates': {'memory': ['--mem={size}']}}


def is_merged(run):
    header = run.passed().file('T')
    assert '--mem=2G' in header
    return '--mem-per-cpu' not in header


@pytest.mark.parametrize(
    ('head', 'variables', 'merged'),
    [
        ('reframe_envres.enable()', {}, True),
        ('reframe_envres.enable(); reframe_envres.enable()', {}, True),
        ('reframe_envres.enable()', {'REFRAME_ENVRES': 'OFF'}, False),
        ('', {}, False),
    ],
)
def test_a_python_site(site, head, variables, merged):
    site.configure(head, **COLLIDING)
    site.checks(suite('one_with_resources'))
    assert is_merged(site.reframe('--dry-run', **variables)) == merged


def test_a_site_that_is_not_edited(site):
    site.configure('', **COLLIDING)
    site.checks(suite('one_with_resources'))
    switch = site.call('reframe-envres', 'config-path').output.strip()
    files = ('-C', switch, '-C', 'site.py', '-c', 'checks.py')
    assert is_merged(site.reframe('--dry-run', files=files))
    assert not is_merged(site.reframe('--dry-run', files=files, REFRAME_ENVRES='off'))


def test_importing_the_package_does_not_import_reframe():
    code = 'import sys, reframe_envres; sys.exit("reframe" in sys.modules)'
    assert subprocess.run([sys.executable, '-c', code], check=False).returncode == 0


def test_a_misspelt_switch_is_refused(site):
    site.configure()
    site.checks(suite('one_with_resources'))
    run = site.reframe('-l', REFRAME_ENVRES='of')
    assert run.status != 0
    assert "REFRAME_ENVRES is 'of'" in run.output


def test_a_reframe_that_lacks_a_private_name_is_named_and_left_alone(site):
    site.configure(suite('site_lacks_a_private_name'))
    site.checks(suite('one_with_resources'))
    run = site.reframe('-l')
    assert run.status != 0
    assert 'lacks reframe.core.schedulers.slurm._SlurmNode.satisfies' in run.output
    assert 'patched: False' in run.output


def test_the_installed_reframe_has_every_name_that_we_need():
    assert patches.missing(for_commands=True) == []
