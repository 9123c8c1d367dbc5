import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support.runs import REFRAME_VERSION

CASES = Path(__file__).parents[1] / 'cases'


def has_no_select(case):
    return case.get('scheduler') == 'pbs' and case.get('test', {}).get('num_tasks', 1) is None


@pytest.mark.parametrize('path', sorted(CASES.glob('*.yaml')), ids=lambda path: path.name)
def test_cases_hold(path, tmp_path):
    cases = yaml.safe_load(path.read_text())
    if REFRAME_VERSION < (4, 8):  # it always writes a select
        cases = [case for case in cases if not has_no_select(case)]
        path = tmp_path / path.name
        path.write_text(yaml.safe_dump(cases, sort_keys=False))
    done = subprocess.run(
        [sys.executable, CASES / 'runner.py', path], capture_output=True, text=True, check=False
    )
    count = len(cases)
    assert done.stdout.endswith(f'{count} of {count} cases hold\n'), done.stdout + done.stderr
