"""Whatever a job asks for changes the job or gives a finding, under every dialect.

LSF comes twice: with the manual's example of a dialect, and with none.
"""

import pytest
from support.inprocess import script

from reframe_envres.schedulers import REGISTRY, scheduler_named

EXAMPLE = 'suites.small_dialect:LSF'
# The registry's other keys are ReFrame's own names for its backends.
SITES = {name: {'scheduler': name} for name in (*REGISTRY, 'lsf', EXAMPLE)} | {
    'srunalloc': {'scheduler': 'local', 'launcher': 'srunalloc'},
    EXAMPLE: {'scheduler': 'lsf'},
}
NODE = {'cpus': 16, 'memory': '64Gi', 'gpus': 4, 'sockets': 2, 'threads_per_core': 1}
RULE = {'portable': True, 'node': NODE}
VALUES = [
    ('memory', {'size': '3Gi'}),
    ('memory', {'per_cpu': '3Gi'}),
    ('memory', {'size': '1Gi', 'max': '3Gi'}),
    ('time', {'limit': '1h'}),
    ('gpu', {'num_gpus_per_node': 2}),
    ('gpu', {'num_gpus_per_node': 2, 'type': 'a100'}),
    *(('memory', {'size': x}) for x in ('all', '50%', 'proportional', 'max(1Gi, 25%)')),
    *(('gpu', {'num_gpus_per_node': x}) for x in ('all', '50%')),
    ('layout', {'task_per': 'socket'}),
    ('layout', {'task_per': 'gpu'}),
    ('layout', {'nodes': 2, 'share': '50%'}),
]


@pytest.fixture(params=SITES)
def site(request, monkeypatch):
    if request.param == EXAMPLE:
        monkeypatch.setitem(REGISTRY, 'lsf', EXAMPLE)
    if request.param == 'pbspro':
        backends = pytest.importorskip('reframe.core.schedulers.pbs')
        hasattr(backends, 'PbsProJobScheduler') or pytest.skip('pbspro came with ReFrame 4.10')
    scheduler_named.cache_clear()
    yield SITES[request.param]
    scheduler_named.cache_clear()


def what_it_gets(outcome):
    """A local job has no header. It has what its launcher, ReFrame and our watchdog give it."""
    resolution, job = outcome.resolution, outcome.test.job
    lines = [x for x in outcome.text.splitlines() if 'rfm_' not in x or 'srun' in x]
    on_this_machine = (
        resolution.memory.hard,
        resolution.allocation.least.gpus,
        job.num_tasks,
        job.num_cpus_per_task,
    )
    return lines, job.time_limit, resolution.job.is_local and on_this_machine


def is_told(outcome, other):
    new = set(outcome.resolution.findings) - set(other.resolution.findings)
    return any(found.level.value != 'ignore' for found in new)


@pytest.mark.parametrize('layer', ['test', 'overrides', '-J'])
@pytest.mark.parametrize(('name', 'values'), VALUES, ids=map(str, VALUES))
def test_a_resource_value(site, name, values, layer):
    def outcome(values):
        given = {name: values} if values else {}
        rule = RULE | ({'overrides': given} if given and layer == 'overrides' else {})
        typed = [f'--{name}.{key}={value}' for key, value in values.items() if layer == '-J']
        return script(given if layer == 'test' else {}, cli=typed, policy={'rules': [rule]}, **site)

    # The last key has to make a difference by itself. A layout's may restate its defaults.
    asked, fewer = (
        outcome(values),
        outcome({} if name == 'layout' else dict([*values.items()][:-1])),
    )
    is_local_type = 'type' in values and asked.resolution.job.is_local
    assert is_told(asked, fewer) or what_it_gets(asked) != what_it_gets(fewer) or is_local_type
    if not asked.error:  # No scheduler knows our words.
        assert not any(word in asked.text for word in ('%', 'proportional', '=all', ' all', 'max('))


@pytest.mark.parametrize(
    ('limits', 'large', 'small'),
    [
        ({'time': '1h'}, {'test': {'time_limit': '2h'}}, {'test': {'time_limit': '1h'}}),
        (
            {'memory_per_node': '1Gi'},
            *({'extra_resources': {'memory': {'size': x}}} for x in ('3Gi', '1Gi')),
        ),
    ],
)
def test_a_clamp(site, limits, large, small):
    policy = {'rules': [RULE | {'limits': limits, 'over_limit': 'clamp'}]}
    clamped, fitting = (script(policy=policy, **case, **site) for case in (large, small))
    assert not clamped.error and is_told(clamped, fitting)
    got, wanted = (x.resolution for x in (clamped, fitting))
    assert (got.allocation.time, got.memory.size) == (wanted.allocation.time, wanted.memory.size)


def test_a_value_that_a_dialect_cannot_read_is_a_finding(monkeypatch):
    monkeypatch.setitem(REGISTRY, 'lsf', EXAMPLE)
    scheduler_named.cache_clear()
    try:
        assert script(job_options=['-M lots'], scheduler='lsf').codes == ['invalid-value']
    finally:
        scheduler_named.cache_clear()
