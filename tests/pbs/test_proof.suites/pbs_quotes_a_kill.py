import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    line = parameter(
        [
            '=>> PBS: job killed: walltime 6 exceeded limit 5',
            '=>> PBS: job killed: mem job total 1331200 kb exceeded limit 1048576 kb',
            'Cgroup mem limit exceeded: oom-kill',
        ]
    )
    status = parameter([0, 1])

    @run_before('run')
    def ask(self):
        self.postrun_cmds = [f'echo "{self.line}" >&2', f'exit {self.status}']
