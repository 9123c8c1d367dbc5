"""A header that runs without us still runs with us, and gets the same."""

import copy
from types import SimpleNamespace

import pytest
from support.clusters import GIB, bounds_of, judged, stored
from support.inprocess import script

from reframe_envres.model.job import Job
from reframe_envres.model.resolution import Enforcer
from reframe_envres.model.resources import NodeSize
from reframe_envres.schedulers.live import LiveCluster, Rechecked
from reframe_envres.schedulers.slurm import cluster as slurm_cluster
from reframe_envres.schedulers.slurm.backend import submit_variables
from reframe_envres.schedulers.slurm.cluster import reading

MEMORY = {'memory': ['--mem={size}']}


@pytest.mark.parametrize(
    ('case', 'want'),
    [
        ({'job_options': ['--mem=1G\n']}, ['--mem=1G']),
        ({'job_options': ['--mem=1G\r\n\r\n']}, ['--mem=1G']),
        ({'job_options': ['--mem=1G\n#SBATCH --time=5\n#DW a']}, ['--mem=1G', '--time=5', '#DW a']),
        ({'access': ['-p a\n#SBATCH -t 9\n'], 'job_options': ['-t 5']}, ['-p a', '-t 5']),
        ({'cli': ['--mem=1G\n']}, ['--mem=1G']),
        ({'templates': MEMORY, 'extra_resources': {'memory': {'size': '1G\n'}}}, ['--mem=1G']),
        (
            {
                'templates': {'m': ['--mem={n}\n#SBATCH -t {t}\n']},
                'environment': {'m': {'n': 9, 't': 5}},
            },
            ['--mem=9', '-t 5'],
        ),
        (
            {'scheduler': 'pbs', 'job_options': ['mem=1gb\n', '-q a\n#PBS -A b']},
            ['-l select=1:mpiprocs=1:ncpus=1:mem=1gb', '-q a', '-A b'],
        ),
    ],
)
def test_an_option_may_end_in_a_newline_or_go_on_with_directives(case, want):
    outcome = script(**case)
    assert (outcome.lines, outcome.warnings) == (want, [])


def test_a_newline_in_access_on_the_command_line():
    outcome = script(access=['-p a\n', '-A b'], access_in_submit=True, job_options=['-t 5'])
    assert (outcome.arguments, outcome.lines) == (['-p a', '-A b'], ['-t 5'])


@pytest.mark.parametrize(
    'case',
    [
        {'job_options': ['--mem=1G\nrm x']},
        {'templates': MEMORY, 'extra_resources': {'memory': {'size': '1G\n#SBATCH -A other'}}},
    ],
)
def test_a_command_in_an_option_and_a_directive_in_a_value_are_refused(case):
    assert script(**case).codes == ['control-character']


@pytest.mark.parametrize(
    ('kind', 'options', 'prefix'),
    [('slurm', '-p small;-t 120', '#SBATCH'), ('pbs', 'ncpus=17', '#PBS')],
)
def test_a_script_that_the_job_writes_leaves_it_judged(kind, options, prefix):
    commands = ['cat >inner.sh <<END', f'{prefix} -A a', 'END']
    assert judged(kind, options, test={'prerun_cmds': commands}).codes == ['cannot-run']
    assert judged(kind, options, test={'prerun_cmds': commands[1:2]}).codes == ['stray-directive']


@pytest.mark.parametrize('name', ['OVERCOMMIT', 'SPREAD_JOB', 'USE_MIN_NODES'])
def test_a_variable_that_changes_the_shape_leaves_a_job_unjudged(name):
    variables = submit_variables({f'SBATCH_{name}': '1'}, None)
    directives = script(job_options=['-n200', '-N1']).resolution.directives
    cluster = slurm_cluster.SlurmCluster(stored('slurm')['slurm'])
    assert cluster.forecast(directives, Job(), NodeSize()).proof
    assert not cluster.forecast(directives, Job(submit_variables=variables), NodeSize()).proof


@pytest.mark.parametrize(
    ('test', 'options', 'want'),
    [
        ({'num_tasks': 6, 'num_tasks_per_node': 4}, [], '--nodes=2'),
        ({'num_tasks': 1, 'num_tasks_per_node': 4}, [], '--nodes=1'),
        ({'num_tasks': 6, 'num_tasks_per_node': 4}, ['--ntasks-per-node=6'], '--nodes=1'),
    ],
)
def test_reframes_count_of_nodes_is_rounded_up_only_where_it_is_too_small(test, options, want):
    outcome = script(test=test, job_options=options, sched_options={'use_nodes_option': True})
    assert (want in outcome.lines, outcome.warnings) == (True, [])


@pytest.mark.parametrize(
    ('scheduler', 'line', 'codes'),
    [
        ('slurm', '--cpus-per-task=4', ['lowered-by-template']),
        ('slurm', '--gres=gpu:{n} -c 4', ['lowered-by-template']),
        ('slurm', '--time=5', ['lowered-by-template']),
        ('slurm', '--cpus-per-task={n}', []),
        ('slurm', '--cpus-per-task=16', []),
        ('pbs', 'ncpus=4', ['lowered-by-template']),
        ('pbs', 'ncpus={n}', []),
    ],
)
def test_a_templates_fixed_word_that_lowers_the_test_is_told(scheduler, line, codes):
    outcome = script(
        scheduler=scheduler,
        templates={'r': [line, '-A a{n}']},
        extra_resources={'r': {'n': 2}},
        test={'num_cpus_per_task': 8, 'time_limit': '1h'},
    )
    assert outcome.codes == codes


@pytest.mark.parametrize(
    ('access', 'test', 'want'),
    [
        ('ncpus=6', {}, 6),
        ('-l ncpus=6', {}, 6),
        ('ncpus=6', {'num_tasks': 4, 'num_tasks_per_node': 4}, 6),
        ('ncpus=6', {'num_tasks': 8, 'num_tasks_per_node': 8}, 8),
        ('ncpus=6', {'num_cpus_per_task': 1}, 1),
    ],
)
def test_access_gives_the_cpus_of_a_pbs_test_that_states_none(access, test, want):
    (line,) = script(scheduler='pbs', access=[access], test=test).lines
    assert line.endswith(f':ncpus={want}')


def with_default(place, queue='workq'):
    def change(facts):
        facts['queues'][queue].setdefault('resources_default', {})['place'] = place

    return change


@pytest.mark.parametrize(
    ('options', 'change', 'want'),
    [
        ('', with_default('scatter'), ['-l place=scatter:excl']),
        ('', with_default('pack:exclhost'), ['-l place=pack:exclhost']),
        ('-q route', with_default('scatter', 'limited'), ['-l place=scatter:excl']),
        ('-q route', with_default('scatter'), ['-l place=excl']),
        ('-q route;ncpus=8', with_default('scatter'), ['-l place=scatter:excl']),
        ('-q far@away', None, []),
    ],
)
def test_exclusive_access_keeps_the_placement_of_the_queue_that_gets_the_job(options, change, want):
    test = {'num_tasks': 2, 'num_tasks_per_node': 1, 'exclusive_access': True}
    outcome = judged('pbs', options, change, test=test)
    assert [line for line in outcome.lines if 'place' in line] == want
    assert ('dropped-request' in outcome.codes) == (not want)


@pytest.mark.parametrize(
    ('rule', 'template', 'hard'),
    [
        (None, '--mem={size}', None),
        ({'limits': {'time': '1h'}}, '--mem={size}', None),
        ({'portable': True}, '--mem={size}', 1),
        ({'memory_oversubscription': True}, '--mem={size}', 1),
        ({'defaults': {'memory': {'size': '4Gi'}}}, '--mem={size}', 1),
        ({'overrides': {'memory': {'size': '3Gi'}}}, '--mem={size}', 3),
        ({'portable': True}, '--mem-per-cpu={size}', 2),
        ({'portable': True}, '-l pmem={size}', 2),
    ],
)
def test_the_watchdog_runs_on_local_only_where_a_rule_asks_for_it(rule, template, hard):
    memory = script(
        scheduler='local',
        templates={'memory': [template]},
        extra_resources={'memory': {'size': '1Gi'}},
        test={'num_cpus_per_task': 2},
        policy=rule and {'rules': [rule]},
    ).resolution.memory
    want = (hard * GIB, Enforcer.WATCHDOG) if hard else (None, Enforcer.NOTHING)
    assert (memory.hard, memory.enforced_by) == want


def test_a_size_that_nothing_enforces_on_local_is_not_judged():
    for size in ('lots', 4096):
        bound = {'memory': {'size': size}}
        assert script(scheduler='local', templates=MEMORY, extra_resources=bound).codes == []


@pytest.mark.parametrize(
    ('bound', 'options', 'want'),
    [
        ('1G', ['hetjob', '-n1'], ['--mem=2G', 'hetjob', '-n1']),
        (None, ['hetjob', '-n1'], ['--mem=2G', 'hetjob', '-n1']),
        (None, ['hetjob', '--mem=9G', 'hetjob', '-n1'], ['hetjob', '--mem=2G', 'hetjob', '-n1']),
        ('1G', ['hetjob', '--mem-per-cpu=9G'], ['--mem=2G', 'hetjob', '--mem=2G']),
    ],
)
@pytest.mark.parametrize(
    'resize',
    [
        {'policy': {'rules': [{'overrides': {'memory': {'size': '2G'}}}]}},
        {'cli': ['--memory.size=2G']},
    ],
)
def test_an_override_reaches_the_components_that_asked(bound, options, want, resize):
    resources = {'memory': {'size': bound}} if bound else {}
    outcome = script(templates=MEMORY, extra_resources=resources, job_options=options, **resize)
    assert outcome.lines == want


def test_cores_that_are_set_aside_and_threads_may_be_had():
    def with_threads(facts):
        facts['defaults']['one_task_per_core'] = True
        for kind in facts['nodes']:
            kind['threads'] = 2

    assert judged('slurm', '-c36;--core-spec=0').codes == []
    assert judged('slurm', '-c36;--core-spec=0;--mem=1T').codes == ['cannot-run']
    assert judged('slurm', '-N1;-n24;--hint=multithread', with_threads).codes == []
    assert judged('slurm', '-N1;-n24', with_threads).codes == ['cannot-run']


def test_a_job_whose_nodes_are_filled_is_held_to_a_quota_with_all_of_those_cpus():
    case = {'job_options': ['--nodes=2', '--ntasks=4', '--ntasks-per-node=8']}
    assert bounds_of(script(**case))[1] == 16
    assert script(policy={'quotas': {'capacity': {'cpus': 8}}}, **case).codes == ['never-fits']


def test_a_refusal_names_a_submit_filter_and_a_federation_refuses_nothing():
    filtered = judged('slurm', '-p small;-t 31', lambda f: f.update(submit_filters=['X=lua']))
    assert 'a submit filter (X=lua), which might have changed the job' in filtered.error
    assert 'filter' not in judged('slurm', '-p small;-t 31').error
    federated = judged('slurm', '-p small;-t 31', lambda f: f.update(is_federated=True))
    assert (federated.error, 'federation' in federated.warnings[0]) == ('', True)


@pytest.mark.parametrize(('filters', 'is_bounded'), [([], True), (['X=lua'], False)])
def test_a_quota_adds_no_range_that_a_filters_choice_of_partition_may_forbid(filters, is_bounded):
    outcome = judged(
        'slurm',
        '-n8',
        lambda facts: facts.update(submit_filters=filters),
        policy={'quotas': {'capacity': {'nodes': 3}}},
    )
    assert ('--nodes=1-3' in outcome.lines) == is_bounded


def hide_nodes_of_small(facts):
    facts['partitions']['small']['hides_nodes'] = True


@pytest.mark.parametrize(
    ('options', 'change', 'cause'),
    [
        ('-p small', hide_nodes_of_small, "Slurm hides nodes of the partition 'small'"),
        ('-n1', lambda facts: facts['partitions']['main'].pop('is_default'), 'no default one'),
        ('-p smal', None, "no partition 'smal'"),
        ('-M far', None, 'another cluster'),
    ],
)
def test_an_unknown_amount_says_what_the_cluster_lacks(options, change, cause):
    error = judged('slurm', f'{options};--mem=50%', change).error
    assert ('unknown-amount' in error, cause in error, 'cluster: live' in error) == (
        True,
        True,
        False,
    )


def test_hidden_nodes_leave_the_facts_of_the_other_partitions():
    assert judged('slurm', '--mem=50%', hide_nodes_of_small).lines == ['--mem=32G']
    assert judged('slurm', '-c33', hide_nodes_of_small).codes == ['cannot-run']
    assert judged('slurm', '-p small;-c33;--mem=1G;-C cloud', hide_nodes_of_small).codes == []
    partitions = 'PartitionName=a TotalNodes=1\nPartitionName=cloud TotalNodes=9'
    answers = reading.Answers('', partitions, 'NodeName=n1 CPUTot=4 Partitions=a,cloud')
    facts = reading.read(answers, 'me', [])[0]
    assert (facts['partitions'], len(facts['nodes'])) == (
        {'a': {}, 'cloud': {'hides_nodes': True}},
        1,
    )


def test_a_run_refuses_no_job_on_an_old_reading(clock):
    facts = stored('slurm')['slurm']
    reader = SimpleNamespace(read=lambda *_: slurm_cluster.SlurmCluster(copy.deepcopy(facts)))
    live = LiveCluster(reader, clock)
    earlier = Rechecked(live.read(), live)
    directives = script(job_options=['-p small', '-t 31']).resolution.directives
    assert earlier.forecast(directives, Job(), NodeSize()).proof
    facts['partitions']['small']['max_time'] = 3600
    clock.sleep(10)
    assert not earlier.forecast(directives, Job(), NodeSize()).proof


@pytest.mark.parametrize('selector', [{'tests': 'Probe'}, {'features': 'gpu'}])
def test_a_pool_takes_every_selector_of_a_rule(selector):
    pools = [
        {'name': 'other', 'tests': 'Other', 'weight': 1},
        {'name': 'own', 'weight': 1, **selector},
    ]
    policy = {'quotas': {'capacity': {'jobs': 2}, 'pools': pools}}
    assert script(policy=policy, features=['gpu']).resolution.charge.share.name == 'own'


def test_give_up_says_so_where_it_can_have_no_effect():
    policy = {'rules': [{'give_up': {'any': '1h'}}]}
    codes = [
        script(scheduler=name, policy=policy).codes for name in ('slurm', 'pbs', 'local', 'lsf')
    ]
    assert codes == [[], [], [], ['no-effect']]
