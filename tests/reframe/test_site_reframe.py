"""The commands use the ReFrame that `reframe` runs. Here that is a copy under another version."""

import shutil
import sys
from pathlib import Path

import pytest
import reframe
from support.runs import BIN
from support.suites import plain

START = """\
import os, sys
sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
from reframe.frontend.cli import main
if __name__ == '__main__':
    main()
"""
OTHER = f'{reframe.VERSION.rpartition(".")[0]}.99'


@pytest.fixture(scope='module')
def other(tmp_path_factory):
    folder = tmp_path_factory.mktemp('other')
    shutil.copytree(Path(reframe.__file__).parent, folder / 'reframe')
    with open(folder / 'reframe' / '__init__.py', 'a') as file:
        file.write(f'\nVERSION = {OTHER!r}\n')
    (folder / 'bin').mkdir()
    return folder


def put_first(site, other, head):
    script = other / 'bin' / site.folder.name
    script.write_text(f'{head}\n{START}')
    script.chmod(0o755)
    (site.folder / 'bin').mkdir()
    (site.folder / 'bin' / 'reframe').symlink_to(script)
    return script


@pytest.mark.parametrize(
    'head',
    [
        f'#!{sys.executable} -B',
        '#!/usr/bin/env python3',
        f"#!/bin/sh\n'''exec' \"{sys.executable}\" \"$0\" \"$@\"\n' '''",
    ],
    ids=['path', 'env', 'shell'],
)
def test_a_command_runs_on_the_sites_reframe(site, other, head):
    put_first(site, other, head)
    site.configure('import reframe; print("It is", reframe.VERSION)')
    site.checks(plain(T={}))
    assert f'ReFrame {OTHER} in {other}' in site.tool('--version', files=()).output
    done = site.tool('explain', '-c', 'checks.py')
    assert (done.status, f'It is {OTHER}' in done.complaints) == (0, True)


def test_a_wrapper_will_do_only_if_it_runs_our_release_or_is_seen_through(site, other):
    script = put_first(site, other, f'#!{sys.executable}')
    (site.folder / 'bin' / 'reframe').unlink()
    site.program('reframe', f'exec {BIN}/reframe "$@"')
    assert f'ReFrame {reframe.VERSION} in' in site.tool('--version', files=()).output

    site.program('reframe', f'echo {OTHER}')
    done = site.tool('--version', files=())
    assert (done.status, 'REFRAME_ENVRES_REFRAME' in done.complaints) == (2, True)
    assert OTHER in site.tool('--version', files=(), REFRAME_ENVRES_REFRAME=str(script)).output
    assert site.tool('code', 'got-less', files=()).status == 0


@pytest.mark.parametrize('text', ['#!/no/such/python\n', f'#!{sys.executable}\nimport lost\n'])
def test_a_reframe_that_cannot_start_is_named(site, text):
    site.write('bin/reframe', text).chmod(0o755)
    done = site.tool('lint')
    assert (done.status, 'bin/reframe cannot be started' in done.complaints) == (2, True)


def test_falling_back_on_the_reframe_beside_the_plugin_is_told(site):
    apart = site.tool('python-path', files=()).output.strip()
    assert site.tool('--version', files=()).complaints == ''
    assert 'pip has installed' in site.tool('--version', files=(), PYTHONPATH=apart).complaints
    site.program('reframe', 'exit 127')
    assert 'does not work' in site.tool('--version', files=()).complaints
