"""A private Grid Engine, which `sge-sandbox` runs from Debian's packages."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from .releases import CACHE

SANDBOX = Path(__file__).with_name('sge-sandbox')
_NEEDED = ('gcc', 'ip', 'unshare', 'nsenter', 'apt-get', 'dpkg')


def prefix():
    """Give the folder of the unpacked packages, which the jobs' user has to be able to read."""
    return Path(os.environ.get('GRIDENGINE') or CACHE / 'gridengine').absolute()


def get_ready():
    """Unpack Grid Engine if that is still to do. Give the reason why it cannot run here, or ''."""
    if os.geteuid():
        return 'Grid Engine needs root'
    if missing := [x for x in _NEEDED if not shutil.which(x, path='/usr/sbin:/usr/bin:/sbin:/bin')]:
        return f'Grid Engine needs {", ".join(missing)}'
    if subprocess.run(['unshare', '--net', '--mount', 'true'], capture_output=True).returncode:
        return 'Grid Engine needs the right to make namespaces'
    if (prefix() / 'usr/lib/gridengine/sge_qmaster').exists():
        return ''
    prefix().parent.mkdir(parents=True, exist_ok=True)
    # Several workers may get here at once, and none may see half of the files.
    with tempfile.TemporaryDirectory(dir=prefix().parent) as folder:
        done = subprocess.run([SANDBOX, 'unpack', f'{folder}/new'], capture_output=True, text=True)
        if done.returncode:
            return f"Debian's packages of Grid Engine cannot be unpacked: {done.stderr}"
        try:
            os.rename(f'{folder}/new', prefix())
        except OSError:
            if not (prefix() / 'usr/lib/gridengine/sge_qmaster').exists():
                return f'{prefix()} has other files than those of Grid Engine'
    return ''


class GridEngine:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.chmod(0o755)
        self._state = self.folder / 'state'

    def start(self):
        done = self._sandbox('start', prefix())
        assert not done.returncode, done.stderr + (self._state / 'start.log').read_text()
        (self.folder / 'bin').mkdir()
        inside = shlex.join(map(str, (SANDBOX, 'run', self._state)))
        for name in ('qsub', 'qstat', 'qdel'):
            (self.folder / 'bin' / name).write_text(f'#!/bin/sh\nexec {inside} {name} "$@"\n')
            (self.folder / 'bin' / name).chmod(0o755)

    def stop(self):
        self._sandbox('stop')

    def _sandbox(self, action, *arguments):
        command = [SANDBOX, action, self._state, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=240, cwd=self.folder)

    @property
    def environment(self):
        """ReFrame runs outside the sandbox, and looks for the jobs of the user inside it."""
        return {'PATH': f'{self.folder}/bin:{os.environ["PATH"]}', 'LOGNAME': 'sgeuser'}

    def read(self, header):
        """Give the job as qsub reads it, or None if ReFrame would not get a job id for it."""
        script = self.folder / 'job.sh'
        script.write_text('\n'.join(['#!/bin/bash', *header, 'true\n']))
        hold = 'said=$(qsub -h job.sh) && [[ $said == "Your job "* ]] && set -- $said'
        done = self._sandbox('run', 'bash', '-c', f'{hold} && qstat -j $3 && qdel $3')
        if done.returncode:
            return None
        return dict(re.findall(r'^([a-z][\w ]*): +(.*)', done.stdout, re.MULTILINE))
