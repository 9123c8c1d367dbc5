import re

from support import rightsizing
from support.memory import record_of
from support.runs import Site
from support.suites import suite


def test_the_loop(pbs_site):
    rightsizing.assert_the_loop_lowers_and_breaks_no_test(pbs_site)


def test_slow_polling_gives_too_few_samples_and_a_queues_minimum_holds(own_pbs):
    config = own_pbs.folder / 'state/home/mom_priv/config'
    # This is PBS's own default.
    config.write_text(re.sub('.*_check_poll.*', '', config.read_text()))
    own_pbs.call('bash', '-c', 'kill -HUP $(cat /run/pbs/mom_priv/mom.lock)', who='admin')
    own_pbs.manage('set queue workq resources_min.walltime=00:12:00')
    own_pbs.folder.chmod(0o777)
    site = Site(own_pbs.folder, own_pbs.environment, umask=0, scheduler='pbs')
    rightsizing.configure(site)
    site.checks(suite('grows_late'))
    site.reframe('-r').passed()
    (job,) = record_of(site, 'runs/run.json')['jobs']
    assert len(job['samples']) <= 3  # We have asked about 18 times.
    (rule,) = rightsizing.suggest(site, 'runs')
    assert rule['overrides'] == {'time': {'limit': '12m'}}
    assert 'the samples do not suffice' in (site.folder / 'sizes.yaml').read_text()
    assert '00:12:00' in site.reframe('--dry-run').file('Late')
