import os

import pytest
from support import sge
from support.runs import Site


@pytest.fixture(scope='session')
def grid_engine(cluster):
    """A test that uses this has the marker `cluster`, as every user of that fixture has."""
    if reason := sge.get_ready():
        (pytest.fail if os.environ.get('CI') else pytest.skip)(reason)
    return cluster(sge.GridEngine)


@pytest.fixture
def sge_site(tmp_path, grid_engine):
    return Site(tmp_path, grid_engine.environment, scheduler='sge')
