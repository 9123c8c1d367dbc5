import os
import pty
import subprocess

import pytest
from support.inprocess import site_of
from support.runs import WITH_CHECKS
from support.suites import plain, suite

MEMORY = {'memory': ['--mem={size}']}


def test_it_tells_where_each_directive_comes_from_and_what_happened_to_it(site):
    rule = {
        'defaults': {'memory': {'size': '1Gi'}},
        'limits': {'memory_per_node': '8Gi'},
        'over_limit': 'clamp',
        'memory_oversubscription': False,
    }
    site.configure(
        policy={'rules': [rule], 'quotas': {'pools': [{'name': 'all', 'deserved': {'gpus': 4}}]}},
        access=['--mem-per-cpu=1G', '--gres=gpu:1,nvme:1'],
        templates={**MEMORY, 'gpu': ['--gres=gpu:{n}'], 'qos': ['--qos={name}']},
        environment={'qos': {'name': 'low'}, 'gpu': {'n': 2}},
    )
    site.checks(suite('clamped_memory'))
    done = site.tool('explain', files=WITH_CHECKS)
    assert done.status == 0
    for line in (
        '  #SBATCH --mem=8G',
        "      '--mem=9Gi' from extra_resources: memory '--mem={size}' with size='9Gi'",
        "      overrides size='1Gi' from policy defaults",
        "      overrides '--mem-per-cpu=1G' from partition access",
        '      clamped to the limit of 8 GiB (site.py, rule 1)',
        "      overrides 'gpu:1' from partition access",
        "  left out: '--qos={name}', with extra_resources qos (name=None)",
        '  memory: 8 GiB reserved per node; hard limit 8 GiB, left to the scheduler; '
        'the max of 10 GiB is ignored',
        '  quota: all, where it counts as 2 GPUs',
    ):
        assert line in done.output.splitlines(), done.output


def test_diff_shows_only_what_would_change_on_a_site_without_the_plugin(site):
    site.configure('', access=['--gres=nvme:1'], templates={'r': ['--gres={x}', '-A {name}']})
    site.checks(suite('same_merged_and_fixed'))
    output = site.tool('explain', '--diff', files=WITH_CHECKS).output
    assert '  - #SBATCH --gres=gpu:1\n  + #SBATCH --gres=nvme:1,gpu:1\n' in output
    assert 'and 17 more cases with the same result' in output
    assert 'Same' not in output
    assert output.startswith('21 of 41 case(s) differ from ReFrame without the plugin.\n')


def test_a_broken_test_hides_no_other_and_nothing_is_left_behind(site):
    config = {
        **site_of(templates={'dir': ['--chdir={path}']}),
        'general': [{'remote_detect': True}],
    }
    site.configure('print("noise")', config=config)
    for program in ('git', 'sbatch', 'scontrol'):
        site.program(
            program, f'[ "$1" = clone -o {program} = sbatch ] && touch $HOME/called; exit 1'
        )
    site.write('more/syntax.py', 'import reframe\ndef (')
    site.write('more/imports.py', 'import reframe\nimport no_such_module')
    site.checks(suite('good_and_broken'))
    (site.folder / 'tmp').mkdir()
    before = sorted(site.folder.rglob('*'))
    done = site.tool(
        'explain', '-c', 'more', '--format=json', files=WITH_CHECKS, TMPDIR=str(site.folder / 'tmp')
    )
    assert sorted(site.folder.rglob('*')) == before
    groups = {group['cases'][0]['test']: group for group in done.json['groups']}
    assert done.status == 1
    assert (
        f'#SBATCH --chdir={site.folder}/stage/site/part/env/Good'
        in groups.pop('Good')['cases'][0]['header']
    )
    assert groups.keys() == {'more/syntax.py', 'more/imports.py', 'checks.py', 'BadHook', 'Submits'}
    assert 'ZeroDivisionError' in groups['BadHook']['diagnostics'][0]['message']


def test_reframes_options_and_variables_keep_their_meaning(site):
    config = site_of(environs=['env', 'other'], templates=MEMORY, access=['-p a'])
    del config['systems'][0]['partitions'][0]['sched_options']
    config['environments'].append({'name': 'other'})
    site.configure('', config=config)
    special = {
        'name': 'env',
        'target_systems': ['site:part'],
        'resources': {'memory': {'size': '3G'}},
    }
    site.write('second.py', f'site_configuration = {{"environments": [{special}]}}')
    site.checks(suite('shared_fixture'))
    variables = {'RFM_CONFIG_FILES': 'site.py:second.py', 'RFM_SCHED_ACCESS_IN_SUBMIT': '1'}
    options = ('--format=json', '-p', '^env', '-J', 'qos=low')
    (plain,) = site.tool('explain', *options, files=(), **variables).json['groups']
    assert [d['line'] for d in plain['directives'][1:]] == [
        '#SBATCH --mem=3G',
        '#SBATCH --qos=low',
        '-p a',
    ]

    options += ('-t', 'x', '-S', 'A.num_tasks=3')
    groups = site.tool(
        'explain', *options, files=(), RFM_CHECK_SEARCH_PATH='checks.py', **variables
    ).json['groups']
    tasks = {g['cases'][0]['test'].split()[0]: g['directives'][0]['value'] for g in groups}
    assert tasks == {'Shared': '1', 'A': '3'}


def test_a_policy_on_the_command_line_replaces_the_sites(site):
    site.configure(policy={'wrong': 1}, templates=MEMORY)
    site.write('p.yaml', 'rules: [{defaults: {memory: {size: 2Gi}}}]')
    assert '--mem=2G' in site.tool('explain', '--policy', 'p.yaml').output


@pytest.mark.parametrize(
    ('arguments', 'words'),
    [
        (['-C', 'gone.py'], 'gone.py'),
        (['-C', 'raises.py'], 'raises.py:1: ZeroDivisionError'),
        (['-C', 'site.py', '--system', 'nope'], 'nope'),
        (['-C', 'site.py', '-c', 'gone'], 'no tests at'),
        (['-C', 'site.py', '-p', '('], 'missing )'),
        (['-C', 'site.py', '--policy', 'gone.yaml'], 'cannot read the policy'),
        (['-C', 'site.py', '--format', 'xml'], 'xml'),
        ([], 'Name one with -C'),
    ],
)
@pytest.mark.parametrize('command', ['explain', 'lint'])
def test_a_command_that_cannot_run_says_why(site, command, arguments, words):
    site.configure()
    site.write('raises.py', 'site_configuration = 1 / 0')
    done = site.tool(command, *arguments, files=())
    assert (done.status, done.output) == (2, '')
    assert words in done.complaints


@pytest.mark.parametrize(('variables', 'coloured'), [({}, True), ({'NO_COLOR': '1'}, False)])
def test_colour_and_progress_on_a_terminal_only(site, variables, coloured):
    site.configure()
    site.checks(plain(T={'i': range(60)}))
    piped = site.tool('explain', files=WITH_CHECKS)
    assert ('\x1b' in piped.output, piped.complaints) == (False, '')
    terminal, side = pty.openpty()
    environment = {**site.variables, 'NO_COLOR': '', 'TERM': 'xterm', **variables}
    command = ['reframe-envres', 'explain', *WITH_CHECKS]
    with subprocess.Popen(command, cwd=site.folder, env=environment, stdout=side, stderr=side):
        os.close(side)
        shown = b''
        while b'different result' not in shown:
            shown += os.read(terminal, 65536)
    os.close(terminal)
    assert (b'\x1b[36m' in shown) == coloured
    assert b'60/60' in shown


def test_help_version_completion_and_a_closed_pipe(site):
    assert 'as a dry run does' in ' '.join(
        site.call('reframe-envres', 'explain', '-h').output.split()
    )
    assert site.call('reframe-envres', '--version').output.startswith('reframe-envres 0.')
    assert 'complete ' in site.call('reframe-envres', 'completion', 'bash').output
    words = {
        '_REFRAME_ENVRES_COMPLETE': 'bash_complete',
        'COMP_WORDS': 'x lint --str',
        'COMP_CWORD': '2',
    }
    assert '--strict' in site.call('reframe-envres', **words).output
    assert site.call('bash', '-c', 'reframe-envres schema | true').output == ''
