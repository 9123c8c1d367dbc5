import atexit

from reframe.core.schedulers import Job, slurm

import reframe_envres

del slurm._SlurmNode.satisfies
atexit.register(lambda: print('patched:', hasattr(Job.prepare, '__wrapped__')))
reframe_envres.enable()
