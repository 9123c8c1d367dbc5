import pytest

from reframe_envres.model.codes import Level
from reframe_envres.model.selectors import Scope
from reframe_envres.policy.document import PolicyError
from reframe_envres.policy.loading import MAX_INCLUDE_DEPTH, load_policy


@pytest.fixture
def load(tmp_path):
    def load(**files):
        for name, text in files.items():
            path = tmp_path / f'{name.replace("_", "/")}.yaml'
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return load_policy(tmp_path / 'top.yaml')

    return load


def problems(load, **files):
    with pytest.raises(PolicyError) as raised:
        load(**files)
    return [(p.file.rpartition('/')[2], p.line, p.message) for p in raised.value.problems]


def options(policy):
    return [line.text for line in policy.settings_for(Scope('s:p', 'e')).options]


def test_included_files_come_first_and_start_at_their_own_folder(load):
    policy = load(
        top='rules: [{options: [top]}]\ninclude: [sub/a.yaml, b.yaml]',
        sub_a='include: b.yaml\nrules: [{options: [a]}]',
        sub_b='rules: [{options: [inner]}]',
        b='rules: [{options: [outer]}]',
    )
    assert options(policy) == ['inner', 'a', 'outer', 'top']
    names = ['sub/b.yaml, rule 1', 'sub/a.yaml, rule 1', 'b.yaml, rule 1', 'top.yaml, rule 1']
    assert [rule.name for rule in policy.rules] == names


def test_a_dict_includes_from_the_folder_of_its_file(tmp_path):
    (tmp_path / 'a.yaml').write_text('rules: [{options: [a]}]')
    assert options(load_policy({'include': 'a.yaml'}, str(tmp_path / 'site.py'))) == ['a']


def test_levels_merge_and_other_sections_are_replaced(load):
    policy = load(
        top='include: a.yaml\ndiagnostics: {clamped: error}\nwatchdog: {trust: scheduler}',
        a='diagnostics: {clamped: ignore, no-effect: ignore}\n'
        'watchdog: {sample_every: 9s}\nrecord: {}',
    )
    assert policy.levels == {'clamped': Level.ERROR, 'no-effect': Level.IGNORE}
    assert policy.watchdog == (5, True)
    assert policy.record


def test_a_file_is_read_once_and_may_be_empty(load):
    both = 'include: [c.yaml, empty.yaml]'
    policy = load(
        top='include: [a.yaml, b.yaml]', a=both, b=both, c='rules: [{options: [c]}]', empty=''
    )
    assert options(policy) == ['c']


def test_all_errors_name_their_own_file_and_line(load):
    found = problems(
        load,
        top='include:\n  - a.yaml\n  - gone.yaml\n  - b.yaml\nrule: []',
        a='rules:\n  - {}\n  - overrides: {time: {limit: 20}}',
        b='\nrules: [',
    )
    assert sorted(place[:2] for place in found) == [
        ('a.yaml', 3),
        ('b.yaml', 2),
        ('top.yaml', 3),
        ('top.yaml', 5),
    ]
    assert any("gone.yaml': No such file" in message for *_, message in found)


@pytest.mark.parametrize('name', ['.', '"a\\0b"', '3', '[[a]]', "''"])
def test_what_is_no_file_is_an_error(load, name):
    assert [place[:2] for place in problems(load, top=f'include: {name}')] == [('top.yaml', 1)]


def test_a_circle_is_named(load, tmp_path):
    (tmp_path / 'link.yaml').symlink_to('top.yaml')
    ((file, line, message),) = problems(load, top='include: a.yaml', a='\ninclude: link.yaml')
    assert (file, line) == ('a.yaml', 2)
    assert 'top.yaml includes a.yaml includes top.yaml' in message


def test_nesting_has_a_bound(load):
    def chain(depth):
        files = {f'f{n}': f'include: f{n + 1}.yaml' for n in range(1, depth)}
        return {'top': 'include: f1.yaml', **files, f'f{depth}': 'rules: [{options: [deep]}]'}

    assert options(load(**chain(MAX_INCLUDE_DEPTH))) == ['deep']
    ((_, _, message),) = problems(load, **chain(MAX_INCLUDE_DEPTH + 1))
    assert 'nested more than' in message


@pytest.mark.parametrize(
    ('rule', 'words'),
    [
        ('defaults: {memory: {size: 0%}}', 'more than 0%'),
        ('overrides: {memory: {size: proportinal}}', "Did you mean 'proportional'?"),
        ('overrides: {memory: {per_cpu: 50%}}', 'not a size'),
        ('overrides: {memory: {size: 2048}}', 'Add a unit'),
        ('limits: {memory_per_node: all}', 'not a size'),
        ('options: --qos=a', 'must be a list'),
        ('options: ["-A a\\nrm x"]', 'control character'),
        ('tests: {exactly: T}', "Did you mean 'exact'?"),
        ('tests: [{}]', 'it is empty'),
        ('memory_per: core', 'not one of cpu, node'),
    ],
)
def test_a_wrong_rule_names_the_fix(load, rule, words):
    ((_, line, message),) = problems(load, top=f'rules:\n  - {rule}')
    assert line == 2
    assert words in message
