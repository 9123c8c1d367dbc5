"""Against a snapshot. tests/slurm/test_foresight.py holds the same rules to a real Slurm."""

import copy
from types import SimpleNamespace

import pytest
from support.clusters import GIB, bounds_of, judged, stored
from support.inprocess import script

from reframe_envres.model.job import Job
from reframe_envres.model.resources import NodeSize
from reframe_envres.schedulers.live import LiveCluster, Rechecked
from reframe_envres.schedulers.slurm import cluster as slurm_cluster
from reframe_envres.schedulers.slurm.backend import submit_variables
from reframe_envres.schedulers.slurm.cluster import reading


def slurm(options='', change=None, **given):
    return judged('slurm', options, change, **given)


def setting(*path, **values):
    def change(facts):
        for key in path:
            facts = facts[key]
        facts.update(values)

    return change


def nodes(**values):
    return lambda facts: [kind.update(values) for kind in facts['nodes']]


def test_the_message_names_the_directive_its_layer_and_the_limit():
    assert slurm(access=['-p small'], test={'time_limit': '2h'}).error == (
        "cannot-run: Probe on site:part+env: it asks for 2h, from '--time=2:0:0' (test attributes: "
        "time_limit), but Slurm's partition 'small' allows 30m (MaxTime)."
    )


@pytest.mark.parametrize(
    ('options', 'words'),
    [
        ('--mem=65G', "nearest node of Slurm's partition 'main', n1 (32 CPUs, 64 GiB, 4 GPUs)"),
        ('--gres=gpu:v100:1', 'has gpu:a100:4, nvme:2'),
        ('--gres=nvme:3', 'has gpu:a100:4, nvme:2'),
        ('-n4;-N1;--gpus-per-task=2', '8 GPUs per node'),
        ('-n4;--gpus=17', 'has only 16'),
        ('-n200', 'holds only 128 of them, for lack of CPUs'),
        ('-n3;-N3;-C amd', 'has 2 of those'),
        ('-n3;-N3;-C [rack1|rack2]', 'has 2 of those'),
        ('-n3;-C amd*3', '3 nodes with certain features'),
        ('-C intel&amd', 'has none of those'),
        ('-C intle|amd', "Did you mean 'intel'?"),
        ('-n4;-w n[2-3];-C intel', 'the node n3'),
        ('-x n9', "the node 'n9'"),
        ('--tmp=1G', 'temporary disk'),
        ('-p smal', "Did you mean 'small'?"),
        ('-p small;--mem=0', 'allows 8 GiB (MaxMemPerNode)'),
        ('-p small;--exclusive', 'allows 8 GiB (MaxMemPerNode)'),
        ('-p small;-n4;-N1-2', 'up to 2 nodes'),
        ('-p small;-t 240;--time-min=40', "'--time-min=40'"),
        ('-p pcpu;-c5', 'allows 4 CPUs (MaxCPUsPerNode)'),
        ('-p pmin;-N1', 'requires at least 2 (MinNodes)'),
        ('-p pmpc;--mem=40G', '40 CPUs per node'),
        ('-p pacct', 'allows only other'),
        ('-p pqos', 'allows only deny'),
        ('-p ptight;--qos=long;-t 11', "the QOS 'tight' allows 10m (MaxWall)"),
        ('--qos=tight;-t 240;--time-min=8', 'asks for 4h'),
        ('-n4;--ntasks-per-node=4;-c16;--overcommit', '64 CPUs per node'),
        ('-p pcpu;-n8;--ntasks-per-node=8;--overcommit', '(MaxCPUsPerNode)'),
        ('-A other', 'has no such account'),
        ('-A lim;-c5', "the account 'lim' allows 4 CPUs"),
        ('--qos=notmine', 'may use only'),
        ('--qos=deny;--exclusive', 'asks for 32 CPUs'),
        ('--qos=grp;-c5', '(GrpTRES)'),
        ('--qos=peruser;-c5', '(MaxTRESPerUser)'),
        ('--qos=pernode;-n8;-N1', '(MaxTRESPerNode)'),
        ('--qos=minq', 'requires at least 4 CPUs'),
        ('-L matlab:5', 'Slurm has 4'),
        ('--reservation=gone', "the reservation 'gone'"),
        ('-n3;-N3;-p main;--reservation=r1', 'has 2 of those'),
        ('--array=1-1001', 'MaxArraySize'),
        ('--mem=1G;hetjob;--mem=65G', "'--mem=65G'"),
    ],
)
def test_what_can_never_run(options, words):
    outcome = slurm(options)
    assert set(outcome.codes) == {'cannot-run'}
    assert words in outcome.error


@pytest.mark.parametrize(
    'options',
    [
        '--mem=64G;-c32;--gres=gpu:a100:4,nvme:2',
        '-p small;-t 240;--time-min=10',
        '-p small,main;-t 31',
        '-p small;--qos=long;-t 300;-n2;-N2',
        '-p small;--gres=gpu:1;--mem-per-gpu=9G',
        '-A lim;--qos=long;-t 300',
        '-A PROJ;--qos=Long',
        '--qos=pernode;-n8',
        '-n2;-N2;-C amd*1',
        '-n2;--ntasks-per-node=2;--gpus=8',
        '--qos=grp;--mincpus=6;--gres=gpu:1',
        '-L matlab:9|ansys:1',
        '-w gpunodes',
        '--clusters=other;--mem=1T',
    ],
)
def test_what_runs_or_may_run_goes_ahead_with_no_word(options):
    outcome = slurm(options)
    assert (outcome.error, outcome.warnings) == ('', [])


def test_a_directive_among_the_commands_may_change_everything():
    outcome = slurm('--mem=1T', test={'prerun_cmds': ['#SBATCH --mem=1G']})
    assert outcome.codes == ['stray-directive']


@pytest.mark.parametrize(
    ('hidden', 'unproven', 'proven'),
    [
        ('nodes', '--mem=1T', '-p small;-t 31'),
        ('accounts', '-p small;-t 31', '--mem=1T'),
        ('licences', '-L nope', '--mem=1T'),
        ('reservations', '--reservation=gone', '--mem=1T'),
        ('partitions', '--mem=1T', ''),
    ],
)
def test_what_slurm_hides_proves_nothing(hidden, unproven, proven):
    change = setting(**{hidden: None})
    assert slurm(unproven, change).error == ''
    assert slurm(proven, change).codes == ['cannot-run'] * bool(proven)


def test_what_slurm_does_not_count_is_not_in_the_way():
    assert slurm('-c32;--mem-per-cpu=9G', setting('defaults', counts_memory=False)).error == ''
    assert slurm('-p pcpu;-c4;--hint=nomultithread', nodes(threads=2)).error == ''
    assert slurm('-p pcpu', setting('defaults', unit='socket')).error == ''


def test_where_slurm_checks_all_of_a_jobs_partitions():
    strict = setting(checks_all_partitions=True)
    assert 'MaxTime' in slurm('-p small,main;-t 31', strict).error
    assert slurm('-p small,main;-C amd', strict).error == ''


def test_limits_that_slurm_does_not_enforce_refuse_nothing():
    assert slurm('--qos=tight;-A other;-c5', setting(enforces=[])).error == ''


SEEN = [(22, 5, 8), (24, 11, 5), (26, 5, 3), (26, 5, 5)]
UNSEEN = [(22, 5, 11), (24, 5, 4), (24, 11, 1), (26, 5, 6), (27, 5, 0), ()]


def on(release, options, change=None):
    def both(facts):
        facts['release'] = list(release)
        if change:
            change(facts)

    return slurm(options, both)


def below_an_allowed_account(facts):
    for association in facts['accounts']['associations']:
        association['parents'] = [association['account'], 'other']


def fewer_gpus_on_n2(facts):
    facts['nodes'][1]['gres'] = {'gpu:a100': 2}


@pytest.mark.parametrize(
    ('options', 'change', 'refused_on'),
    [
        ('--gpus=8', None, SEEN),
        ('--gpus=a100:8', None, SEEN),
        ('-n5;--ntasks-per-node=4;--gpus-per-task=1;-C intel', fewer_gpus_on_n2, SEEN),
        ('--ntasks-per-node=2;--mincpus=3', None, SEEN[1:]),
        ('-p pmin', None, SEEN[2:]),
        ('-p small;-n2', None, [(26, 5, 3)]),
        ('-p pacct', below_an_allowed_account, [(22, 5, 8)]),
        ('--qos=tight;-n3;--ntasks-per-node=8', None, [(22, 5, 8), *SEEN[2:]]),
        ('--gpus=8;--cpus-per-gpu=2', None, []),
        ('-n5;-c16;--gpus=2', None, []),
        ('--gpus=17', None, SEEN + UNSEEN),
        ('--gpus=8;-N1', None, SEEN + UNSEEN),
        ('--gpus=8;-p small', None, SEEN + UNSEEN),
    ],
)
def test_where_releases_differ_only_one_that_we_have_seen_refuses(options, change, refused_on):
    refusing = [release for release in SEEN + UNSEEN if on(release, options, change).error]
    assert refusing == refused_on


@pytest.mark.parametrize(
    ('release', 'gpus'), [((22, 5, 8), 8), ((24, 5, 4), (5, 8)), ((24, 11, 5), (5, 8))]
)
def test_not_every_release_fills_the_last_node(release, gpus):
    assert bounds_of(on(release, '-n5;--ntasks-per-node=4;--gpus-per-task=1'))[2] == gpus


def test_a_node_with_no_task_may_get_no_gpu():
    assert bounds_of(on((24, 11, 5), '-p pmin;--gpus-per-node=2'))[:3] == (2, (1, 2), (2, 4))


def test_one_task_may_get_the_nodes_that_its_gpus_need():
    nodes, _, gpus, _ = bounds_of(on((24, 5, 4), '--gpus=8'))
    assert (nodes, gpus) == ((2, 4), 8)


def test_groups_bar_only_those_who_are_in_none():
    def as_member_of(*groups):
        def change(facts):
            facts['groups'] = list(groups)
            facts['partitions']['main']['allow_groups'] = ['staff']

        return slurm('', change).codes

    assert (as_member_of('staff'), as_member_of()) == ([], ['cannot-run'])


@pytest.mark.parametrize(
    ('options', 'change', 'want'),
    [
        ('', None, (1, 1, 0, 0.5)),
        ('--exclusive;--mem-per-cpu=256M', None, (1, 32, 4, 8)),
        ('--exclusive;--gres=gpu:1;--mem-per-gpu=4G', None, (1, 32, 4, 16)),
        ('--exclusive=exclusive', None, (1, 32, 4, 16)),
        ('--exclusive=Allocation', None, (1, 32, 4, 16)),
        ('--exclusive=user', None, (1, 1, 0, 0.5)),
        ('-p pexcl;--gres=gpu:1', None, (1, 32, 4, 16)),
        ('-n40;--exclusive;--mem=0', None, (2, 64, 8, 128)),
        ('-p pmpc;--mem=8G', None, (1, 8, 0, 8)),
        ('-p pmpc;--mem-per-cpu=3G', None, (1, 3, 0, 3)),
        ('-n4;-N2-4;--mem=1G', None, ((2, 4), 4, 0, (2, 4))),
        ('-n16;--gres=gpu:2', None, ((1, 4), 16, (2, 8), 8)),
        ('-n4;-N2;--ntasks-per-node=8', None, (2, 16, 0, 8)),
        ('-n1;-N4', None, (1, 1, 0, 0.5)),
        ('-p pmin', None, (2, 2, 0, 1)),
        ('--mem-per-cpu=1G', nodes(threads=2), (1, 2, 0, 2)),
        ('-n8;-N1;--ntasks-per-core=1', nodes(threads=2), (1, 16, 0, 8)),
        (
            '--gres=gpu:2',
            setting('partitions', 'main', default_cpus_per_gpu=4),
            (1, (1, 8), 2, (0.5, 4)),
        ),
        ('', lambda facts: facts['defaults'].pop('default_memory_per_cpu'), (1, 1, 0, 64)),
        ('--exclusive', setting('nodes', 0, cpus=8), (1, (8, 32), 4, (4, 16))),
        ('--exclusive;-C amd', setting('nodes', 0, cpus=8), (1, 32, 4, 16)),
    ],
)
def test_the_allocation(options, change, want):
    assert bounds_of(slurm(options, change)) == want


def test_a_rules_node_comes_before_the_cluster_and_that_before_reframe():
    given = {'options': '--exclusive;--mem=0', 'processor': {'num_cpus': 2}}
    assert bounds_of(slurm(**given)) == (1, 32, 4, 64)
    assert bounds_of(slurm(**given, rule={'node': {'cpus': 16}})) == (1, 16, 4, 64)


@pytest.mark.parametrize(
    ('options', 'access', 'limits'),
    [
        ('', ['-p pexcl'], {'cpus_per_node': 8}),
        ('--mem-per-cpu=1G', ['--exclusive'], {'memory_per_node': '8Gi'}),
        ('-c32', [], {'memory_per_node': '8Gi'}),
        ('', ['-p small'], {'time': '10m'}),
    ],
)
def test_an_excess_that_the_job_did_not_ask_for_is_a_warning(options, access, limits):
    outcome = slurm(options, access=access, rule={'limits': limits})
    assert (outcome.error, outcome.codes) == ('', ['over-limit'])


def test_a_quota_counts_default_memory_only_with_a_cluster():
    policy = {'quotas': {'capacity': {'memory': '64Gi'}}}
    outcome = slurm('-c4', policy=policy)
    assert (outcome.resolution.charge.amounts.memory, outcome.warnings) == (2 * GIB, [])


def test_a_request_is_judged_as_the_limits_leave_it():
    rule = {'limits': {'memory_per_node': '8Gi'}, 'over_limit': 'clamp'}
    assert slurm('--mem=1T', rule=rule).codes == ['clamped']
    assert slurm('--mem=1T', rule={**rule, 'over_limit': 'skip'}).skipped


@pytest.mark.parametrize(('level', 'want'), [('skip', (True, 0)), ('warning', (False, 1))])
def test_the_level_of_cannot_run(level, want):
    outcome = slurm('--mem=1T', policy={'diagnostics': {'cannot-run': level}})
    assert (outcome.skipped, len(outcome.warnings)) == want


@pytest.mark.parametrize('name', ['OVERCOMMIT', 'SPREAD_JOB', 'USE_MIN_NODES'])
def test_a_variable_that_changes_the_shape_leaves_a_job_unjudged(name):
    variables = submit_variables({f'SBATCH_{name}': '1'}, None)
    directives = script(job_options=['-n200', '-N1']).resolution.directives
    cluster = slurm_cluster.SlurmCluster(stored('slurm')['slurm'])
    assert cluster.forecast(directives, Job(), NodeSize()).proof
    assert not cluster.forecast(directives, Job(submit_variables=variables), NodeSize()).proof


def test_cores_that_are_set_aside_and_threads_may_be_had():
    def with_threads(facts):
        facts['defaults']['one_task_per_core'] = True
        for kind in facts['nodes']:
            kind['threads'] = 2

    assert judged('slurm', '-c36;--core-spec=0').codes == []
    assert judged('slurm', '-c36;--core-spec=0;--mem=1T').codes == ['cannot-run']
    assert judged('slurm', '-N1;-n24;--hint=multithread', with_threads).codes == []
    assert judged('slurm', '-N1;-n24', with_threads).codes == ['cannot-run']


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


@pytest.mark.parametrize(
    ('options', 'subjects'),
    [
        ('-p small;--time=2:00:00;--mem=20G;-N2;-n2', ['memory', 'nodes', 'time']),
        ('-p small;--time=3:00:00;-C zen;-L x', ['feature', 'licence', 'time']),
        ('-N9;-n9;--gres=gpu:9', ['gpus', 'nodes']),
        ('-p nowhere;-c 99', ['partition']),
    ],
)
def test_a_job_gets_all_of_its_reasons_at_once(options, subjects):
    outcome = judged('slurm', options)
    assert sorted(found.subject for found in outcome.resolution.findings) == subjects
    assert outcome.codes == ['cannot-run'] * len(subjects)
