"""`explain` and `lint` understand the headers of Grid Engine."""

import pytest
from support.runs import WITH_CHECKS
from support.suites import suite


@pytest.fixture
def sge_site(site):
    site.configure(scheduler='sge', access=['-pe smp 1', '-q all.q', '-v TOKEN=hunter2'])
    site.checks(suite('sge_jobs'))
    return site


def test_explain_counts_the_slots_and_names_what_has_lost(sge_site):
    done = sge_site.tool('explain', '-n', 'Own', files=WITH_CHECKS)
    assert '4 CPUs' in done.output and '-pe smp 1' in done.output


def test_diff_shows_what_access_adds_and_nothing_else(sge_site):
    done = sge_site.tool('explain', '--diff', '-n', 'Own', files=WITH_CHECKS)
    changed = [line.split()[:3] for line in done.output.splitlines() if ' #$ ' in line]
    assert changed == [['+', '#$', '-v']]


def test_lint_notes_the_collisions_and_the_missing_slots(sge_site):
    done = sge_site.tool('lint', '--format=json', '-n', 'Own|Plain', files=WITH_CHECKS)
    found = {(x['level'], x['code'], x['subject']) for x in done.json['findings']}
    assert found == {
        ('note', 'layer-conflict', '-pe'),
        ('note', 'layer-conflict', '-q'),
        ('note', 'dropped-request', 'num_tasks'),
    }
    assert 'hunter2' not in done.output
