"""Our shortcuts through ReFrame change nothing that a user sees."""

import dataclasses
import inspect
import re
import shutil

import pytest
from reframe.core import config
from reframe.core.exceptions import ConfigError
from support.inprocess import site_of
from support.suites import plain, suite

from reframe_envres.plugin import patches, shortcuts

# Times, process ids and the names of temporary files differ between any two runs.
VARIES = re.compile(
    r'\d{4}-?\d\d-?\d\dT[\d:+-]+|\w{3} \w{3} +\d+ [\d:]+ \d{4}\S*|\d+\.\d{2,}(e-\d+)?|rfm-\w+\.log'
    r'|(?<=[iI][dD]": ")[\w:-]+|0x[0-9a-f]+|\d{10}\.\d'
    r'|(id=|id": )\d+'
)
OF_POLLING = re.compile(r'[pP]oll|sleep|\[S\] local:')  # How often it polls a job is chance.
FIELDS = ('name', 'size', 'flag', 'one', 'ratio', 'old', 'num_tasks', 'time_limit', 'modules')
FORMAT = '|'.join(['%(levelname)s', *(f'%(check_{name})s' for name in FIELDS), '%(message)s'])
LOGGING = {
    'level': 'debug2',
    'handlers': [{'type': 'file', 'name': 'own.log', 'level': 'debug2', 'format': FORMAT}],
    'handlers_perflog': [{'type': 'filelog', 'prefix': 'p', 'level': 'info', 'format': FORMAT}],
}
COUNTS_WALKS = """
import atexit, inspect
from unittest import mock
inspect.stack = mock.Mock(wraps=inspect.stack)
atexit.register(lambda: print('walks:', inspect.stack.call_count))
"""
OWN_WARNING = """
from reframe.core import fields
theirs = fields.user_deprecation_warning
fields.user_deprecation_warning = lambda *given: theirs(*given)
"""


def configure(site, head=''):
    settings = site_of(scheduler='local', processor={'num_cpus': 2}) | {'logging': [LOGGING]}
    enable = 'import reframe_envres\nreframe_envres.enable()'
    site.write('site.py', f'{head}\n{enable}\nsite_configuration = {settings!r}\n')


def seen(site, action, switch):
    for name in ('stage', 'output', 'perflogs'):
        shutil.rmtree(site.folder / name, ignore_errors=True)
    run = site.reframe(action, '--exec-policy=serial', REFRAME_ENVRES=switch).passed()
    files = [
        site.folder / 'own.log',
        site.folder / 'report.json',
        *site.folder.glob('perflogs/*/*'),
    ]
    texts = {'output': run.output} | {path.name: path.read_text() for path in files}
    return {
        name: [x for x in VARIES.sub('', text).splitlines() if not OF_POLLING.search(x)]
        for name, text in texts.items()
    }


@pytest.mark.parametrize('action', ['--dry-run', '-r'])
def test_the_warnings_the_logs_and_the_report_are_those_of_stock_reframe(site, action):
    configure(site)
    site.checks(suite('deprecated_names'))
    stock, ours = seen(site, action, 'off'), seen(site, action, 'on')
    if action == '-r':  # Each poll adds lines to the log.
        stock['own.log'], ours['own.log'] = (set(x['own.log']) for x in (stock, ours))
        assert len(ours) > 3
    assert ours == stock
    source = (site.folder / 'checks.py').read_text().splitlines()
    warned = re.findall(r'checks\.py:(\d+): WARNING', '\n'.join(ours['output']))
    lines = {source[int(number) - 1].strip() for number in warned}
    assert lines >= {'class Uses(Library):', "self.variables = {'A': '1'}", 'self.old = 4'}
    assert 'self.old = 3' not in lines
    assert 'raised as an error' in ours['output']
    assert any('|true|1|1.0|' in line for line in ours['own.log'])


def walks(site, head):
    configure(site, COUNTS_WALKS + head)
    site.checks(plain(T={}))
    return int(re.search(r'walks: (\d+)', site.reframe('--dry-run').passed().output)[1])


def test_the_stack_is_walked_for_an_ignored_warning_only_if_the_function_is_another(site):
    assert walks(site, '') == 0
    assert walks(site, OWN_WARNING) > 20


def test_a_reframe_that_lacks_a_name_runs_without_that_shortcut(site):
    configure(site, 'from reframe.core import variables\ndel variables.user_deprecation_warning')
    assert site.reframe('--show-config=systems/0/name').status == 0


@pytest.mark.parametrize('patch', shortcuts.SHORTCUTS, ids=lambda patch: patch.name)
def test_the_installed_reframe_has_the_function_that_a_shortcut_is_for(patch, monkeypatch):
    function = inspect.unwrap(patches.original(patch))
    monkeypatch.setattr(patches, 'original', lambda _: function)
    assert patches.is_unchanged(patch)
    assert not patches.is_unchanged(dataclasses.replace(patch, checksum=patch.checksum + 1))


@pytest.mark.parametrize('name', ['a', 'a:p', 'a:q', 'b:p', 'a:none', 'none:p', 'a:'])
def test_a_partition_gets_the_settings_that_stock_reframe_gives_it(site, name):
    def system(name):
        common = {'scheduler': 'local', 'launcher': 'local', 'environs': ['e']}
        partitions = [{'name': own, 'access': [name + own], **common} for own in 'pq']
        return {'name': name, 'hostnames': [name], 'partitions': partitions}

    environments = [{'name': 'e'}, {'name': 'e', 'cc': 'own', 'target_systems': ['a:q', 'b']}]
    settings = {'systems': [system('a'), system('b')], 'environments': environments}
    file = site.write('two_systems.json', repr(settings).replace("'", '"'))

    def selected(select):
        loaded = config.load_config(str(file))
        try:
            select(loaded, name)
            own = {section: loaded[section] for section in loaded}
        except ConfigError as error:
            own = str(error)
        return own, patches.read(loaded, patches.WHOLE_CONFIG)

    stock = inspect.unwrap(patches.original(patches.SELECT_PARTITION))
    shortcut = shortcuts.SHORTCUTS[patches.SELECT_PARTITION]
    assert selected(lambda *given: shortcut(stock, *given)) == selected(stock)


def test_a_file_that_the_site_leaves_open_is_still_written(site):
    configure(site, "def keeps(): pass\nkept = [open('left.txt', 'w')]\nkept[0].write('all')")
    site.checks(plain(T={}))
    # A fork leaves without the last collection, so this needs a process of its own.
    assert site.finish(site.start_reframe('-l')).status == 0
    assert (site.folder / 'left.txt').read_text() == 'all'
