"""How a job's end reaches its test, with shell scripts that stand in for Slurm's commands."""

import pytest
from support.runs import REFRAME_VERSION
from support.suites import suite

# A job runs at once. It may leave the state that the accounts then give in the file `state`.
SBATCH = """
id=$(($(cat $HOME/last 2>/dev/null || echo 0) + 1)); echo $id >$HOME/last
if grep -q -- --hold rfm_job.sh; then echo PENDING >$HOME/$id.state
else
    echo COMPLETED >state; SLURM_JOB_ID=$id sh rfm_job.sh >rfm_job.out 2>rfm_job.err
    mv state $HOME/$id.state
fi
echo "Submitted batch job $id"
"""
SACCT = """
cd $HOME; case "$*" in *JobIDRaw*) exec cat steps;; esac
for file in *.state; do echo "${file%.*}|$(cat $file)|0:0|0|n1"; done
"""
SQUEUE = """
cd $HOME; for file in $(grep -l PENDING *.state); do
    id=${file%.*} reason=$(cat reason 2>/dev/null || echo JobHeldUser)
    case "$*" in
    *JobArrayID*) echo "$id|0|PD|0|main|normal|proj|5:00|0:00|cpu=1|||||||OK|$reason|";;
    *%i\\|%r*) echo "$id|$reason";;
    *%r*) echo "$reason";;
    esac
done
"""
SCANCEL = 'cd $HOME; for id; do [ -e "./$id.state" ] && echo CANCELLED >$id.state; done; true'
HAS_XFAIL = REFRAME_VERSION >= (4, 9)
TIMES_OUT = ['echo TIMEOUT >state']


@pytest.fixture
def run(site):
    for name, body in {'sbatch': SBATCH, 'sacct': SACCT, 'squeue': SQUEUE}.items():
        site.program(name, body)
    site.program('scancel', SCANCEL)
    site.program('scontrol', 'true')

    def run(*arguments, commands=(), options=(), **settings):
        site.configure(**{'max_jobs': 6, **settings})
        tests = suite('ways_to_end', COMMANDS=list(commands), OPTIONS=list(options))
        site.checks(tests, suite('expected_failures') if HAS_XFAIL else '')
        return site.reframe('-r', *arguments)

    return run


def results(passes, known_but_passes):
    usual = {'Passes': passes, 'Fails': 'fail', 'Skips': 'skip', 'Stumbles': 'fail'}
    return usual | ({'Known': 'xfail', 'KnownButPasses': known_but_passes} if HAS_XFAIL else {})


@pytest.mark.parametrize('policy', ['async', 'serial'])
def test_with_no_policy_a_killed_job_is_judged_by_its_test(run, site, policy):
    ours = run(f'--exec-policy={policy}', commands=TIMES_OUT, options=['-t 5'])
    assert ours.results == results('pass', 'fail')
    assert ours.output.count('tidied up after') == len(ours.results)
    for name in ('Fails', 'Stumbles'):
        assert 'killed at its time limit of 5m' in ours.cases[name]['fail_reason']
    assert (
        ours.output.count('WARNING: out-of-time') == ours.output.count('out-of-time: Passes') == 1
    )
    assert site.reframe('-r', REFRAME_ENVRES='off').results == results('pass', 'fail')


@pytest.mark.parametrize(
    'policy',
    [
        {'diagnostics': {'out-of-time': 'error'}},
        {'rules': [{'overrides': {'time': {'limit': '1m'}}}]},
    ],
)
def test_a_test_that_we_fail_keeps_its_hooks_and_its_own_word(run, policy):
    ours = run(commands=TIMES_OUT, policy=policy)
    assert ours.results == results('fail', 'xfail')
    assert ours.output.count('tidied up after') == len(ours.results)
    assert 'out-of-time: Passes on' in ours.cases['Passes']['fail_reason']


def test_the_test_is_failed_also_where_sanity_checks_are_skipped(run):
    policy = {'diagnostics': {'out-of-time': 'error'}}
    ours = run('-n', '^Passes', '--skip-sanity-check', commands=TIMES_OUT, policy=policy)
    assert (ours.results, 'tidied up' in ours.output) == ({'Passes': 'fail'}, True)


def test_a_size_from_the_command_line_is_the_users_own(run):
    commands = ['echo OUT_OF_MEMORY >state']
    ours = run('-n', '^Passes', '-J', 'memory.size=1G', '-J', 'time.limit=5m', commands=commands)
    assert 'at its limit of 1 GiB' in ours.passed().output


def test_a_job_that_is_given_up_frees_its_slot_and_its_test_keeps_its_hooks(run):
    ours = run(options=['--hold'], max_jobs=3, policy={'rules': [{'give_up': {'any': '1s'}}]})
    assert ours.results == results('fail', 'xfail')
    assert ours.output.count('tidied up after') == len(ours.results)
    for name in ('Passes', 'Stumbles'):
        assert f'waited-too-long: {name} on' in ours.cases[name]['fail_reason']


@pytest.mark.parametrize(
    ('step', 'limit', 'result'),
    [('true srun --mem=50M', 50 << 20, 'pass'), ('true srun', 8 << 30, 'fail')],
)
def test_a_step_that_dies_at_its_own_limit_is_not_its_job(run, site, step, limit, result):
    site.write('steps', '1|COMPLETED\n1.0|CANCELLED\n')
    said = f'error: StepId=1.0 exceeded memory limit (9999999999 > {limit}), being killed'
    policy = {'rules': [{'portable': True, 'defaults': {'memory': {'size': '8Gi'}}}]}
    ours = run('-n', '^Passes', commands=[step, f'echo "{said}" >&2'], policy=policy)
    assert (ours.results, 'WARNING' in ours.output) == ({'Passes': result}, False)


def test_a_missed_deadline_is_named(run):
    ours = run('-n', '^Fails', commands=['echo DEADLINE >state'], options=['--deadline=noon'])
    assert "deadline, from '--deadline=noon'" in ours.cases['Fails']['fail_reason']


@pytest.mark.skipif(REFRAME_VERSION < (4, 10), reason='earlier releases lack the flag')
@pytest.mark.parametrize(
    ('given', 'code', 'has_run'),
    [
        ({'options': ['-A $ME']}, 'unexpanded-variable', False),
        ({'commands': TIMES_OUT}, 'out-of-time', True),
    ],
)
def test_warn_as_error_takes_in_our_warnings(run, given, code, has_run):
    ours = run('-n', '^Passes', '--warn-as-error', **given)
    assert f'{code}: Passes on' in ours.cases['Passes']['fail_reason']
    assert ('tidied up' in ours.output) == has_run
