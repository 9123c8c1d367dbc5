"""The records tests/records/v2-*.json are of four runs of these tests, with advice after each."""

import os

import reframe as rfm
from reframe.core.builtins import run_after

from .base import Base, hold

NIGHT = int(os.environ.get('NIGHT', 1))
SLURM, PBS = ['site:main'], ['site:pbs']


def memory(size, **more):
    return {'memory': {'size': size, **more}}


class Holds(Base):
    valid_systems = SLURM
    time_limit = '10m'
    executable = hold(100, 12)
    extra_resources = memory('256Mi')


@rfm.simple_test
class Steady(Holds):
    valid_systems = [*SLURM, 'site:small', *PBS]
    time_limit = '30m'
    extra_resources = memory('4Gi')


@rfm.simple_test
class Grows(Holds):
    executable = hold(60 + 40 * NIGHT, 12)
    extra_resources = memory('400Mi')


@rfm.simple_test
class Outgrows(Holds):
    executable = hold(130 if NIGHT < 4 else 400, 12)
    extra_resources = memory('1Gi')


@rfm.simple_test
class Killed(Holds):
    executable = hold(100 if NIGHT < 4 else 500, 12)


@rfm.simple_test
class Fails(Holds):
    executable = 'sleep 5; echo ' + ('done' if NIGHT < 4 else 'wrong')


@rfm.simple_test
class Depends(Holds):
    @run_after('init')
    def depend(self):
        self.depends_on('Fails')


@rfm.simple_test
class Refused(Holds):
    valid_systems = ['site:small']
    time_limit = '2h'


@rfm.simple_test
class TooLarge(Holds):
    extra_resources = memory('60Gi')


@rfm.simple_test
class Skips(Holds):
    @run_after('setup')
    def skip_it(self):
        self.skip('the licence server is off')


@rfm.simple_test
class WholeNode(Holds):
    exclusive_access = True
    extra_resources = memory('0')


@rfm.simple_test
class Gpus(Holds):
    extra_resources = {**memory('256Mi'), 'layout': {'nodes': 2, 'task_per': 'gpu', 'share': '50%'}}


@rfm.simple_test
class MaxIgnored(Holds):
    extra_resources = memory('256Mi', max='2Gi')


@rfm.simple_test
class Roomy(Holds):
    valid_systems = PBS
    extra_resources = memory('256Mi', max='12Gi')


@rfm.simple_test
class BelowMax(Holds):
    valid_systems = PBS
    executable = hold(100 if NIGHT < 4 else 400, 25)
    extra_resources = memory('256Mi', max='512Mi')
