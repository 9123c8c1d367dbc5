import json

import pytest
import yaml
from support.runs import ROOT

from reframe_envres.commands import discover
from reframe_envres.schedulers.pbs.cluster import PbsCluster
from reframe_envres.schedulers.pbs.cluster import reading as pbs_reading
from reframe_envres.schedulers.slurm.cluster import SlurmCluster, reading
from reframe_envres.schedulers.snapshot_changes import changes

RECORDED = ROOT / 'tests' / 'support' / 'pbs-output'


def limits_of(limits):
    return discover.document({'a:b': limits})['policy']['rules'][0]['limits']


def pbs_cluster(server, queues, vnodes):
    return PbsCluster(*pbs_reading.read(server, queues, vnodes, None))


PARTITIONS = """\
PartitionName=a Default=YES MaxNodes=UNLIMITED MaxTime=1-00:00:00 MaxCPUsPerNode=UNLIMITED MaxMemPerNode=UNLIMITED
PartitionName=b Default=NO MaxNodes=1 MaxTime=UNLIMITED MaxCPUsPerNode=4 MaxMemPerNode=1024
"""  # noqa: E501
NODES = """\
NodeName=n1 CPUEfctv=6 CPUTot=8 AvailableFeatures=fat Gres=(null) OS=Linux 6 #1 RealMemory=9216 MemSpecLimit=1024 Partitions=a
NodeName=n2 CPUTot=16 AvailableFeatures=gpu Gres=gpu:a100:2(S:0,1),gpu:v100:1(S:0) RealMemory=4096 Partitions=a,b Reason=CPUTot=99
"""  # noqa: E501


@pytest.mark.parametrize(
    ('options', 'config', 'want'),
    [
        ({}, '', (16, 3, '8Gi', 2, '24h')),
        ({}, 'MaxMemPerNode     = 2048', (16, 3, '2Gi', 2, '24h')),
        ({'--constraint': 'fat'}, '', (6, 0, '8Gi', 1, '24h')),
        ({'--constraint': 'fat*1'}, '', (16, 3, '8Gi', 2, '24h')),
        ({'--exclude': 'n1'}, '', (16, 3, '4Gi', 1, '24h')),
        ({'--partition': 'b'}, '', (4, 3, '1Gi', 1)),
        ({'--partition': 'a,b'}, '', (16, 3, '8Gi', 2)),
        ({'--partition': 'a,b'}, 'EnforcePartLimits = ALL', (4, 3, '1Gi', 1, '24h')),
    ],
)
def test_slurm_with_mixed_nodes(options, config, want):
    limits = SlurmCluster(
        *reading.read(reading.Answers(config, PARTITIONS, NODES), 'me', [])
    ).limits(options)
    assert tuple(limits_of(limits).values()) == want


@pytest.mark.parametrize(
    ('access', 'want'),
    [
        ([], {'cpus_per_node': 16, 'gpus_per_node': 4, 'memory_per_node': '16Gi'}),
        (['host=cpu0'], {'cpus_per_node': 8, 'gpus_per_node': 0, 'memory_per_node': '8Gi'}),
        (
            ['-q limited@pbshost'],
            {
                'cpus_per_node': 8,
                'gpus_per_node': 2,
                'memory_per_node': '8Gi',
                'nodes': 4,
                'time': '1h',
            },
        ),
    ],
)
def test_a_replay_of_recorded_pbs_output(site, access, want):
    site.program('qstat', f'cat {RECORDED}/qstat$1.json')
    site.program('pbsnodes', f'cat {RECORDED}/pbsnodes$1.json')
    site.configure(scheduler='pbs', access=access)
    policy = site.tool('discover').output
    assert yaml.safe_load(policy)['rules'][0]['limits'] == want
    assert ('sums over all chunks' in policy) == ('nodes' in want)
    assert site.tool('lint', '--strict', '--policy', str(site.write('p.yaml', policy))).status == 0


def test_a_queue_on_another_server_does_not_get_this_servers_limits():
    names = ('qstat-Bf', 'qstat-Qf', 'pbsnodes-av')
    cluster = pbs_cluster(*((RECORDED / f'{name}.json').read_text() for name in names))
    assert cluster.limits({'-q': 'limited@elsewhere'}).limits == {}


@pytest.mark.parametrize('server', ['', '@pbshost'])
def test_a_routing_queue_has_the_widest_of_its_destinations(server):
    queues = json.loads((RECORDED / 'qstat-Qf.json').read_text())
    queues['Queue']['entry'] = {'route_destinations': f'limited,maxonly{server},entry'}
    texts = (
        (RECORDED / 'qstat-Bf.json').read_text(),
        json.dumps(queues),
        (RECORDED / 'pbsnodes-av.json').read_text(),
    )
    want = {'cpus_per_node': 16, 'gpus_per_node': 2, 'memory_per_node': '8Gi', 'time': '1h'}
    assert limits_of(pbs_cluster(*texts).limits({'-q': 'entry'})) == want


def test_a_value_that_points_to_another_vnodes_counts_once_on_its_host():
    def vnode(host, **has):
        return {'resources_available': {'host': host, 'ncpus': 4, **has}}

    vnodes = {
        'a[0]': vnode('a', mem='8gb', model='fat'),
        'a[1]': vnode('a', mem='@a[0]', model='@a[0]'),
        'b': vnode('b', mem='@a[0]', model='@a[0]', ncpus=12),
        'c': vnode('c', mem='64gb', model='thin'),
    }
    server, queues = ((RECORDED / f'qstat-{name}.json').read_text() for name in ('Bf', 'Qf'))
    cluster = pbs_cluster(server, queues, json.dumps({'nodes': vnodes}))
    limits = cluster.limits({'-l select': '1:model=fat'})
    assert limits_of(limits) == {'cpus_per_node': 12, 'memory_per_node': '8Gi'}
    assert limits.smallest_node.cpus == 8


@pytest.mark.parametrize(
    ('scheduler', 'body', 'words'),
    [
        ('pbs', None, 'cannot run qstat'),
        ('pbs', 'echo "<html>"', 'did not print the JSON of PBS'),
        ('slurm', 'echo cannot contact the controller >&2; exit 1', 'status 1: cannot contact'),
        ('slurm', 'sleep 600', 'scontrol gave no answer within 1 s'),
        ('slurm', 'echo PartitionName=mian', "Slurm has no partition 'main'. Did you mean 'mian'?"),
        ('local', None, 'no Slurm or PBS partition'),
    ],
)
def test_a_command_that_does_not_answer(site, scheduler, body, words):
    for name in ('scontrol', 'qstat', 'pbsnodes') if body else ():
        site.program(name, body)
    site.configure(scheduler=scheduler, access=['-p main'] * (scheduler == 'slurm'))
    path = {} if body else {'PATH': site.variables['PATH'].split(':')[1]}
    done = site.tool('discover', '--timeout=1', **path)
    assert (done.status, done.output) == (2, '')
    assert words in done.complaints


def slurm_facts(config='', partitions=PARTITIONS, nodes=NODES, **more):
    return reading.read(reading.Answers(config, partitions, nodes, **more), 'me', [])[0]


@pytest.mark.parametrize(
    ('now', 'lines'),
    [
        ({'nodes': NODES.replace('OS=', 'State=DOWN OS=')}, []),
        ({'reservations': 'ReservationName=repair Nodes=n1 State=ACTIVE'}, []),
        (
            {'partitions': PARTITIONS.replace('1-00:00:00', '02:00:00')},
            ['partitions.a.max_time was 24h, and is now 2h.'],
        ),
        (
            {'config': 'JobSubmitPlugins = lua'},
            ['submit_filters is new: JobSubmitPlugins=lua.'],
        ),
        (
            {
                'nodes': NODES.replace('RealMemory=4096', 'RealMemory=2048').replace(
                    'a100:2', 'a100:1'
                )
            },
            [
                'memory of node n2 was 4 GiB, and is now 2 GiB.',
                'gres.gpu:a100 of node n2 was 2, and is now 1.',
            ],
        ),
        ({'nodes': NODES.replace('=n1', '=n7')}, ['node n1 is gone.', 'node n7 is new.']),
        (
            {'partitions': PARTITIONS.replace(' MaxNodes=1', '')},
            ['partitions.b.max_nodes is gone, and was 1.'],
        ),
    ],
)
def test_how_a_cluster_differs_from_its_snapshot(now, lines):
    before = json.loads(json.dumps(slurm_facts()))
    assert list(map(str, changes(before, slurm_facts(**now)))) == lines


def test_a_changed_vnode_and_queue_of_pbs_are_named():
    texts = [(RECORDED / f'{x}.json').read_text() for x in ('qstat-Bf', 'qstat-Qf', 'pbsnodes-av')]
    before, now = (json.loads(json.dumps(pbs_cluster(*texts).snapshot())) for _ in range(2))
    now['hosts'][-1]['vnodes'][0]['resources']['ncpus'] = '3'
    del now['queues']['limited']
    queue, vnode = map(str, changes(before, now))
    assert queue.startswith('queues.limited is gone')
    assert vnode.startswith('vnodes.0.resources.ncpus of node ') and vnode.endswith('now 3.')
