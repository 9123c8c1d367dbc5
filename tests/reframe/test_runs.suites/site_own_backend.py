from reframe.core.backends import register_scheduler
from reframe.core.schedulers.slurm import SlurmJobScheduler

import reframe_envres


@register_scheduler('ours')
class Ours(SlurmJobScheduler):
    def emit_preamble(self, job):
        return [*super().emit_preamble(job), '#SBATCH --gres=nvme:1', 'module purge']


reframe_envres.enable()
