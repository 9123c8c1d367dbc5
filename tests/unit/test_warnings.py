"""Each warning stands beside the healthy case that is most like it."""

import pytest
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
