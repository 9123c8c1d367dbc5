"""A hook of a real OpenPBS changes some jobs. Each of them is named, and no other."""

import json

from support import grants
from support.grants import CUTS
from support.suites import asking, suite

SETUP = """
set node cpu0 resources_available.ngpus=4
set node cpu1 resources_available.ngpus=4
create queue other queue_type=e, enabled=true, started=true
create hook filter event=queuejob
import hook filter application/x-python default hook.py
"""


def test_every_job_that_was_changed_is_named_with_its_figures(own_pbs, sites_on):
    own_pbs.home.joinpath('hook.py').write_text(suite('pbs_cutting_hook'))
    own_pbs.manage(SETUP)
    site, tests = sites_on(own_pbs), grants.draw([*CUTS, 'more-memory', 'partition'], 20)
    kinds = {id(request): kind for request, kind in tests.values()}

    def options_of(request):
        gpus = [f'ngpus={request["gpus"]}'] * bool(request['gpus'])
        place = '-l place=scatter:excl' if request['exclusive'] else '-l place=scatter'
        return [f'mem={request["mib"]}mb', f'-A {kinds[id(request)]}', place, *gpus]

    site.configure(policy={'record': {}}, max_jobs=30)
    site.checks(grants.checks(tests, options_of))
    jobs = grants.assert_named(site, site.reframe('-r'), tests, 'workq', 'other')
    for name, (request, kind) in tests.items():
        if request['exclusive'] and not kind:  # PBS does not tell what else its vnodes have.
            granted = jobs[name]['allocation']['granted']
            assert (granted['cpus'], granted['gpus'], granted['is_exclusive']) == (None, None, True)


def test_a_queues_maximum_and_its_route_are_no_difference(pbs_site):
    pbs_site.configure(policy={'record': {}})
    routed = {'options': ['-q route', 'mem=100000001'], 'time_limit': '20m'}
    pbs_site.checks(asking(Routed=routed))
    pbs_site.reframe('-r').passed()
    (job,) = json.loads((pbs_site.folder / 'envres-run.json').read_text())['jobs']
    granted = job['allocation']['granted']
    assert (granted['partition'], granted['gpus'], job['differences']) == ('limited', 0, [])
