"""This site has many faults, all of which the baselines beside it accept."""

site_configuration = {
    'systems': [
        {
            'name': 'site',
            'hostnames': ['elsewhere'],
            'modules_system': 'lmod',
            'partitions': [
                {
                    'name': 'gpu',
                    'scheduler': 'slurm',
                    'launcher': 'srun',
                    'environs': ['typo', 'empty', 'clash', 'half', 'big', 'plain'],
                    'access': [
                        '--partiton=gpu',
                        '--mem-per-cpu=1G',
                        '--uenv=x',
                    ],
                    'resources': [
                        {'name': 'memory', 'options': ['--mem={size}']},
                        {'name': 'broken', 'options': ['--time={limit']},
                        {'name': 'qos', 'options': ['--qos={name}']},
                        {'name': 'qos', 'options': ['-q {name}']},
                        {'name': 'account', 'options': ['--account={id}']},
                        {'name': 'image', 'options': ['--container-image={file}:{mount}']},
                    ],
                },
                {
                    'name': 'pbs',
                    'scheduler': 'pbs',
                    'launcher': 'mpiexec',
                    'environs': ['bad'],
                    'resources': [
                        {'name': 'memory', 'options': ['mem={size}']},
                        {'name': 'gpu', 'options': ['-l ngpu={n}']},
                    ],
                },
            ],
        }
    ],
    'environments': [
        {'name': 'typo', 'resources': {'memroy': {'size': '1G'}, 'account': {'idd': 'x'}}},
        {'name': 'empty', 'resources': {'account': {'id': ''}}},
        {'name': 'clash', 'resources': {'memory': {'size': '1G'}}},
        {'name': 'half', 'resources': {'image': {'file': 'a'}}},
        {'name': 'big', 'resources': {'memory': {'size': '99G'}}},
        {'name': 'plain'},
        {'name': 'bad', 'resources': {'memory': {'size': 'lots'}}},
    ],
}
