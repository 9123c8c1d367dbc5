"""A layout in ReFrame's own pipeline: its hooks, its launcher, its logs and its retries."""

import json
import os

from support.suites import plain, suite

NODE = {
    'processor': {'num_cpus': 32, 'num_cpus_per_core': 1, 'num_sockets': 2},
    'devices': [{'type': 'gpu', 'num_devices': 4}],
}
ATTRIBUTES = ('num_tasks', 'num_tasks_per_node', 'num_cpus_per_task', 'num_gpus_per_node')


def test_hooks_may_bind_a_layout_and_what_they_assign_stays(site):
    site.configure(launcher='mpirun', **NODE)
    site.checks(suite('layout_hooks'))
    run = site.reframe('--dry-run', '-x', 'Skips|Unknown').passed()
    assert 'WARNING' not in run.output
    assert {name: tuple(case[x] for x in ATTRIBUTES) for name, case in run.cases.items()} == {
        'BindsLate': (8, 4, 8, 4),
        'ChangesIt': (6, 2, 16, None),
        'AssignsCpus': (8, 4, 4, 4),
        'AssignsTasks': (6, 3, 10, 4),
        'AssignsTheSame': (32, 8, 4, None),
        'AssignsTasksPerNode': (16, 8, 4, 4),
    }
    explained = site.tool('explain', '-c', 'checks.py', '--format=json').json['groups']
    headers = {case['test']: case['header'] for group in explained for case in group['cases']}
    for name, case in run.cases.items():
        script = run.file(name)
        assert f'mpirun -np {case["num_tasks"]} ' in script
        assert '\n'.join(headers[name]) in script


def test_a_hook_may_skip_a_faulty_layout_and_one_that_trips_over_it_names_the_cause(site):
    site.configure(**NODE)
    site.checks(suite('layout_hooks'))
    run = site.reframe('--dry-run', '-n', 'Skips|Unknown')
    assert run.results == {'Skips': 'skip', 'ReadsWhatIsUnknown': 'fail'}
    reason = run.cases['ReadsWhatIsUnknown']['fail_reason']
    assert 'unknown-amount' in reason and 'numa_nodes' in reason


def test_on_this_machine_the_performance_log_has_the_layouts_tasks(site):
    site.configure(scheduler='local', processor={'num_cpus': 1, 'num_cpus_per_core': 1})
    site.checks(suite('layouts'))
    run = site.reframe('-r', '-n', 'Tasks%unit=core', NODES_CORE='1').passed()
    (log,) = site.folder.glob('perflogs/site/part/*.log')
    names, values = (line.split('|') for line in log.read_text().splitlines())
    assert dict(zip(names, values, strict=True))['num_tasks_per_node'] == '1'

    run = site.reframe('-r', '-n', 'Tasks%unit=core')
    assert 'cannot-run' in run.output and 'runs on this machine' in run.output


def test_a_quota_counts_the_layouts_cpus(site):
    site.configure(policy={'quotas': {'capacity': {'cpus': 40}}}, **NODE)
    site.checks(plain(**{f'On{n}': {'extra_resources': {'layout': {'nodes': n}}} for n in (1, 2)}))
    run = site.reframe('--dry-run')
    assert run.results == {'On1': 'pass', 'On2': 'fail'}
    assert 'never-fits' in run.output and '64 CPUs' in run.output


def test_a_retry_gets_the_same_layout_and_the_record_has_it(site):
    processor = {'num_cpus': 1, 'num_cpus_per_core': 1}
    site.configure(policy={'record': {}}, scheduler='local', processor=processor)
    failing = {'executable': 'false', 'extra_resources': {'layout': {'task_per': 'core'}}}
    site.checks(plain(T=failing))
    run = site.reframe('-r', '--max-retries=1')
    assert [[cases['T'][x] for x in ATTRIBUTES] for cases in run.attempts] == [[1, 1, 1, None]] * 2
    jobs = json.loads((site.folder / 'envres-run.json').read_text())['jobs']
    assert [any('one for each core' in text for text in job['sums']) for job in jobs] == [True] * 2


def test_explain_names_the_layer_of_a_layout_that_is_a_default(site):
    site.configure(policy={'rules': [{'defaults': {'layout': {'nodes': 2}}}]}, **NODE)
    (group,) = site.tool('explain', '--format=json').json['groups']
    (nodes,) = (found for found in group['directives'] if found['name'] == '--nodes')
    assert (nodes['value'], nodes['sources'][0]['layer']) == ('2', 'policy defaults')


def test_what_the_user_types_beats_the_layout(site):
    site.configure(**NODE)
    site.checks(plain(T={'extra_resources': {'layout': {'task_per': 'core'}}}))
    for option, wanted in (('-Snum_tasks=4', {4}), ('-Pnum_tasks=1,8', {1, 8})):
        run = site.reframe('--dry-run', option).passed()
        assert {case['num_tasks'] for case in run.cases.values()} == wanted


def test_a_default_layout_tells_one_task_that_is_stated_from_reframes_default(site):
    site.configure(policy={'rules': [{'defaults': {'layout': {'task_per': 'socket'}}}]}, **NODE)
    site.checks(plain(Silent={}, Serial={'num_tasks': 1}))

    def shapes(*options):
        cases = site.reframe('--dry-run', *options).passed().cases
        return {name: (x['num_tasks'], x['num_cpus_per_task']) for name, x in cases.items()}

    assert shapes() == {'Silent': (2, 16), 'Serial': (1, None)}
    assert shapes('-Snum_tasks=4') == {'Silent': (4, 16), 'Serial': (4, None)}


def test_an_expression_selects_by_the_gpus_of_a_layout(site):
    site.configure(**NODE)
    layouts = {'All': {'task_per': 'gpu'}, 'One': {'gpus': 1}, 'Cpu': {'task_per': 'core'}}
    site.checks(plain(**{name: {'extra_resources': {'layout': x}} for name, x in layouts.items()}))
    for expression, wanted in (
        ('num_gpus_per_node', {'All', 'One'}),
        ('not num_gpus_per_node', {'Cpu'}),
        ('num_gpus_per_node == 4', {'All'}),
    ):
        assert set(site.reframe('--dry-run', '-E', expression).passed().cases) == wanted


def test_a_local_test_is_laid_out_on_this_machine(site):
    site.configure(policy={'rules': [{'defaults': {'layout': {'task_per': 'gpu'}}}]}, **NODE)
    layouts = {'Whole': {'task_per': 'thread'}, 'Two': {'nodes': 2}}
    tests = {name: {'local': True, 'extra_resources': {'layout': x}} for name, x in layouts.items()}
    site.checks(plain(**tests, Silent={'local': True}))
    run = site.reframe('-r').passed()
    tasks = {name: case['num_tasks'] for name, case in run.cases.items()}
    assert tasks == {'Whole': os.cpu_count(), 'Two': 1, 'Silent': 1}
    assert run.output.count('WARNING') == 1 and 'without its layout' in run.output


def test_a_series_skips_what_is_too_large_and_builds_nothing_for_it(site):
    site.configure(policy={'rules': [{'limits': {'nodes': 2}}]}, **NODE)
    site.checks(suite('scaling'))
    run = site.reframe('--dry-run')
    assert run.results == {
        f'Scaling %size={n}': x for n, x in ((1, 'pass'), (2, 'pass'), (4, 'skip'))
    }
    assert 'WARNING' not in run.output
    assert len(list(site.folder.glob('stage/**/rfm_build.sh'))) == 2
    assert site.tool('lint', '-c', 'checks.py', '--strict').status == 0


def test_a_rule_selects_by_a_base_and_lint_names_each_idle_entry(site):
    rules = [
        {'classes': ['Base', 'Bsae'], 'options': ['--comment=found']},
        {'tests': ['T', 'Base'], 'environs': ['*', 'nope'], 'options': ['--nice']},
    ]
    site.configure(policy={'rules': rules})
    site.checks(plain(T={}))
    assert '--comment=found' in site.reframe('--dry-run').passed().file('T')
    output = site.tool('lint', '-c', 'checks.py').output
    assert output.count('this entry matches nothing') == 3
    assert all(words in output for words in ("'Bsae'", "'nope'", 'classes: [Base]'))
