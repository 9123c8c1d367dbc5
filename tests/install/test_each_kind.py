"""Follow the install page and the tutorial, as an ordinary user, for each kind of ReFrame.

The virtual environment, uv and pipx are real. The other kinds are laid out as their tools leave
them, because those need ReFrame's repository or a whole stack of compilers.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.pages import BLOCK, DOCS, follow
from support.runs import BIN, ROOT, Site

pytestmark = pytest.mark.install

NOBODY = 65534
IS_ROOT = not os.geteuid()
# Another user may be unable to read the Python that runs the tests.
PYTHON = '/usr/bin/python3' if IS_ROOT else os.path.realpath(sys.executable)
AS_USER = ('setpriv', f'--reuid={NOBODY}', f'--regid={NOBODY}', '--clear-groups') * IS_ROOT
KEPT = re.compile('PIP_|UV_|SSL_|.*_CA_|.*_proxy|SLURM_CONF', re.IGNORECASE)
OLD = 'reframe-hpc==4.9.3'
PIP = 'python3 -m venv ~/pip && ~/pip/bin/pip install -q'

# Each has its section of the page, what the site has done before, and what its shell sets.
APART = 'With bootstrap.sh, EasyBuild or Spack'
KINDS = {
    'venv': (
        'In a virtual environment',
        f'python3 -m venv ~/own && ~/own/bin/pip install -q {OLD}',
        '. ~/own/bin/activate',
    ),
    'uv': ('With uv tool', 'uv tool install -q reframe-hpc', ''),
    'pipx': (
        'With pipx',
        f'{PIP} pipx && ~/pip/bin/pipx install {OLD}',
        'PATH=$PATH:~/pip/bin',
    ),
    # Its start script puts its own folder and the pinned packages first on the path.
    'bootstrap': (
        APART,
        f"""
        external=~/own/external/{platform.machine()}
        {PIP} --target $external {OLD} jsonschema==3.2.0 tabulate==0.9.0 setuptools==80.9.0
        mkdir ~/own/bin && mv $external/reframe ~/own && rm -r $external/[Rr]e[Ff]rame*
        sed '1s|.*|#!/usr/bin/env python3|' $external/bin/reframe >~/own/bin/reframe
        chmod +x ~/own/bin/reframe && chmod -R a-w ~/own
        """,
        'PATH=~/own/bin:$PATH',
    ),
    # EasyBuild's 4.10 and Spack's have all packages in PYTHONPATH. EasyBuild adds -S.
    'module': (
        APART,
        f"""
        {PIP} --target ~/own reframe-hpc
        sed -i '1s|.*|#!{PYTHON} -S|' ~/own/bin/reframe && chmod -R a-w ~/own
        """,
        'PATH=~/own/bin:$PATH; export PYTHONPATH=~/own',
    ),
}
SOURCES = ('wheel', 'git')
# With ALL_INSTALLS=1, each kind gets both sources.
CASES = [
    (kind, source)
    for index, kind in enumerate(KINDS)
    for source in (SOURCES if os.environ.get('ALL_INSTALLS') else [SOURCES[index % 2]])
]


class User(Site):
    """Each command runs in a new shell that has this user's settings."""

    def __init__(self, home):
        super().__init__(home)
        self.home, self.settings = home, ''
        self.variables = {name: text for name, text in os.environ.items() if KEPT.match(name)}
        path = f'{home}/.local/bin:{os.path.dirname(PYTHON)}:/usr/bin:/bin'
        self.variables |= {'HOME': str(home), 'PATH': path, 'LANG': 'C.UTF-8'}

    def write(self, name, text):
        path = super().write(name, text)
        if IS_ROOT:
            os.chown(path, NOBODY, NOBODY)
        return path

    def call(self, *command, **variables):
        script = f'{self.settings}\nexec "$@"'
        process = self.start(*AS_USER, 'bash', '-ec', script, '-', *command, **variables)
        return self.finish(process, timeout=600)

    def shell(self, script, **variables):
        done = self.call('bash', '-ec', script, **variables)
        assert done.status == 0, done.output
        return done.output


@pytest.fixture
def user():
    home = Path(tempfile.mkdtemp(prefix='envres-home-', dir='/tmp'))
    ignored = shutil.ignore_patterns('__pycache__')
    shutil.copytree(ROOT / 'reframe_envres', home / 'clone' / 'reframe_envres', ignore=ignored)
    for name in ('pyproject.toml', 'README.md'):
        shutil.copy(ROOT / name, home / 'clone')
    (home / '.local' / 'bin').mkdir(parents=True)
    shutil.copy(BIN / 'uv', home / '.local' / 'bin')
    if IS_ROOT:
        subprocess.run(['chown', '-R', f'{NOBODY}:{NOBODY}', home], check=True)
    yield User(home)
    subprocess.run(['chmod', '-R', 'u+w', home], check=True)
    shutil.rmtree(home)


def source_of(user, source):
    if source == 'wheel':
        user.shell('uv build -q --wheel -o wheels clone')
        return str(next(user.home.glob('wheels/*.whl')))
    commit = 'git -c user.name=test -c user.email=test@example.org commit -qm All'
    user.shell(f'cd clone; git init -q; git add .; {commit}')
    return f'git+{(user.home / "clone").as_uri()}'


def steps_of(heading):
    section = (DOCS / 'install.md').read_text().partition(f'### {heading}\n')[2]
    return BLOCK.search(section)[3]


@pytest.mark.parametrize(('kind', 'source'), CASES)
def test_the_tutorial_passes_on_the_sites_own_reframe(user, kind, source):
    heading, before, settings = KINDS[kind]
    user.shell(before)
    user.settings, steps = settings, steps_of(heading)
    release = user.shell('reframe --version').strip()
    user.shell(steps, ENVRES=source_of(user, source))
    user.settings += ''.join(f'\n{x}' for x in steps.splitlines() if x.startswith('export'))

    assert user.shell('reframe --version').strip() == release
    shown = user.shell('reframe-envres --version')
    assert f'ReFrame {release} in ' in shown and f'{user.home}/envres' not in shown
    follow(DOCS / 'tutorial.md', user)

    dry_run = 'reframe -C "$(reframe-envres config-path)" -C site.py -c checks/good.py --dry-run'
    for switch in ('on', 'off'):
        assert 'PASSED' in user.shell(dry_run, REFRAME_ENVRES=switch)
    if kind == 'bootstrap':  # A job must not find the second ReFrame, or our other packages.
        assert user.shell('python3 -S -c "import reframe" 2>/dev/null || echo none') == 'none\n'
