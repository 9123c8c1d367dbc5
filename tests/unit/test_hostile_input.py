"""Input past a limit gets a quick refusal, and the parsers raise nothing but our diagnostics."""

import resource

import pytest
from fuzzing.targets import TARGETS, pbs_options, scheduler_output, slurm_options
from hypothesis import given, settings
from hypothesis import strategies as st
from support import forking
from support.effort import tries
from support.inprocess import script
from support.suites import suite

from reframe_envres.commands.lint import baseline
from reframe_envres.history.loading import load_record
from reframe_envres.model.findings import CommandError, Fault
from reframe_envres.schedulers.snapshot import load_snapshot

MEMORY = {'memory': ['--mem={size}']}
LAUGHS = 'a0: &a0 [x, x, x, x, x, x, x, x, x]\n' + ''.join(
    f'a{n}: &a{n} [{", ".join([f"*a{n - 1}"] * 9)}]\n' for n in range(1, 12)
)
MERGES = 'a0: &a0 {x: 1}\n' + ''.join(
    f'a{n}: &a{n} {{<<: [{", ".join([f"*a{n - 1}"] * 9)}]}}\n' for n in range(1, 12)
)


def capped(site, *arguments):
    """Run `reframe-envres` with 2 GiB of address space and 30 s of CPU."""
    limits = {resource.RLIMIT_AS: 2 << 30, resource.RLIMIT_CPU: 30}
    command = ('reframe-envres', *arguments, '-C', 'site.py')
    output = forking.run(command, site.folder, site.variables, limits=limits)[1]
    assert 'Traceback' not in output
    assert len(output) < 5000
    return output


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        ('# ' + 'x' * 4_200_000, 'larger than 4 MiB'),
        ('rules: ' + '[' * 100_000, 'nested more than 20 levels'),
        (LAUGHS, 'more than 100,000 values'),
        (MERGES, 'more than 100,000 values'),
        ('rules: [{limits: {nodes: ' + '9' * 10_000 + '}}]', 'must be a whole number'),
        ('rules: [{limits: {time: ' + '1h' * 100_000 + 'x}}]', 'is not a duration'),
    ],
    ids=['size', 'nesting', 'aliases', 'merges', 'number', 'duration'],
)
def test_a_policy_past_a_limit(site, text, words):
    site.configure(policy='p.yaml')
    site.write('p.yaml', text)
    assert words in capped(site, 'lint')


@pytest.mark.parametrize(
    ('template', 'value', 'words'),
    [
        ('--comment={v}', "'x' * 10**7", 'longer than 65,536 characters'),
        ('--comment={v}', "['x'] * 10**6", 'longer than 65,536 characters'),
        ('--comment={v}', '10**9999', 'does not fit the format'),
        ('--comment={v}', '[[[0] * 9999] * 9999] * 9999', 'not text, a number or a list'),
        ('--comment={v:9999999999}', '1', 'more than 1,000 places'),
        ('--comment={v:.{v}f}', '2 * 10**9', 'more than 1,000 places'),
        ('-C {v}', "'a&' * 999 + 'b'", 'more than 400 features'),
        ('-C {v}', "'(' * 9999", 'more than 400 features'),
        (
            '-C {v}',
            "'&'.join('(' + '|'.join(f'({x}{n}&b{n})' for n in range(20)) + ')' for x in 'xy')",
            'more than 256 clauses',
        ),
        ('-w {v}', "'n[1-999999999]'", 'more than 200,000 nodes'),
        ('-w {v}', "'r[1-9999]n[1-9999]'", 'more than 200,000 nodes'),
    ],
)
def test_a_request_past_a_limit(site, template, value, words):
    site.configure(templates={'r': [template]})
    site.checks(suite('computed_value', VALUE=value))
    assert words in capped(site, 'explain', '-c', 'checks.py')


@pytest.mark.parametrize('target', TARGETS, ids=lambda target: target.__name__)
@settings(max_examples=tries(100))
@given(data=st.data())
def test_a_changed_sample_raises_nothing(target, data):
    text = data.draw(st.sampled_from(TARGETS[target]))
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    filler = data.draw(st.text('09:=,+|&[]{}()"\'\\ \n-a²', max_size=4))
    assert target(text[:start] + filler + text[min(end, start + 5) :]) is None


# What the coverage-guided fuzzer (fuzzing/run.py) has found.
FOUND = [
    (scheduler_output, '1.0|n[1-2]33333333333333333333|3K|mem=1'),
    (scheduler_output, 'AccountingStorageType = slurmdbd\nq|||||||||||\n||||||||'),
    # Too long for it to find: Python reads no integer of thousands of digits.
    (slurm_options, f'-C a\n-C b -n {"9" * 5000}'),
    (pbs_options, f'-l nodes={"9" * 5000}'),
]


@pytest.mark.parametrize(('target', 'text'), FOUND, ids=range(len(FOUND)))
def test_a_finding_of_the_fuzzer_raises_nothing(target, text):
    assert target(text) is None


@pytest.mark.parametrize('load', [load_record, load_snapshot, baseline.Baseline.load])
def test_an_oversized_file_is_refused_unread(tmp_path, load):
    path = tmp_path / 'big.json'
    with path.open('wb') as file:
        file.truncate(3 * 2**30)
    with pytest.raises((CommandError, Fault), match=r'big\.json is larger than the \d+ [GM]iB'):
        load(path)


@pytest.mark.parametrize(
    ('case', 'want'),
    [
        ({'job_options': ['--mem=1G\n']}, ['--mem=1G']),
        ({'job_options': ['--mem=1G\r\n\r\n']}, ['--mem=1G']),
        ({'job_options': ['--mem=1G\n#SBATCH --time=5\n#DW a']}, ['--mem=1G', '--time=5', '#DW a']),
        ({'access': ['-p a\n#SBATCH -t 9\n'], 'job_options': ['-t 5']}, ['-p a', '-t 5']),
        ({'cli': ['--mem=1G\n']}, ['--mem=1G']),
        ({'templates': MEMORY, 'extra_resources': {'memory': {'size': '1G\n'}}}, ['--mem=1G']),
        (
            {
                'templates': {'m': ['--mem={n}\n#SBATCH -t {t}\n']},
                'environment': {'m': {'n': 9, 't': 5}},
            },
            ['--mem=9', '-t 5'],
        ),
        (
            {'scheduler': 'pbs', 'job_options': ['mem=1gb\n', '-q a\n#PBS -A b']},
            ['-l select=1:mpiprocs=1:ncpus=1:mem=1gb', '-q a', '-A b'],
        ),
    ],
)
def test_an_option_may_end_in_a_newline_or_go_on_with_directives(case, want):
    outcome = script(**case)
    assert (outcome.lines, outcome.warnings) == (want, [])


def test_a_newline_in_access_on_the_command_line():
    outcome = script(access=['-p a\n', '-A b'], access_in_submit=True, job_options=['-t 5'])
    assert (outcome.arguments, outcome.lines) == (['-p a', '-A b'], ['-t 5'])


@pytest.mark.parametrize(
    'case',
    [
        {'job_options': ['--mem=1G\nrm x']},
        {'templates': MEMORY, 'extra_resources': {'memory': {'size': '1G\n#SBATCH -A other'}}},
    ],
)
def test_a_command_in_an_option_and_a_directive_in_a_value_are_refused(case):
    assert script(**case).codes == ['control-character']


def test_a_stream_with_no_end_is_refused():
    with pytest.raises(CommandError, match='larger than the 64 MiB'):
        baseline.Baseline.load('/dev/zero')
