import reframe as rfm
from reframe.core.schedulers import Job

from suites.base import Base


@rfm.simple_test
class T(Base):
    @run_after('run')
    def write_another_job(self):
        job = Job.create(
            self.job.scheduler,
            self.job.launcher,
            'other',
            script_filename=f'{self.stagedir}/other.sh',
        )
        job.options = ['--gres=gpu:1', '--gres=nvme:1']
        job.prepare(['true'])
