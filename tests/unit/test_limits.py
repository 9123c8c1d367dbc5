import pytest
from support.clusters import bounds_of, judged
from support.inprocess import script

LIMITS = {
    'memory_per_node': '16Gi',
    'time': '1h',
    'gpus_per_node': 2,
    'cpus_per_node': 8,
    'nodes': 2,
}


def limited(options=(), action='error', limits=LIMITS, more=(), **case):
    rule = {'limits': limits, 'over_limit': action, **dict(more)}
    return script(policy={'rules': [rule]}, job_options=options, **case)


@pytest.mark.parametrize(
    ('scheduler', 'options', 'asks'),
    [
        ('slurm', '--mem=16385', '16385 MiB of memory'),
        ('slurm', '--mem=0', "all of a node's memory"),
        ('slurm', '--mem-per-c=0', "all of a node's memory"),
        ('slurm', '-c4;--mem-per-cpu=5G', '20 GiB of memory'),
        ('slurm', '-n8;-N1;--mem-per-cpu=3G', '24 GiB of memory'),
        ('slurm', '-n8;-N1-2;--mem-per-cpu=5G', '20 GiB of memory'),
        ('slurm', '--mincpus=8;--mem-per-cpu=3G', '24 GiB of memory'),
        ('slurm', '--gres=gpu:2;--mem-per-gpu=9G', '18 GiB of memory'),
        ('slurm', 'hetjob;--mem-per-cpu=4G;-c5', '20 GiB of memory'),
        ('slurm', 'hetjob;--mem=17G', '17 GiB of memory'),
        ('slurm', '-t61', '1h1m of time'),
        ('slurm', '--time=1-0', '24h of time'),
        ('slurm', '--time=0', 'unlimited time'),
        ('slurm', '-t UNLIMITED', 'unlimited time'),
        ('slurm', '--gres=nvme:1,gpu:a100:2,gpu:v100', '3 GPUs'),
        ('slurm', '--gpus-per-node=a100:3', '3 GPUs'),
        ('slurm', '-G3', '3 GPUs'),
        ('slurm', '-n4;--ntasks-per-node=4;--gpus-per-task=1', '4 GPUs'),
        ('slurm', '--tres-per-task=cpu=1,gres/gpu=3', '3 GPUs'),
        ('slurm', '--gpus-per-socket=2;--sockets-per-node=2', '4 GPUs'),
        ('slurm', '-c9', '9 CPUs'),
        ('slurm', '--gres=gpu:2;--cpus-per-gpu=5', '10 CPUs'),
        ('slurm', '-n3;-N3', '3 nodes'),
        ('slurm', '-n5;--ntasks-per-node=2', '3 nodes'),
        ('slurm', '-n3;-w n[1-3]', '3 nodes'),
        ('slurm', '-n2;-N2;hetjob;-N1', '3 nodes'),
        ('slurm', '-n17', '17 CPUs in all'),
        ('slurm', '-n6;--gpus=6', '6 GPUs in all'),
        ('pbs', '-l mem=17gb', '17 GiB of memory'),
        ('pbs', 'mem=3gw', '24 GiB of memory'),
        ('pbs', 'vmem=17gb', 'a hard limit of 17 GiB'),
        ('pbs', '-l select=1:mem=1gb+1:mem=17gb', '17 GiB of memory'),
        ('pbs', '-l select=1:ngpus=3+1:ngpus=1', '3 GPUs'),
        ('pbs', 'NCPUS=9', '9 CPUs'),
        ('pbs', '-l select=2+1', '3 nodes'),
        ('pbs', '-l walltime=3601', '1h1s of time'),
        ('pbs', '-l max_walltime=61:', '1h1m of time'),
        ('torque', '-l nodes=2;-l mem=34gb', '17 GiB of memory'),
        ('torque', 'ppn=4;-l pmem=5gb', '20 GiB of memory'),
        ('torque', '-l nodes=a+b+c', '3 nodes'),
        ('torque', 'gpus=3', '3 GPUs'),
    ],
)
def test_no_spelling_gets_round_a_limit(scheduler, options, asks):
    outcome = limited(options.split(';'), scheduler=scheduler)
    assert outcome.codes == ['over-limit']
    assert f'it asks for {asks}' in outcome.error


@pytest.mark.parametrize(
    ('scheduler', 'options'),
    [
        ('slurm', '--mem=16G;-t 1:00:00;--gres=gpu:2;-c8;-n2;-N2'),
        ('slurm', '-n8;--mem-per-cpu=4G;--exclusive'),
        ('slurm', '-n4;--gpus-per-task=1'),
        ('slurm', '-n4;-N1-4'),
        ('slurm', '-n1;-N4'),  # Slurm gives one task one node.
        ('slurm', '--mem=64G;--mem=1G'),
        ('slurm', '--array=0-99;--mem=16G'),
        ('pbs', '-l select=2:ncpus=8:mem=16gb:ngpus=2;-l walltime=1:00:00'),
        ('pbs', '-l select=0:mem=99gb+1:mem=1gb;-l walltime=0'),
        ('torque', '-l nodes=2;-l mem=32gb'),
    ],
)
def test_only_what_is_provably_over_is_refused(scheduler, options):
    assert limited(options.split(';'), scheduler=scheduler).error == ''


@pytest.mark.parametrize(
    'case',
    [
        {'access': ['-t 61']},
        {'access': ['-t 61'], 'access_in_submit': True, 'options': ['-t 5']},
        {'cli': ['--time=61']},
        {'test': {'time_limit': '61m'}},
        {'time_limit': '61m'},
        {'test': {'time_limit': '61m'}, 'scheduler': 'sge'},
        {'test': {'num_tasks': 9}, 'scheduler': 'local'},
        {'test': {'num_gpus_per_node': 3}, 'scheduler': 'local', 'more': {'portable': True}},
        {
            'scheduler': 'sge',
            'templates': {'memory': ['-l m={size}']},
            'environment': {'memory': {'size': '17G'}},
        },
    ],
)
def test_no_layer_gets_round_a_limit(case):
    assert limited(**case).codes == ['over-limit']


def test_pbs_chunks_for_single_tasks_may_share_a_node():
    case = {'scheduler': 'pbs', 'test': {'num_tasks': 8}}
    assert limited(**case).error == ''
    assert '8 nodes' in limited(['-l place=scatter'], **case).error


def test_the_message_names_the_place_the_value_the_bound_and_the_fix():
    outcome = limited(
        templates={'memory': ['--mem={size}']}, extra_resources={'memory': {'size': '96Gi'}}
    )
    assert outcome.error == (
        'over-limit: Probe on site:part+env: it asks for 96 GiB of memory per node, from '
        "'--mem=96Gi' (extra_resources memory.size='96Gi'); that is over the limit of 16 GiB "
        '(inprocess.py, rule 1). Lower the request, or set over_limit to clamp or skip.'
    )


@pytest.mark.parametrize(
    ('scheduler', 'options', 'want'),
    [
        ('slurm', '--mem=0', '--mem=16G'),
        ('slurm', '-c3;--mem-per-cpu=8G', '-c3;--mem-per-cpu=5461M'),
        ('slurm', '-G2;--mem-per-gpu=1T', '-G2;--mem-per-gpu=8G'),
        ('slurm', '--mem=17G;hetjob;--mem=18G', '--mem=16G;hetjob;--mem=16G'),
        # That is not inherited.
        ('slurm', '--mem-per-cpu=20G;hetjob;-c4', '--mem-per-cpu=16G;hetjob;-c4'),
        ('slurm', '-t0 --time-min=2:00:00', '--time=01:00:00;--time-min=01:00:00'),
        (
            'pbs',
            '-l mem=1tb,walltime=2:0:0',
            '-l select=1:mpiprocs=1:ncpus=1:mem=16gb;-l walltime=01:00:00',
        ),
        (
            'pbs',
            '-l select=1:mem=20gb+1:mem=1gb',
            '-l select=1:mpiprocs=1:ncpus=1:mem=16gb+1:mpiprocs=1:ncpus=1:mem=1gb',
        ),
        ('torque', '-l nodes=2;-l mem=1tb', '-l nodes=2:ppn=1;-l mem=32gb'),
    ],
)
def test_clamp_lowers_memory_and_time_and_says_so(scheduler, options, want):
    outcome = limited(options.split(';'), 'clamp', scheduler=scheduler)
    assert outcome.lines == want.split(';')
    assert 'clamped' in outcome.codes


def test_clamp_reaches_the_submit_line_and_a_local_job():
    assert limited([], 'clamp', access=['--mem=1T'], access_in_submit=True).arguments == [
        '--mem=16G'
    ]
    assert (
        limited([], 'clamp', scheduler='local', test={'time_limit': '2h'}).test.job.time_limit
        == 3600
    )


@pytest.mark.parametrize('option', ['-n3 -N3', '-c9', '--gres=gpu:3'])
def test_clamp_never_changes_a_tests_shape(option):
    assert 'It cannot be clamped' in limited([option], 'clamp').error


def test_over_limit_belongs_to_its_own_rules_limits():
    rules = [{'limits': {'nodes': 1}, 'over_limit': 'skip'}, {'limits': {'time': '1m'}}]
    assert script(policy={'rules': rules}, job_options=['-n2', '-N2']).skipped
    timed = script(policy={'rules': rules}, job_options=['-t2'])
    assert (timed.codes, timed.skipped) == (['over-limit'], False)
    lifted = {'rules': [*rules, {'limits': {'time': None}}]}
    assert script(policy=lifted, job_options=['-t2']).lines == ['-t2']


@pytest.mark.parametrize(
    ('scheduler', 'options', 'want'),
    [
        (
            'slurm',
            ['--gres=gpu:a100:2,nvme:1', '--mem-per-gpu=1G', '-c64'],
            ['--gres=nvme:1', '--cpus-per-task=8'],
        ),
        ('slurm', ['--gpus-per-node=4', '--gpu-bind=closest'], []),
        ('pbs', ['ngpus=2', 'ncpus=64'], ['-l select=1:mpiprocs=1:ncpus=8']),
    ],
)
def test_a_build_job_can_be_clamped_to_no_gpu(scheduler, options, want):
    limits = {'gpus_per_node': 0, 'cpus_per_node': 8}
    case = {'scheduler': scheduler, 'more': {'phase': 'build'}}
    assert limited(options, 'clamp', limits, build=True, **case).lines == want
    assert 'clamped' not in limited(options, 'clamp', limits, **case).codes


@pytest.mark.parametrize(
    ('kills', 'options', 'want'),
    [
        ({}, '--mem=1G;-t10', '--mem=1G;-t10'),
        ({'memory': 1}, '--mem=1G;-t10', '--mem=2G;-t10'),
        ({'memory': 2, 'time': 1}, '--mem=1G;-t10', '--mem=4G;--time=00:15:00'),
        (
            {'memory': 1, 'time': 1},
            '-c2;--mem-per-cpu=5G;-t50',
            '-c2;--mem-per-cpu=8G;--time=01:00:00',
        ),
        ({'memory': 1}, '--mem=1G;hetjob', '--mem=2G;hetjob'),
        ({'memory': 1}, '--mem=16G', '--mem=16G'),
    ],
)
def test_a_retry_grows_what_it_lacked_up_to_the_limit(kills, options, want):
    growth = {'grow_on_retry': {'memory': 2, 'time': 1.5}}
    assert limited(options.split(';'), more=growth, kills=kills).lines == want.split(';')


NODE = {'processor': {'num_cpus': 32}, 'devices': [{'type': 'gpu', 'num_devices': 4}]}


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs'])
@pytest.mark.parametrize('limits', [{'cpus_per_node': 8}, {'gpus_per_node': 2}])
def test_a_whole_node_is_over_the_limit_if_the_test_wants_it(scheduler, limits):
    given = {'scheduler': scheduler, 'policy': {'rules': [{'limits': limits}]}}
    whole = {'slurm': '--exclusive', 'pbs': '-l place=excl'}[scheduler]
    assert 'a whole node' in script(test={'exclusive_access': True}, **given, **NODE).error
    by_access = script(access=[whole], **given, **NODE)
    assert (by_access.error, by_access.codes) == ('', ['over-limit'])
    assert script(test={'exclusive_access': True}, **given).error == ''  # Its size is unknown.


def test_memory_per_cpu_is_clamped_for_all_cpus_of_a_whole_node():
    rule = {'limits': {'memory_per_node': '8Gi'}, 'over_limit': 'clamp'}
    options = ['--exclusive', '--mem-per-cpu=1G']
    outcome = script(policy={'rules': [rule]}, job_options=options, **NODE)
    assert outcome.lines == ['--exclusive', '--mem-per-cpu=256M']
    assert outcome.resolution.memory.size == 8 * 1024**3


@pytest.mark.parametrize(
    ('node', 'codes'),
    [({'memory': '8Gi'}, []), ({'memory': '9Gi'}, ['over-limit']), ({}, ['over-limit'])],
)
def test_all_memory_is_the_nodes_where_that_is_known(node, codes):
    rule = {'limits': {'memory_per_node': '8Gi'}, 'node': node, 'grow_on_retry': {'memory': 2}}
    outcome = script(policy={'rules': [rule]}, job_options=['--mem=0'], kills={'memory': 1})
    assert outcome.codes == codes


def test_only_a_release_that_fills_a_jobs_nodes_holds_it_to_a_quota_with_all_of_those_cpus():
    options = ['--nodes=2', '--ntasks=4', '--ntasks-per-node=8']
    policy = {'quotas': {'capacity': {'cpus': 8}}}
    assert bounds_of(script(job_options=options))[1] == (4, 16)
    assert script(policy=policy, job_options=options).error == ''
    assert judged('slurm', ';'.join(options), policy=policy).codes == ['never-fits']


@pytest.mark.parametrize(
    ('scheduler', 'options'),
    [
        ('slurm', '--time=240;--time-min={}'),
        ('pbs', '-l max_walltime=4:00:00;-l min_walltime={}:00'),
    ],
)
def test_a_job_that_may_be_shortened_is_judged_on_its_least_time(scheduler, options):
    def codes(minutes):
        given = options.format(minutes).split(';')
        policy = {'rules': [{'limits': {'time': '30m'}}]}
        return script(scheduler=scheduler, policy=policy, job_options=given).codes

    assert (codes(30), codes(31)) == ([], ['over-limit'])
