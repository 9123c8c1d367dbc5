from reframe.core.backends import getlauncher, getscheduler, register_launcher, register_scheduler

NAME = 'own'


@register_launcher(NAME)
class Launcher(getlauncher('local')):
    pass


@register_scheduler(NAME)
class Scheduler(getscheduler('slurm')):
    pass
