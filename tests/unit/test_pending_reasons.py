"""A scheduler's reason means the same, whatever the site has named its nodes and queues."""

import pytest

from reframe_envres.schedulers.pbs import reasons as pbs
from reframe_envres.schedulers.slurm import reasons as slurm

NAMES = ['sheldon01', 'Holder', 'BigMem', 'LongTime', 'accounting', 'unlimited', 'reservation']
NAMES += ['dedicated01', 'primetime', 'top job', 'Queue not started']
SLURM_TEXTS = [
    'ReqNodeNotAvail, UnavailableNodes:{}',
    'Reservation {} is invalid',
    "Job's QOS not permitted to use this partition ({} allows normal not long)",
    "Job's account not permitted to use this partition ({} allows a not b)",
    'uid 7 not in group permitted to use this partition ({}). groups allowed: staff',
]
PBS_TEXTS = [
    'Not Running: Specified host does not exist: {}',
    'Not Running: Cannot provision, requested AOE {} not available on vnode',
    'Not Running: PBS Error: {}',
    'Not Running: Insufficient amount of resource: host (n1 != {})',
    'Job run at Mon Jan 04 at 10:00 on ({}:ncpus=1)',
]


@pytest.mark.parametrize('text', SLURM_TEXTS)
def test_a_name_does_not_change_slurms_reason(text):
    def read(name):
        reason = slurm.explain(text.format(name))
        return reason._replace(text=''), reason.never_clears and slurm.subject_of(reason)

    assert {read(name) for name in NAMES} == {read('n1')}
    assert not read('n1')[0].is_hold


@pytest.mark.parametrize('text', PBS_TEXTS)
def test_a_name_does_not_change_pbss_reason(text):
    def read(name):
        return pbs.explain('Q', text.format(name))._replace(text='')

    assert {read(name) for name in NAMES} == {read('n1')}


@pytest.mark.parametrize(
    'text',
    [
        'JobHeldUser',
        'JobHeldAdmin',
        'JobHoldMaxRequeue',
        'job requeued in held state',
        'job requeued in special exit state',
        'launch failed requeued held',
        'launch failure limit exceeded requeued held',
        'user env retrieval failed requeued held',
    ],
)
def test_slurms_holds(text):
    assert slurm.explain(text).is_hold


@pytest.mark.parametrize(
    ('text', 'subject'), list(zip(SLURM_TEXTS[2:], ('qos', 'account', ''), strict=True))
)
def test_a_partition_that_bars_the_job_never_lets_it_in(text, subject):
    reason = slurm.explain(text.format('main'))
    assert (reason.never_clears, slurm.subject_of(reason)) == (True, subject)


@pytest.mark.parametrize(
    ('comment', 'meaning'),
    [
        ('Queue not started.', 'an admin has stopped'),
        ('Node is in an ineligible state: offline', 'are not free'),
        ('Queue workq job limit has been reached.', 'exceed a limit'),
        ('User has reached queue workq running job limit.', 'exceed a limit'),
        ('Server per-user limit reached on resource ncpus', 'exceed a limit'),
        ("would exceed user ann's limit on resource ncpus in complex", 'exceed a limit'),
        ('Job would interfere with a confirmed reservation', 'are reserved'),
        ('Job would cross dedicated time boundary', 'time of day'),
        ('Job will run in nonprimetime only', 'time of day'),
        ('Job will cross into non-primetime', 'time of day'),
        ('Job would conflict with reservation or top job', 'other jobs come first'),
        ('Not enough of the right type of nodes are available', 'not enough is free'),
        ('Placement set model=a100 has too few free resources', 'not enough is free'),
    ],
)
def test_pbss_comments(comment, meaning):
    assert meaning in pbs.explain('Q', f'Not Running: {comment}').meaning


def test_a_resource_is_not_taken_for_the_start_of_its_name():
    comment = 'Not Running: Insufficient amount of resource: mem-bw (R: 2 A: 1 T: 4)'
    assert pbs.named_limit(comment).key == 'mem-bw'
