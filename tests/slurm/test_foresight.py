"""Random requests go to a real Slurm, which runs them, refuses them or leaves them pending."""

import os
import re
import time

import pytest
from support.foresight import Liveness, assert_typical, compare, each
from support.slurm import Slurm

# Lines of slurm.conf, and more for the intel and the amd nodes.
SHAPES = {
    'plain': (),
    'threads': ('', 'CoresPerSocket=8 ThreadsPerCore=2', 'CoresPerSocket=8 ThreadsPerCore=2'),
    'mixed': ('', 'CoresPerSocket=4 RealMemory=16384', 'ThreadsPerCore=2 Gres=nvme:2'),
    'strict': ('EnforcePartLimits=ALL\nDefMemPerCPU=3000',),
    'cpus': ('SelectTypeParameters=CR_CPU_Memory', 'ThreadsPerCore=2', 'ThreadsPerCore=2'),
    'no_memory': ('SelectTypeParameters=CR_Core',),
    'sockets': ('SelectTypeParameters=CR_Socket_Memory',),
    'gpu_defaults': ('PartitionName=pgpu Nodes=n[1-4] DefCpuPerGPU=4 DefMemPerGPU=6000',),
}
SHAPE = os.environ.get('CLUSTER_SHAPE', 'plain')
PARTITIONS = 'main small small pacct pqos pmin pcpu ptight pexcl pexcl pmpc pmpc small,main nope'
PARTITIONS += ' pgpu' * 8 if SHAPE == 'gpu_defaults' else ''
MEMORY = [
    *each('--mem=', '100M 1G 2G 4G 9G 40G 65G 0'),
    *each('--mem-per-cpu=', '100M 256M 1G 1500M 3G 9G'),
    '--gres=gpu:1;--mem-per-gpu=4G',
]
GRES = [
    *each('--gres=', 'gpu:1 gpu:1 gpu:2 gpu:a100:4 gpu:5 gpu:v100:1 nvme:1,gpu:1 nvme:3'),
    *each('--gpus', '=4 =a100:8 -per-task=1 -per-node=2 -per-node=2;--cpus-per-gpu=3'),
]
# Each has its chance.
TOPICS = (
    (0.6, each('-p ', PARTITIONS)),
    (0.3, each('--qos=', 'tight deny pernode grp peruser minq long long notmine')),
    (0.12, each('-A ', 'lim lim proj other')),
    (0.4, each('-t ', '5 10 20 45 0 700 240;--time-min=8')),
    (0.55, MEMORY),
    (0.35, GRES),
    (0.2, each('-C ', 'intel amd ib intel&eth intel|amd intel&amd [rack1|rack2] amd*1')),
    (0.15, ['--exclusive']),
    (0.12, each('-w ', 'n1 n3 n[1-2] n9') + each('-x ', 'n1 n[1-3] n[1-4]')),
    (0.08, each('-L ', 'matlab:2 ansys matlab:5 nope')),
    (0.15, [*each('-N', '1 2 2-4 5'), '--mincpus=6', '--spread-job', '--overcommit']),
    (0.1, ['--hint=nomultithread', '--ntasks-per-core=1', '--threads-per-core=1']),
)
LAYOUTS = [(1, None)] * 6 + [(1, 1), (2, 1), (2, 2), (4, 2), (4, 4), (8, 4), (5, 4), (32, 32)]
LAYOUTS += [(64, 32), (5, 1), (2, None), (4, None), (40, None), (200, None)]
AT_ONCE = 60
PASSING = ('None', 'Priority', 'Nodes required', 'ReqNodeNotAvail')


def request(random):
    tasks, per_node = random.choice(LAYOUTS)
    per_task = random.choice([None] * 9 + [2, 2, 3, 4, 16, 33])
    chosen = [random.choice(phrases) for chance, phrases in TOPICS if random.random() < chance]
    # Slurm 24.11.5's controller dies of some jobs that spread their GPUs.
    if any(phrase.startswith('--gpus') for phrase in chosen):
        chosen = [phrase for phrase in chosen if phrase != '--spread-job']
    return {
        'test': {'num_tasks': tasks, 'num_tasks_per_node': per_node, 'num_cpus_per_task': per_task},
        'job_options': [option for phrase in chosen for option in phrase.split(';')],
    }


def stuck_jobs(slurm):
    """Cancel those that wait although nothing runs, until the queue is empty."""
    stuck, before, since = {}, None, 0
    while listing := slurm.call('squeue', '-a', '-h', '-o', '%A %t %r'):
        rows = [line.split(' ', 2) for line in listing.splitlines()]
        if len(rows) != before or any(state != 'PD' for _, state, _ in rows):
            before, since = len(rows), time.monotonic()
        elif time.monotonic() - since > 3:
            found = {job: why for job, _, why in rows if not why.startswith(PASSING)}
            if not found and time.monotonic() - since > 8:
                job, _, why = min(rows, key=lambda row: int(row[0]))  # It holds up the others.
                found = {job: why}
            if found:
                stuck |= found
                slurm.call('scancel', *found)
        time.sleep(0.3)
    return stuck


def held_by(job):
    tres = dict(item.split('=') for item in job.get('AllocTRES', job.get('TRES')).split(','))
    held = {
        'nodes': int(tres['node']),
        'cpus': int(tres['cpu']),
        'gpus': int(tres.get('gres/gpu', 0)),
    }
    if size := tres.get('mem'):  # Not every Slurm counts it.
        held['memory'] = float(size[:-1]) * 1024 ** (2 + 'MGT'.index(size[-1]))
    return held


def submit(slurm, header):
    answer = slurm.attempt('sbatch', '--parsable', '-o/dev/null', '-e/dev/null', header=header)
    is_lost = re.search('Unable to contact|Zero Bytes|Unexpected missing socket', answer.stderr)
    assert not is_lost, f'the controller has died, at this job or the one before: {header}'
    return answer


def fates(slurm, headers):
    """Many at once, so that the cluster is partly busy and spreads some."""
    for start in range(0, len(headers), AT_ONCE):
        answers = [submit(slurm, header) for header in headers[start : start + AT_ONCE]]
        stuck = stuck_jobs(slurm)
        listing = slurm.call('scontrol', '-a', '-o', 'show', 'job').splitlines()
        jobs = [dict(re.findall(r'(?<!\S)(\w+)=(\S*)', line)) for line in listing]
        by_id = {job.get('JobId'): job for job in jobs}
        for answer in answers:
            job_id = answer.stdout.strip()
            if answer.returncode:
                yield Liveness('refused', ' '.join(answer.stderr.split())[-90:])
            elif job_id in stuck:
                yield Liveness('pends', stuck[job_id])
            elif by_id[job_id]['NodeList'] in ('', '(null)'):
                yield Liveness('pends', by_id[job_id]['Reason'])
            else:
                yield Liveness('ran', held=held_by(by_id[job_id]), id=job_id)


@pytest.fixture
def shaped_slurm(cluster, slurm_prefix):
    slurm = cluster(Slurm, slurm_prefix, True, *SHAPES[SHAPE])
    slurm.drain()
    return slurm


def test_we_foresee_what_never_runs_and_bound_what_does(shaped_slurm):
    tally = compare(
        'slurm', shaped_slurm, request, lambda headers: list(fates(shaped_slurm, headers))
    )
    if SHAPE == 'plain':
        assert_typical(tally)
