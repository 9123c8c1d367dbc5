"""The loop of run, advice and run. Headers and limits are real; what the jobs use is played."""

import json
import tempfile
from functools import cache
from pathlib import Path

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.advised import GIB, MIB, PSS, Site, advice_after
from support.clusters import stored
from support.effort import tries

from reframe_envres.history.ranges import KnownRanges, RangeFinder
from reframe_envres.history.what_if import WhatIf
from reframe_envres.model.job import Job
from reframe_envres.model.layers import Binding, Layer
from reframe_envres.model.resources import MEMORY, TIME
from reframe_envres.model.selectors import Scope
from reframe_envres.model.selectors import TestName as Name
from reframe_envres.policy.loading import load_policy
from reframe_envres.resolve import resolve
from reframe_envres.schedulers.status import (
    AccountingMethod,
    MemoryTotals,
)


@pytest.mark.parametrize(
    ('case', 'lines'),
    [
        ({}, ['--mem=384M', '--time=00:05:00']),
        ({'job_options': ['--time-min=30']}, ['--mem=384M', '--time=00:05:00']),
        (
            {'scheduler': 'pbs'},
            ['-l select=1:mpiprocs=1:ncpus=1:mem=384mb', '-l walltime=00:05:00'],
        ),
        (
            {
                'extra_resources': {},
                'access': ['--mem-per-cpu=8G'],
                'test': {'num_cpus_per_task': 4},
            },
            ['--cpus-per-task=4', '--mem-per-cpu=96M'],
        ),
        (
            {'templates': {'memory': ['--mem-per-cpu={size}']}, 'test': {'num_cpus_per_task': 4}},
            ['--cpus-per-task=4', '--mem-per-cpu=96M'],
        ),
    ],
)
def test_advice_takes_effect_in_the_jobs_own_spelling(case, lines):
    site = advice_after(case=case)[1]
    job = site.job()
    assert (sorted(job.lines), job.warnings) == (sorted(lines), [])


@pytest.mark.parametrize(
    ('case', 'night', 'reason'),
    [
        ({}, {'at': []}, 'its memory was not measured'),
        ({}, {'at': [30, 30, 30]}, 'only one sample'),
        # PBS polls like this by default.
        ({}, {'elapsed': 20, 'at': [1, 10]}, "for 10s of the job's 20s"),
        ({}, {'elapsed': 40, 'at': [1, 10, 22, 38]}, "for 16s of the job's 40s"),
        ({}, {'elapsed': 7200, 'at': range(1, 6500, 10)}, 'there was no new figure'),
        (
            {},
            {'elapsed': 25, 'method': AccountingMethod('', interval=30)},
            "shorter than the scheduler's",
        ),
        ({}, {'result': 'fail'}, 'no run has passed'),
        ({}, {'died': 'memory', 'result': 'pass'}, 'its test expects that'),
        ({}, {'peak': 39 * GIB, 'method': AccountingMethod('it counts twice')}, 'is no proof'),
        ({'extra_resources': {}}, {}, 'no memory request'),
        ({'extra_resources': {}}, {'died': 'memory'}, 'no memory request'),
        ({'job_options': ['--mem=0']}, {}, "all of a node's memory"),
        ({'cli': ['--mem=30G']}, {}, 'a higher layer'),
        (
            {'test': {'num_tasks': 64}},
            {'totals': MemoryTotals(19 * GIB, 300 * MIB)},
            'up to 19 GiB',
        ),
    ],
)
def test_memory_is_left_alone_with_the_reason(case, night, reason):
    changes, site = advice_after(case=case, **night)
    assert not any(binding.startswith('memory') for binding in changes)
    assert reason in site.advice.reasons['memory']
    assert f'because {site.advice.reasons["memory"]}:\n#   Probe on site:part+env' in site.text


def test_a_long_job_needs_no_quick_polling_and_an_overcount_may_lower():
    night = {
        'elapsed': 1800,
        'at': range(10, 1800, 120),
        'method': AccountingMethod('it counts twice'),
    }
    assert advice_after(**night)[0] == {'memory.size': '384Mi', 'time.limit': '1h'}


def test_time_that_a_signal_depends_on_stays():
    changes, site = advice_after(case={'job_options': ['--signal=USR1@600']})
    assert (list(changes), '--signal' in site.advice.reasons['time']) == (['memory.size'], True)


def test_the_largest_task_bounds_a_node():
    case = {'test': {'num_tasks': 8, 'num_tasks_per_node': 2}}
    # One task holds most of it, so an even share of 400 MiB says too little.
    changes = advice_after(case=case, peak=900 * MIB, totals=MemoryTotals(1600 * MIB, 900 * MIB))[0]
    assert changes == {'memory.size': '2016Mi'}


def test_a_pbs_job_with_a_chunk_for_each_task_is_resized_per_cpu():
    memory = {'memory': {'per_cpu': '4Gi'}}
    case = {'scheduler': 'pbs', 'extra_resources': memory, 'test': {'num_tasks': 4}}
    changes, site = advice_after(case=case, peak=100 * MIB, totals=MemoryTotals(400 * MIB))
    assert changes == {'memory.per_cpu': '512Mi'}
    assert site.job().lines == ['-l select=4:mpiprocs=1:ncpus=1:mem=512mb']


@pytest.mark.parametrize(
    ('rules', 'night', 'changes'),
    [
        ([], {'peak': 39 * GIB, 'elapsed': 7000}, {'memory.size': '49920Mi', 'time.limit': '4h'}),
        ([], {'died': 'memory'}, {'memory.size': '80Gi'}),
        ([], {'died': 'time', 'elapsed': 7230}, {'time.limit': '4h'}),
        (
            [{'limits': {'memory_per_node': '50000M'}}],
            {'died': 'memory'},
            {'memory.size': '50000Mi'},
        ),
        (
            [{'limits': {'time': '150m'}, 'over_limit': 'clamp'}],
            {'died': 'time'},
            {'time.limit': '2h30m'},
        ),
        ([{'limits': {'memory_per_node': '40G'}}], {'died': 'memory'}, {}),
    ],
)
def test_a_raise_goes_no_further_than_the_limits(rules, night, changes):
    assert advice_after(rules, **night)[0] == changes


def test_a_job_that_dies_at_its_max_gets_a_higher_one():
    case = {'extra_resources': {'memory': {'size': '100Mi', 'max': '1Gi'}}}
    rules = [{'memory_oversubscription': True}]
    assert advice_after(rules, case, peak=1100 * MIB, died='memory')[0] == {'memory.max': '2Gi'}
    assert 'memory.size' not in advice_after(rules, case, peak=500 * MIB)[0]


def test_a_death_at_the_advice_withdraws_it_until_a_run_shows_the_need():
    site = advice_after()[1]
    site.night(peak=380 * MIB, died='memory')
    assert 'memory.size' not in site.suggest()
    site.night(peak=4 * GIB)
    assert site.suggest()['memory.size'] == '5Gi'


def test_a_rule_of_the_sites_own_is_named():
    site = advice_after([{'overrides': {'memory': {'size': '8Gi'}}}])[1]
    assert 'memory 8 GiB to 384 MiB' in site.text
    assert 'rule 2, which overrides it too' in site.text


@given(st.text(st.characters(exclude_categories=['Cs']), min_size=1, max_size=12))
@settings(max_examples=tries(60))
def test_a_rule_matches_its_case_alone_whatever_the_name(text):
    site = one_night()
    job = site.records[0]['jobs'][0]
    job.update(test=f'T %x={text}[0]*', partition='s:p[1]', environ='e*')
    site.suggest()
    assert len(yaml.safe_load(site.text)['rules']) == 1
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'sizes.yaml').write_text(site.text, encoding='ascii')
        policy = load_policy(Path(folder, 'sizes.yaml'))
    scope = Scope('s:p[1]', 'e*', test=Name('T', (job['test'],)))
    others = (
        *(scope._replace(partition='s:p1'), scope._replace(environ='env')),
        *(scope._replace(phase='build'), scope._replace(test=Name('T', (f'T %x={text}0z',)))),
    )
    assert policy.settings_for(scope).overrides
    assert not any(policy.settings_for(other).overrides for other in others)


@cache
def one_night():
    return advice_after()[1]


PARTS = st.sampled_from([0.002, 0.03, 0.1, 0.3, 0.6, 0.88, 0.95, 1.2])
NIGHTS = st.fixed_dictionaries(
    {
        'memory': PARTS,  # This is a part of what the job has.
        'time': PARTS,
        'is_thin': st.sampled_from([False, False, True]),
        'may_overcount': st.booleans(),
    }
)


def play(site, night):
    """The scheduler kills a job that needs more than it has."""
    resolution = site.job().resolution
    size, limit = resolution.memory.size, resolution.allocation.time
    died = 'memory' if night['memory'] > 1 else 'time' if night['time'] > 1 else None
    peak, elapsed = int(size * min(1, night['memory'])), max(3, int(limit * min(1, night['time'])))
    more = {'at': [1]} if night['is_thin'] else {}
    method = PSS._replace(may_overcount=night['may_overcount'])
    return site.night(max(peak, 1), elapsed, died, method=method, **more)


@given(
    scheduler=st.sampled_from(['slurm', 'pbs', 'local']),
    key=st.sampled_from(['size', 'per_cpu']),
    mib=st.integers(100, 9000),
    cpus=st.integers(1, 7),
    minutes=st.integers(5, 500),
    room=st.floats(0.8, 3),
    over_limit=st.sampled_from(['error', 'clamp', 'skip']),
    nights=st.lists(NIGHTS, min_size=1, max_size=3),
)
@settings(max_examples=tries(40))
def test_advice_covers_each_peak_is_never_refused_and_stays(
    scheduler, key, mib, cpus, minutes, room, over_limit, nights
):
    asked = mib * (cpus if key == 'per_cpu' else 1)
    limits = {'memory_per_node': f'{int(asked * room)}M', 'time': f'{int(minutes * room)}m'}
    site = Site(
        [{'limits': limits, 'over_limit': over_limit}],
        scheduler=scheduler,
        extra_resources={'memory': {key: f'{mib}Mi'}},
        test={'time_limit': 60 * minutes, 'num_cpus_per_task': cpus},
    )
    first = site.job()
    assume(not first.error)
    for night in nights:
        play(site, night)
        advice, job = site.suggest(), site.job()
        assert (job.error, set(job.codes) - set(first.codes)) == ('', set())
        got, jobs = job.resolution, [record['jobs'][0] for record in site.records]
        assert got.allocation.least.cpus == first.resolution.allocation.least.cpus
        if 'memory' in site.advice.changes:
            assert got.memory.size >= max(job['peak'] for job in jobs)
        if 'time' in site.advice.changes:
            assert got.allocation.time >= max(job['elapsed'] for job in jobs)

    # The last night comes again, with the advice and a little noise.
    last = site.records[-1]['jobs'][0]
    # A job's use is played as a part of what it has, which may look like growth or a collapse.
    has_trend = site.advice.collapse or site.advice.growing
    if last['outcome']['died'] or nights[-1]['is_thin'] or has_trend:
        return
    method = PSS._replace(may_overcount=nights[-1]['may_overcount'])
    is_roomy = (
        last['peak'] < 0.85 * got.memory.size and last['elapsed'] < 0.85 * got.allocation.time
    )
    noise = 1.03 if is_roomy and len(advice) == 2 else 1
    site.night(int(last['peak'] * noise), int(last['elapsed'] * noise), method=method)
    assert advice.items() <= site.suggest().items()  # A third run may allow a small cut too.
    alone = site.suggest(kept=1)
    assert advice.items() <= alone.items() or 'far less than its advice' in site.text


@given(st.lists(NIGHTS, min_size=1, max_size=3))
@settings(max_examples=tries(15))
def test_more_runs_only_widen_the_margin(nights):
    site = Site()
    site.night()
    amounts = []
    for night in (None, *nights):
        site.text = 'rules: []'
        if night:
            play(site, night)
        site.suggest()
        got = site.job().resolution
        amounts.append((got.memory.size, got.allocation.time))
    assert all(list(column) == sorted(column) for column in zip(*amounts, strict=True))


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'local'])
@pytest.mark.parametrize(
    ('rules', 'kills', 'size', 'time'),
    [
        ([], {'memory': 1}, 40 * GIB, 300),
        ([], {'time': 1}, 384 * MIB, 7200),
        ([], {'memory': 1, 'time': 1}, 40 * GIB, 7200),
        ([{'grow_on_retry': {'memory': 2}}], {'memory': 1}, 40 * GIB, 300),
        ([{'grow_on_retry': {'memory': 2}}], {'memory': 2}, 80 * GIB, 300),
        ([{'limits': {'memory_per_node': '8G'}}], {'memory': 1}, 8 * GIB, 300),
        ([{'overrides': {'memory': {'size': '50G'}}}], {'memory': 1}, 50 * GIB, 300),
        ([{'overrides': {'memory': {'per_cpu': '1G'}}}], {'memory': 1}, 40 * GIB, 300),
    ],
)
def test_a_retry_gets_at_least_what_its_test_asks_for(scheduler, rules, kills, size, time):
    advice = {'overrides': {'memory': {'size': '384Mi'}, 'time': {'limit': '5m'}}}
    got = Site([advice, *rules], scheduler=scheduler).job(kills=kills).resolution
    assert (got.memory.size, got.allocation.time) == (size, time)


def test_a_retry_also_lifts_an_override_of_the_sites_own_resource():
    case = {'templates': {'ram': ['--mem={mb}M']}, 'extra_resources': {'ram': {'mb': 900}}}
    job = Site([{'overrides': {'ram': {'mb': 100}}}], **case).job(kills={'memory': 1})
    assert '--mem=900M' in job.lines
    assert 'rule 2 is lifted, and this one gets 900 MiB' in job.warnings[0]


@pytest.mark.parametrize(('partitions', 'kinds'), [('small', 1), ('main,small', 2)])
def test_a_job_gets_the_same_ranges_whichever_jobs_came_before(tmp_path, partitions, kinds):
    """With both partitions, a job may be large or long, but not both."""
    snapshot, path = stored('slurm'), tmp_path / 'cluster.json'
    snapshot['slurm']['partitions']['main']['max_memory_per_node'] = 4 * GIB
    path.write_text(json.dumps(snapshot))
    policy = load_policy({'rules': [{'portable': True, 'cluster': str(path)}]})

    cluster = policy.rules[0].settings.cluster.clusters['slurm']

    def resolved(job, policy):
        return resolve(job, policy, lambda x: [f'#SBATCH {line.text}' for line in x.lines], cluster)

    def ranges(size, time, known):
        values = {'memory': {'size': size}, 'time': {'limit': time}}
        bindings = tuple(Binding(name, values[name], Layer.TEST) for name in values)
        job = Job(scheduler='slurm', bindings=bindings, options=(f'-p {partitions}',))
        if (actual := resolved(job, policy)).refuses:
            return None
        found = RangeFinder(WhatIf(job, policy, resolved), actual, None, known).ranges()
        return tuple((found[x].least, found[x].most) for x in (MEMORY, TIME))

    requests = [('2Gi', '10m'), ('3Gi', '20m'), ('32Gi', '10m'), ('2Gi', '2h')]
    known = KnownRanges()
    alone = [ranges(*request, KnownRanges()) for request in requests]
    assert [ranges(*request, known) for request in requests] == alone
    assert len(set(alone) - {None}) == kinds
