from reframe.core.schedulers import Job, slurm

create = Job.create
Job.create = lambda _, *given, **more: create(slurm.SqueueJobScheduler(), *given, **more)
