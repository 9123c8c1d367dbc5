"""A kill needs proof, and so does a cause of death; a variable arrives intact or is refused."""

import itertools
import re

from support.inprocess import script
from support.memory import (
    assert_only_real_use_counts,
    bursting,
)
from support.suites import suite


def test_shared_pages_threads_and_mapped_files_kill_no_job(lenient_pbs_site):
    lenient_pbs_site.configure(policy=bursting())
    lenient_pbs_site.checks(suite('overcounted'), suite('above_512'))
    assert_only_real_use_counts(lenient_pbs_site.reframe('-r'))


def test_our_helper_holds_up_no_wait_and_prints_nothing(lenient_pbs_site):
    lenient_pbs_site.configure(policy=bursting())
    lenient_pbs_site.checks(suite('waits_for_children'))
    run = lenient_pbs_site.reframe('-r').passed()
    assert (run.file('T', 'rfm_job.out'), run.file('T', 'rfm_job.err')) == ('done\n', '')


def test_an_excess_that_cannot_be_confirmed_only_warns(lenient_pbs_site):
    site = lenient_pbs_site
    site.configure(policy=bursting())
    site.checks(suite('overcounted', SECONDS=20))
    site.program('qsub', 'rm .envres-run.sh; PATH=${PATH#*:} exec qsub "$@"')
    (warning,) = re.findall('WARNING: (.*)', site.reframe('-r', '-n', 'Forks').passed().output)
    assert re.match('unconfirmed-excess: .*gave no measurement.*trust: scheduler', warning)


def test_a_policy_may_accept_the_schedulers_figure(lenient_pbs_site):
    lenient_pbs_site.configure(policy=bursting(trust='scheduler'))
    lenient_pbs_site.checks(suite('overcounted', SECONDS=60))
    run = lenient_pbs_site.reframe('-r', '-n', 'Forks')
    assert 'the watchdog stopped' in run.cases['Forks']['fail_reason']
    assert '.envres' not in run.file('Forks')


def test_a_log_that_a_job_prints_is_no_cause_of_death(pbs_site):
    pbs_site.configure()
    pbs_site.checks(suite('pbs_quotes_a_kill'))
    run = pbs_site.reframe('-r').passed()
    assert len(run.results) == 6
    assert 'WARNING' not in run.output


def test_a_variable_arrives_intact_or_is_refused(pbs):
    templates = ('-v A={v},B=1', '-v A="{v}",B=1', '-v "A=\'{v}\',B=1"')
    values = (
        *('a b', 'a,b', 'a=b', 'a, b=c', ' a', 'a ', 'a#b', '$a', '`a`', 'a;b', 'é', 'a:b', ''),
        *("it's", 'a"b', 'a\\b', 'a\\', 'a\\,b', 'x "a b"', "x 'a'", 'a\'b"c', '-q x', '{a}', '*'),
    )
    refused = []
    for template, value in itertools.product(templates, values):
        outcome = script(
            scheduler='pbs', templates={'r': [template]}, environment={'r': {'v': value}}
        )
        if outcome.error:
            assert outcome.codes == ['invalid-value']
            refused.append(value)
            continue
        job_id = pbs.call('qsub', '-h', header=outcome.header).strip()
        arrived = pbs.job(job_id)['Variable_List']
        pbs.call('qdel', job_id)
        assert (arrived['A'], arrived['B']) == (value, 1), (template, outcome.lines)
    assert all(re.search(r'["\'\\]| $', value) for value in refused)
