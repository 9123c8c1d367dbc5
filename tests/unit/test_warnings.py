"""Each warning stands beside the healthy case that is most like it."""

import pytest
from support.clusters import judged
from support.inprocess import script

PBS = {'scheduler': 'pbs'}
TASKS = {'num_tasks': 4, 'num_tasks_per_node': 4, 'num_cpus_per_task': 2, 'time_limit': '1h'}


def bound(template, value, **more):
    return {'templates': {'r': [template]}, 'environment': {'r': {'v': value}}, **more}


@pytest.mark.parametrize(
    ('code', 'faulty', 'healthy'),
    [
        (
            'lowered-by-access',
            {'access': ['-t 10'], 'test': TASKS},
            {'access': ['-t 90'], 'test': TASKS},
        ),
        (
            'lowered-by-access',
            {'access': ['-t 10'], 'test': TASKS},
            {'access': ['-t 10'], 'time_limit': '1h'},
        ),
        (
            'lowered-by-access',
            {'access': ['-c1'], 'test': TASKS},
            {'job_options': ['-c1'], 'test': TASKS},
        ),
        ('lowered-by-access', {'access': ['-n2'], 'test': TASKS}, {'access': ['-n2']}),
        (
            'lowered-by-access',
            {**PBS, 'access': ['-l walltime=60'], 'access_in_submit': True, 'test': TASKS},
            {**PBS, 'access': ['-l walltime=60'], 'test': TASKS},
        ),
        ('unexpanded-variable', {'access': ['-A $PROJECT']}, {'access': ['--uenv=$SCRATCH/a']}),
        ('unexpanded-variable', {**PBS, 'access': ['-A ${P}']}, {**PBS, 'access': ['-A 5$']}),
        (
            'stray-directive',
            {'test': {'prerun_cmds': ['#SBATCH --mem=1G']}},
            {'test': {'prerun_cmds': ['cat >inner.sh <<END', '#SBATCH --mem=1G', 'END']}},
        ),
        (
            'stray-directive',
            {**PBS, 'test': {'prerun_cmds': ['#PBS -l mem=1gb']}},
            {**PBS, 'test': {'prerun_cmds': ['grep "#PBS" rfm_job.sh']}},
        ),
        ('foreign-option', {'job_options': ['-l h_vmem=8G']}, {'job_options': ['--uenv=a']}),
        ('foreign-option', {'job_options': ['#PBS -l mem=1gb']}, {'job_options': ['#DW a']}),
        ('zero-walltime', {**PBS, 'job_options': ['-l walltime=0']}, {'job_options': ['-t0']}),
        ('empty-value', bound('--uenv={v}', ''), {'cli': ['--uenv=']}),
        ('empty-value', bound('--gres={v}', ''), bound('--exclude={v}', '')),
        (
            'dropped-request',
            {'access': ['--threads-per-core=2'], 'job_options': ['--hint=nomultithread']},
            {'access': ['--threads-per-core=1'], 'job_options': ['--hint=nomultithread']},
        ),
        ('unknown-resource', {'environment': {'r': {'v': 1}}}, {'environment': {'r': {}}}),
        ('unknown-resource', {'environment': {'r': {'v': 0}}}, {'environment': {'r': {'v': None}}}),
        (
            'unknown-resource',
            {'environment': {'qos': {'v': 'a'}}, 'access': ['--qos=b']},
            {'environment': {'qos': {'v': 'a'}}, 'access': ['-q a']},
        ),
        ('changed-from-stock', bound('--export={v}', None), bound('--qos={v}', None)),
        (
            'changed-from-stock',
            bound('--mail-type={v}', None),
            bound('-l gpu={v}', None, scheduler='sge'),
        ),
    ],
)
def test_it_is_given_only_where_something_is_wrong(code, faulty, healthy):
    assert script(**faulty).codes == [code]
    assert script(**healthy).codes == []


@pytest.mark.parametrize(
    ('kind', 'options', 'prefix'),
    [('slurm', '-p small;-t 120', '#SBATCH'), ('pbs', 'ncpus=17', '#PBS')],
)
def test_a_script_that_the_job_writes_leaves_it_judged(kind, options, prefix):
    commands = ['cat >inner.sh <<END', f'{prefix} -A a', 'END']
    assert judged(kind, options, test={'prerun_cmds': commands}).codes == ['cannot-run']
    assert judged(kind, options, test={'prerun_cmds': commands[1:2]}).codes == ['stray-directive']


@pytest.mark.parametrize(
    ('scheduler', 'line', 'codes'),
    [
        ('slurm', '--cpus-per-task=4', ['lowered-by-template']),
        ('slurm', '--gres=gpu:{n} -c 4', ['lowered-by-template']),
        ('slurm', '--time=5', ['lowered-by-template']),
        ('slurm', '--cpus-per-task={n}', []),
        ('slurm', '--cpus-per-task=16', []),
        ('pbs', 'ncpus=4', ['lowered-by-template']),
        ('pbs', 'ncpus={n}', []),
    ],
)
def test_a_templates_fixed_word_that_lowers_the_test_is_told(scheduler, line, codes):
    outcome = script(
        scheduler=scheduler,
        templates={'r': [line, '-A a{n}']},
        extra_resources={'r': {'n': 2}},
        test={'num_cpus_per_task': 8, 'time_limit': '1h'},
    )
    assert outcome.codes == codes


@pytest.mark.parametrize(
    ('variable', 'options', 'warns'),
    [
        ('SLURM_MEM_PER_CPU', ['--mem=1G'], True),
        ('SLURM_MEM_PER_NODE', ['--mem-per-cpu=1G'], True),
        ('SLURM_MEM_PER_CPU', ['--mem-per-cpu=1G'], False),
        ('SLURM_MEM_PER_CPU', ['--mem=1G', '--export=NONE'], False),
        ('SLURM_MEM_PER_CPU', [], False),
    ],
)
def test_an_inherited_memory_variable(monkeypatch, variable, options, warns):
    monkeypatch.setenv(variable, '100')
    assert script(job_options=options).codes == (['inherited-variable'] if warns else [])
