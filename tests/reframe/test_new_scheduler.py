"""A small dialect gets merging, limits, `explain` and `lint` from one line in the registry."""

import pytest
from support.runs import WITH_CHECKS
from support.suites import asking, suite

POLICY = """
rules:
  - portable: true
    defaults: {memory: {size: 1G}}
    limits: {memory_per_node: 8Gi}
    over_limit: clamp
  - limits: {time: 1h}
"""


@pytest.fixture
def lsf(site):
    site.write('small_dialect.py', suite('small_dialect'))
    site.write('envres.yaml', POLICY)
    site.configure(suite('site_with_a_small_dialect'), scheduler='lsf', access=['-q normal'])
    site.checks(asking(Plain=[], Fast=['-q fast'], Fat=['-M 64G'], Long={'time_limit': '2h'}))
    return site


def test_a_run_merges_and_limits(lsf):
    run = lsf.reframe('--dry-run')

    def options(test):
        lines = run.file(test).splitlines()
        return [line for line in lines if line.startswith(('#BSUB -q', '#BSUB -M'))]

    assert options('Plain') == ['#BSUB -q normal', '#BSUB -M 1G']
    assert options('Fast') == ['#BSUB -M 1G', '#BSUB -q fast']
    assert options('Fat') == ['#BSUB -q normal', '#BSUB -M 8192']
    assert 'over-limit: Long on' in run.cases['Long']['fail_reason']


def test_explain_tells_where_each_line_comes_from(lsf):
    (group,) = lsf.tool('explain', '-n', 'Fast', '--format=json', files=WITH_CHECKS).json['groups']
    queue, memory = ({d['name']: d for d in group['directives']}[name] for name in ('-q', '-M'))
    assert (queue['value'], queue['overrides'][0]['layer']) == ('fast', 'partition access')
    assert memory['sources'][0]['layer'] == 'policy defaults'


def test_lint_finds_what_the_run_would(lsf):
    done = lsf.tool('lint', '--format=json', files=WITH_CHECKS)
    found = {(f['code'], f['subject']) for f in done.json['findings'] if f['level'] != 'note'}
    assert (done.status, found) == (1, {('clamped', 'memory_per_node'), ('over-limit', 'time')})
