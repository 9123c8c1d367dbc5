"""Where the scheduler kills a job at its reservation: what is reserved, and what has killed it."""

import pytest
from support.clusters import judged
from support.inprocess import script

from reframe_envres.model.resolution import Enforcer
from reframe_envres.schedulers.slurm import kills
from reframe_envres.schedulers.slurm.jobs import read_accounting
from reframe_envres.schedulers.slurm.settings import enforcement_of, method_of
from reframe_envres.schedulers.status import Ending

MIB = 1 << 20
TRACKED, UNTRACKED = ({'SelectTypeParameters': text} for text in ('CR_CORE_MEMORY', 'CR_CORE'))
CGROUPS = TRACKED | {'TaskPlugin': 'task/cgroup'}
KERNEL = CGROUPS | {'ConstrainRAMSpace': 'yes', 'AllowedRAMSpace': '100.0%'}
SWAP = KERNEL | {'ConstrainRAMSpace': 'no', 'ConstrainSwapSpace': 'yes', 'AllowedSwapSpace': '0.0%'}
SAMPLES = TRACKED | {'JobAcctGatherType': 'x/linux', 'JobAcctGatherParams': 'UsePss,OverMemoryKill'}


@pytest.mark.parametrize(
    ('settings', 'factor'),
    [
        (KERNEL, 1),
        (KERNEL | {'AllowedRAMSpace': '150.0%'}, 1.5),
        (KERNEL | {'TaskPlugin': 'task/affinity'}, None),
        (KERNEL | {'ConstrainRAMSpace': 'no'}, None),
        (KERNEL | UNTRACKED, None),
        (KERNEL | {'SelectTypeParameters': 'CR_MEMORY,CR_LLN'}, 1),
        ({'SelectType': 'select/linear'} | {k: KERNEL[k] for k in KERNEL.keys() - TRACKED}, None),
        (CGROUPS, None),
        (SWAP, 1),
        (SWAP | {'AllowedSwapSpace': '50.0%', 'AllowedRAMSpace': '300.0%'}, 1.5),
        (SWAP | {'AllowedSwapSpace': '50.0%', 'ConstrainRAMSpace': 'yes'}, 1),
        (SWAP | {'ConstrainSwapSpace': 'no'}, None),
        (SWAP | UNTRACKED, None),
        (SAMPLES | UNTRACKED, None),
        (SAMPLES, 1),
        (SAMPLES | {'JobAcctGatherType': '(null)'}, None),
        (SAMPLES | {'JobAcctGatherParams': 'NoOverMemoryKill'}, None),
    ],
)
def test_only_what_the_settings_show_counts(settings, factor):
    found = enforcement_of(settings)
    assert (found and found.factor) == factor


@pytest.mark.parametrize(
    ('cluster', 'partitions', 'is_enforced'),
    [
        (TRACKED, 'NONE CR_SOCKET_MEMORY', True),
        (TRACKED, 'NONE CR_CORE', False),
        (UNTRACKED, 'CR_CORE_MEMORY', True),
        (UNTRACKED, 'NONE CR_CORE_MEMORY', False),
    ],
)
def test_every_partition_has_to_track_memory(cluster, partitions, is_enforced):
    own = [{'SelectTypeParameters': text} for text in partitions.split()]
    assert bool(enforcement_of(SAMPLES | cluster, own)) == is_enforced


@pytest.mark.parametrize(
    ('settings', 'factor'),
    [
        (SWAP | {'AllowedSwapSpace': '50.0%'}, 1.5),
        (KERNEL | SAMPLES | {'AllowedRAMSpace': '150.0%'}, 1.5),
        (KERNEL | UNTRACKED, None),
        (SAMPLES, None),
    ],
)
def test_a_peak_is_cut_only_to_a_limit_that_the_kernel_has(settings, factor):
    assert method_of(settings).kernel_limit == factor


def test_a_limit_on_swap_may_hide_the_kill_of_a_step():
    passed, resolution = Ending('COMPLETED', 0), script().resolution
    assert kills.may_be_hidden(SWAP, passed, resolution)
    assert not kills.may_be_hidden(SWAP | {'ConstrainSwapSpace': 'no'}, passed, resolution)


@pytest.mark.parametrize(
    ('memory', 'options', 'percent', 'line', 'size', 'hard', 'codes'),
    [
        ({'size': '100M', 'max': '400M'}, '', 100, '--mem=400M', 400, 400, ['max-reserved']),
        ({'size': '100M', 'max': '400M'}, '', 150, '--mem=400M', 400, 400, ['max-reserved']),
        ({'size': '400M', 'max': '400M'}, '', 100, '--mem=400M', 400, 400, []),
        ({'size': '100M'}, '', 100, '--mem=100M', 100, 100, []),
        (
            {'per_cpu': '10M', 'max': '398M'},
            '-c4',
            100,
            '--mem-per-cpu=100M',
            400,
            400,
            ['max-reserved'],
        ),
    ],
)
def test_a_job_reserves_its_max(memory, options, percent, line, size, hard, codes):
    def enforcing(facts):
        facts['memory_enforcement'] = {'setting': 'ConstrainRAMSpace=yes', 'percent': percent}

    rule = {'portable': True, 'memory_oversubscription': True}
    job = judged('slurm', options, enforcing, rule, extra_resources={'memory': memory})
    limits = job.resolution.memory
    assert line in job.lines
    assert (limits.size // MIB, limits.hard // MIB, job.codes) == (size, hard, codes)
    assert limits.enforced_by is Enforcer.SCHEDULER or memory.get('max') == memory['size']


def test_a_max_that_the_kernel_allows_stays_with_the_watchdog():
    def lenient(facts):
        facts['memory_enforcement'] = {'setting': 'ConstrainRAMSpace=yes', 'percent': 400}

    rule, memory = {'portable': True, 'memory_oversubscription': True}, {'size': '1G', 'max': '3G'}
    job = judged('slurm', '', lenient, rule, extra_resources={'memory': memory})
    assert (job.lines, job.warnings) == (['--mem=1G'], [])
    assert job.resolution.memory.enforced_by is Enforcer.WATCHDOG


@pytest.mark.parametrize(
    ('settings', 'step', 'found'),
    [
        (KERNEL, '7.0|OUT_OF_MEMORY|mem=800M,node=2||app', ''),
        (KERNEL, '7.0|OUT_OF_MEMORY|mem=400M,node=1||a|b', ''),
        (KERNEL, '7.0|OUT_OF_MEMORY|mem=100M,node=2||app', 'its own limit of 50 MiB'),
        (KERNEL, '7.batch|OUT_OF_MEMORY|mem=400M,node=1||batch', ''),
        (KERNEL, '7.1|OUT_OF_MEMORY|mem=800M,node=2||envres-memory', None),
        (KERNEL, '7.0|FAILED|mem=400M,node=1|mem=900M|app', None),
        (SAMPLES, '7.0|CANCELLED by 0|mem=400M,node=1|cpu=00:01,mem=500M,vmem=9G|app', ''),
        (SAMPLES, '7.0|CANCELLED by 0|mem=400M,node=1|cpu=00:01,mem=300M,vmem=9G|app', None),
        (SAMPLES, '7.0|COMPLETED|mem=400M,node=1|mem=500M|app', None),
    ],
)
def test_the_steps_in_the_accounts_tell_of_a_kill(settings, step, found):
    resolution = script(job_options=['--mem=400M']).resolution
    sign = kills.read_killed_step(f'7|COMPLETED|mem=800M,node=2||j\n{step}', settings, resolution)
    assert (sign and sign.step_limit) == found


def test_the_accounts_tell_the_time_without_a_suspension():
    (part,) = read_accounting('7|n1|100|700|||cpu=1,node=1|00:01|00:01:40', 30)['7'].parts
    assert (part.ended - part.started, part.elapsed) == (600, 100)
