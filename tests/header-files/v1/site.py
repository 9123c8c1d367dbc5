import reframe_envres

reframe_envres.enable()


def partition(scheduler, *access):
    return {
        'name': scheduler,
        'scheduler': scheduler,
        'launcher': 'mpirun',
        'environs': ['env'],
        'access': list(access),
        'processor': {'num_cpus': 8},
    }


site_configuration = {
    'systems': [
        {
            'name': 'site',
            'hostnames': ['.*'],
            'partitions': [
                partition('slurm', '--account=physics', '--export=ALL,TOKEN=abc'),
                partition('pbs', r'-v TOKEN=a\,b,LEVEL=1'),
            ],
        }
    ],
    'environments': [{'name': 'env'}],
}
