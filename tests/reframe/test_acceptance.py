import subprocess
import sys
from pathlib import Path

import pytest
import yaml

CASES = Path(__file__).parents[1] / 'cases'


@pytest.mark.parametrize('path', sorted(CASES.glob('*.yaml')), ids=lambda path: path.name)
def test_cases_hold(path):
    done = subprocess.run(
        [sys.executable, CASES / 'runner.py', path], capture_output=True, text=True, check=False
    )
    count = len(yaml.safe_load(path.read_text()))
    assert done.stdout.endswith(f'{count} of {count} cases hold\n'), done.stdout + done.stderr
