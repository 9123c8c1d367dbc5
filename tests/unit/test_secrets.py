"""The values of exported variables show only where they do without us."""

import json

import pytest
from support.inprocess import script

from reframe_envres.commands.lint import baseline
from reframe_envres.commands.lint.places import NOWHERE
from reframe_envres.model import as_json
from reframe_envres.model.secrets import masked, masked_command

TEMPLATE = {'env': ['--export=ALL,TOKEN={token} --mem={size}']}
CASES = [
    {'access': ['--export=ALL,TOKEN=hunter2'], 'job_options': ['--export=ALL,A=1']},
    {'access': ['--export=TOKEN=hunter2,B=1'], 'job_options': ['--export=TOKEN=x']},
    {'access': ['--export', 'TOKEN=hunter2'], 'cli': ['--export=A=1']},
    {'access': [f'--export=TOKEN={"hunter2" * 99}'], 'job_options': ['--export=A=1']},
    {'access': ['--export="TOKEN=\'a,b=hunter2\'"'], 'job_options': ['--export=A=1']},
    {'job_options': ['--export=TOKEN=a hunter2']},
    {'job_options': ['--export="TOKEN=hunter2']},
    {'job_options': ['--export=TOKEN=a$hunter2']},
    {'job_options': ['--export=TOKEN=hunter2\nls']},
    {'job_options': ['#PBS -v TOKEN=hunter2']},
    {'access': ['#SBATCH --export=TOKEN=hunter2']},
    {'test': {'prerun_cmds': ['#SBATCH --export=TOKEN=hunter2']}},
    {'templates': TEMPLATE, 'extra_resources': {'env': {'token': 'hunter2'}}},
    {'templates': TEMPLATE, 'extra_resources': {'env': {'token': 'hunter2', 'size': 'much'}}},
    {'templates': TEMPLATE, 'extra_resources': {'env': {'token': 'hunter2,', 'size': '1G'}}},
    {
        'templates': TEMPLATE,
        'environment': {'env': {'token': 'hunter2', 'size': '1G'}},
        'extra_resources': {'env': {'size': '2G', 'tokn': 'hunter2'}},
    },
    {
        'templates': {'env': ['{line}']},
        'environment': {'env': {'line': '--export=TOKEN=hunter2'}},
        'job_options': ['--export=A=1'],
    },
    {'scheduler': 'pbs', 'access': ['-v TOKEN=hunter2,B=1'], 'job_options': ['-v A=1,TOKEN=x']},
    {'scheduler': 'pbs', 'access': ['-Vv TOKEN=hunter2'], 'job_options': ['-v A=1']},
    {'scheduler': 'pbs', 'job_options': ['-v TOKEN=a hunter2=b']},
    {'scheduler': 'sge', 'access': ['-v TOKEN=hunter2'], 'access_in_submit': True},
]


@pytest.mark.parametrize('case', CASES, ids=str)
def test_no_finding_and_no_record_has_the_value(case):
    outcome = script(**case)
    resolution = outcome.resolution
    assert resolution.findings
    recorded = [as_json.without_secrets(as_json.directive(d)) for d in resolution.directives]
    findings = list(map(as_json.finding, resolution.findings))
    assert 'hunter2' not in json.dumps([outcome.warnings, outcome.error, findings, recorded])


@pytest.mark.parametrize(
    ('scheduler', 'option', 'own'),
    [
        ('slurm', '--export=', ['--export=A=1']),
        ('slurm', '--export=', ['--export=A=1', 'hetjob', '-n1']),
        ('pbs', '-v ', ['-v A=1']),
    ],
)
def test_access_on_the_command_line_stays_out_of_the_script(scheduler, option, own):
    access = [f'{option}TOKEN=hunter2']
    outcome = script(scheduler=scheduler, access=access, access_in_submit=True, job_options=own)
    assert 'hunter2' not in str(outcome.header)
    assert outcome.arguments == ['--export=A,TOKEN=hunter2' if scheduler == 'slurm' else access[0]]
    assert outcome.prologue == ('export A=1',)


@pytest.mark.parametrize(
    ('text', 'want'),
    [
        ('--export=ALL,A=1,B --mem=1G', '--export=ALL,A=***,B --mem=1G'),
        ('--export=NONE', '--export=NONE'),
        ('--export=A={a},B=2', '--export=A={a},B=***'),
        ('-v --mem=1G', '-v --mem=1G'),
        ('--export-file=a=b', '--export-file=a=b'),
        (r'-v T=a\,b,C=1 -q x', '-v T=***,C=*** -q x'),
        (r'-v T=a\\,b', '-v T=***'),
        (r'-v T=a\ -b -q x', '-v T=*** -q x'),
        (r'-v T=\"a,b\",C', '-v T=***,C'),
        (r'-v T="a\",b",C', '-v T=***,C'),
        ('-v T="a,b', '-v T=***'),
        ('-v "A=1",T="a,b"', '-v "A=***,T=***'),
        ('--export=T=$(cut -d, -f1 x),C', '--export=T=***,C'),
        ('-l vmem=1gb', '-l vmem=1gb'),
    ],
)
def test_the_names_and_the_other_options_stay(text, want):
    assert masked(text) == want


@pytest.mark.parametrize(
    ('command', 'want'),
    [
        ('mpirun -x T=a,b -x PATH -np 2', 'mpirun -x T=*** -x PATH -np 2'),
        (r"""mpirun -x "T=a b" -x U='a -b' -x V=a\ b""", 'mpirun -x T=*** -x U=*** -x V=***'),
        ('mpirun -genv T "a b" -env U -a -genv V=a', 'mpirun -genv T *** -env U *** -genv V=***'),
        (
            'mpiexec --env=T=a --env OMP_PLACES=cores,U=a',
            'mpiexec --env=T=*** --env OMP_PLACES=***',
        ),
        ('env -i T=a srun -c 2', 'env -i T=*** srun -c 2'),
        ('export T=a', 'export T=***'),
        (
            r'srun --export=ALL,T=a\,b,OMP_NUM_THREADS=4 ./bind',
            'srun --export=ALL,T=***,OMP_NUM_THREADS=4 ./bind',
        ),
        ('mpirun -x OMP_PLACES={0},{1} -genv I_MPI_PIN_DOMAIN 4:compact', None),
        ('mpirun --map-by slot:PE=4 --map-by PE=4', None),
        ('srun -v --cpu-bind=cores -m plane=4 --distribution=plane=4', None),
    ],
)
def test_a_command_shows_only_the_variables_for_binding(command, want):
    assert masked_command(command) == (want or command)


def test_a_baseline_that_has_a_value_still_accepts_the_masked_finding(tmp_path):
    case = {'access': ['--export=ALL,T=hunter2'], 'cli': ['--export=A=1']}
    (found,) = script(**case).resolution.findings
    clear = found.message.replace('T=***', 'T=hunter2').replace('A=***', 'A=1')
    entry = {'level': 'warning', 'code': found.code, 'subject': '--export', 'of': clear}
    path = tmp_path / 'baseline.json'
    path.write_text(json.dumps({'format': baseline.FORMAT, 'version': 1, 'accepted': [entry]}))
    assert baseline.Baseline.load(path).accepts(found, NOWHERE, 'site:part')
    other = found._replace(message=found.message.replace('A=', 'B='))
    assert not baseline.Baseline.load(path).accepts(other, NOWHERE, 'site:part')
