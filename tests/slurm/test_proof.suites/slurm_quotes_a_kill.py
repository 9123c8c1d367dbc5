import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    line = parameter(
        [
            'error: *** JOB {} ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***',
            'error: Detected 1 oom_kill event in StepId={}.0.',
        ]
    )
    job_id = parameter(['4711', '$SLURM_JOB_ID'])

    @run_before('run')
    def ask(self):
        self.prerun_cmds = [f'echo "slurmstepd: {self.line.format(self.job_id)}" >&2']
