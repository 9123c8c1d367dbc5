"""Against a snapshot. tests/pbs/test_foresight.py holds the same rules to a real OpenPBS."""

import pytest
from support.clusters import bounds_of, judged


def pbs(options='', change=None, **given):
    return judged('pbs', options, change, **given)


def queue(name, **settings):
    return lambda facts: facts['queues'].setdefault(name, {}).update(settings)


def unknown_types(facts):
    facts['resources'] = None
    facts['hosts'][0]['vnodes'][0]['resources']['scratch'] = '100gb'


def two_vnodes(facts):
    (kind,) = (kind for kind in facts['hosts'] if kind['names'] == 'cpu[0-1]')
    facts['hosts'] = [{'names': 'cpu0', 'count': 1, 'vnodes': kind['vnodes'] * 2}]


@pytest.mark.parametrize(
    ('options', 'change', 'words'),
    [
        ('ncpus=17', None, "host of PBS's queue 'workq', gpu0 (16 CPUs, 16 GiB, 4 GPUs), has 16"),
        ('model=h100', None, 'model=h100 in a chunk'),
        ('host=nope', None, "the host 'nope'"),
        ('-l select=3:ncpus=9', None, 'hold only 1 of them'),
        ('-l select=4:ncpus=1;-l place=scatter', None, '4 chunks apart'),
        ('-l select=2:ncpus=10;-l place=pack', None, '20 CPUs on one host'),
        ('-l select=1:ngpus=3+1:ngpus=2', None, '5 GPUs in all'),
        ('-q limted', None, "Did you mean 'limited'?"),
        ('-q limited;-l select=2:ncpus=5', None, 'allows 8 CPUs in all (resources_max.ncpus)'),
        ('-q limited;-l min_walltime=60;-l max_walltime=2:00:00', None, 'resources_max.walltime'),
        ('-q chunkdef;-l select=17:ncpus=1', None, 'resources_max.mem'),
        ('-q route;ncpus=17', None, "PBS's queue 'limited'"),
        ('-q big', queue('big', resources_min={'ncpus': '4'}), 'requires at least 4 CPUs'),
        ('-q g;ncpus=9;model=x', queue('g', default_chunk={'ngpus': '1'}), 'has model=a100'),
        ('-q limited', queue('limited', from_route_only=True), 'only routed jobs'),
        ('-l model=a100', None, 'only in a chunk: leave out the -l before model'),
        ('note=x', None, 'for the whole job: put -l before note'),
        ('Model=a100', None, "Did you mean 'model'?"),
    ],
)
def test_what_can_never_run(options, change, words):
    outcome = pbs(options, change)
    assert set(outcome.codes) == {'cannot-run'}
    assert words in outcome.error


@pytest.mark.parametrize(
    ('options', 'change'),
    [
        ('ncpus=16;mem=16gb;ngpus=4;model=a100;-l note=x', None),
        ('-q route;ncpus=16', None),
        ('-q workq@elsewhere;ncpus=99', None),
        ('-q r;ncpus=99', queue('r', routes=['workq', 'big@elsewhere'])),
        ('mem=12gb', two_vnodes),
        ('vmem=1tb', None),
        ('-q R17;ncpus=99', None),
        ('scratch=10gb', unknown_types),
        ('ncpus=99', lambda facts: facts.update(hosts=None)),
        ('-l whatever=1', lambda facts: facts.update(resources=None)),
    ],
)
def test_what_runs_or_may_run_goes_ahead_with_no_word(options, change):
    outcome = pbs(options, change)
    assert (outcome.error, outcome.warnings) == ('', [])


def test_a_resource_that_no_vnode_has_may_be_one_that_the_scheduler_overlooks():
    outcome = pbs('bigmem=true')
    assert (outcome.error, outcome.codes) == ('', ['cannot-run'])


@pytest.mark.parametrize(
    ('options', 'test', 'change', 'want'),
    [
        ('-q chunkdef', {'num_tasks': 4, 'num_tasks_per_node': 2}, None, (2, 4, 0, 1)),
        ('-q g', {}, queue('g', default_chunk={'ngpus': '1'}), (1, 1, 1, 0)),
        ('', {'num_tasks': 6}, None, ((1, 3), 6, 0, 0)),
        ('-l place=pack', {'num_tasks': 6}, None, (1, 6, 0, 0)),
        ('', {'exclusive_access': True}, None, (1, (8, 16), (0, 4), 0)),
        ('ngpus=1', {'exclusive_access': True}, None, (1, 16, 4, 0)),
    ],
)
def test_the_allocation(options, test, change, want):
    assert bounds_of(pbs(options, change, test=test)) == want


@pytest.mark.parametrize(
    ('default', 'options', 'want'),
    [
        ('scatter', '', 'scatter:excl'),
        ('scatter:shared', '', 'scatter:excl'),
        ('scatter', '-l place=pack', 'pack:excl'),
        ('', '', 'excl'),
    ],
)
def test_an_exclusive_job_keeps_its_queues_default_placement(default, options, want):
    change = queue('workq', resources_default={'place': default})
    assert f'-l place={want}' in pbs(options, change, test={'exclusive_access': True}).lines


def with_default(place, queue='workq'):
    def change(facts):
        facts['queues'][queue].setdefault('resources_default', {})['place'] = place

    return change


@pytest.mark.parametrize(
    ('options', 'change', 'want'),
    [
        ('', with_default('scatter'), ['-l place=scatter:excl']),
        ('', with_default('pack:exclhost'), ['-l place=pack:exclhost']),
        ('-q route', with_default('scatter', 'limited'), ['-l place=scatter:excl']),
        ('-q route', with_default('scatter'), ['-l place=excl']),
        ('-q route;ncpus=8', with_default('scatter'), ['-l place=scatter:excl']),
        ('-q far@away', None, []),
    ],
)
def test_exclusive_access_keeps_the_placement_of_the_queue_that_gets_the_job(options, change, want):
    test = {'num_tasks': 2, 'num_tasks_per_node': 1, 'exclusive_access': True}
    outcome = judged('pbs', options, change, test=test)
    assert [line for line in outcome.lines if 'place' in line] == want
    assert ('dropped-request' in outcome.codes) == (not want)


def test_a_job_gets_the_reasons_of_its_queue_and_of_the_hosts_at_once():
    outcome = judged('pbs', '-q limited;-l walltime=5:00:00;model=h100')
    assert outcome.codes == ['cannot-run'] * 2
    assert '5h' in outcome.error and 'h100' in outcome.error
