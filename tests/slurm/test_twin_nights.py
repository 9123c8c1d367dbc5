"""Advice changes no result on a real Slurm."""

import os

import pytest
from support import twin_nights
from support.runs import Site

# Slurm's shortest time limit is a minute, so these take about ten minutes more.
SLOW = () if os.environ.get('WITH_TIME_LIMITS') else ('hangs', 'outgrows-time')


@pytest.mark.parametrize(
    ('backend', 'option'), [('slurm', '--max-retries=1'), ('squeue', '--max-retries=0')]
)
def test_a_night_with_advice_ends_as_it_does_without(tmp_path, slurm, backend, option):
    night, started = twin_nights.draw(1, option, count=12, left_out=SLOW), []
    for is_advised in (False, True):
        (folder := tmp_path / str(is_advised)).mkdir()
        site = Site(folder, slurm.environment)
        fills = 'import sys, time; b = bytes([1]) * (int(sys.argv[1]) << 20); time.sleep(4)'
        site.program('hog', f"exec python3 -c '{fills}' $1")
        limits = {'limit': '3m', 'advised_limit': '1m', 'long': 130}
        twin_nights.prepare(site, night, is_advised, **limits, scheduler=backend, max_jobs=12)
        started.append((site, site.start_reframe(*twin_nights.arguments(option))))
    plain, advised = (site.finish(process, timeout=900) for site, process in started)
    twin_nights.assert_same(plain, advised, night, twin_nights.OPTIONS[0])
    assert 'advice-too-tight' in advised.output
    assert SLOW or 'the first attempt stands' in advised.output
