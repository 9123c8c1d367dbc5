"""We change only the one command that ReFrame has built from the launcher."""

import pytest
from support.inprocess import script


@pytest.fixture(autouse=True)
def newer_srun(tmp_path, monkeypatch):
    (tmp_path / 'srun').write_text('#!/bin/sh\necho slurm 24.11.5\n')
    (tmp_path / 'srun').chmod(0o755)
    monkeypatch.setenv('PATH', str(tmp_path), prepend=':')


def test_the_tests_own_commands_stay_as_they_were_typed():
    own = ['srun --cpus-per-task=16 ./before', 'srun --cpus-per-task=1 ./too']
    test = {'num_cpus_per_task': 1, 'prerun_cmds': own, 'postrun_cmds': own}
    test['executable_opts'] = ['"srun --cpus-per-task=1 x"']
    job = script(test=test, job_options=['--gpus=1', '--cpus-per-gpu=16'], launcher='srun')
    assert job.text.splitlines()[-5:] == [*own, 'srun true "srun --cpus-per-task=1 x"', *own]


def test_a_local_test_has_its_resource_lines_as_it_has_without_us():
    case = {'templates': {'gpu': ['--gres=gpu:{n}']}, 'extra_resources': {'gpu': {'n': 2}}}
    ours, stock = (script(test={'local': True}, stock=x, **case) for x in (False, True))
    assert ours.test.job.options == stock.test.job.options == ['--gres=gpu:2']
