"""Replays of a real OpenPBS: its hosts and queues, why its jobs wait, and what never runs."""

import pytest
from support import foresight, pbs_requests
from support.inprocess import script
from support.pbs_recordings import recording, words_of

from reframe_envres.commands import discover
from reframe_envres.schedulers.commands import Refusal
from reframe_envres.schedulers.pbs.control import PbsControl
from reframe_envres.schedulers.pbs.scheduler import PbsReader
from reframe_envres.schedulers.status import JobRef

LIVE = {'rules': [{'cluster': 'live'}]}


@pytest.fixture
def replay(request):
    with recording(request, 'own_pbs') as pbs:
        yield pbs


def submit(replay, chunk, queue='workq'):
    return JobRef(replay.submit('-q', queue, '-l', f'select=1:{chunk}'))


def fill_the_largest_host(replay):
    control, busy = PbsControl(replay.commands), submit(replay, 'ncpus=16')
    replay.wait_for(lambda: control.statuses([busy])[busy.id].is_running)


def waits(replay, jobs):
    """Give each job's reason, and what a reading of the cluster makes of it."""
    control, refs = PbsControl(replay.commands), list(jobs.values())
    replay.wait_for(
        lambda: all(x.reason.text != 'no comment' for x in control.statuses(refs).values())
    )
    statuses, cluster = control.statuses(refs), PbsReader().read(replay.commands)
    found = {name: statuses[job.id] for name, job in jobs.items()}
    return {name: (x.reason, cluster.diagnose(x.request, x.reason)) for name, x in found.items()}


def proofs(found):
    return {
        name: diagnosis.violation.limit if diagnosis.violation else diagnosis.delay
        for name, (_, diagnosis) in found.items()
        if diagnosis.is_confirmed
    }


def test_why_a_job_waits_and_whether_it_can_ever_start(replay):
    replay.manage("""
        set queue maxonly resources_available.ncpus=4
        set queue chunkdef max_run_res.ncpus="[u:PBS_GENERIC=4]"
        set queue limited started=false
        create resource scratch type=size, flag=nh
        set node cpu0 resources_available.scratch=1gb
    """)
    fill_the_largest_host(replay)
    jobs = {
        'behind': submit(replay, 'ncpus=16'),
        'ignored': submit(replay, 'ncpus=16:scratch=2gb'),  # The scheduler doesn't look at that.
        'wide': submit(replay, 'ncpus=17'),
        'model': submit(replay, 'model=h100'),
        'total': submit(replay, 'ncpus=5', 'maxonly'),
        'user': submit(replay, 'ncpus=5', 'chunkdef'),
        'stopped': submit(replay, 'ncpus=1', 'limited'),
        'held': JobRef(replay.submit('-h')),
        'later': JobRef(replay.submit('-a', '203712312359')),
    }
    found = waits(replay, jobs)
    assert {name for name, (reason, _) in found.items() if reason.is_hold} == {'held', 'later'}
    assert (found['behind'][0].is_ordinary, found['model'][0].never_clears) == (True, True)
    expected = {
        'wide': 'has 16 CPUs',
        'model': 'has none',
        'total': 'allows 4 CPUs in all (resources_available.ncpus)',
        'user': 'allows 4 CPUs in all (max_run_res.ncpus)',
        'stopped': "queue 'limited' is stopped",
    }
    assert proofs(found).keys() == expected.keys()
    for name, words in expected.items():
        assert words in proofs(found)[name]


def test_an_offline_host_only_delays_a_job(replay):
    replay.manage('set node gpu0 state=offline')
    ((_, diagnosis),) = waits(replay, {'gpu': submit(replay, 'ngpus=1')}).values()
    assert diagnosis.violation is None
    assert diagnosis.delay == 'it needs some of gpu0, which are down or offline'


def test_a_name_that_looks_like_a_number_keeps_its_spelling(replay, monkeypatch):
    replay.manage("""
        create resource cuda type=string_array, flag=h
        set node gpu0 resources_available.cuda="11.8, 12.0"
        set node gpu0 resources_available.model=12.0, resources_available.network=null
        set node cpu0 resources_available.model=8.10, resources_available.network=007
        set node cpu1 resources_available.model=8.1, resources_available.network=1e3
        set queue chunkdef default_chunk.model=8.10
    """)
    fill_the_largest_host(replay)
    jobs = {model: submit(replay, f'ncpus=16:model={model}') for model in ('12.0', '12')}
    assert proofs(waits(replay, jobs)).keys() == {'12'}

    facts = PbsReader().read(replay.commands).snapshot()
    offers = {kind['names']: kind['vnodes'][0]['resources'] for kind in facts['hosts']}
    assert {
        name: (has['model'], has['network']) for name, has in offers.items() if 'model' in has
    } == {
        'cpu0': ('8.10', '007'),
        'cpu1': ('8.1', '1e3'),
        'gpu0': ('12.0', 'null'),
    }
    assert facts['queues']['chunkdef']['default_chunk']['model'] == '8.10'

    def said(*chunks):
        clusters = foresight.live('pbs', replay)
        jobs = (script(scheduler='pbs', policy=LIVE, clusters=clusters, access=[x]) for x in chunks)
        return [job.codes for job in jobs]

    healthy = ('model=12.0', 'model=8.10', 'network=null', 'cuda=12.0')
    assert said(*healthy, 'model=12') == [[]] * 4 + [['cannot-run']]

    def without_qmgr(commands, *command, run=replay.run, **more):
        if command[0] == 'qmgr':
            raise Refusal('qmgr failed.')
        return run(commands, *command, **more)

    monkeypatch.setattr(replay, 'run', without_qmgr)
    assert said(*healthy) == [[]] * 4


def test_the_limits_that_discover_finds(replay):
    cluster = PbsReader().read(replay.commands)

    def limits(access):
        (rule,) = discover.document({'a:b': cluster.limits(access)})['policy']['rules']
        return tuple(rule['limits'].values())

    assert cluster.gaps == ()
    assert limits({}) == (16, 4, '16Gi')
    assert limits({'-l select': '1:host=cpu0'}) == (8, 0, '8Gi')
    assert limits({'-q': 'limited@pbshost'}) == (8, 2, '8Gi', 4, '1h')
    assert limits({'-q': 'route', '-l select': '1:model=a100'}) == (16, 4, '16Gi')


def test_we_foresee_what_never_runs_and_bound_what_does(replay, monkeypatch):
    def fates_of(headers):
        headers = list(map(tuple, headers))
        real = replay.real and dict(
            zip(headers, pbs_requests.fates(replay.real, headers), strict=True)
        )
        answers = (replay.ask(f'qsub {words_of(x)}', lambda x=x: real[x][:3]) for x in headers)
        return [foresight.Liveness(*answer) for answer in answers]

    monkeypatch.setattr(foresight, 'REQUESTS', 150)
    monkeypatch.setattr(foresight, 'FIRST_SEED', 0)
    replay.manage(pbs_requests.QUEUES)
    foresight.assert_typical(foresight.compare('pbs', replay, pbs_requests.request, fates_of))
