import re

from support import rightsizing
from support.memory import record_of
from support.runs import Site
from support.suites import asking, suite


def test_the_loop(pbs_site):
    rightsizing.assert_the_loop_lowers_and_breaks_no_test(pbs_site)


def test_the_jobs_own_readings_make_up_for_slow_polling_and_a_queues_minimum_holds(own_pbs):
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
    assert len(job['samples']) > 8 and job['peak'] > 100 << 20
    (rule,) = rightsizing.suggest(site, 'runs')
    assert rule['overrides']['time'] == {'limit': '12m'}
    assert int(rule['overrides']['memory']['size'].removesuffix('Mi')) << 20 > job['peak']
    assert '00:12:00' in site.reframe('--dry-run').file('Late')


def test_processes_that_leave_the_jobs_session_are_counted(pbs_site):
    rightsizing.configure(pbs_site)
    holds = '/usr/bin/python3 -c "b = bytes([1]) * (300 << 20); __import__(\'time\').sleep(8)"'
    job = {
        'extra_resources': {'memory': {'size': '4Gi'}},
        'executable': f'setsid -w {holds}; echo done',
    }
    apart = {'num_tasks': 2, 'num_tasks_per_node': 1, 'options': ['-l place=scatter']}
    pbs_site.checks(asking(OneChunk=job, TwoChunks=job | apart))
    pbs_site.reframe('-r').passed()
    # The sandbox's vnodes are all of one host, where one chunk may hold it all.
    sizes = [rule['overrides']['memory']['size'] for rule in rightsizing.suggest(pbs_site, 'runs')]
    assert len(sizes) == 2 and set(sizes) <= {'384Mi', '416Mi', '448Mi'}
