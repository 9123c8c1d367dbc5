import pytest
import yaml
from cases import runner
from support.inprocess import site_of
from support.runs import REFRAME_VERSION, ROOT
from support.suites import plain, suite

SITE = """\
site_configuration = {
    'systems': [{
        'name': 'site', 'hostnames': ['elsewhere'], 'modules_system': 'lmod',
        'partitions': [{
            'name': 'gpu', 'scheduler': 'slurm', 'launcher': 'srun',
            'environs': ['typo', 'empty', 'clash', 'half', 'big'],
            'access': [
                '--partiton=gpu',
                '--mem-per-cpu=1G',
                '--uenv=x',
            ],
            'resources': [
                {'name': 'memory', 'options': ['--mem={size}']},
                {'name': 'broken', 'options': ['--time={limit']},
                {'name': 'qos', 'options': ['--qos={name}']},
                {'name': 'qos', 'options': ['-q {name}']},
                {'name': 'account', 'options': ['--account={id}']},
                {'name': 'image', 'options': ['--container-image={file}:{mount}']},
            ],
        }, {
            'name': 'pbs', 'scheduler': 'pbs', 'launcher': 'mpiexec', 'environs': ['bad'],
            'resources': [{'name': 'memory', 'options': ['mem={size}']},
                          {'name': 'gpu', 'options': ['-l ngpu={n}']}],
        }],
    }],
    'environments': [
        {'name': 'typo', 'resources': {'memroy': {'size': '1G'},
                                       'account': {'idd': 'x'}}},
        {'name': 'empty', 'resources': {'account': {'id': ''}}},
        {'name': 'clash', 'resources': {'memory': {'size': '1G'}}},
        {'name': 'half', 'resources': {'image': {'file': 'a'}}},
        {'name': 'big', 'resources': {'memory': {'size': '99G'}}},
        {'name': 'bad', 'resources': {'memory': {'size': 'lots'}}},
    ],
}
"""
POLICY = """\
rules:
  - limits: {memory_per_node: 16Gi}
  - partitions: [gpu]
  - environs: [emtpy]
  - {tags: [huge], partitions: ['*:gpu'], environs: [empty]}
  - defaults: {memry: {size: 1Gi}}
  - {over_limit: skip}
quotas:
  pools:
    - {name: first, partitions: ['*:pbs'], deserved: {jobs: 0}}
    - {name: hidden, partitions: ['site:pbs']}
"""


def findings(done):
    return [
        (f['level'], f['code'], (f['file'] or '').rpartition('/')[2], f['line'])
        for f in done.json['findings']
    ]


def test_all_findings_of_a_site_come_in_one_pass_with_their_lines(site):
    site.write('site.py', SITE)
    site.write('p.yaml', POLICY)
    done = site.tool('lint', '--policy=p.yaml', '--format=json')
    assert done.status == 1
    assert set(findings(done)) == {
        ('warning', 'misspelt-option', 'site.py', 8),
        ('error', 'broken-template', 'site.py', 14),
        ('error', 'duplicate-template', 'site.py', 16),
        ('error', 'never-fits', 'site.py', 21),
        ('warning', 'misspelt-option', 'site.py', 23),
        ('warning', 'unknown-resource', 'site.py', 27),
        ('error', 'unbound-placeholder', 'site.py', 28),
        ('warning', 'empty-value', 'site.py', 29),
        ('note', 'layer-conflict', 'site.py', 30),
        ('warning', 'unbound-placeholder', 'site.py', 31),
        ('error', 'over-limit', 'site.py', 32),
        ('error', 'invalid-value', 'site.py', 33),
        ('warning', 'matches-nothing', 'p.yaml', 3),
        ('warning', 'matches-nothing', 'p.yaml', 4),
        ('warning', 'no-effect', 'p.yaml', 6),
        ('warning', 'no-effect', 'p.yaml', 7),
        ('warning', 'matches-nothing', 'p.yaml', 11),
    }
    text = site.tool('lint', '--policy=p.yaml').output
    assert "site.py:8: warning: misspelt-option: the scheduler knows no '--partiton'" in text
    assert "Did you mean 'site:gpu'?" in text


def test_a_wrong_policy_does_not_hide_the_sites_findings(site):
    site.write('site.py', f'import reframe_envres; reframe_envres.enable("p.yaml")\n{SITE}')
    site.write('p.yaml', 'rules:\n  - limit: {}')
    found = findings(site.tool('lint', '--format=json'))
    assert {
        ('error', 'invalid-policy', 'p.yaml', 2),
        ('error', 'broken-template', 'site.py', 15),
    } <= set(found)


@pytest.mark.parametrize('selector', ['tags: huge', 'phase: build', 'environs: env'])
def test_a_default_that_can_never_fit(site, selector):
    site.configure()
    rules = (
        f'{{portable: true, limits: {{memory_per_node: 4Gi}}}}, '
        f'\n{{{selector}, defaults: {{memory: {{size: 5Gi}}}}}}'
    )
    site.write('p.yaml', f'rules: [{rules}]')
    assert findings(site.tool('lint', '--policy=p.yaml', '--format=json')) == [
        ('error', 'over-limit', 'p.yaml', 2)
    ]


def test_a_misspelt_key_of_a_default(site):
    site.configure(policy={'rules': [{'portable': True, 'defaults': {'memory': {'sise': '1Gi'}}}]})
    assert (
        "memory.sise has no effect: no template uses it. Did you mean 'size'?"
        in site.tool('lint').output
    )


def test_with_tests(site):
    rules = [{'tags': 'nigthly'}, {'defaults': {'memory': {'size': '1Gi'}}}]
    templates = {'memory': ['--mem={size}'], 'spare': ['--qos={q}'], 'image': ['--image={a}:{b}']}
    site.configure(policy={'rules': rules}, templates=templates, environment={'image': {'a': 1}})
    site.checks(suite('lint_findings'))
    done = site.tool('lint', '-c', 'checks.py', '--format=json')
    found = {finding['code']: finding for finding in done.json['findings']}
    assert found.keys() == {
        'changed-from-stock',
        'matches-nothing',
        'unused-template',
        'unknown-key',
        'unused-gpu-request',
        'misspelt-option',
    }
    assert len(done.json['findings']) == 6
    assert (found['unknown-key']['count'], found['unused-template']['subject']) == (30, 'spare')
    lines = (site.folder / 'checks.py').read_text().splitlines()
    assert 'sise' in lines[found['unknown-key']['line'] - 1]
    assert 'contraint' in lines[found['misspelt-option']['line'] - 1]
    assert (done.status, site.tool('lint', '-c', 'checks.py', '--strict').status) == (0, 1)


@pytest.mark.skipif(REFRAME_VERSION < (4, 8), reason='this ReFrame reads no YAML site')
def test_a_clock_time_that_yaml_turns_into_a_number(site):
    text = (ROOT / 'config' / 'site.yaml').read_text()
    site.write('site.yaml', text.replace("'00:10:00'", '12:00:00').replace('ib}', '"{{ user }}"}'))
    found = findings(site.tool('lint', '--format=json', files=('-C', 'site.yaml')))
    assert ('error', 'clock-as-number', 'site.yaml', len(text.splitlines())) in found


def test_remote_detection_with_an_import_in_the_site_file(site):
    site.configure()
    assert site.tool('lint', '--strict').status == 0
    assert 'remote-detect' in site.tool('lint', RFM_REMOTE_DETECT='1').output


@pytest.mark.parametrize('with_tests', [(), ('-c', 'checks.py')])
def test_the_shapes_of_real_sites_give_no_error_and_few_lines(site, with_tests):
    cases = yaml.safe_load((ROOT / 'tests' / 'cases' / 'sites.yaml').read_text())
    runner.write_site(cases, False, site.folder)
    done = site.tool('lint', '--format=json', *with_tests)
    assert (done.status, done.json['errors']) == (0, 0)
    assert len(done.json['findings']) < len(cases) / 2
    assert 'misspelt-option' not in done.output


def test_the_example_site_is_clean(site):
    done = site.tool(
        'lint', '--strict', '-c', str(ROOT / 'checks'), files=('-C', str(ROOT / 'config/site.py'))
    )
    assert done.status == 0, done.output


def test_each_system_loads_the_tests_for_itself(site):
    config = site_of(templates={'memory': ['--mem={size}']})
    config['systems'].append({**config['systems'][0], 'name': 'other'})
    site.configure(config=config)
    site.checks(suite('depends_on_the_system'))
    output = site.tool('lint', '-c', 'checks.py').output
    assert "'site-sized' is not a size" in output
    assert "'other-sized' is not a size" in output


def test_a_rule_for_some_tests_is_held_only_to_the_partitions_where_they_run(site):
    rule = {'tags': ['gpu'], 'node': {'gpus': 0}, 'defaults': {'layout': {'task_per': 'gpu'}}}
    processor = {'num_cpus': 32, 'num_cpus_per_core': 1}
    site.configure(policy={'rules': [rule]}, processor=processor)
    site.checks(plain(Other={}, Elsewhere={'tags': {'gpu'}, 'valid_systems': ['other']}))
    assert site.tool('lint', '-c', 'checks.py').status == 0
    assert 'cannot-run' in site.tool('lint').output
    site.checks(plain(Here={'tags': {'gpu'}}))
    (found,) = site.tool('lint', '-c', 'checks.py', '--quiet', '--format=json').json['findings']
    assert (found['code'], found['count'], found['where'][0][:4]) == ('cannot-run', 1, 'Here')


def test_the_tests_that_skip_themselves_share_one_line(site):
    site.configure()
    hook = "    @run_after('setup')\n    def leave(self):\n        self.skip(self.name)\n"
    site.checks(*(plain(**{f'T{index}': {}}) + hook for index in range(5)))
    done = site.tool('lint', '-c', 'checks.py')
    (line,) = (x for x in done.output.splitlines() if 'test-skipped' in x)
    assert '5 test(s) skip themselves in 5 case(s), such as T0, T1, T2.' in line
    assert len(site.tool('lint', '-c', 'checks.py', '--format=json').json['findings']) == 5


@pytest.mark.parametrize(
    'rule',
    [
        {'portabel': True},
        {'portable': True, 'partition': 'other', 'limits': {'memory_per_node': '1Gi'}},
    ],
)
def test_a_wrong_key_in_the_policy_brings_no_false_finding(site, rule):
    site.configure(policy={'rules': [rule]})
    site.checks(plain(T={'extra_resources': {'memory': {'size': '2Gi'}}}))
    findings = site.tool('lint', '-c', 'checks.py', '--format=json').json['findings']
    assert [found['code'] for found in findings] == ['invalid-policy']
