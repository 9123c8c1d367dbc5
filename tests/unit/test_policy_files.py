import json
import textwrap

import jsonschema
import pytest
import yaml
from support.runs import ROOT
from support.suites import plain

from reframe_envres.model.selectors import Scope
from reframe_envres.policy.document import PolicyError
from reframe_envres.policy.loading import load_policy

SCOPE = Scope('site:part', 'env')


@pytest.fixture
def load(tmp_path):
    def load(text):
        content = textwrap.dedent(text).encode() if isinstance(text, str) else text
        (tmp_path / 'envres.yaml').write_bytes(content)
        return load_policy('envres.yaml', str(tmp_path / 'site.py'))

    return load


def problems(load, text):
    with pytest.raises(PolicyError) as caught:
        load(text)
    return caught.value.problems


def test_all_errors_come_at_once_with_line_key_and_nearest_name(load):
    found = problems(
        load,
        """\
        rules:
          - limit: {nodes: 1}
            over_limit: clmap
          - limits:
              memory_per_node: 64
              time: 90
              nodes: 1
              nodes: 2
            phase: built
          - defaults: {memory: {size: 8Gi}}
            limits: {memory_per_node: 4Gi}
        diagnostics: {unknown-resorce: error}
        """,
    )
    expected = [
        (2, 'rules[0].limit', "Did you mean 'limits'?"),
        (3, 'rules[0].over_limit', "Did you mean 'clamp'?"),
        (5, 'rules[1].limits.memory_per_node', '64 is ambiguous'),
        (6, 'rules[1].limits.time', '90 is ambiguous'),
        (8, 'rules[1].limits.nodes', 'repeated from line 7'),
        (9, 'rules[1].phase', "Did you mean 'build'?"),
        (10, 'rules[2].defaults.memory.size', 'default of 8 GiB is above the limit'),
        (12, 'diagnostics.unknown-resorce', "Did you mean 'unknown-resource'?"),
    ]
    assert [(problem.line, problem.key) for problem in found] == [row[:2] for row in expected]
    for problem, (_, _, words) in zip(found, expected, strict=True):
        assert words in problem.message
        assert problem.file.endswith('envres.yaml')


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        ('version: 2\nfuture: 1', 'not a version that this release reads'),
        ('version: true', 'not a version'),
        ('- rules', 'must be a mapping'),
        ('rules: {}', 'must be a list'),
        ('rules: [{limits: }]', 'it is empty'),
        ('rules: [{tags: [2024]}]', 'Put quotes around it'),
        ('rules: [{partitions: []}]', 'it is empty'),
        ('rules: [{partitions: [*gpu]}]', 'put quotes around text that starts with *'),
        ('rules:\n\t- {}', 'Indent with spaces'),
        ('version:\xa01\nrules: []', 'no-break space'),
        ('```yaml\nrules: []\n```', 'lines of Markdown'),
        ('rules: []\n---\nrules: []', 'expected a single document'),
        ('rules: [{limits: {nodes: 0}}]', 'at least 1'),
        ('rules: [{limits: {nodes: 1.5}}]', 'a whole number'),
        ('rules: [{limits: {time: 0s}}]', 'no time at all'),
        ('rules: [{limits: {memory_per_node: "64"}}]', 'ambiguous'),
        ('rules: [{limits: {memory_per_node: lots}}]', "'lots' is not a size"),
        ('rules: [{defaults: {memory: {size: 8}}}]', 'ambiguous'),
        ('rules: [{defaults: {memory: 8Gi}}]', 'must be a mapping'),
        ('rules: [{defaults: {memory: {size: 8Gi, max: 4Gi}}}]', 'below the default size'),
        ('rules: [{defaults: {memory: {max: 8Gi}}}, {limits: {memory_per_node: 4Gi}}]', 'above'),
        ('rules: [{defaults: {gpu: {num_gpus_per_node: 2}}, limits: {gpus_per_node: 1}}]', 'above'),
        ('rules: [{aliases: {size: memory.mem}}]', 'not resource.key'),
        ('rules: [{grow_on_retry: {memory: 0.5}}]', 'at least 1'),
        ('rules: [{grow_on_retry: {memory: .nan}}]', 'a number'),
        ('diagnostics: {control-character: warning}', 'cannot be lowered'),
        ("diagnostics: {'got-less:gpu': error}", '`gpus`'),
        ("diagnostics: {'control-character:note': ignore}", 'cannot be lowered'),
        ('rules: [{defaults: {a: {b: !!python/name:os.system x}}}]', 'has no meaning here'),
        ('rules: &r [*r]', 'nested more than'),
        ('rules: [&r {<<: *r}]', 'nested more than'),
        (b'rules: [] # caf\xe9', 'Save it as UTF-8'),
    ],
)
def test_a_wrong_policy_names_its_fix(load, text, words):
    (problem,) = problems(load, text)
    assert words in problem.message


def test_a_default_may_exceed_the_limit_of_a_narrower_scope(load):
    policy = load("""
        rules:
          - defaults: {memory: {size: 8Gi}}
          - {partitions: small, limits: {memory_per_node: 4Gi}}
    """)
    assert len(policy.rules) == 2


def test_values_mean_what_was_typed(load):
    settings = load("""
        rules:
          - limits: {time: 12:00:00}
            defaults: {a: {time: 12:00:00, version: 1.10, qos: no, mask: 022, n: 4,
                           day: 2026-01-02}}
    """).settings_for(SCOPE)
    assert settings.limits['time'].amount == 12 * 3600
    typed = {'time': '12:00:00', 'version': '1.10', 'qos': 'no', 'mask': '022', 'day': '2026-01-02'}
    assert settings.defaults == {'a': {**typed, 'n': 4}}


def test_anchors_and_merge_keys(load):
    policy = load("""
        rules:
          - limits: &small {nodes: 1, gpus_per_node: 1}
          - limits: {<<: *small, nodes: 2}
    """)
    limits = policy.rules[1].settings.limits
    assert {resource.limit_key: limit.amount for resource, limit in limits.items()} == {
        'nodes': 2,
        'gpus_per_node': 1,
    }


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig', 'utf-16'])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    text = (ROOT / 'config' / 'envres.yaml').read_text()
    assert repr(load(text.replace('\n', '\r\n').encode(encoding))) == repr(load(text))


@pytest.mark.parametrize('text', ['', '# nothing yet\n', 'version: 1'])
def test_an_empty_policy_is_fine(load, text):
    assert load(text).rules == ()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PolicyError, match=r'gone\.yaml: cannot read the policy: No such file'):
        load_policy(tmp_path / 'gone.yaml')


def test_a_later_policy_adds_rules_and_replaces_sections():
    first = load_policy({'rules': [{'portable': True}], 'diagnostics': {'clamped': 'error'}})
    second = load_policy({'rules': [{'portable': False}], 'diagnostics': {'over-limit': 'ignore'}})
    both = first.followed_by(second).followed_by(load_policy({}))
    assert (len(both.rules), list(both.levels)) == (2, ['over-limit'])
    assert not both.settings_for(SCOPE).portable


def test_the_printed_schema_serves_an_editor(site):
    schema = json.loads(site.call('reframe-envres', 'schema').output)
    jsonschema.validators.validator_for(schema).check_schema(schema)
    example = (ROOT / 'config' / 'envres.yaml').read_text().replace('12:00:00', '12h')
    jsonschema.validate(yaml.safe_load(example), schema)

    def undescribed(node):
        own = [name for name, key in node.get('properties', {}).items() if 'description' not in key]
        parts = [*node.get('properties', {}).values(), *node.get('$defs', {}).values()]
        return own + [name for part in parts for name in undescribed(part)]

    assert undescribed(schema) == []


def test_reframe_stops_before_any_test_and_finds_the_policy_beside_the_site_file(site):
    site.configure(policy='envres.yaml')
    site.checks(plain(T={}))
    site.write('conf/envres.yaml', 'rules:\n  - limit: {}\n')
    (site.folder / 'site.py').rename(site.folder / 'conf' / 'site.py')
    files = ('-C', 'conf/site.py', '-c', 'checks.py')
    run = site.reframe('--dry-run', files=files)
    assert run.status != 0
    assert "conf/envres.yaml:2: rules[0].limit: unknown key. Did you mean 'limits'?" in run.output
    assert not (site.folder / 'stage').exists()
    site.reframe('--dry-run', files=files, REFRAME_ENVRES='off').passed()


def test_the_activating_file_takes_its_policy_from_the_environment(site):
    site.configure('')
    site.checks(plain(T={}))
    site.write('p.yaml', 'rules: [{portable: true, defaults: {memory: {size: 2Gi}}}]')
    switch = site.call('reframe-envres', 'config-path').output.strip()
    files = ('-C', switch, '-C', 'site.py', '-c', 'checks.py')
    run = site.reframe('--dry-run', files=files, REFRAME_ENVRES_POLICY='p.yaml')
    assert '#SBATCH --mem=2G\n' in run.passed().file('T')


def test_an_empty_policy_file_warns(site):
    site.configure(policy='p.yaml')
    site.checks(plain(T={}))
    site.write('p.yaml', '')
    assert 'the policy p.yaml is empty' in site.reframe('--dry-run').passed().output
    site.write('p.yaml', 'include: [sizes.yaml, none.yaml]')
    site.write('sizes.yaml', '')
    site.write('none.yaml', 'rules: []')  # `suggest` writes that for a suite that fits.
    output = site.reframe('--dry-run').passed().output
    assert ('the policy sizes.yaml is empty' in output, output.count('WARNING')) == (True, 1)
