import ast
import os
import subprocess
import sys

import pytest
from support.runs import ROOT
from support.suites import suite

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


def test_switched_off_it_imports_only_the_standard_library():
    code = (
        'import runpy, sys; before = set(sys.modules); import reframe_envres as r; r.enable("x"); '
        'runpy.run_path(r.__path__[0] + "/activation/envres_on.py"); '
        'print(*{x.split(".")[0] for x in set(sys.modules) - before} - sys.stdlib_module_names)'
    )
    variables = {**os.environ, 'REFRAME_ENVRES': 'off'}
    assert (
        subprocess.check_output([sys.executable, '-c', code], env=variables) == b'reframe_envres\n'
    )


def test_the_first_files_that_a_site_imports_are_valid_on_python_3_6():
    package = ROOT / 'reframe_envres'
    for file in (package / '__init__.py', *package.glob('activation/**/*.py')):
        assert ast.parse(file.read_text(), feature_version=(3, 6))
