"""What advice makes of several nights, of the kernel's figures, and of the admin's options."""

import random
from unittest import mock

import pytest
from support.advised import GIB, MIB, PSS, RUN, Site, advice_after

from reframe_envres.commands.report.runs import Runs
from reframe_envres.history import verdicts
from reframe_envres.history.advice import advise
from reframe_envres.model.advice import Excuse
from reframe_envres.model.job import Enforcement
from reframe_envres.model.resources import MEMORY, TIME
from reframe_envres.plugin import script
from reframe_envres.schedulers.pbs.probe import PbsProbe
from reframe_envres.schedulers.slurm.settings import method_of
from reframe_envres.schedulers.status import KernelReading

CGROUPS = {
    'TaskPlugin': 'task/cgroup',
    'ConstrainRAMSpace': 'yes',
    'JobAcctGatherType': 'jobacct_gather/cgroup',
}


def nights(site, *mibs, **more):
    for mib in mibs:
        site.night(int(mib * MIB), **more)
        changes = site.suggest()
    return changes


def row_of(site):
    rest = {'pools': [], 'not_passed': [], 'other_cases': []}
    records = [
        {**record, **rest, 'run': {**record['run'], 'started': 86400 * day}}
        for day, record in enumerate(site.records)
    ]
    return Runs(records).rows[0].fields


@pytest.mark.parametrize(
    ('mibs', 'is_growing'),
    [
        ([250, 265, 280], True),
        ([1000 * 1.02**night for night in range(7)], True),
        ([300, 360], False),
        ([35, 48, 61], False),
        ([70, 100, 140], True),
        ([300, 305, 310], False),
        ([300, 300, 300, 360, 360, 360], False),
        ([370, 300, 330, 360], False),
        ([10, 13, 17], False),
    ],
)
def test_a_case_that_keeps_growing_is_named_and_not_lowered(mibs, is_growing):
    site = Site()
    assert bool(nights(site, *mibs)) is not is_growing
    assert ('its use of memory keeps growing:\n#   Probe' in site.text) is is_growing
    assert (row_of(site)['verdict'] == 'growing') is is_growing


def test_a_case_that_has_stopped_growing_is_lowered_again():
    assert nights(Site(), 300, 330, 360, 360)['memory.size'] == '480Mi'


def test_a_time_that_keeps_growing_counts_too():
    site = Site()
    for elapsed in (200, 250, 320):
        site.night(elapsed=elapsed)
    assert (site.suggest(), site.advice.growing) == ({}, [TIME])


@pytest.mark.parametrize('part', [0.01, 0.25, 0.55])
def test_a_test_that_sizes_itself_loses_its_advice_for_good(part):
    site, sizes = Site(), []
    for _ in range(7):
        sizes.append(site.job().resolution.memory.size)
        nights(site, 8 + part * sizes[-1] / MIB)
        assert (row_of(site)['verdict'] == 'sizes itself') is (min(sizes) < 40 * GIB)
    assert sum(size < 40 * GIB for size in sizes) == 1
    assert 'sizes itself from its allocation' in site.advice.withdrawal.why


def test_a_large_first_night_is_not_taken_for_that():
    site = Site()
    assert nights(site, 3000, 300) == {}
    assert nights(site, 300, 300)['memory.size'] == '3840Mi'
    assert not site.advice.collapse


def test_advice_far_above_the_use_is_measured_afresh_if_no_record_shows_why():
    site = Site()
    nights(site, 3000)
    site.night(300 * MIB)
    assert 'memory.size' not in site.suggest(kept=1)
    site.night(300 * MIB)
    assert site.suggest(kept=2)['memory.size'] == '384Mi'


def test_after_a_kill_the_advice_covers_the_run_that_followed():
    site = advice_after()[1]
    site.is_killed_and_runs_again(peak=400 * MIB)
    assert site.suggest() == {'memory.size': '768Mi', 'time.limit': '5m'}
    site.night()
    assert site.suggest(last=1)['memory.size'] == '768Mi'


@pytest.mark.parametrize('kept', [0, 1])
@pytest.mark.parametrize('good_nights', [1, 3])
def test_a_failure_takes_advice_back_and_a_pass_then_withdraws_it(kept, good_nights):
    site = Site()
    nights(site, *[300] * good_nights)
    for result in ('fail', 'pass', 'fail', 'pass'):
        site.night(result=result)
        assert site.suggest(kept) == {}
    site.case['extra_resources'] = {'memory': {'size': '50Gi'}}
    assert nights(site, 300)['memory.size'] == '384Mi'


@pytest.mark.parametrize('kept', [0, 1])
def test_a_test_that_fails_at_its_own_request_too_has_its_advice_again_once_it_passes(kept):
    site = advice_after()[1]
    for result in ('fail', 'fail'):
        site.night(result=result)
        assert site.suggest(kept) == {}
    site.night()
    assert site.suggest(kept)['memory.size'] == '384Mi'


@pytest.mark.parametrize('kept', [0, 1])
@pytest.mark.parametrize(
    'night', [{'result': 'abort'}, *({'result': 'fail', 'excuse': x} for x in Excuse)]
)
def test_a_job_that_never_ran_to_its_end_leaves_its_advice_as_it_is(night, kept):
    advice, site = advice_after()
    site.night(at=[], **night)
    assert site.suggest(kept) == advice == nights(site, 300)


def test_advice_is_taken_back_if_it_is_refused_on_two_nights():
    site = advice_after()[1]
    assert nights(site, 1, 1, result='fail', excuse=Excuse.NOT_SUBMITTED) == {}


def test_a_test_that_only_ever_skips_under_advice_loses_it():
    new, old = advice_after()[1], advice_after()[1]
    nights(old, 300)
    for site in (new, old):
        nights(site, 300, result='skip')
    assert (bool(nights(new, 300)), bool(nights(old, 300))) == (False, True)


@pytest.mark.parametrize('kept', [0, 1])
def test_a_raise_is_never_taken_back_for_a_failure(kept):
    site = advice_after(died='memory')[1]
    assert nights(site, 50_000) == {'memory.size': '80Gi', 'time.limit': '5m'}
    for result in ('fail', 'pass'):
        site.night(50_000 * MIB, result=result)
        assert site.suggest(kept) == {'memory.size': '80Gi'}


def step(*commands):
    return {'test': {'prerun_cmds': list(commands), 'num_cpus_per_task': 4}}


NODE = {'node': {'cpus': 8, 'memory': '128Gi', 'gpus': 4}}
# Each has a job, what its night shows, a word of the reason, and whether resize: true lifts it.
CAUTIONS = [
    ({'extra_resources': {'memory': {'size': '50%'}}}, {}, 'a part of a node', True),
    ({'job_options': ['--gpus-per-node=all']}, {}, 'a part of a node', True),
    ({'scheduler': 'pbs', 'extra_resources': {'memory': {'size': '50%'}}}, {}, 'a part of', True),
    ({'scheduler': 'local', 'extra_resources': {'memory': {'size': '5%'}}}, {}, 'a part of', True),
    ({'test': {'exclusive_access': True}}, {}, 'exclusive', True),
    ({'access': ['--exclusive']}, {}, 'exclusive', True),
    ({'scheduler': 'pbs', 'job_options': ['-l place=excl']}, {}, 'exclusive', True),
    (step('n=$((SLURM_MEM_PER_NODE / 8))'), {}, 'reads how much', True),
    ({'test': {'env_vars': {'HEAP': '${SLURM_MEM_PER_CPU}m'}}}, {}, 'reads how much', True),
    (step('./size.py'), {'files': {'size.py': 'environ["SLURM_MEM_PER_NODE"]'}}, 'reads', True),
    (step('n=$(cat /sys/fs/cgroup/$job/memory.max)'), {}, 'reads how much', True),
    (step('cd x; sh a'), {'files': {'a': '. ./b', 'x/b': 'n=$SLURM_MEM_PER_CPU'}}, 'reads', True),
    ({}, {'logs': True, 'peak': 5 * GIB}, 'logs performance', True),
    (step('srun --mem=$HALF ./a'), {}, 'its steps', False),
    (step('srun --mem=1G ./a &', 'srun --mem=1G ./b &', 'wait'), {}, 'its steps', False),
    (step('O=--mem=1G', 'srun $O ./a'), {}, 'its steps', False),
    (step('srun --mem=40G ./a'), {}, 'own steps', False),
    ({'scheduler': 'pbs'}, {'method': PbsProbe(None).method()}, 'counted all', False),
    ({}, {'method': method_of({'ProctrackType': 'proctrack/pgid'})}, 'counted all', False),
]


@pytest.mark.parametrize(('case', 'night', 'reason', 'is_lifted'), CAUTIONS)
def test_memory_that_may_be_meant_as_it_is_stays(case, night, reason, is_lifted):
    changes, site = advice_after([NODE], case, **night)
    assert 'memory.size' not in changes and reason in site.advice.reasons['memory']
    changes = advice_after([NODE, {'resize': True}], case, **night)[0]
    assert ('memory.size' in changes) is is_lifted


@pytest.mark.parametrize(
    ('case', 'night', 'size'),
    [
        (
            step('unset SLURM_MEM_PER_CPU', '# $SLURM_MEM_PER_NODE', 'ulimit -m unlimited'),
            {},
            '384Mi',
        ),
        ({'job_options': ['--export=ALL', '--exclusive=user']}, {}, '384Mi'),
        ({}, {'logs': True}, '384Mi'),
        (step('./a /data/word-squeue -v --mem=3'), {}, '384Mi'),
        (step('srun --mem=0 ./a &', 'srun --mem 1G ./b 2>&1 && ./c'), {}, '1Gi'),
        (step('srun \\', '--mem-per-cpu=500 ./a'), {}, '2000Mi'),
    ],
)
def test_such_jobs_are_lowered_as_far_as_their_steps_allow(case, night, size):
    assert advice_after(case=case, **night)[0]['memory.size'] == size


def test_a_job_that_we_cannot_ask_about_keeps_its_time():
    changes, site = advice_after(case={'scheduler': 'lsf'})
    assert changes == {} and 'cannot ask its scheduler' in site.advice.reasons['time']


def test_on_pbs_the_jobs_own_readings_count_and_not_the_schedulers_figure():
    samples = tuple((at, 1200 * MIB) for at in range(1, 60, 3))
    night = {'method': PbsProbe(None).method(), 'kernel': KernelReading((), False, samples, True)}
    changes = advice_after(case={'scheduler': 'pbs'}, peak=9 * MIB, **night)[0]
    assert changes['memory.size'] == '1504Mi'


def test_growth_on_one_partition_keeps_the_memory_on_all():
    site = Site()
    for mib in (250, 275, 300):
        site.night(mib * MIB)
        steady = site.night(200 * MIB) | {'partition': 'site:other'}
        site.records[-2:] = [{'run': RUN, 'nodes': [], 'jobs': [*site.records[-2]['jobs'], steady]}]
    other, _ = advise(site.records)
    assert list(other.changes) == [TIME] and 'growing on site:part+env' in other.reasons[MEMORY]


def test_one_copy_that_outgrows_its_advice_does_not_make_the_others_look_shrunk():
    site = advice_after(peak=40 * MIB)[1]
    site.night(40 * MIB)
    site.is_killed_and_runs_again(peak=220 * MIB)
    assert site.suggest(kept=2)['memory.size'] == '288Mi'


def test_the_copies_of_a_test_are_one_run():
    site = Site()
    site.records = [{'run': RUN, 'nodes': [], 'jobs': [site.night() for _ in range(3)]}]
    assert site.suggest(min_runs=3) == {} and len(site.advice.runs) == 1


def test_a_killed_cases_advice_covers_a_later_figure_that_may_be_page_cache():
    site = advice_after(
        case={'extra_resources': {'memory': {'size': '256Mi'}}}, died='memory', peak=MIB
    )[1]
    assert site.suggest()['memory.size'] == '512Mi'
    assert nights(site, 20, kernel=kernel(505, 20))['memory.size'] == '640Mi'
    assert nights(site, 20, kernel=kernel(640, 20))['memory.size'] == '640Mi'


@pytest.mark.parametrize('size', [{'size': '100Mi'}, {'size': '8Gi'}, {'per_cpu': '1Gi'}])
def test_a_job_that_has_to_reserve_its_max_gets_a_lower_one(size):
    case = {'extra_resources': {'memory': {**size, 'max': '40Gi'}}}
    with mock.patch.object(script, 'with_enforcement') as finds:
        finds.side_effect = lambda _, __, job, ___: job._replace(enforcement=Enforcement('so'))
        changes, site = advice_after([{'memory_oversubscription': True}], case, peak=313 * MIB)
        assert set(changes.values()) == {'416Mi', '5m'} and 'memory.max' in changes
        assert site.job().resolution.memory.size == 416 * MIB
        assert nights(site, 313) == changes
        site.is_killed_and_runs_again(peak=500 * MIB)
        assert site.suggest()['memory.max'] == '832Mi'


def test_an_edited_test_is_measured_afresh():
    site = advice_after(peak=3 * GIB)[1]
    site.case['test'] = {'time_limit': '2h', 'num_cpus_per_task': 2}
    job = site.job()
    assert (job.resolution.memory.size, job.warnings) == (40 * GIB, [])
    assert nights(site, 300)['memory.size'] == '384Mi'
    assert 'advice_for: {memory: 40Gi, time: 2h, nodes: 1, tasks: 1, cpus: 2}' in site.text


def test_a_builds_time_is_not_lowered_on_one_run():
    site = Site(is_build=True, test={'build_time_limit': '2h'})
    assert list(nights(site, 300)) == ['memory.size']
    assert nights(site, 300)['time.limit'] == '5m'


def test_resize_false_exempts_from_advice_and_from_verdicts_about_waste():
    changes, site = advice_after([{'resize': False}])
    assert (changes, site.advice.reasons) == ({}, {})
    assert (row_of(site)['verdict'], row_of(site)['time_verdict']) == ('fits', 'fits')


@pytest.mark.parametrize(
    ('wishes', 'changes'),
    [
        ({}, {'memory.size': '1280Mi', 'time.limit': '10m'}),
        ({'min_runs': 2}, {'memory.size': '1280Mi', 'time.limit': '10m'}),
        ({'min_runs': 3}, {}),
        ({'margin': 0}, {'memory.size': '1088Mi', 'time.limit': '10m'}),
        ({'margin': 200}, {'memory.size': '3Gi', 'time.limit': '15m'}),
        ({'only': MEMORY}, {'memory.size': '1280Mi'}),
        ({'only': TIME}, {'time.limit': '10m'}),
        ({'last': 1}, {'memory.size': '384Mi', 'time.limit': '5m'}),
    ],
)
def test_the_options(wishes, changes):
    site = Site()
    site.night(1000 * MIB, 250)
    site.night(300 * MIB, 60)
    assert site.suggest(**wishes) == changes


def test_a_small_cut_needs_three_runs():
    site = Site()
    assert 'memory.size' not in nights(site, 20 * 1024, 20 * 1024)
    assert nights(site, 20 * 1024)['memory.size'] == '25Gi'


def test_noise_seldom_costs_the_advice():
    chance, site = random.Random(1), Site()
    kept = [bool(nights(site, 300 * chance.uniform(0.85, 1.15))) for _ in range(30)]
    assert sum(kept) >= 26 and not site.advice.withdrawal


def kernel(peak, held, is_whole=True):
    return KernelReading((peak * MIB,), is_whole, ((1, held * MIB),))


@pytest.mark.parametrize(
    ('settings', 'reading', 'size', 'verdict', 'peak'),
    [
        (CGROUPS, kernel(170, 20), '256Mi', 'far too big', 170),
        (CGROUPS, kernel(1000, 20), None, 'fits', 1000),  # It has only written a file.
        (CGROUPS, kernel(990, 920), '1248Mi', 'close to its limit', 990),
        (CGROUPS, kernel(170, 20, is_whole=False), None, 'fits', 170),
        (CGROUPS, None, None, 'fits', 1000),  # Slurm's own figure is twice what the job can have.
        (CGROUPS | {'ConstrainRAMSpace': 'no'}, None, None, 'fits', 1900),
    ],
)
def test_the_kernels_figure_counts_and_its_page_cache_does_not(
    settings, reading, size, verdict, peak
):
    case = {'extra_resources': {'memory': {'size': '1000Mi'}}}
    night = {'peak': 1900 * MIB, 'method': method_of(settings), 'kernel': reading}
    changes, site = advice_after(case=case, **night)
    (job,) = site.advice.jobs
    assert (changes.get('memory.size'), verdicts.on_memory(job)[0]) == (size, verdict)
    assert job['peak'] == peak * MIB


@pytest.mark.parametrize(
    ('settings', 'is_lowered'),
    [
        (CGROUPS, False),
        ({'TaskPlugin': 'task/affinity,task/cgroup', 'JobAcctGatherType': 'x/linux'}, False),
        ({'JobAcctGatherType': 'x/linux', 'JobAcctGatherParams': 'NoShared'}, False),
        ({}, False),
        (CGROUPS | {'ConstrainRAMSpace': 'no'}, True),
        ({'JobAcctGatherType': 'x/linux', 'JobAcctGatherParams': 'OverMemoryKill'}, True),
    ],
)
def test_samples_lower_a_request_only_where_they_see_what_is_enforced(settings, is_lowered):
    assert ('memory.size' in advice_after(method=method_of(settings))[0]) is is_lowered


def test_page_cache_that_fills_the_advice_does_not_raise_it():
    site = advice_after(kernel=kernel(300, 20))[1]
    assert nights(site, 20, kernel=kernel(384, 20), method=PSS)['memory.size'] == '384Mi'


@pytest.mark.parametrize(('per_node', 'size'), [(1, '384Mi'), (None, '512Mi')])
def test_the_marks_of_several_nodes(per_node, size):
    case = {'test': {'num_tasks': 2, 'num_tasks_per_node': per_node}}
    marks = KernelReading((100 * MIB, 300 * MIB), True, ())
    assert advice_after(case=case, kernel=marks)[0]['memory.size'] == size


def test_a_killed_job_shows_a_lower_bound():
    site = advice_after(peak=20 * MIB, died='memory')[1]
    assert row_of(site)['needs_more_than'] == 40 * GIB
    assert 'so it needs more than 40 GiB' in site.text


@pytest.mark.parametrize(('own', 'advice'), [('40Gi', {'size': '544Mi'}), ('1Gi', None)])
def test_a_job_that_has_filled_its_advice_needs_more(own, advice):
    """Nothing stops it there. Its rule grows, or it goes and the report says so."""
    site = Site([{'memory_oversubscription': True}], extra_resources={'memory': {'size': own}})
    site.night(330 * MIB)
    assert site.suggest()['memory.size'] == '416Mi'
    site.night(414 * MIB)
    site.suggest()
    row = row_of(site)
    assert (row['verdict'], row['group'], row['suggested']) == ('needs more', 'short', advice)
    assert advice or 'own request back' in row['no_advice_because']
    assert advice or 'own request back' in site.text
