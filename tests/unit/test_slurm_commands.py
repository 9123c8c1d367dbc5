"""Test the command lines that we give to Slurm."""

import os
from types import SimpleNamespace

import pytest

from reframe_envres.schedulers.slurm.control import SlurmControl
from reframe_envres.schedulers.status import JobRef


@pytest.mark.parametrize('is_ours', [True, False])
def test_squeue_is_told_our_user_only_once_our_jobs_are_seen_to_be_that_users(is_ours):
    owner, asked = os.getuid() + (not is_ours), []

    def run(*command, **variables):
        if '--version' in command:
            return 'slurm 22.05.8'
        asked.append(f'--user={os.getuid()}' in command)
        return ''.join(
            f'{n}|{owner}|R|0|main|normal|a|5:00|0:02|cpu=1,node=1|n1|1|N/A|N/A|N/A|N/A|OK|None|\n'
            for n in '12'
        )

    commands = SimpleNamespace(environment={}, within=lambda _: SimpleNamespace(run=run))
    control, jobs = SlurmControl(commands), [JobRef(n, route='site:part') for n in '12']
    assert control.statuses(jobs).keys() == control.statuses(jobs).keys() == {'1', '2'}
    control.statuses([*jobs, JobRef('3', route='site:other')])
    assert asked == [False, is_ours, False]
