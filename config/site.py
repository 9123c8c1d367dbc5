"""An example site: any laptop, a Slurm cluster and a PBS cluster.

reframe -C config/site.py -c checks/ -r
reframe -C config/site.py -c checks/ --system slurm_cluster --dry-run
"""

import reframe_envres

reframe_envres.enable('envres.yaml')

site_configuration = {
    'systems': [
        {
            'name': 'slurm_cluster',
            'hostnames': ['slurm-login'],
            'partitions': [
                {
                    'name': 'gpu',
                    # With Slurm accounting, use 'slurm': it also reports exit codes.
                    'scheduler': 'squeue',
                    'launcher': 'srun',
                    'features': ['gpu', 'node_features'],
                    'access': ['--partition=main', '--constraint=intel|amd', '--mem-per-cpu=512M'],
                    'environs': ['plain', 'fast_io'],
                    'resources': [
                        {'name': 'memory', 'options': ['--mem={size}']},
                        {'name': '_rfm_gpu', 'options': ['--gres=gpu:{num_gpus_per_node}']},
                        {'name': 'scratch', 'options': ['--gres=nvme:{disks}']},
                        {'name': 'network', 'options': ['--constraint={kind}']},
                    ],
                }
            ],
        },
        {
            'name': 'pbs_cluster',
            'hostnames': ['pbs-login'],
            'partitions': [
                {
                    'name': 'gpu',
                    'scheduler': 'pbs',
                    # For tests of several tasks, use your MPI's launcher, such as 'mpiexec'.
                    'launcher': 'local',
                    'features': ['gpu'],
                    'access': ['-q workq', '-l place=scatter', 'mem=512mb'],
                    'environs': ['plain', 'fast_io'],
                    'resources': [
                        {'name': 'memory', 'options': ['mem={size}']},
                        {'name': '_rfm_gpu', 'options': ['-l ngpus={num_gpus_per_node}']},
                        # The site defines these two as resources of a host.
                        {'name': 'scratch', 'options': ['nvme={disks}']},
                        {'name': 'network', 'options': ['network={kind}']},
                    ],
                }
            ],
        },
        {
            'name': 'local',
            'hostnames': ['.*'],
            'partitions': [
                {
                    'name': 'default',
                    'scheduler': 'local',
                    'launcher': 'local',
                    'features': ['oversubscription'],
                    'environs': ['plain'],
                }
            ],
        },
    ],
    'environments': [
        {'name': 'plain'},
        {
            'name': 'fast_io',
            'resources': {
                'scratch': {'disks': 1},
                'network': {'kind': 'ib'},
                'memory': {'size': '1.5Gi'},
            },
        },
    ],
}
