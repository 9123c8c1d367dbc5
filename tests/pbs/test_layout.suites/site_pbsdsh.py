from reframe.core.backends import register_launcher
from reframe.core.launchers import JobLauncher

import reframe_envres


@register_launcher('pbsdsh')
class Pbsdsh(JobLauncher):
    """PBS's own launcher stands in for that of an MPI."""

    def command(self, job):
        return ['pbsdsh', '-c', str(job.num_tasks), '--']


reframe_envres.enable(
    {'rules': [{'cluster': 'live', 'node': {'sockets': 2}}]},
)
