import datetime
import os
import socket

import reframe as rfm
from reframe.core.builtins import parameter, run_before
from reframe.utility import osext

from suites.base import Base


@rfm.simple_test
class stream_test(Base):
    """Its header has all that differs between machines and users."""

    source = parameter([os.path.dirname(__file__), object()])
    time_limit = '10m'
    extra_resources = {'files': {}}

    @run_before('run')
    def name_things(self):
        self.job.options = [
            '-A test',
            f'-M {osext.osuser()}@{socket.gethostname()}',
            f'#DW {self.prefix}/in {self.outputdir} {os.path.expanduser("~/x")} {os.getcwd()}',
            f'#DW day={datetime.date.today()} group={osext.osgroup()}',
        ]
