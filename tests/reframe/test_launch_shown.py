"""The commands show the lines that we add to a script, its launcher and its variables."""

import json
import shutil

import pytest
from support.inprocess import script
from support.runs import ROOT, WITH_CHECKS
from support.suites import plain, suite

from reframe_envres.commands import explain as command
from reframe_envres.commands.report import details
from reframe_envres.model import as_json
from reframe_envres.model.layers import Layer, Line, Origin
from reframe_envres.model.resolution import Launch
from reframe_envres.plugin.offline.outcomes import Outcome, Stock

NODE = {'num_cpus': 8, 'num_sockets': 2, 'num_cpus_per_core': 1}


def write_tests(site, **classes):
    site.checks(suite('launching'), plain('Launching', **classes))


def explain(site, *arguments, **variables):
    return site.tool('explain', *arguments, files=WITH_CHECKS, **variables)


def changes(site):
    compared = explain(site, '--against=headers.txt', '--format=json').json
    return {(change['before'], change['after']) for change in compared['changes']}


def test_a_plain_launcher_takes_one_line_and_a_tests_options_have_their_origin(site):
    site.configure(launcher='mpirun')
    write_tests(site, A={}, B={}, C={'launcher_options': ['-x', 'T=hunter2']})
    output = explain(site).output
    assert '  launcher: mpirun -np 1\n  allocation' in output
    assert "      '-x T=***' from job.launcher.options\n" in output
    assert output.endswith('3 case(s), with 2 different result(s).\n')


def test_the_names_of_a_job_in_its_launcher_make_no_group_and_no_second_change(site):
    site.configure(scheduler='local', launcher='srunalloc')
    write_tests(site, A={'options': ['--mem=8192M']}, B={'options': ['--mem=8192M']})
    assert len(explain(site, '--format=json').json['groups']) == 1
    explain(site, '--write=headers.txt')
    write_tests(site, A={'options': ['--mem=8G']}, B={'options': ['--mem=9G']})
    assert changes(site) == {('(submit) --mem=8192M', '(submit) --mem=9G')}


def test_whatever_a_resolution_adds_is_shown_with_its_origin():
    done, origin = script(), Origin(Layer.TEST, place='a rule')
    launch = Launch((Line('OMP_PLACES=cores', origin),), (Line('srun --cpu-bind=cores', origin),))
    ours = done.resolution._replace(prologue=(Line('export T=hunter2', origin),), launch=launch)
    outcome = Outcome(done.job, None, (), ours, Stock(ours.header, launcher='srun'))

    def text(diff):
        shown = command.lines(command.document([outcome], diff), diff, False)
        return '\n'.join(line for line, _ in shown)

    assert '  command: export T=***\n      from a rule\n' in text(False)
    assert "srun --cpu-bind=cores\n      'OMP_PLACES=cores' from a rule\n" in text(False)
    assert text(True).startswith('1 of 1 case(s) differ')
    assert '+ (launcher) OMP_PLACES=cores srun --cpu-bind=cores\n' in text(True)
    assert "why: the launcher gets 'OMP_PLACES=cores' from a rule" in text(True)
    stored = as_json.commands(ours.prologue, launch)
    rows = details.directives({'scheduler': 'slurm', 'directives': [], 'commands': stored})
    assert [row[0] for row in rows] == ['export T=***', 'OMP_PLACES=cores srun --cpu-bind=cores']


def test_diff_has_the_launcher_that_the_tests_own_attributes_give(site):
    site.configure(launcher='mpirun', processor=NODE)
    write_tests(site, T={'num_tasks': 3, 'extra_resources': {'layout': {'task_per': 'socket'}}})
    (group,) = explain(site, '--diff', '--format=json').json['groups']
    assert '(launcher) mpirun -np 3' in group['diff']['removed']
    assert 'mpirun -np 2' in group['diff']['added'][-1]
    assert 'the launcher has the tasks and CPUs of the layout' in group['diff']['why']


def test_the_helper_of_the_record_changes_no_meaning(site):
    site.configure(launcher='mpirun', policy={'record': {'path': 'run.json'}})
    write_tests(site, T={})
    explained = explain(site, '--diff', '--format=json').json
    assert (explained['summary']['different'], explained['summary']['same_meaning']) == (0, 1)
    assert explained['groups'][0]['diff']['why'] == ['the added command is from policy record']


def test_the_record_has_the_launcher_without_secrets(site):
    site.configure(scheduler='local', launcher='mpirun', policy={'record': {'path': 'run.json'}})
    site.program('mpirun', 'echo done')
    write_tests(site, T={'launcher_options': ['-x', 'T=hunter2'], 'executable_opts': ['hunter2']})
    site.reframe('-r').passed()
    text = (site.folder / 'run.json').read_text()
    words = json.loads(text)['jobs'][0]['commands']['launcher']
    assert [x['text'] for x in words] == ['mpirun -np 1', '-x T=***'] and 'hunter2' not in text


def test_against_sees_the_launcher_and_the_variables_but_no_secret(site):
    def write(threads, binding, secret):
        test = {
            'env_vars': {'OMP_NUM_THREADS': threads, 'TOKEN': secret},
            'prerun_cmds': [f'export OMP_PROC_BIND={binding} KEY={secret}'],
            'launcher_options': ['--bind-to', binding, '-genv', 'T', secret],
            'executable_opts': [secret],
        }
        write_tests(site, T=test)

    site.configure(launcher='mpirun')
    write(8, 'core', 'hunter2')
    explain(site, '--write=headers.txt')
    assert 'hunter2' not in (site.folder / 'headers.txt').read_text()
    write(8, 'core', 'hunter3')
    assert explain(site, '--against=headers.txt').status == 0
    write(1, 'none', 'hunter2')
    launcher = '(launcher) mpirun -np 1 --bind-to {} -genv T ***'
    assert changes(site) == {
        ('(variable) OMP_NUM_THREADS=8', '(variable) OMP_NUM_THREADS=1'),
        ('(variable) OMP_PROC_BIND=core', '(variable) OMP_PROC_BIND=none'),
        (launcher.format('core'), launcher.format('none')),
    }


def test_a_variable_that_is_unset_or_assigned_again_is_a_change(site):
    site.configure(launcher='mpirun')
    test = {'env_vars': {'OMP_NUM_THREADS': 4}, 'launcher_options': ['-x', 'my-token=hunter2']}
    write_tests(site, T=test)
    explain(site, '--write=headers.txt')
    assert 'hunter2' not in (site.folder / 'headers.txt').read_text()
    for line, status in (
        ('unset OMP_NUM_THREADS', 1),
        ('OMP_NUM_THREADS=1', 1),
        ('OMP_NUM_THREADS=1 ./prepare', 0),
    ):
        write_tests(site, T={**test, 'prerun_cmds': [line]})
        assert explain(site, '--against=headers.txt').status == status


def test_a_local_launcher_does_not_tell_the_size_of_this_machine(site):
    site.configure(scheduler='local', launcher='mpirun', processor=NODE)
    write_tests(site, T={'extra_resources': {'layout': {'task_per': 'core'}}})
    explain(site, '--write=headers.txt')
    assert 'mpirun -np <count>' in (site.folder / 'headers.txt').read_text()


@pytest.mark.parametrize(
    ('scheduler', 'before', 'alike', 'other'),
    [
        ('slurm', ['--mem=8192', '-t 90'], ['--mem=8G', '--time=1:30:00'], ['--mem=8G', '-t 91']),
        (
            'pbs',
            ['mem=8192mb', '-l walltime=3600'],
            ['mem=8gb', '-l walltime=1:0:0'],
            ['mem=8mb', '-l walltime=3600'],
        ),
    ],
)
def test_two_spellings_of_one_amount_are_no_change(site, scheduler, before, alike, other):
    site.configure(scheduler=scheduler)
    write_tests(site, A={'options': before}, B={'options': before})
    explain(site, '--write=headers.txt')
    write_tests(site, A={'options': alike}, B={'options': other})
    (change,) = explain(site, '--against=headers.txt', '--format=json').json['changes']
    assert change['cases'] == ['B on site:part+env']


@pytest.mark.parametrize('named', [{'maintainers': ['ada']}, {'descr': 'ada'}])
def test_a_user_whom_the_tests_name_writes_the_same_file(site, named):
    site.configure(access=['--account=ada'])
    write_tests(site, T={'mails': True, **named})
    explain(site, '--write=headers.txt', LOGNAME='ada')
    assert explain(site, '--against=headers.txt', LOGNAME='grace').status == 0


def test_a_file_of_version_1_is_compared_on_its_headers_alone(site):
    shutil.copytree(ROOT / 'tests' / 'header-files' / 'v1', site.folder, dirs_exist_ok=True)
    done = explain(site, '--against=headers.txt')
    assert done.status == 0 and 'headers.txt is of version 1' in done.output
    checks = site.folder / 'checks.py'
    checks.write_text(checks.read_text().replace('num_tasks = 4', 'num_tasks = 2'))
    assert {after for _, after in changes(site)} == {
        '#SBATCH --ntasks=2',
        '#PBS -l select=1:mpiprocs=2:ncpus=4',
    }


def test_lint_warns_of_wrong_variables_and_a_run_does_not(site):
    def threads(count, **more):
        return {'env_vars': {'OMP_NUM_THREADS': count}, **more}

    site.configure()
    write_tests(
        site,
        Unset=threads(None),
        Many=threads(8, num_cpus_per_task=4),
        Lowered=threads(8, num_cpus_per_task=8, options=['-c 2']),
        Exported={'prerun_cmds': ['export OMP_NUM_THREADS="8"'], 'num_cpus_per_task': 4},
        Text={'env_vars': {'N': '{job.cpus}'}},
        Fits=threads(4, num_cpus_per_task=4),
        Raised=threads(8, num_cpus_per_task=4, options=['-c 8']),
        Unstated=threads(8),
        ByShell=threads('$SLURM_CPUS_PER_TASK', num_cpus_per_task=4),
    )
    found = site.tool('lint', '--quiet', '--format=json', files=WITH_CHECKS).json['findings']
    assert {(x['code'], case.split()[0]) for x in found for case in x['where']} == {
        *(('wrong-thread-count', name) for name in ('Unset', 'Many', 'Lowered', 'Exported')),
        ('unfilled-job-value', 'Text'),
    }
    assert 'WARNING' not in site.reframe('--dry-run').passed().output
