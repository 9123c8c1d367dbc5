"""The limits that hold when the runs that share a quota disagree."""

import pytest

from reframe_envres.quota.ledger import strictest


def limits(most, deserved):
    pools = {'nightly': {'deserved': {'cpus': deserved}, 'max': most}}
    return {'capacity': {'cpus': 64, 'gpus': 8}, 'pools': pools, 'jobs_per_pinned_node': None}


@pytest.mark.parametrize('order', [1, -1])
def test_a_pool_gets_the_lowest_max_and_share_that_any_run_gives_it(order):
    runs = [limits({'cpus': 32, 'gpus': 2}, 4), limits({'cpus': 16, 'gpus': 6}, 8)]
    assert strictest(runs[::order]) == limits({'cpus': 16, 'gpus': 2}, 4)
