"""The acceptance cases hold in a dry run, and `explain` shows what that run has written."""

import pytest
import yaml
from cases import runner
from support import forking
from support.runs import REFRAME_VERSION, ROOT, WITH_CHECKS


def is_possible(case):
    """Before 4.8, ReFrame always writes a select statement."""
    has_no_tasks = case.get('test', {}).get('num_tasks', 1) is None
    return REFRAME_VERSION >= (4, 8) or not (case.get('scheduler') == 'pbs' and has_no_tasks)


CASES = [
    case
    for path in sorted(ROOT.glob('tests/cases/*.yaml'))
    for case in filter(is_possible, yaml.safe_load(path.read_text()))
]


def name_of(cases):
    return 'together' if cases[1:] else cases[0]['name']


@pytest.mark.parametrize('cases', runner.in_batches(CASES), ids=name_of)
def test_cases_hold_and_explain_shows_their_scripts(site, cases):
    results = runner.check(cases, plugin=True, run=forking.output_of)
    assert [(case['name'], fault) for case, _, fault in results if fault] == []

    scripts = [header for _, header, _ in results]
    runner.write_site(cases, True, site.folder)
    done = site.tool('explain', '--format=json', *cases[0].get('cli', []), files=WITH_CHECKS)
    if 'invalid-policy' in done.complaints:
        assert (done.status, scripts) == (2, [None])
        return
    explained = {
        (case['partition'], case['phase']): (case, group)
        for group in done.json['groups']
        for case in group['cases']
    }
    for index, (given, script) in enumerate(zip(cases, scripts, strict=True)):
        case, group = explained[f'site:p{index}', given.get('script', 'run')]
        if script is None:
            assert (case['header'], group['verdict'] == 'submitted') == (None, False)
        elif given.get('scheduler') == 'sge':  # Its header names the stage folder.
            assert runner.meaning([d['line'] for d in group['directives']]) == runner.meaning(
                script
            )
        else:
            commands = given.get('test', {}).get('prerun_cmds', ())
            script = [line for line in script if line not in commands]
            assert case['header'] == script, given['name']
            lines = [d['line'] for d in group['directives'] if not d['on_command_line']]
            script = '\n'.join(script).replace('hetjob -', 'hetjob\n#SBATCH -').split('\n')
            assert runner.meaning(lines)[0] == runner.meaning(script)[0], given['name']
