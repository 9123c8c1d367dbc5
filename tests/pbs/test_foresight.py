"""Random requests go to a real OpenPBS, which runs them, refuses them or leaves them queued."""

import os

import pytest
from support.foresight import assert_typical, compare
from support.pbs_requests import QUEUES, fates, request

SHAPES = {
    'plain': '',
    'two_vnodes': '',
    'own_queue': 'set node gpu0 queue=withgpu',
    'server_limits': 'set server resources_max.ncpus=12, resources_max.walltime=2:00:00',
}
SHAPE = os.environ.get('CLUSTER_SHAPE', 'plain')


@pytest.fixture
def shaped_pbs(request, monkeypatch):
    monkeypatch.setenv('SANDBOX_CPU_HOST', 'cpu0' if SHAPE == 'two_vnodes' else '')
    own_pbs = request.getfixturevalue('own_pbs')
    own_pbs.manage(QUEUES + SHAPES[SHAPE])
    return own_pbs


def test_we_foresee_what_never_runs_and_bound_what_does(shaped_pbs):
    tally = compare('pbs', shaped_pbs, request, lambda headers: list(fates(shaped_pbs, headers)))
    if SHAPE == 'plain':
        assert_typical(tally)
