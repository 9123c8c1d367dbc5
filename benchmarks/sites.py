"""Write sites to measure on. Their layers collide, and they have a policy."""

from pathlib import Path

POLICY = """\
rules:
  - portable: true
    defaults: {memory: {size: 2Gi}}
    limits: {memory_per_node: 64Gi, time: 4h, gpus_per_node: 4, nodes: 16}
  - {tags: [large], limits: {memory_per_node: 8Gi}, over_limit: clamp}
quotas:
  capacity: {gpus: 64}
  pools: [{name: large, tags: [large], deserved: {gpus: 16}}, {name: rest, weight: 1}]
"""
CHECKS = Path(__file__).with_name('checks')
ELSEWHERE = {
    'pbs': {'scheduler': 'pbs', 'access': ['-q workq'], 'resources': []},
    # With a processor, ReFrame does not detect this machine's.
    'local': {'scheduler': 'local', 'launcher': 'local', 'processor': {'num_cpus': 64}},
}


def write(folder, partitions=1, environs=1, cases=1, scheduler='slurm', **sections):
    def partition(index):
        on_slurm = {
            'name': f'p{index}',
            'scheduler': 'slurm',
            'launcher': 'mpirun',
            'environs': [f'e{number}' for number in range(environs)],
            'access': [
                f'-p queue{index}',
                '-C intel|amd',
                f'--mem-per-cpu={512 + index}M',
            ],
            'resources': [
                {'name': 'memory', 'options': ['--mem={size}']},
                {'name': '_rfm_gpu', 'options': ['--gres=gpu:{num_gpus_per_node}']},
                {'name': 'scratch', 'options': ['--gres=nvme:{disks}']},
                {'name': 'uenv', 'options': ['--uenv={file}:{mount}']},
            ],
        }
        return on_slurm | ELSEWHERE.get(scheduler, {})

    def environment(index):
        scratch = {'disks': 1 + index}
        resources = {'scratch': scratch, 'uenv': {'file': f'{index}.sqfs', 'mount': '/ue'}}
        return {'name': f'e{index}', 'resources': resources}

    config = {
        'systems': [
            {
                'name': 's',
                'hostnames': ['.*'],
                'partitions': list(map(partition, range(partitions))),
            }
        ],
        'environments': list(map(environment, range(environs))),
        **sections,
    }
    Path(folder, 'stock.py').write_text(f'site_configuration = {config!r}\n')
    enable = "import reframe_envres\nreframe_envres.enable('envres.yaml')\n"
    Path(folder, 'ours.py').write_text(f'{enable}site_configuration = {config!r}\n')
    Path(folder, 'envres.yaml').write_text(POLICY)
    Path(folder, 'checks.py').write_text(
        (CHECKS / 'colliding.py').read_text().replace('CASES = 1', f'CASES = {cases}')
    )
