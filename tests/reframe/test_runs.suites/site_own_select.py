from reframe.core.schedulers.pbs import PbsJobScheduler

import reframe_envres


def select(self, job):
    return ['#PBS -l select=2:ncpus=128', *(f'#PBS {option}' for option in job.options)]


reframe_envres.enable()
PbsJobScheduler._emit_lselect_option = select
