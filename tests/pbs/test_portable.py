from support.suites import suite

"""One request for every machine, on a real OpenPBS whose vnodes differ."""


def run_with(site, pbs, *arguments, access=(), **rule):
    site.configure(policy={'rules': [{'portable': True, 'cluster': 'live', **rule}]}, access=access)
    site.checks(suite('relative_amounts'), suite('pbs_portable'))
    run = site.reframe('-r', *arguments).passed()
    assert 'WARNING' not in run.output
    return {name: case['jobid'] for name, case in run.cases.items()}


def test_a_chunk_gets_its_part_of_the_smallest_host_that_it_allows(pbs_site, pbs):
    ids = run_with(pbs_site, pbs, defaults={'time': {'limit': '9m'}})
    got = {name: [held for _, held in pbs.allocation(job)] for name, job in ids.items()}
    assert got['Share'] == [{'ncpus': 4, 'ngpus': 4, 'mem': 4096}]
    assert got['Whole'] == [{'ncpus': 1, 'mem': 8192}]
    assert got['PerCpu'] == [{'ncpus': 3, 'mem': 300}] * 2
    assert pbs.job(ids['Whole'])['Resource_List']['walltime'] == '00:09:00'
    assert pbs.job(ids['Shrinking'])['Resource_List']['walltime'] == '02:00:00'


def test_a_queues_maximum_bounds_it(pbs_site, pbs):
    ids = run_with(pbs_site, pbs, '-n', 'Share', access=['-q limited'])
    assert pbs.allocation(ids['Share'])[0][1] == {'ncpus': 4, 'ngpus': 2, 'mem': 4096}


def test_a_test_is_resized_from_outside(pbs_site, pbs):
    resized = ('-n', 'Shrinking', '-J', 'memory.size=25%')
    ids = run_with(pbs_site, pbs, *resized, overrides={'time': {'limit': '7m'}})
    asked = pbs.job(ids['Shrinking'])['Resource_List']
    assert (asked['walltime'], asked['mem']) == ('00:07:00', '2gb')
