from reframe.core.schedulers import Job, slurm

stock = Job.prepare
slurm._SlurmJob.prepare = lambda *arguments, **keywords: stock(*arguments, **keywords)
