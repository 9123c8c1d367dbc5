"""A PBS job reads its own memory for the record. A shell plays the job here."""

import os
import subprocess
import sys

import pytest
from support.inprocess import script

from reframe_envres.schedulers.pbs.probe import PbsProbe
from reframe_envres.schedulers.status import JobRef


@pytest.mark.parametrize('hosts', ['a\na\n', 'a\nb\n'])
def test_a_job_on_one_host_counts_the_processes_that_leave_its_session(tmp_path, hosts):
    probe, job = PbsProbe(None), JobRef('1.server', folder=str(tmp_path))
    probe.prepare_kernel_reading(job, 10)
    (tmp_path / 'nodes').write_text(hosts)
    (start,) = script(scheduler='pbs', policy={'record': {}}).prologue
    is_one = hosts == 'a\na\n'
    # It holds its memory until it has been read twice, or for three seconds if it is never read.
    holds = (
        'import time; b = bytes([1]) * (80 << 20)\n'
        'read = lambda: len(open(".envres-run.peak").readlines()); before = read()\n'
        f'for _ in range({600 if is_one else 30}): read() > before + 1 or time.sleep(0.1)'
    )
    variables = {**os.environ, 'PBS_JOBID': str(tmp_path), 'PBS_NODEFILE': 'nodes', 'HOLDS': holds}
    commands = f'{start}; setsid -w {sys.executable} -c "$HOLDS"; true'
    subprocess.run(['bash', '-c', commands], cwd=tmp_path, env=variables, check=True)
    reading = probe.kernel_reading(job)
    assert (80 < max(held for _, held in reading.samples) >> 20 < 110) if is_one else not reading
