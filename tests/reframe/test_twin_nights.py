"""Advice changes no result. ReFrame is real here, and Slurm is a fake that takes no time."""

from itertools import product

import pytest
from support import instant_slurm, twin_nights
from support.effort import tries
from support.runs import Site

COMBINED = list(product(twin_nights.OPTIONS, twin_nights.POLICIES))


@pytest.mark.parametrize('seed', range(tries(25)))
def test_a_night_with_advice_ends_as_it_does_without(tmp_path, seed):
    option, policy = COMBINED[3 * seed % len(COMBINED)]
    night, runs = twin_nights.draw(seed, option), []
    for is_advised in (False, True):
        (folder := tmp_path / str(is_advised)).mkdir()
        instant_slurm.install(site := Site(folder))
        twin_nights.prepare(site, night, is_advised)
        runs.append(site.reframe(*twin_nights.arguments(option, policy)))
    twin_nights.assert_same(*runs, night, option)
