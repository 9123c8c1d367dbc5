"""A layout in ReFrame's own pipeline: its hooks, its launcher, its logs and its retries."""

import json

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
