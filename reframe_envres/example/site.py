"""This is an ordinary ReFrame site, with a Slurm cluster, a PBS cluster and your own machine."""

site_configuration = {
    'systems': [
        {
            'name': 'hpc',
            'hostnames': ['hpc-login'],
            'partitions': [
                {
                    'name': 'main',
                    'scheduler': 'slurm',
                    'launcher': 'srun',
                    'access': ['--partition=main', '--mem-per-cpu=512M'],
                    'environs': ['cuda'],
                    'features': ['gpu'],
                    'resources': [
                        {'name': 'memory', 'options': ['--mem={size}']},
                        {'name': 'gpu', 'options': ['--gres=gpu:{type}:{count}']},
                    ],
                },
                {
                    'name': 'small',
                    'scheduler': 'slurm',
                    'launcher': 'srun',
                    'access': ['--partition=small'],
                    'environs': ['builtin'],
                },
            ],
        },
        {
            'name': 'pbs_cluster',
            'hostnames': ['pbs-login'],
            'partitions': [
                {
                    'name': 'main',
                    'scheduler': 'pbs',
                    'launcher': 'local',
                    'access': ['-q workq'],
                    'environs': ['builtin'],
                    'resources': [{'name': 'memory', 'options': ['mem={size}']}],
                }
            ],
        },
        {
            'name': 'laptop',
            'hostnames': ['.*'],
            'partitions': [
                {'name': 'here', 'scheduler': 'local', 'launcher': 'local', 'environs': ['builtin']}
            ],
        },
    ],
    'environments': [{'name': 'cuda', 'resources': {'gpu': {'type': 'a100', 'count': 1}}}],
}
