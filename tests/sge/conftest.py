import os
import tempfile
from pathlib import Path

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
def sge_site(grid_engine):
    """The jobs' user has to reach the site's folder, and pytest's own are private."""
    folder = Path(tempfile.mkdtemp(dir=grid_engine.folder))
    folder.chmod(0o777)
    return Site(folder, grid_engine.environment, umask=0, scheduler='sge')
