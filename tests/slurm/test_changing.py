"""Whole suites on a real Slurm whose limits, nodes, partitions and submit filter change."""

import shlex
from functools import partial
from pathlib import Path

import pytest
from support.changing import Event, Scenario
from support.runs import Site
from support.slurm import Slurm

# While the file exists, jobs for 'small' go to 'main', and those that state no memory get 3 GiB.
FILTER = """
function slurm_job_submit(job, partitions, uid)
    local flag = io.open(os.getenv('SLURM_CONF'):gsub('slurm.conf', 'filter') .. '')
    if flag then
        flag:close()
        if job.comment == 'filtered' then job.partition = 'main' end
        if job.min_mem_per_node == nil then job.min_mem_per_node = 3072 end
    end
    return slurm.SUCCESS
end
function slurm_job_modify(job, old, partitions, uid) return slurm.SUCCESS end
"""
PARTITIONS = """
PartitionName=stops Nodes=n[1-4]
PartitionName=grows Nodes=n[1-3]
"""
KINDS = {
    'plain': [],
    'long': ['-p small', '-t 20'],
    'filtered': ['-p small', '-t 5', '--comment=filtered'],
    'group': ['--qos=grp', '-c3'],
    'user': ['--qos=peruser', '-c3'],
    'sized': ['--qos=tight', '-c3', '-t 5'],
    'pinned': ['-w n4'],
    'stopped': ['-p stops'],
    'wide': ['-p grows', '-N3', '-n3'],
    'whole': ['--exclusive', '--mem=1G'],
    'killed': ['--mem=100M'],
}
IMPOSSIBLE = {'endless': ['-p small', '-t 40'], 'huge': ['--qos=grp', '-c9']}
# ReFrame itself gives up on a drained node at a moment of its own, which no two runs share.
SETTINGS = {'scheduler': 'slurm', 'sched_options': {'slurm_job_cancel_reasons': []}}


@pytest.fixture
def changing(cluster, tmp_path, slurm_prefix):
    settings = PARTITIONS + 'JobSubmitPlugins=lua'
    slurm = cluster(Slurm, slurm_prefix, True, settings, '', '', FILTER)

    def event(template, worse, usual, *blocks):
        commands = (shlex.split(template.format(value)) for value in (worse, usual))
        return Event(*(partial(slurm.call, *command) for command in commands), blocks)

    qos, flag = 'sacctmgr -i modify qos {}', Path(slurm.folder, 'filter')
    colleague = ('sbatch', '-o', '/dev/null', '--wrap', 'sleep 6')
    events = {
        'time': event('scontrol update partition=small MaxTime={}', 10, 30, 'long'),
        'group': event(qos.format('grp set GrpTRES=cpu={}'), 2, 4, 'group'),
        'user': event(qos.format('peruser set MaxTRESPerUser=cpu={}'), 0, 4, 'user'),
        'size': event(qos.format('tight set MaxTRESPerJob=cpu={}'), 2, 4, 'sized'),
        'drain': event('scontrol update node=n4 state={}', 'drain reason=x', 'resume', 'pinned'),
        'stop': event('scontrol update partition=stops state={}', 'down', 'up', 'stopped'),
        'nodes': event('scontrol update partition=grows nodes={}', 'n[1-2]', 'n[1-3]', 'wide'),
        'filter': Event(flag.touch, flag.unlink),
        'busy': Event(partial(slurm.call, *colleague, '-N3', '--exclusive', '-x', 'n4')),
        'busy QOS': Event(partial(slurm.call, *colleague, '--qos=grp', '-c2')),
    }
    queries = ('squeue', 'scontrol', 'sacctmgr', 'sinfo', 'sacct')
    scenario = Scenario(KINDS, IMPOSSIBLE, events, queries, ('scancel', 'srun'), tmp_path)
    yield scenario, [Site(tmp_path / name, slurm.environment) for name in ('stock', 'ours')]
    slurm.drain()


@pytest.mark.any_release
def test_with_no_policy_every_result_and_hook_is_as_without_us(changing):
    scenario, sites = changing
    scenario.assert_no_harm_without_a_policy(*sites, **SETTINGS)


def test_give_up_cancels_only_what_cannot_start(changing):
    scenario, sites = changing
    scenario.assert_give_up_cancels_only_what_cannot_start(sites[1], **SETTINGS)
