import ast
import re
import subprocess
import sys

import pytest
from support.runs import ROOT

PACKAGE = ROOT / 'reframe_envres'
MODULES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text())
    for path in PACKAGE.rglob('*.py')
    if not path.is_relative_to(PACKAGE / 'example')
}
# The core is pure. It reads no file, runs no command and knows no clock.
CORE = ('model/', 'resolve/')
IMPURE = {
    'click',
    'io',
    'logging',
    'os',
    'psutil',
    'random',
    'shutil',
    'socket',
    'subprocess',
    'sys',
    'tempfile',
    'threading',
    'time',
}
IO_CALLS = {'input', 'open', 'print', 'read_bytes', 'read_text', 'write_bytes', 'write_text'}


def imports(name):
    """Top-level names; one of our own starts with a dot."""
    for node in ast.walk(MODULES[name]):
        if isinstance(node, ast.Import):
            yield from (alias.name.split('.')[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            only_a_type = [alias.name for alias in node.names] == ['PathLike']
            yield from [node.module.split('.')[0]] * (not only_a_type)
        elif isinstance(node, ast.ImportFrom):
            above = name.split('/')[: -node.level]
            for alias in node.names:
                yield '.' + [*above, *(node.module or alias.name).split('.')][0]


def test_only_the_plugin_imports_reframe():
    assert {name.split('/')[0] for name in MODULES if 'reframe' in imports(name)} == {'plugin'}


def test_only_one_module_starts_programs():
    assert [name for name in MODULES if 'subprocess' in imports(name)] == ['schedulers/commands.py']


@pytest.mark.parametrize('name', sorted(name for name in MODULES if name.startswith(CORE)))
def test_the_core_does_no_io(name):
    assert not IMPURE.intersection(imports(name))
    called = (node.func for node in ast.walk(MODULES[name]) if isinstance(node, ast.Call))
    assert not IO_CALLS.intersection(
        getattr(f, 'id', None) or getattr(f, 'attr', None) for f in called
    )


def test_enable_imports_no_library_of_the_commands_or_the_report():
    code = 'import sys, reframe_envres; reframe_envres.enable({}); print(*sys.modules)'
    loaded = subprocess.run(
        [sys.executable, '-c', code], capture_output=True, text=True, check=True
    )
    assert not {'click', 'msgspec', 'psutil'}.intersection(loaded.stdout.split())


def test_the_plugin_reaches_private_names_only_through_its_list():
    of_a_named_tuple = ('_replace', '_asdict', '_fields')
    private = {
        (name, node.attr)
        for name in MODULES
        for node in ast.walk(MODULES[name])
        if name.startswith('plugin/') and isinstance(node, ast.Attribute)
        if re.match('_[a-z]', node.attr) and node.attr not in of_a_named_tuple
        if ast.unparse(node.value) != 'self'
    }
    assert private == set()


def calls(name):
    return {
        ast.unparse(node.func) for node in ast.walk(MODULES[name]) if isinstance(node, ast.Call)
    }


def assigned_attributes(name):
    nodes = (node for node in ast.walk(MODULES[name]) if isinstance(node, ast.Attribute))
    return [node for node in nodes if isinstance(node.ctx, ast.Store)]


def test_reframe_is_patched_only_through_the_table():
    plugin = [name for name in MODULES if name.startswith('plugin/')]
    assert [name for name in sorted(plugin) if 'setattr' in calls(name)] == [
        'plugin/backends.py',  # It gives a job the size that it is to have.
        'plugin/launchers.py',  # It gives a copy of a job the tasks of its test.
        'plugin/layout.py',  # It gives a test its tasks.
        'plugin/logs.py',  # It changes a test while ReFrame logs it.
        'plugin/patches.py',
    ]
    for name in plugin:
        lines = (n for n in ast.walk(MODULES[name]) if isinstance(n, ast.Import | ast.ImportFrom))
        imported = {alias.asname or alias.name for line in lines for alias in line.names}
        owners = {ast.unparse(node.value).split('.')[0] for node in assigned_attributes(name)}
        assert not owners & imported - {'session', 'sys'}, name


def test_only_its_own_methods_change_a_job_run():
    for name in MODULES:
        owners = {ast.unparse(node.value).split('.')[-1] for node in assigned_attributes(name)}
        assert not owners & {'run', 'job_run'}, name


def test_the_code_that_follows_jobs_takes_time_and_threads_from_its_clock():
    for name in (name for name in MODULES if name.startswith('monitor/')):
        assert 'time' not in imports(name), name
        assert not {'threading.Thread', 'threading.Event'} & calls(name), name
