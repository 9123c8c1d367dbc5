"""Test the plugin inside a whole ReFrame session."""

import pytest
from support.suites import plain, suite

MEMORY = {'memory': ['--mem={size}']}


@pytest.mark.parametrize('policy', ['serial', 'async'])
def test_a_fault_fails_its_own_case_before_submission(site, policy):
    site.configure(scheduler='local', templates={'note': ['{text}']})
    site.checks(suite('bad_and_good'))
    run = site.reframe('-r', f'--exec-policy={policy}')
    assert run.results == {'Bad': 'fail', 'Good': 'pass'}
    assert (
        "unbound-placeholder: Bad on site:part+env: extra_resources note (txet='x')" in run.output
    )
    assert not list(site.folder.rglob('ran'))


def test_a_warning_is_not_repeated_for_every_case(site):
    site.configure(templates=MEMORY, environment={'memroy': {'size': '1G'}, 'qos': {'name': 'x'}})
    site.checks(plain(T={'i': range(5)}))
    assert site.reframe('--dry-run').passed().output.count('unknown-resource') == 2


def test_a_retry_gets_the_same_header(site):
    site.configure(templates=MEMORY, environment={'memory': {'size': '1Gi'}}, access=['-C a'])
    site.checks(suite('fails_once'))
    site.reframe('--dry-run', '--max-retries=1')
    first, second = (path.read_text() for path in site.folder.glob('stage/*/*/*/*/rfm_job.sh'))
    assert first == second
    assert '#SBATCH --mem=1G\n#SBATCH --constraint=a&b\n' in first


def test_a_restored_session_runs_its_failed_cases_again(site):
    site.configure(scheduler='local', templates={'note': ['{text}']})
    site.checks(suite('first_and_second'))
    assert site.reframe('-r', KEY='txet').results == {'First': 'pass', 'Second': 'fail'}
    (site.folder / 'report.json').rename(site.folder / 'before.json')
    again = site.reframe('-r', '--restore-session=before.json', '--failed', KEY='text')
    assert again.results == {'Second': 'pass'}


def test_a_subclass_of_a_backend_gets_its_parents_rules_and_keeps_its_own_lines(site):
    site.configure(
        suite('site_own_backend'),
        scheduler='ours',
        access=['--gres=gpu:1'],
    )
    site.checks(plain(T={}))
    assert '--gres=gpu:1,nvme:1\nmodule purge\n' in site.reframe('--dry-run').passed().file('T')


def test_a_patched_select_statement_is_merged_into(site):
    site.configure(
        suite('site_own_select'),
        scheduler='pbs',
        templates={'memory': ['-l mem={size}']},
        environment={'memory': {'size': '1Gi'}},
    )
    site.checks(plain(T={}))
    script = site.reframe('--dry-run').passed().file('T')
    assert '#PBS -l select=2:ncpus=128:mem=1gb\ncd ' in script


def test_a_job_that_belongs_to_no_test_passes_through(site):
    site.configure(templates=MEMORY, environment={'memory': {'size': '1G'}})
    site.checks(suite('makes_its_own_job'))
    script = site.reframe('--dry-run').passed().file('T', 'other.sh')
    assert '#SBATCH --gres=gpu:1\n#SBATCH --gres=nvme:1\n' in script
    assert '--mem' not in script
